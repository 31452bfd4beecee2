#include <clr/strategy.h>

#define FIELDS(OPTION, STATE)                                                                               \
    OPTION(buffer, buffer, "examples kept for the outer (meta) loss",                                       \
           .preset = "group_by=none select=reservoir update=step")                                          \
    OPTION(batch_size, batch, "stored examples in each outer loss")                                         \
    OPTION(integer, inner_steps, 5,                                                                         \
           "the most inner steps of a look-ahead, each on a part of the new examples", .range = "[1, inf)") \
    OPTION(integer, glances, 1, "updates of the weights on each batch", .range = "[1, inf)")                \
    OPTION(real, rate, 0.01,                                                                                \
           "initial value of each weight's learnt inner learning rate; one as high as optimizer.lr can "    \
           "stop all learning",                                                                             \
           .range = "(0, inf)")                                                                             \
    OPTION(optimizer, optimizer, sgd, "the optimizer that learns the weights' learning rates")              \
    OPTION(real, clip, 2, "clip each inner gradient's values, and each outer gradient's norm, to this",     \
           .range = "(0, inf)")                                                                             \
    STATE(parameters, offsets) /* of each weight's rate from `rate` */
CLR_DECLARE(FIELDS);

static void setup(clr_self *self, clr_task *task)
{
    self->offsets = clr_parameters_new(task, self->optimizer, 1, clr_cols(clr_weights(task)));
}

static clr_tensor *rates(clr_self *self)
{
    return clr_shift(clr_detach(self->offsets), self->rate);
}

/* The gradient of the batch's loss, at the weights to which the inner gradients so far lead. */
static clr_tensor *gradient_ahead(clr_self *self, clr_step *step, clr_tensor *inner_sum,
                                  const clr_batch *batch, bool is_outer)
{
    clr_task *task = clr_step_task(step);
    clr_tensor *ahead = clr_sub(clr_weights(task), clr_mul(rates(self), inner_sum));
    clr_tensor *loss =
        clr_cross_entropy(clr_pass_logits(clr_forward(task, ahead, batch, CLR_NO_SITES)), batch);
    if (is_outer)
        clr_log_loss(step, loss);
    return clr_gradient(loss, ahead);
}

/* In place: turns a sum of `count` gradients into their mean, of a norm of at most `clip`. */
static clr_tensor *clipped_mean(clr_self *self, clr_task *task, clr_tensor *sum, int count)
{
    clr_tensor *norm = clr_sqrt(clr_flat_dot(task, sum, sum));
    clr_set_rows(sum, 0, clr_div(sum, clr_at_least(clr_scale(norm, 1 / self->clip), count)));
    return sum;
}

/* The outer loss is a mean over the ends of the inner steps. To first order, where it has the gradient g
 * after inner gradients that sum to s, it has g for the weights and -g s for their rates. */
static void glance(clr_self *self, clr_step *step)
{
    clr_task *task = clr_step_task(step);
    const clr_batch *fresh = clr_step_batch(step);
    const clr_batch *outer = clr_batch_concat(fresh, clr_buffer_sample(self->buffer, self->batch));
    int size = clr_batch_size(fresh), piece = (size - 1) / self->inner_steps + 1,
        steps = (size - 1) / piece + 1;
    clr_tensor *inner_sum = clr_full(self->offsets, 1, clr_cols(self->offsets), 0);
    clr_tensor *for_rates = clr_full(inner_sum, 1, clr_cols(inner_sum), 0), *for_weights = NULL;
    for (int k = 0; k < steps; k++) {
        clr_scope *scope = clr_scope_begin(inner_sum);
        clr_tensor *inner =
            gradient_ahead(self, step, inner_sum, clr_batch_slice(fresh, k * piece, piece), false);
        clr_accumulate(&inner_sum, clr_at_most(clr_at_least(inner, -self->clip), self->clip));
        clr_scope_clear(scope);
        clr_tensor *gradient = gradient_ahead(self, step, inner_sum, outer, true);
        clr_add_scaled(for_rates, clr_full(gradient, 1, 1, -1), clr_mul(gradient, inner_sum));
        if (for_weights) {
            clr_accumulate(&for_weights, gradient);
            clr_scope_clear(scope);
        } else {
            for_weights = gradient;
        }
    }
    /* The rates move first, and the weights then move at the new ones. */
    clr_descend(task, clr_dot(self->offsets, clipped_mean(self, task, for_rates, steps)));
    clr_set_weight_rates(task, clr_scale(clr_relu(rates(self)), 1 / self->rate));
    clr_apply_gradient(task, clipped_mean(self, task, for_weights, steps));
}

static void look_ahead(clr_self *self, clr_step *step)
{
    clr_scope *scope = clr_scope_begin(self->offsets);
    for (int i = 0; i < self->glances; i++) {
        glance(self, step);
        clr_scope_clear(scope);
    }
    clr_log_metric(clr_step_task(step), "mean_rate", clr_mean(clr_relu(rates(self))));
}

CLR_STRATEGY(
    la_maml,
    .component.summary =
        "Meta-learns a learning rate for each weight, by looking ahead on new and stored examples",
    .component.paper =
        "Gupta et al. 2020, La-MAML: Look-ahead Meta Learning for Continual Learning. It is the first-order "
        "form. Each weight takes the run's optimizer's step, times its learnt rate over `rate`: that is the "
        "paper's step under plain SGD whose lr is `rate`. The default `rate` is a tenth of the authors', at "
        "which large batches learn little. Glances do not shuffle.",
    .setup = setup, .step = look_ahead);
