#include <clr/strategy.h>

#include <math.h>

#define FIELDS(OPTION, STATE)                                                                                \
    OPTION(buffer, buffer, "examples kept for rehearsal",                                                    \
           .preset = "group_by=none select=reservoir update=step")                                           \
    OPTION(batch_size, batch, "stored examples added to each step")                                          \
    OPTION(real, alpha, 0.1, "weight of the squared error against the moving averages' logits",              \
           .range = "[0, inf)")                                                                              \
    OPTION(real, decay, 0.99,                                                                                \
           "decay of the two moving averages of the weights: the share that each update keeps",              \
           .range = "[0, 1)")                                                                                \
    OPTION(real, plastic_decay, none,                                                                        \
           "decay of the plastic, or faster, moving average; if not set, `decay`", .range = "(0, 1)")        \
    OPTION(real, stable_chance, 0.9, "the chance that a step updates the stable, or slower, moving average", \
           .range = "(0, 1]")                                                                                \
    OPTION(real, plastic_chance, 1, "the chance that a step updates the plastic, or faster, moving average", \
           .range = "(0, 1]")                                                                                \
    STATE(tensor, stable)                                                                                    \
    STATE(tensor, plastic)                                                                                   \
    STATE(real, steps)                                                                                       \
    STATE(integer, first) /* the stored examples' rows in the step's batch */                                \
    STATE(integer, count)
CLR_DECLARE(FIELDS);

static void setup(clr_self *self, clr_task *task)
{
    clr_keep(&self->stable, clr_weights(task));
    clr_keep(&self->plastic, clr_weights(task));
}

static void rehearse(clr_self *self, clr_step *step)
{
    const clr_batch *stored = clr_buffer_sample(self->buffer, self->batch);
    self->first = clr_batch_size(clr_step_batch(step));
    self->count = clr_batch_size(stored);
    clr_append(step, stored);
}

/* Each stored example's logits are held to those of the average that gives its label the higher probability.
 */
static void keep_consistent(clr_self *self, clr_step *step)
{
    if (self->count == 0)
        return;
    clr_task *task = clr_step_task(step);
    const clr_batch *stored = clr_batch_slice(clr_step_batch(step), self->first, self->count);
    clr_tensor *stable = clr_frozen_logits(task, self->stable, stored);
    clr_tensor *plastic = clr_frozen_logits(task, self->plastic, stored);
    clr_tensor *stable_is_surer =
        clr_above(clr_sub(clr_example_losses(plastic, stored), clr_example_losses(stable, stored)), 0);
    clr_tensor *target = clr_add(plastic, clr_mul(stable_is_surer, clr_sub(stable, plastic)));
    clr_tensor *logits = clr_slice_rows(clr_step_logits(step), self->first, self->count);
    clr_tensor *in_softmax = clr_class_mask(stored, CLR_SOFTMAX_CLASSES);
    clr_tensor *errors = clr_mul(in_softmax, clr_square(clr_sub(logits, target)));
    clr_add_loss(step, "consistency", self->alpha, clr_div(clr_sum(errors), clr_sum(in_softmax)));
}

/* In the first steps it is a plain mean, so that the initial weights soon fade. */
static void follow(const clr_self *self, clr_task *task, clr_tensor *average, double decay)
{
    clr_tensor *rate = clr_from_host(average, 1, 1, &(float){(float)fmax(1 - decay, 1 / (self->steps + 1))});
    clr_add_scaled(average, rate, clr_sub(clr_detach(clr_weights(task)), average));
}

static void consolidate(clr_self *self, clr_step *step)
{
    clr_task *task = clr_step_task(step);
    clr_random random = clr_random_now(task, "cls_er");
    self->steps++;
    if (clr_random_uniform(&random) < self->plastic_chance)
        follow(self, task, self->plastic, self->plastic_decay > 0 ? self->plastic_decay : self->decay);
    if (clr_random_uniform(&random) < self->stable_chance)
        follow(self, task, self->stable, self->decay);
}

static clr_tensor *stable_logits(clr_self *self, clr_task *task, const clr_batch *batch)
{
    return clr_frozen_logits(task, self->stable, batch);
}

CLR_STRATEGY(
    cls_er,
    .component.summary = "Replay that matches two moving averages of the weights; the slower one predicts",
    .component.paper =
        "Arani et al. 2022, Learning Fast, Learning Slow: A General Continual Learning Method based "
        "on Complementary Learning System. The squared error covers the outputs that are in the "
        "softmax, which are the paper's under `outputs: all`. The averages include batch "
        "normalisation's statistics and have no dropout, where the authors run them in training "
        "mode. One pass serves both losses. The default `alpha` is that of the authors' code; on "
        "MNIST they use 0.75 to 2. The average that predicts trails the network by about 1 / (1 - "
        "`decay`) steps, so tasks of fewer than a few hundred steps need a lower `decay`.",
    .setup = setup, .batch = rehearse, .loss = keep_consistent, .after_step = consolidate,
    .predict = stable_logits);
