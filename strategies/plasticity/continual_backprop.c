#include <clr/plasticity.h>

#include <limits.h>
#include <math.h>

#define FIELDS(OPTION, STATE)                                                                   \
    OPTION(real, rate, 0.0001, "share of each layer's mature units that is replaced in a step", \
           .range = "[0, 1]")                                                                   \
    OPTION(integer, maturity, 100, "steps before a new unit is mature, and so may be replaced", \
           .range = "[0, inf)")                                                                 \
    OPTION(real, decay, 0.99, "decay of the running mean that estimates each unit's utility",   \
           .range = "[0, 1)")                                                                   \
    STATE(real, now)           /* steps so far */                                               \
    STATE(numbers, births)     /* for each unit, the step that made it; see place_of */         \
    STATE(tensors, utilities)  /* for each layer, [1, units] */                                 \
    STATE(numbers, mature)     /* how many of a layer's units are */                            \
    STATE(numbers, recount_at) /* the step in which that may change */                          \
    STATE(numbers, owed)       /* replacements, which add up until a whole one is due */
CLR_DECLARE(FIELDS);

static int place_of(const clr_self *self, int layer, int unit)
{
    return unit * self->utilities.count + layer;
}

static double age_of(const clr_self *self, int layer, int unit)
{
    return self->now - clr_number_at(&self->births, place_of(self, layer, unit));
}

static void setup(clr_self *self, clr_task *task)
{
    clr_sites hidden = clr_hidden_sites(task);
    for (int layer = 0; layer < hidden.count; layer++)
        clr_keep_at(&self->utilities, layer,
                    clr_full(clr_weights(task), 1, hidden.items[layer]->shape.channels, 0));
}

static void watch(clr_self *self, clr_step *step)
{
    (void)self;
    clr_keep_sites(step, clr_hidden_sites(clr_step_task(step)));
}

static void count_mature(clr_self *self, clr_task *task, int layer)
{
    double mature = 0, wait = self->maturity + 1.0;
    for (int unit = 0, units = clr_cols(clr_kept_at(&self->utilities, layer)); unit < units; unit++) {
        double left = self->maturity + 1.0 - age_of(self, layer, unit);
        mature += left <= 0;
        wait = left > 0 && left < wait ? left : wait;
    }
    clr_set_number(task, &self->mature, layer, mature);
    clr_set_number(task, &self->recount_at, layer, self->now + wait);
}

/* The mature units of least utility. A running mean starts at zero, so it is corrected for the unit's age. */
static void replace(clr_self *self, clr_task *task, int layer, int count)
{
    clr_tensor *kept = clr_kept_at(&self->utilities, layer);
    int units = clr_cols(kept);
    float *utilities = clr_host_values(kept),
          *scores = clr_host_scratch(kept, (size_t)units * sizeof *scores);
    for (int unit = 0; unit < units; unit++) {
        double age = age_of(self, layer, unit);
        scores[unit] =
            age > self->maturity ? (float)(-utilities[unit] / (1 - pow(self->decay, age))) : -INFINITY;
    }
    const int *least = clr_descending_order(clr_from_host(kept, 1, units, scores));
    count = clr_replace_units(task, layer, least, count);
    for (int i = 0; i < count; i++) {
        utilities[least[i]] = 0;
        clr_set_number(task, &self->births, place_of(self, layer, least[i]), self->now);
    }
    clr_set_rows(kept, 0, clr_from_host(kept, 1, units, utilities));
    count_mature(self, task, layer);
}

static void generate_and_test(clr_self *self, clr_step *step)
{
    clr_task *task = clr_step_task(step);
    self->now++;
    for (int layer = 0; layer < self->utilities.count; layer++) {
        clr_update_mean(clr_kept_at(&self->utilities, layer), self->decay,
                        clr_unit_contribution(clr_step_pass(step), layer));
        if (self->now >= clr_number_at(&self->recount_at, layer))
            count_mature(self, task, layer);
        double owed = clr_number_at(&self->owed, layer) + self->rate * clr_number_at(&self->mature, layer);
        int due = (int)fmin(fmax(owed, 0), INT_MAX);
        clr_set_number(task, &self->owed, layer, owed - due);
        if (due > 0)
            replace(self, task, layer, due);
    }
}

CLR_STRATEGY(
    continual_backprop, .component.summary = "Keeps replacing the hidden units that contribute least",
    .component.paper =
        "Dohare et al. 2024, Loss of Plasticity in Deep Continual Learning. The utility is the paper's "
        "contribution; the authors' files for MNIST choose another. Units that join a residual sum are not "
        "replaced. A new unit's moments are zeroed, but Adam's count of steps goes on. It serves plasticity "
        "in long streams, and may replace units that old tasks need, so it can keep less of them than naive.",
    .check_options = "rate: 0.05, maturity: 2", .setup = setup, .batch = watch,
    .after_step = generate_and_test, .any_objective = true);
