#include "autograd/tracing.h"

static clr_grid by_rows(const clr_tensor *x)
{
    return (clr_grid){x->rows, 1, x->cols};
}

static void log_softmax_backward(clr_tensor *y)
{
    clr_gradient_slot slot = clr_slot_of(y->node.inputs[0]);
    CLR_LAUNCH(y->engine, log_softmax_backward, by_rows(y), .y = y->data, .y_gradient = y->node.gradient,
               .accumulate = slot.accumulate, .out = slot.data);
}

clr_tensor *clr_log_softmax(clr_tensor *x)
{
    CLR_REQUIRE_TENSORS(x);
    clr_tensor *y = clr_scratch_tensor(x->engine, x->rows, x->cols);
    CLR_LAUNCH(x->engine, log_softmax, by_rows(x), .x = x->data, .out = y->data);
    return clr_record_traced(y, log_softmax_backward, clr_trace_rows, x, NULL, NULL);
}

clr_tensor *clr_softmax(clr_tensor *x)
{
    CLR_REQUIRE_TENSORS(x);
    return clr_exp(clr_log_softmax(x));
}

static void softmax_losses_backward(clr_tensor *losses)
{
    clr_tensor *logits = losses->node.inputs[0];
    clr_gradient_slot slot = clr_slot_of(logits);
    CLR_LAUNCH(logits->engine, cross_entropy_backward, by_rows(logits), .x = logits->data,
               .targets = losses->node.saved, .loss_gradient = losses->node.gradient,
               .accumulate = slot.accumulate, .out = slot.data);
}

clr_tensor *clr_softmax_losses(clr_tensor *logits, const clr_target *targets)
{
    clr_tensor *losses = clr_scratch_tensor(logits->engine, logits->rows, 1);
    CLR_LAUNCH(logits->engine, cross_entropy, by_rows(logits), .x = logits->data, .targets = targets,
               .out = losses->data);
    losses->node.saved = targets;
    return clr_record_traced(losses, softmax_losses_backward, clr_trace_rows, logits, NULL, NULL);
}

clr_tensor *clr_winners(const clr_tensor *x)
{
    CLR_REQUIRE_TENSORS(x);
    clr_tensor *y = clr_scratch_tensor(x->engine, x->rows, x->cols);
    int32_t *winners = CLR_DEVICE_SCRATCH(x->engine, int32_t, x->rows);
    CLR_LAUNCH(x->engine, argmax, by_rows(x), .total = clr_size(x), .x = x->data, .out = winners);
    CLR_LAUNCH(x->engine, one_hot, {x->rows, x->cols, 0}, .winners = winners, .out = y->data);
    return y;
}

/* Far below any logit, but finite, so that its probability of 0 times its logarithm is 0. */
clr_tensor *clr_mask_logits(clr_tensor *logits, clr_tensor *mask)
{
    CLR_REQUIRE_TENSORS(logits, mask);
    clr_tensor *kept = clr_mul(logits, mask);
    return clr_add(kept, clr_scale(clr_shift(mask, -1), 1e30));
}

clr_tensor *clr_distillation(clr_tensor *student, clr_tensor *teacher, double temperature)
{
    CLR_REQUIRE_TENSORS(student, teacher);
    clr_require_fit(student->rows == teacher->rows && student->cols == teacher->cols, "clr_distillation",
                    student, teacher);
    clr_tensor *target = clr_log_softmax(clr_scale(teacher, 1 / temperature));
    clr_tensor *gap = clr_sub(target, clr_log_softmax(clr_scale(student, 1 / temperature)));
    return clr_scale(clr_dot(clr_exp(target), gap), 1.0 / student->rows);
}
