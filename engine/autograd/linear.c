#include "autograd/tensor.h"

static clr_strided as_stored(const float *data, int cols)
{
    return (clr_strided){data, cols, 1};
}

static clr_strided transposed(const float *data, int cols)
{
    return (clr_strided){data, 1, cols};
}

static clr_tensor *size_of(const clr_tensor *x)
{
    clr_tensor *size = clr_example_size(x);
    if (x->sparsity.background == 0) /* with another, rounding could make a sum of sizes negative */
        size->sparsity = x->sparsity;
    return size;
}

static void linear_backward(clr_tensor *y)
{
    clr_engine *engine = y->engine;
    clr_tensor *x = y->node.inputs[0], *weight = y->node.inputs[1], *bias = y->node.inputs[2];
    if (x->tracked) {
        clr_gradient_slot slot = clr_slot_of(x);
        CLR_LAUNCH(engine, product, {x->rows, x->cols, y->cols}, .x = as_stored(y->node.gradient, y->cols),
                   .y = transposed(weight->data, weight->cols), .accumulate = slot.accumulate,
                   .out = slot.data);
    }
    /* One example's gradient is an outer product, and so is its size. */
    const clr_tensor *gradient = clr_tensor_over(engine, y->node.gradient, y->rows, y->cols);
    if (clr_wants_example_sizes(weight)) {
        gradient = size_of(gradient);
        x = size_of(x);
    }
    if (weight->tracked) {
        clr_gradient_slot slot = clr_slot_of(weight);
        CLR_LAUNCH(engine, product, {x->cols, y->cols, x->rows}, .x = transposed(x->data, x->cols),
                   .y = as_stored(gradient->data, y->cols), .x_sparsity = x->sparsity,
                   .accumulate = slot.accumulate, .out = slot.data);
    }
    if (bias && bias->tracked)
        clr_unbroadcast(gradient, bias);
}

static void linear_relu_backward(clr_tensor *y)
{
    CLR_LAUNCH(y->engine, relu_backward, clr_flat_grid(y), .y = y->data, .gradient = y->node.gradient);
    linear_backward(y);
}

clr_tensor *clr_linear(clr_tensor *x, clr_tensor *weight, clr_tensor *bias, bool relu)
{
    clr_require_fit(x->cols == weight->rows, "clr_matmul", x, weight);
    clr_tensor *y = clr_scratch_tensor(x->engine, x->rows, weight->cols);
    CLR_LAUNCH(x->engine, product, {y->rows, y->cols, x->cols}, .x = as_stored(x->data, x->cols),
               .y = as_stored(weight->data, weight->cols), .x_sparsity = x->sparsity,
               .bias = bias ? bias->data : NULL, .relu = relu, .out = y->data);
    return clr_record(y, relu ? linear_relu_backward : linear_backward, x, weight, bias);
}

clr_tensor *clr_matmul(clr_tensor *x, clr_tensor *y)
{
    CLR_REQUIRE_TENSORS(x, y);
    return clr_linear(x, y, NULL, false);
}
