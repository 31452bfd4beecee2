/* A strategy for clrun. It replays stored examples, and keeps their logits near the previous task's.
 *
 *     clrun EXPERIMENT.yaml --module my_strategy.c strategy=my_strategy
 *     clrun check my_strategy.c
 *
 * Hooks check no errors, free nothing and have no backward pass. <clr/strategy.h> lists them all. */
#include <clr/strategy.h>

/* An OPTION is set in the experiment file. Whatever must outlive a hook is a STATE, so checkpoints hold it.
 */
#define FIELDS(OPTION, STATE)                                                    \
    OPTION(buffer, buffer, "examples kept for rehearsal")                        \
    OPTION(batch_size, batch, "stored examples in each step")                    \
    OPTION(real, alpha, 0.1, "weight of the logits' drift", .range = "[0, inf)") \
    STATE(tensor, teacher)
CLR_DECLARE(FIELDS);

/* In each step. The terms are added to the cross-entropy on the new data, and logged under their names. */
static void add_terms(clr_self *self, clr_step *step)
{
    if (!self->teacher || clr_buffer_count(self->buffer) == 0)
        return;
    const clr_batch *stored = clr_buffer_sample(self->buffer, self->batch);
    clr_tensor *logits = clr_logits(step, stored);
    clr_tensor *before = clr_frozen_logits(clr_step_task(step), self->teacher, stored);
    clr_add_loss(step, "replay", 1, clr_cross_entropy(logits, stored));
    clr_add_loss(step, "drift", self->alpha, clr_mse(logits, before));
}

/* After each task. The buffer has been filled already. */
static void keep_teacher(clr_self *self, clr_task *task)
{
    clr_keep(&self->teacher, clr_weights(task));
}

CLR_STRATEGY(my_strategy, .component.summary = "Replay that holds stored examples' logits steady",
             .loss = add_terms, .task_end = keep_teacher);
