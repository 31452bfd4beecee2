#include <clr/strategy.h>

#include <math.h>

#define FIELDS(OPTION, STATE)                                                                        \
    CLR_USE_OPTION(OPTION)                                                                           \
    OPTION(integer, width, 2000, "size of the random projection", .range = "[1, 30000]")             \
    OPTION(real, ridge, none,                                                                        \
           "as a share of the Gram matrix's mean diagonal; if not set, a tenth of width / examples", \
           .range = "(0, inf)")                                                                      \
    STATE(tensor, projection)                                                                        \
    STATE(tensor, gram) /* H'H */                                                                    \
    STATE(tensor, trace)                                                                             \
    STATE(tensor, targets) /* H'Y */                                                                 \
    STATE(tensor, head)
CLR_DECLARE(FIELDS);

#define MOST_COUNTED 1e5 /* examples: past that, rounding in the Gram matrix would outweigh the ridge */

static clr_tensor *expand(clr_self *self, clr_tensor *x)
{
    return clr_relu(clr_matmul(x, self->projection));
}

static void observe(clr_self *self, clr_step *step)
{
    const clr_batch *batch = clr_step_batch(step);
    clr_tensor *x = clr_representation(clr_step_task(step), batch, self->use);
    if (!self->projection)
        clr_keep(&self->projection, clr_normal(x, clr_cols(x), self->width));
    clr_tensor *h = expand(self, x), *transposed = clr_transpose(h);
    clr_accumulate(&self->gram, clr_matmul(transposed, h));
    clr_accumulate(&self->trace, clr_dot(h, h));
    clr_accumulate(&self->targets, clr_matmul(transposed, clr_one_hot(batch)));
}

/* With no more examples than projections, a small ridge would fit their noise. */
static void solve(clr_self *self, clr_task *task)
{
    if (!self->gram)
        return;
    double share =
        self->ridge > 0 ? self->ridge : 0.1 * self->width / fmin(clr_examples_met(task), MOST_COUNTED);
    clr_keep(&self->head,
             clr_solve(self->gram, share * clr_item(self->trace) / self->width + 1e-30, self->targets));
}

/* A class that was not taught scores 0, and the others about 1 together. */
static clr_tensor *regress(clr_self *self, clr_task *task, const clr_batch *batch)
{
    return self->head ? clr_matmul(expand(self, clr_representation(task, batch, self->use)), self->head)
                      : NULL;
}

static void grow(clr_self *self, clr_task *task)
{
    clr_pad(&self->targets, self->width, clr_output_count(task));
    clr_pad(&self->head, self->width, clr_output_count(task));
}

CLR_STRATEGY(ranpac, .component.summary = "Ridge regression on a fixed random projection, with no gradients",
             .component.paper =
                 "McDonnell et al. 2023, RanPAC: Random Projections and Pre-trained Models for Continual "
                 "Learning. There is no tuning on the first task, and the ridge follows from the number of "
                 "examples, with no search.",
             .settings = CLR_IN_DOMAIN | CLR_IN_CLASS, .task_free = true,
             .check_options = "width: 40, ridge: 0.01", .grow = grow, .step = observe, .task_end = solve,
             .predict = regress, .predicts_only_taught = true);
