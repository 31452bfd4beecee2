/* Ops on the channels of images and of tokens, which are their innermost values. */
#include "autograd/tracing.h"

#include <string.h>

static void spread_backward(clr_tensor *y)
{
    clr_tensor *x = y->node.inputs[0],
               *gradient = clr_tensor_over(y->engine, y->node.gradient, y->rows, y->cols);
    clr_hand_gradient(x, clr_sum_runs(gradient, clr_size(y) / clr_size(x), x->cols, x->cols, 1)->data);
}

clr_tensor *clr_spread(clr_tensor *values, const clr_tensor *over)
{
    CLR_REQUIRE_TENSORS(values, over);
    clr_require_fit(values->cols == clr_shape_of(over).channels && over->rows % values->rows == 0,
                    "clr_spread's values, and what they are spread over", values, over);
    int run = clr_size(over) / clr_size(values);
    if (values->rows == 1) /* which may be a parameter, whose examples' gradients this keeps apart */
        return clr_shaped_like(clr_reshape(clr_repeat_rows(values, run), over->rows, over->cols), over);
    clr_tensor *y = clr_shaped_like(clr_scratch_tensor(over->engine, over->rows, over->cols), over);
    CLR_LAUNCH(y->engine, spread, {values->rows * run, values->cols, 0}, .run = run, .x = values->data,
               .scale = 1, .out = y->data);
    return clr_record_traced(y, spread_backward, clr_trace_rows, values, NULL, NULL);
}

clr_tensor *clr_concat_channels(clr_tensor *first, clr_tensor *second)
{
    CLR_REQUIRE_TENSORS(first, second);
    clr_shape shape = clr_shape_of(first), other = clr_shape_of(second);
    clr_require_fit(first->rows == second->rows && shape.dimensions == other.dimensions &&
                        memcmp(shape.sizes, other.sizes, sizeof shape.sizes) == 0,
                    "clr_concat_channels, whose parts must have the same pixels", first, second);
    int pixels = first->rows * clr_pixels_in(shape);
    clr_tensor *parts[] = {clr_reshape(first, pixels, shape.channels),
                           clr_reshape(second, pixels, other.channels)};
    shape.channels += other.channels;
    return clr_reshape_as(clr_concat_cols(parts, 2), shape);
}
