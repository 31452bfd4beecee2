#include <clr/strategy.h>

#define FIELDS(OPTION, STATE)                                                                              \
    OPTION(real, c, 1,                                                                                     \
           "strength of the penalty, c times sum Omega (w - w*)^2, for importances Omega and old weights " \
           "w*",                                                                                           \
           .range = "[0, inf)")                                                                            \
    OPTION(real, xi, 0.1, "damping, added to the squared change that a weight's importance is divided by", \
           .range = "(0, inf)")                                                                            \
    STATE(tensor, previous)   /* the weights before this step */                                           \
    STATE(tensor, path)       /* the sum of g dw in this task, which is -omega */                          \
    STATE(tensor, importance) /* Omega */                                                                  \
    STATE(tensor, anchor)     /* the weights at this task's start */
CLR_DECLARE(FIELDS);

static void task_begin(clr_self *self, clr_task *task)
{
    clr_tensor *weights = clr_weights(task);
    clr_keep(&self->anchor, weights);
    clr_keep(&self->previous, weights);
    clr_keep(&self->path, clr_full(weights, 1, clr_cols(weights), 0));
}

static void regularize(clr_self *self, clr_step *step)
{
    if (self->importance)
        clr_add_penalty(step, "si", self->c, self->importance, self->anchor);
}

static void after_step(clr_self *self, clr_step *step)
{
    clr_tensor *weights = clr_weights(clr_step_task(step));
    clr_accumulate(&self->path, clr_mul(clr_step_gradient(step), clr_sub(weights, self->previous)));
    clr_keep(&self->previous, weights);
}

static void task_end(clr_self *self, clr_task *task)
{
    clr_tensor *change = clr_sub(clr_weights(task), self->anchor);
    clr_accumulate(&self->importance,
                   clr_div(clr_scale(self->path, -1), clr_shift(clr_square(change), self->xi)));
    /* Momentum can make it negative, and that would drive a weight away from its anchor without bound. */
    clr_keep(&self->importance, clr_relu(self->importance));
}

CLR_STRATEGY(si,
             .component.summary = "Holds weights near their old values, by how much each lowered the loss",
             .component.paper =
                 "Zenke et al. 2017, Continual Learning Through Synaptic Intelligence. The gradient in the "
                 "path integral includes the penalty's, as in van de Ven and Tolias 2019.",
             .component.revision = 1, .task_begin = task_begin, .regularize = regularize,
             .after_step = after_step, .task_end = task_end, .any_objective = true);
