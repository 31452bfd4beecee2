#include <clr/plasticity.h>

#define FIELDS(OPTION, STATE)                                                                               \
    OPTION(integer, period, 1000, "steps between replacements of the dormant units", .range = "[1, inf)")   \
    OPTION(real, threshold, 0.025,                                                                          \
           "a unit is dormant if its mean absolute activation is at most this share of its layer's mean",   \
           .range = "[0, 1)")                                                                               \
    OPTION(integer, examples, none,                                                                         \
           "measure activations on about this many examples at the end of each period; if not set, on all", \
           .range = "[1, inf)")                                                                             \
    STATE(integer, steps) /* of this period */                                                              \
    STATE(integer, is_measuring)                                                                            \
    STATE(tensors, activities) /* for each layer, [1, units]: summed over the examples measured */
CLR_DECLARE(FIELDS);

static void start_period(clr_self *self, clr_task *task)
{
    clr_sites hidden = clr_hidden_sites(task);
    for (int layer = 0; layer < hidden.count; layer++)
        clr_keep_at(&self->activities, layer,
                    clr_full(clr_weights(task), 1, hidden.items[layer]->shape.channels, 0));
    self->steps = self->is_measuring = 0;
}

static void watch(clr_self *self, clr_step *step)
{
    double later_steps = self->period - self->steps - 1;
    self->is_measuring |=
        !self->examples || later_steps * clr_batch_size(clr_step_batch(step)) < self->examples;
    if (self->is_measuring)
        clr_keep_sites(step, clr_hidden_sites(clr_step_task(step)));
}

static int recycle(const clr_self *self, clr_task *task, int layer)
{
    clr_tensor *activity = clr_kept_at(&self->activities, layer);
    const float *values = clr_host_values(activity);
    double limit = self->threshold * clr_item(clr_mean(activity));
    int *dormant = clr_host_scratch(activity, (size_t)clr_cols(activity) * sizeof *dormant), count = 0;
    for (int unit = 0; unit < clr_cols(activity); unit++)
        if (values[unit] <= limit)
            dormant[count++] = unit;
    return clr_replace_units(task, layer, dormant, count);
}

static void after_step(clr_self *self, clr_step *step)
{
    clr_task *task = clr_step_task(step);
    for (int layer = 0; self->is_measuring && layer < self->activities.count; layer++) {
        const clr_pass *pass = clr_step_pass(step);
        clr_accumulate_at(&self->activities, layer,
                          clr_scale(clr_unit_activity(pass, layer), clr_pass_examples(pass)));
    }
    if (++self->steps < self->period)
        return;
    int recycled = 0;
    /* From the last layer back, so that a weight between two new units ends as zero. */
    for (int layer = self->activities.count - 1; layer >= 0; layer--)
        recycled += recycle(self, task, layer);
    clr_log_metric(task, "recycled", clr_full(clr_weights(task), 1, 1, recycled));
    start_period(self, task);
}

CLR_STRATEGY(redo, .component.summary = "From time to time, replaces the hidden units that have gone dormant",
             .component.paper =
                 "Sokar et al. 2023, The Dormant Neuron Phenomenon in Deep Reinforcement Learning. "
                 "Units are measured on the period's own examples, where the paper draws a batch from "
                 "its replay buffer. It serves plasticity in long streams, and a unit that is dormant "
                 "now may serve an old task, so it can keep less of those than naive.",
             .check_options = "period: 4, threshold: 0.5, examples: 16", .setup = start_period,
             .batch = watch, .after_step = after_step, .any_objective = true);
