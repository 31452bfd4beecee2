#include <clr/strategy.h>

#include <float.h>

#define FIELDS(OPTION, STATE)                                                                              \
    OPTION(real, lambda, 100,                                                                              \
           "strength of the penalty, lambda / 2 times sum F (w - w*)^2, for Fisher information F and old " \
           "weights w*",                                                                                   \
           .range = "[0, inf)")                                                                            \
    OPTION(choice, fisher, exact,                                                                          \
           "the labels that the Fisher information is computed with: all by their probability, one drawn " \
           "from the model, the model's best, or the true one",                                            \
           .choices = CLR_FISHER_KINDS)                                                                    \
    OPTION(integer, examples, none,                                                                        \
           "estimate the Fisher information from this many of a task's examples; if not set, from all",    \
           .range = "[1, inf)")                                                                            \
    OPTION(flag, online, false,                                                                            \
           "online EWC: hold the weights near their values after the latest task only, not after each "    \
           "earlier one")                                                                                  \
    OPTION(real, gamma, 1, "after each task, the earlier tasks' Fisher information is multiplied by this", \
           .range = "[0, 1]")                                                                              \
    STATE(tensor, importance)                                                                              \
    STATE(tensor, anchor)
CLR_DECLARE(FIELDS);

static void regularize(clr_self *self, clr_step *step)
{
    if (self->anchor)
        clr_add_penalty(step, "ewc", self->lambda / 2, self->importance, self->anchor);
}

/* The tasks' penalties add up to one, plus a constant: its F is their sum, and its anchor their mean by F. */
static void task_end(clr_self *self, clr_task *task)
{
    if (clr_task_is_last(task))
        return;
    const clr_batch *examples = clr_task_examples(task);
    if (self->examples)
        examples = clr_batch_sample(examples, self->examples);
    clr_tensor *fisher = clr_fisher(task, examples, (clr_fisher_kind)self->fisher);
    clr_keep(&self->importance,
             self->anchor ? clr_add(clr_scale(self->importance, self->gamma), fisher) : fisher);
    if (self->anchor && !self->online) {
        clr_tensor *share = clr_div(fisher, clr_at_least(self->importance, FLT_MIN));
        clr_accumulate(&self->anchor, clr_mul(share, clr_sub(clr_weights(task), self->anchor)));
    } else {
        clr_keep(&self->anchor, clr_weights(task));
    }
}

CLR_STRATEGY(ewc, .component.summary = "Holds weights near their old values, by their Fisher information",
             .component.paper =
                 "Kirkpatrick et al. 2017, Overcoming Catastrophic Forgetting in Neural Networks; the online "
                 "form is from Schwarz et al. 2018, Progress & Compress. The penalty also slows new tasks, "
                 "so after a short training it can end below naive; a lower `lambda` weakens it.",
             .regularize = regularize, .task_end = task_end, .any_objective = true);
