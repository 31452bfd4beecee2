/* The cosines between rows of features and columns of a weight. */
#include "autograd/tracing.h"

typedef struct {
    clr_tensor *lengths, *directions; /* of the weight's columns */
} columns;

static clr_tensor *rows_of(const float *data, const clr_tensor *shape, int first, int count)
{
    return clr_tensor_over(shape->engine, data + (ptrdiff_t)first * shape->cols, count, shape->cols);
}

/* A column's length changes nothing, so the part along it is taken out. */
static void sum_to_weight(const clr_tensor *y, int first, int rows, clr_gradient_slot slot)
{
    const columns *weight = y->node.saved;
    clr_tensor *gradient = rows_of(y->node.gradient, y, first, rows);
    clr_tensor *plain =
        clr_matmul(clr_transpose(rows_of(y->node.inputs[0]->data, y->node.inputs[0], first, rows)), gradient);
    clr_tensor *along = clr_scale(clr_mean_row(clr_mul(gradient, rows_of(y->data, y, first, rows))), rows);
    clr_tensor *across = clr_div(clr_sub(plain, clr_mul(weight->directions, along)), weight->lengths);
    CLR_LAUNCH(y->engine, copy, clr_flat_grid(across), .x = {across->data, 0, 1}, .scale = 1,
               .accumulate = slot.accumulate, .out = slot.data);
}

static void cosines_backward(clr_tensor *y)
{
    const columns *weight = y->node.saved;
    if (y->node.inputs[0]->tracked)
        clr_hand_gradient(
            y->node.inputs[0],
            clr_matmul(rows_of(y->node.gradient, y, 0, y->rows), clr_transpose(weight->directions))->data);
    if (y->node.inputs[1]->tracked)
        clr_sum_over_examples(y, y->node.inputs[1], sum_to_weight);
}

clr_tensor *clr_cosines(clr_tensor *x, clr_tensor *weight)
{
    clr_tensor *values = clr_tensor_over(x->engine, weight->data, weight->rows, weight->cols),
               *units = clr_unit_rows(x);
    clr_tensor *lengths =
        clr_sqrt(clr_at_least(clr_scale(clr_mean_row(clr_square(values)), weight->rows), 1e-24));
    columns saved = {lengths, clr_div(values, lengths)};
    clr_tensor *y = clr_matmul(clr_detach(units), saved.directions);
    clr_save(y, &saved, sizeof saved);
    return clr_record_traced(y, cosines_backward, clr_trace_layer, units, weight, NULL);
}
