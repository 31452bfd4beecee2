/* Layer normalisation of each row. */
#include "autograd/tracing.h"

static void normalize_rows_backward(clr_tensor *y)
{
    clr_tensor *x = y->node.inputs[0], *scale = y->node.inputs[1], *shift = y->node.inputs[2];
    float *to_scale = scale && scale->tracked ? CLR_DEVICE_SCRATCH(y->engine, float, clr_size(y)) : NULL;
    clr_gradient_slot slot = x->tracked ? clr_slot_of(x) : (clr_gradient_slot){0};
    CLR_LAUNCH(y->engine, normalize_rows_backward, {y->rows, 1, y->cols}, .x = x->data,
               .scale = scale ? scale->data : NULL, .gradient = y->node.gradient, .moments = y->node.saved,
               .to_scale = to_scale, .accumulate = slot.accumulate, .out = slot.data);
    if (to_scale)
        clr_sum_copies(y, to_scale, scale);
    if (shift && shift->tracked)
        clr_sum_copies(y, y->node.gradient, shift);
}

clr_tensor *clr_normalize_rows(clr_tensor *x, clr_tensor *scale, clr_tensor *shift, double epsilon)
{
    CLR_REQUIRE_TENSORS(x);
    clr_require_fit(!scale || (scale->rows == 1 && scale->cols == x->cols), "clr_normalize_rows's scale", x,
                    scale);
    clr_require_fit(!shift || (shift->rows == 1 && shift->cols == x->cols), "clr_normalize_rows's shift", x,
                    shift);
    if (!(epsilon >= 0))
        clr_fail(x->engine->context, CLR_FAILED, "clr_normalize_rows: epsilon must be at least 0, not %g",
                 epsilon);
    clr_tensor *y = clr_shaped_like(clr_scratch_tensor(x->engine, x->rows, x->cols), x);
    clr_row_moments *moments = CLR_DEVICE_SCRATCH(x->engine, clr_row_moments, x->rows);
    CLR_LAUNCH(x->engine, normalize_rows, {x->rows, 1, x->cols}, .epsilon = (float)epsilon, .x = x->data,
               .scale = scale ? scale->data : NULL, .shift = shift ? shift->data : NULL, .moments = moments,
               .out = y->data);
    y->node.saved = moments;
    return clr_record_traced(y, normalize_rows_backward, clr_trace_layer, x, scale, shift);
}
