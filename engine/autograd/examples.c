/* The sizes of single examples' gradients, summed in one backward pass where that is possible. */
#include "autograd/tracing.h"

bool clr_wants_example_sizes(const clr_tensor *weight)
{
    const clr_engine *engine = weight->engine;
    return engine->pass == engine->example_pass && weight->tracked &&
           weight->flat.whole == engine->example_weights;
}

clr_tensor *clr_example_size(const clr_tensor *gradient)
{
    return clr_unary(gradient->engine->example_size == CLR_SQUARED ? CLR_SQUARE : CLR_ABS,
                     clr_detach(gradient), 0);
}

void clr_sum_over_examples(const clr_tensor *y, clr_tensor *weight,
                           void (*sum)(const clr_tensor *y, int first, int rows, clr_gradient_slot slot))
{
    if (!clr_wants_example_sizes(weight)) {
        sum(y, 0, y->rows, clr_slot_of(weight));
        return;
    }
    clr_engine *engine = y->engine;
    float *total = clr_zeroed_slot_of(weight);
    const clr_tensor *one = clr_full(y, 1, 1, 1);
    for (int row = 0; row < y->rows; row += y->node.rows_per_example) {
        clr_mark mark = clr_mark_scratch(engine);
        clr_tensor *gradient = clr_scratch_tensor(engine, weight->rows, weight->cols);
        sum(y, row, y->node.rows_per_example, (clr_gradient_slot){gradient->data, false});
        clr_add_scaled(clr_tensor_over(engine, total, weight->rows, weight->cols), one,
                       clr_example_size(gradient));
        clr_rewind(engine, mark);
    }
}

void clr_sum_copies(const clr_tensor *y, const float *gradient, clr_tensor *weight)
{
    int size = clr_size(weight);
    clr_tensor *copies = clr_tensor_over(y->engine, gradient, clr_size(y) / size, size);
    if (clr_wants_example_sizes(weight)) {
        int each = y->node.rows_per_example * y->cols / size;
        copies = clr_example_size(each > 1 ? clr_sum_runs(copies, each, size, size, 1) : copies);
    }
    clr_sum_to(copies, &(clr_tensor){.rows = 1, .cols = size}, 1, clr_slot_of(weight));
}

bool clr_has_quick_example_gradients(const clr_tensor *result, const clr_tensor *weights, int examples)
{
    return examples <= 1 || clr_trace_examples((clr_tensor *)result, weights, examples);
}

static clr_tensor *sum_one_at_a_time(clr_tensor *losses, clr_tensor *weights)
{
    clr_tensor *total = clr_full(weights, weights->rows, weights->cols, 0), *one = clr_full(weights, 1, 1, 1);
    total->flat.layout = weights->flat.layout;
    if (total->flat.layout)
        total->flat.reached = clr_host_scratch(total, (size_t)total->flat.layout->count);
    for (int row = 0; row < losses->rows; row++) {
        clr_mark mark = clr_mark_scratch(losses->engine);
        clr_tensor *gradient = clr_gradient(clr_slice_rows(losses, row, 1), weights),
                   *size = clr_example_size(gradient);
        size->flat = gradient->flat;
        clr_add_scaled(total, one, size);
        clr_rewind(losses->engine, mark);
    }
    return total;
}

clr_tensor *clr_example_gradients(clr_tensor *losses, clr_tensor *weights, clr_gradient_size size)
{
    CLR_REQUIRE_TENSORS(losses, weights);
    clr_engine *engine = losses->engine;
    if (losses->cols != 1)
        clr_fail(engine->context, CLR_FAILED,
                 "clr_example_gradients: 'losses' is [%d, %d] and must be [examples, 1]; reduce it with "
                 "clr_row_sums",
                 losses->rows, losses->cols);
    if (!weights->tracked)
        clr_fail(engine->context, CLR_FAILED,
                 "clr_example_gradients: no gradient flows to a detached or constant tensor");
    engine->example_size = size;
    if (!clr_trace_examples(losses, weights, losses->rows))
        return sum_one_at_a_time(losses, weights);
    engine->example_pass = engine->pass + 1;
    engine->example_weights = weights;
    return clr_gradient(clr_sum(losses), weights);
}
