#include <clr/strategy.h>

#include <float.h>
#include <math.h>

#define FIELDS(OPTION, STATE)                                                                             \
    OPTION(real, lambda, 1,                                                                               \
           "strength of the penalty, lambda times sum (F + s)(w - w*)^2, for Fisher information F, path " \
           "scores s and old weights w*",                                                                 \
           .range = "[0, inf)")                                                                           \
    OPTION(real, alpha, 0.9, "the newest interval's share in the running mean of the Fisher information", \
           .range = "(0, 1]")                                                                             \
    OPTION(integer, interval, 10, "steps between updates of the Fisher information and the path scores",  \
           .range = "[1, inf)")                                                                           \
    OPTION(real, epsilon, 0.001, "damping, added to the denominator of each path score",                  \
           .range = "(0, inf)")                                                                           \
    STATE(tensor, gradient) /* of this step, without the penalty's */                                     \
    STATE(tensor, previous) /* the weights before this step */                                            \
    STATE(integer, steps)   /* in this interval, which has the next three */                              \
    STATE(tensor, start)                                                                                  \
    STATE(tensor, path)                                                                                   \
    STATE(tensor, squares)                                                                                \
    STATE(tensor, fisher)                                                                                 \
    STATE(tensor, task_score)                                                                             \
    STATE(tensor, score)                                                                                  \
    STATE(tensor, importance)                                                                             \
    STATE(tensor, anchor)
CLR_DECLARE(FIELDS);

static void begin_interval(clr_self *self, clr_tensor *weights)
{
    self->steps = 0;
    clr_keep(&self->start, weights);
    clr_keep(&self->path, clr_full(weights, 1, clr_cols(weights), 0));
    clr_keep(&self->squares, self->path);
}

static void end_interval(clr_self *self, clr_tensor *weights)
{
    /* An interval that the task's end cuts short has only its part of the newest one's share. */
    double share = self->alpha * self->steps / self->interval;
    clr_tensor *fisher = clr_scale(self->squares, 1.0 / self->steps);
    if (self->fisher)
        fisher = clr_add(clr_scale(fisher, share), clr_scale(self->fisher, 1 - share));
    clr_keep(&self->fisher, fisher);
    clr_tensor *distance = clr_scale(clr_mul(fisher, clr_square(clr_sub(weights, self->start))), 0.5);
    clr_accumulate(&self->task_score,
                   clr_relu(clr_div(clr_scale(self->path, -1), clr_shift(distance, self->epsilon))));
    begin_interval(self, weights);
}

static void task_begin(clr_self *self, clr_task *task)
{
    begin_interval(self, clr_weights(task));
    clr_keep(&self->task_score, self->path);
}

static void regularize(clr_self *self, clr_step *step)
{
    clr_task *task = clr_step_task(step);
    clr_keep(&self->gradient, clr_step_gradient(step));
    clr_keep(&self->previous, clr_weights(task));
    clr_tensor *fisher = clr_fisher(task, clr_step_batch(step), CLR_FISHER_EMPIRICAL);
    clr_add_scaled(self->squares, clr_full(fisher, 1, 1, clr_step_fullness(step)), fisher);
    if (self->anchor)
        clr_add_penalty(step, "rwalk", self->lambda, self->importance, self->anchor);
}

static void after_step(clr_self *self, clr_step *step)
{
    clr_tensor *weights = clr_weights(clr_step_task(step));
    clr_accumulate(&self->path, clr_mul(self->gradient, clr_sub(weights, self->previous)));
    if (++self->steps == self->interval)
        end_interval(self, weights);
}

static clr_tensor *over_its_largest(clr_tensor *x)
{
    const float *values = clr_host_values(x);
    float largest = FLT_MIN;
    for (int i = 0; i < clr_cols(x); i++)
        largest = fmaxf(largest, values[i]);
    return clr_scale(x, 1 / largest);
}

static void task_end(clr_self *self, clr_task *task)
{
    if (self->steps > 0)
        end_interval(self, clr_weights(task));
    if (!self->fisher)
        return;
    clr_keep(&self->score,
             self->score ? clr_scale(clr_add(self->score, self->task_score), 0.5) : self->task_score);
    clr_keep(&self->importance, clr_add(over_its_largest(self->fisher), over_its_largest(self->score)));
    clr_keep(&self->anchor, clr_weights(task));
}

CLR_STRATEGY(
    rwalk, .component.summary = "Holds weights near their old values, by Fisher information and a path score",
    .component.paper = "Chaudhry et al. 2018, Riemannian Walk for Incremental Learning. F is from single "
                       "examples' gradients, and F and s are divided by their largest values. Stack it with "
                       "replay for the paper's memory. The authors' code squares the batch's gradient, and "
                       "adds each average of the scores to the old score. Alone in the class setting it "
                       "loses the old classes as naive does, and learns the new ones a little less well.",
    .component.revision = 1, .task_begin = task_begin, .regularize = regularize, .after_step = after_step,
    .task_end = task_end);
