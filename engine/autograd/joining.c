/* Tensors made of several, or of one many times. */
#include "autograd/tracing.h"

#include <limits.h>

/* A length that overflowed would pass for a small one. */
static int checked_length(const char *op, const clr_tensor *part, int64_t length)
{
    if (length > INT_MAX)
        clr_fail(part->engine->context, CLR_FAILED, "%s: the result is too large, with parts of [%d, %d]", op,
                 part->rows, part->cols);
    return (int)length;
}

/* Checks the parts, and makes room for the whole. */
static clr_tensor *whole_of(const char *op, clr_tensor *const *parts, int count, bool side_by_side)
{
    if (!parts || count < 1)
        clr_fail(clr_running_context(), CLR_FAILED, "%s: there must be at least one part", op);
    int64_t length = 0;
    for (int i = 0; i < count; i++) {
        clr_require_tensors(op, "parts[0], parts[i]", (const clr_tensor *const[]){parts[0], parts[i]},
                            i ? 2 : 1);
        clr_require_fit(side_by_side ? parts[i]->rows == parts[0]->rows : parts[i]->cols == parts[0]->cols,
                        op, parts[0], parts[i]);
        length += side_by_side ? parts[i]->cols : parts[i]->rows;
    }
    int joined = checked_length(op, parts[0], length);
    clr_tensor *whole = clr_scratch_tensor(parts[0]->engine, side_by_side ? parts[0]->rows : joined,
                                           side_by_side ? joined : parts[0]->cols);
    clr_save(whole, parts, (size_t)count * sizeof(clr_tensor *));
    return whole;
}

/* One part stands for all on the tape: a tracked one, if there is any. */
static clr_tensor *recorded_part(clr_tensor *const *parts, int count)
{
    while (count > 1 && !parts[count - 1]->tracked)
        count--;
    return parts[count - 1];
}

static void concat_rows_backward(clr_tensor *whole)
{
    clr_tensor *const *parts = whole->node.saved;
    for (int row = 0; row < whole->rows; row += (*parts++)->rows) {
        const float *gradient = whole->node.gradient + (ptrdiff_t)row * whole->cols;
        if ((*parts)->tracked)
            clr_unbroadcast(clr_tensor_over(whole->engine, gradient, (*parts)->rows, whole->cols), *parts);
    }
}

static void trace_concat_rows(clr_trace *trace, clr_tensor *whole)
{
    clr_tensor *const *parts = whole->node.saved;
    for (int first = 0; first < whole->rows; first += (*parts++)->rows)
        for (int row = 0; row < (*parts)->rows; row++)
            clr_trace_range(trace, whole, (clr_row_range){first + row, 1}, *parts, (clr_row_range){row, 1});
}

clr_tensor *clr_concat_rows(clr_tensor *const *parts, int count)
{
    clr_tensor *whole = whole_of(__func__, parts, count, false);
    for (int i = 0, row = 0; i < count; row += parts[i++]->rows)
        clr_set_rows(whole, row, parts[i]);
    return clr_record_traced(clr_shaped_like(whole, parts[0]), concat_rows_backward, trace_concat_rows,
                             recorded_part(parts, count), NULL, NULL);
}

static void concat_cols_backward(clr_tensor *whole)
{
    clr_tensor *const *parts = whole->node.saved;
    for (int col = 0; col < whole->cols; col += (*parts++)->cols) {
        if (!(*parts)->tracked)
            continue;
        clr_gradient_slot slot = clr_slot_of(*parts);
        CLR_LAUNCH(whole->engine, copy, {whole->rows, (*parts)->cols, 0},
                   .x = {whole->node.gradient + col, whole->cols, 1}, .scale = 1,
                   .accumulate = slot.accumulate, .out = slot.data, .out_step = (*parts)->cols);
    }
}

static void trace_concat_cols(clr_trace *trace, clr_tensor *whole)
{
    clr_tensor *const *parts = whole->node.saved;
    for (int col = 0; col < whole->cols; col += (*parts++)->cols)
        clr_trace_groups(trace, whole, *parts, whole->rows);
}

clr_tensor *clr_concat_cols(clr_tensor *const *parts, int count)
{
    clr_tensor *whole = whole_of(__func__, parts, count, true);
    for (int i = 0, col = 0; i < count; col += parts[i++]->cols)
        CLR_LAUNCH(whole->engine, copy, {whole->rows, parts[i]->cols, 0},
                   .x = {parts[i]->data, parts[i]->cols, 1}, .scale = 1, .out = whole->data + col,
                   .out_step = whole->cols);
    return clr_record_traced(whole, concat_cols_backward, trace_concat_cols, recorded_part(parts, count),
                             NULL, NULL);
}

static void repeat_rows_backward(clr_tensor *y)
{
    clr_sum_copies(y, y->node.gradient, y->node.inputs[0]);
}

static void trace_repeat_rows(clr_trace *trace, clr_tensor *y)
{
    clr_trace_weight(trace, y, y->node.inputs[0], y->node.inputs[0]->rows);
}

clr_tensor *clr_repeat_rows(clr_tensor *x, int times)
{
    CLR_REQUIRE_TENSORS(x);
    if (times < 1)
        clr_fail(x->engine->context, CLR_FAILED, "clr_repeat_rows: cannot repeat [%d, %d] %d times", x->rows,
                 x->cols, times);
    clr_tensor *y =
        clr_scratch_tensor(x->engine, checked_length(__func__, x, (int64_t)times * x->rows), x->cols);
    CLR_LAUNCH(x->engine, copy, {times, clr_size(x), 0}, .x = {x->data, 0, 1}, .scale = 1, .out = y->data,
               .out_step = clr_size(x));
    return clr_record_traced(clr_shaped_like(y, x), repeat_rows_backward, trace_repeat_rows, x, NULL, NULL);
}
