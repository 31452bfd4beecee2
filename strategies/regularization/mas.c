#include <clr/strategy.h>

#define FIELDS(OPTION, STATE)                                                                           \
    OPTION(real, lambda, 0.01,                                                                          \
           "strength of the penalty, lambda times sum Omega (w - w*)^2, for importances Omega and old " \
           "weights w*",                                                                                \
           .range = "[0, inf)")                                                                         \
    STATE(tensor, importance)                                                                           \
    STATE(tensor, anchor)
CLR_DECLARE(FIELDS);

static void regularize(clr_self *self, clr_step *step)
{
    if (self->anchor)
        clr_add_penalty(step, "mas", self->lambda, self->importance, self->anchor);
}

/* Omega gains the mean over single examples of |the gradient of the outputs' squared norm|. */
static void task_end(clr_self *self, clr_task *task)
{
    if (clr_task_is_last(task))
        return;
    const clr_batch *examples = clr_task_examples(task);
    clr_scope *scope = clr_scope_begin(clr_weights(task));
    for (int first = 0, rows = clr_probe_rows(task); first < clr_batch_size(examples); first += rows) {
        const clr_batch *piece = clr_batch_slice(examples, first, rows);
        clr_tensor *outputs =
            clr_mul(clr_probe_logits(task, piece), clr_class_mask(piece, CLR_SOFTMAX_CLASSES));
        clr_tensor *sizes =
            clr_example_gradients(clr_row_sums(clr_square(outputs)), clr_weights(task), CLR_ABSOLUTE);
        clr_accumulate(&self->importance, clr_scale(sizes, 1.0 / clr_batch_size(examples)));
        clr_scope_clear(scope);
    }
    clr_keep(&self->anchor, clr_weights(task));
}

CLR_STRATEGY(mas, .component.summary = "Holds weights near their old values, by their effect on the outputs",
             .component.paper = "Aljundi et al. 2018, Memory Aware Synapses: Learning What (Not) to Forget. "
                                "It holds a shared head too, where the authors have a head for each task.",
             .regularize = regularize, .task_end = task_end, .any_objective = true);
