/* Reverse-mode differentiation, first order. Gradients are scratch memory stamped with their pass, so the
 * tape can be walked any number of times and nothing has to be cleared in between. */
#include "autograd/tensor.h"

#include <string.h>

clr_tensor *clr_record(clr_tensor *result, clr_backward_rule *backward, clr_tensor *x, clr_tensor *y,
                       clr_tensor *z)
{
    if (!x->tracked && !(y && y->tracked) && !(z && z->tracked))
        return result;
    result->tracked = true;
    result->backward = backward;
    result->inputs[0] = x;
    result->inputs[1] = y;
    result->inputs[2] = z;
    result->previous = result->engine->tape;
    result->engine->tape = result;
    return result;
}

void clr_save(clr_tensor *result, const void *values, size_t bytes)
{
    result->saved = memcpy(CLR_HOST_SCRATCH(result->engine, char, bytes), values, bytes);
}

/* Gives `x` a gradient in this pass. Says whether it had one already. */
static bool join_pass(clr_tensor *x)
{
    clr_engine *engine = x->engine;
    if (x->pass == engine->pass)
        return true;
    x->pass = engine->pass;
    x->gradient = CLR_DEVICE_SCRATCH(engine, float, clr_size(x));
    if (x->layout)
        x->written = memset(CLR_HOST_SCRATCH(engine, bool, x->layout->count), 0, (unsigned)x->layout->count);
    return false;
}

static void zero_slices_without(clr_engine *engine, const clr_layout *layout, const bool *flags, float *data)
{
    for (int first = 0, last; first < layout->count; first = last + 1) {
        for (last = first; last < layout->count && !flags[last];)
            last++;
        int from = layout->slices[first].offset;
        if (last > first)
            clr_fill(engine, data + from,
                     (last < layout->count ? layout->slices[last].offset : layout->size) - from, 0);
    }
}

clr_gradient_slot clr_slot_of(clr_tensor *x)
{
    clr_tensor *whole = x->whole;
    if (whole) {
        join_pass(whole);
        clr_gradient_slot slot = {whole->gradient + whole->layout->slices[x->slice].offset,
                                  whole->written[x->slice]};
        whole->written[x->slice] = true;
        return slot;
    }
    bool accumulate = join_pass(x);
    if (x->layout) {
        if (accumulate)
            zero_slices_without(x->engine, x->layout, x->written, x->gradient);
        memset(x->written, true, (unsigned)x->layout->count);
    }
    return (clr_gradient_slot){x->gradient, accumulate};
}

float *clr_zeroed_slot_of(clr_tensor *x)
{
    clr_gradient_slot slot = clr_slot_of(x);
    if (!slot.accumulate)
        clr_fill(x->engine, slot.data, clr_size(x), 0);
    return slot.data;
}

void clr_backward(clr_tensor *scalar, const clr_tensor *x)
{
    clr_engine *engine = scalar->engine;
    clr_require_fit(clr_size(scalar) == 1, "clr_gradient", scalar, NULL);
    engine->pass++;
    clr_fill(engine, clr_slot_of(scalar).data, 1, 1);
    /* Nothing older than x can depend on it. */
    for (clr_tensor *node = scalar; node && node != x; node = node->previous)
        if (node->pass == engine->pass && node->backward)
            node->backward(node);
}

clr_tensor *clr_found_gradient(clr_tensor *x)
{
    if (!join_pass(x) && !x->layout)
        clr_fill(x->engine, x->gradient, clr_size(x), 0);
    clr_tensor *gradient = clr_tensor_over(x->engine, x->gradient, x->rows, x->cols);
    gradient->layout = x->layout;
    gradient->reached = x->written;
    return gradient;
}

clr_tensor *clr_partial_gradient(clr_tensor *scalar, clr_tensor *x)
{
    if (!x->tracked)
        clr_fail(x->engine->context, CLR_FAILED,
                 "clr_gradient: no gradient flows to a detached or constant tensor");
    clr_backward(scalar, x);
    return clr_found_gradient(x);
}

void clr_zero_unreached(clr_tensor *gradient)
{
    if (gradient->layout)
        zero_slices_without(gradient->engine, gradient->layout, gradient->reached, gradient->data);
}

clr_tensor *clr_gradient(clr_tensor *scalar, clr_tensor *x)
{
    clr_tensor *gradient = clr_partial_gradient(scalar, x);
    clr_zero_unreached(gradient);
    return gradient;
}

/* Only a dense layer, which takes a slice, knows single examples' gradients; and sizes do not add up. */
static void require_dense_once(const clr_tensor *scalar, const clr_tensor *weights)
{
    clr_engine *engine = scalar->engine;
    bool *used = clr_host_scratch(scalar, weights->layout ? (size_t)weights->layout->count : 1);
    for (const clr_tensor *node = scalar; node; node = node->previous) {
        for (int i = 0; node->pass == engine->pass && i < CLR_COUNT(node->inputs) && node->inputs[i]; i++) {
            const clr_tensor *input = node->inputs[i];
            if (input == weights)
                clr_fail(
                    engine->context, CLR_FAILED,
                    "clr_example_gradients: the losses must reach the weights only through the layers of "
                    "the network or of a clr_mlp; call clr_gradient for each example instead");
            if (input->whole != weights)
                continue;
            if (used[input->slice])
                clr_fail(
                    engine->context, CLR_FAILED,
                    "clr_example_gradients: the losses pass through a layer twice; use one forward pass, "
                    "or call clr_gradient for each example");
            used[input->slice] = true;
        }
    }
}

clr_tensor *clr_example_gradients(clr_tensor *losses, clr_tensor *weights, clr_gradient_size size)
{
    clr_engine *engine = losses->engine;
    clr_require_fit(losses->cols == 1, "clr_example_gradients", losses, NULL);
    engine->example_pass = engine->pass + 1;
    engine->example_size = size;
    clr_tensor *total = clr_sum(losses), *sizes = clr_gradient(total, weights);
    require_dense_once(total, weights);
    return sizes;
}
