#include <clr/strategy.h>

#define FIELDS(OPTION, STATE)                                                                               \
    OPTION(buffer, buffer, "examples kept for rehearsal",                                                   \
           .preset = "group_by=none select=reservoir update=step")                                          \
    OPTION(batch_size, batch, "stored examples added to each step")                                         \
    OPTION(integer, candidates, none,                                                                       \
           "stored examples that each step scores, to choose those to replay; if not set, 5 times `batch`", \
           .range = "[1, inf)")
CLR_DECLARE(FIELDS);

static clr_tensor *losses_under(clr_task *task, clr_tensor *weights, const clr_batch *batch)
{
    return clr_example_losses(clr_frozen_logits(task, weights, batch), batch);
}

/* Replays the earlier tasks' candidates whose loss would rise most after an SGD step on the new data alone.
 */
static void rehearse(clr_self *self, clr_step *step)
{
    int stored = clr_buffer_count(self->buffer), usual = self->batch <= stored / 5 ? 5 * self->batch : stored;
    const clr_batch *candidates =
        clr_buffer_sample_earlier(self->buffer, self->candidates ? self->candidates : usual);
    if (clr_batch_size(candidates) == 0)
        return;
    clr_task *task = clr_step_task(step);
    const clr_batch *batch = clr_step_batch(step);
    clr_tensor *weights = clr_weights(task);
    clr_tensor *gradient = clr_gradient(clr_cross_entropy(clr_probe_logits(task, batch), batch), weights);
    clr_tensor *ahead = clr_detach(clr_sub(weights, clr_scale(gradient, clr_learning_rate(step))));
    clr_tensor *rise =
        clr_sub(losses_under(task, ahead, candidates), losses_under(task, weights, candidates));
    clr_append_as_mean(step, clr_batch_top(candidates, rise, self->batch));
}

CLR_STRATEGY(
    mir, .component.summary = "Replays the stored examples that the next step would hurt most",
    .component.paper =
        "Aljundi et al. 2019, Online Continual Learning with Maximally Interfered Retrieval. "
        "It uses the paper's first criterion, the rise from the present loss. Batch normalisation uses its "
        "stored statistics in the virtual step, and sees new and replayed examples together.",
    .component.revision = 1, .check_options = "batch: 2, candidates: 6", .batch = rehearse);
