#include "autograd/tensor.h"

static clr_grid by_rows(const clr_tensor *x)
{
    return (clr_grid){x->rows, 1, x->cols};
}

static void log_softmax_backward(clr_tensor *y)
{
    clr_gradient_slot slot = clr_slot_of(y->inputs[0]);
    CLR_LAUNCH(y->engine, log_softmax_backward, by_rows(y), .y = y->data, .y_gradient = y->gradient,
               .accumulate = slot.accumulate, .out = slot.data);
}

clr_tensor *clr_log_softmax(clr_tensor *x)
{
    clr_tensor *y = clr_scratch_tensor(x->engine, x->rows, x->cols);
    CLR_LAUNCH(x->engine, log_softmax, by_rows(x), .x = x->data, .out = y->data);
    return clr_record(y, log_softmax_backward, x, NULL, NULL);
}

static void softmax_losses_backward(clr_tensor *losses)
{
    clr_tensor *logits = losses->inputs[0];
    clr_gradient_slot slot = clr_slot_of(logits);
    CLR_LAUNCH(logits->engine, cross_entropy_backward, by_rows(logits), .x = logits->data,
               .targets = losses->saved, .loss_gradient = losses->gradient, .accumulate = slot.accumulate,
               .out = slot.data);
}

clr_tensor *clr_softmax_losses(clr_tensor *logits, const clr_target *targets)
{
    clr_tensor *losses = clr_scratch_tensor(logits->engine, logits->rows, 1);
    CLR_LAUNCH(logits->engine, cross_entropy, by_rows(logits), .x = logits->data, .targets = targets,
               .out = losses->data);
    losses->saved = targets;
    return clr_record(losses, softmax_losses_backward, logits, NULL, NULL);
}
