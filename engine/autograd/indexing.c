#include "autograd/tensor.h"

#include <stdlib.h>

static void transpose_into(const float *data, const clr_tensor *shape, clr_gradient_slot slot)
{
    CLR_LAUNCH(shape->engine, copy, {shape->cols, shape->rows, 0}, .x = {data, 1, shape->cols}, .scale = 1,
               .accumulate = slot.accumulate, .out = slot.data, .out_step = shape->rows);
}

static void transpose_backward(clr_tensor *y)
{
    transpose_into(y->node.gradient, y, clr_slot_of(y->node.inputs[0]));
}

clr_tensor *clr_transpose(clr_tensor *x)
{
    CLR_REQUIRE_TENSORS(x);
    clr_tensor *y = clr_scratch_tensor(x->engine, x->cols, x->rows);
    transpose_into(x->data, x, (clr_gradient_slot){y->data, false});
    return clr_record(y, transpose_backward, x, NULL, NULL);
}

static void block_backward(clr_tensor *block)
{
    clr_tensor *x = block->node.inputs[0];
    float *corner = clr_zeroed_slot_of(x) + *(const ptrdiff_t *)block->node.saved;
    CLR_LAUNCH(x->engine, copy, {block->rows, block->cols, 0}, .x = {block->node.gradient, block->cols, 1},
               .scale = 1, .accumulate = true, .out = corner, .out_step = x->cols);
}

static clr_tensor *take_block(clr_tensor *x, ptrdiff_t corner, int rows, int cols)
{
    clr_tensor *block = clr_shaped_like(clr_scratch_tensor(x->engine, rows, cols), x);
    CLR_LAUNCH(x->engine, copy, {rows, cols, 0}, .x = {x->data + corner, x->cols, 1}, .scale = 1,
               .out = block->data, .out_step = cols);
    clr_save(block, &corner, sizeof corner);
    return clr_record(block, block_backward, x, NULL, NULL);
}

static void require_range(const clr_tensor *x, const char *op, int first, int count, int length)
{
    if (first < 0 || count < 1 || count > length - first)
        clr_fail(x->engine->context, CLR_FAILED,
                 "%s: cannot take %d from position %d of %d, in the shape [%d, %d]", op, count, first, length,
                 x->rows, x->cols);
}

clr_tensor *clr_slice_rows(clr_tensor *x, int first, int count)
{
    CLR_REQUIRE_TENSORS(x);
    require_range(x, "clr_slice_rows", first, count, x->rows);
    return take_block(x, (ptrdiff_t)first * x->cols, count, x->cols);
}

clr_tensor *clr_slice_cols(clr_tensor *x, int first, int count)
{
    CLR_REQUIRE_TENSORS(x);
    require_range(x, "clr_slice_cols", first, count, x->cols);
    return take_block(x, first, x->rows, count);
}

static void take_rows_backward(clr_tensor *y)
{
    float *gradient = clr_zeroed_slot_of(y->node.inputs[0]);
    CLR_LAUNCH(y->engine, scatter_rows, {1, y->cols, y->rows}, .x = y->node.gradient, .to = y->node.saved,
               .out = gradient);
}

clr_tensor *clr_take_rows(clr_tensor *x, const int *indices, int count)
{
    CLR_REQUIRE_TENSORS(x);
    clr_tensor *y = clr_shaped_like(clr_scratch_tensor(x->engine, count, x->cols), x);
    for (int i = 0; i < count; i++)
        require_range(x, "clr_take_rows", indices[i], 1, x->rows);
    y->node.saved = clr_stage(x->engine, indices, (size_t)count * sizeof *indices);
    CLR_LAUNCH(x->engine, move_rows, {count, x->cols, 0}, .x = x->data, .from = y->node.saved,
               .out = y->data);
    return clr_record(y, take_rows_backward, x, NULL, NULL);
}

static void concat_backward(clr_tensor *whole)
{
    clr_tensor *const *parts = whole->node.saved;
    for (int row = 0; row < whole->rows; row += (*parts++)->rows) {
        const float *gradient = whole->node.gradient + (ptrdiff_t)row * whole->cols;
        if ((*parts)->tracked)
            clr_unbroadcast(clr_tensor_over(whole->engine, gradient, (*parts)->rows, whole->cols), *parts);
    }
}

clr_tensor *clr_concat_rows(clr_tensor *const *parts, int count)
{
    CLR_REQUIRE_TENSORS(parts[0]);
    int rows = 0;
    clr_tensor *tracked = parts[0];
    for (int i = 0; i < count; i++) {
        CLR_REQUIRE_TENSORS(parts[0], parts[i]);
        clr_require_fit(parts[i]->cols == parts[0]->cols, "clr_concat_rows", parts[0], parts[i]);
        rows += parts[i]->rows;
        tracked = parts[i]->tracked ? parts[i] : tracked;
    }
    clr_tensor *whole = clr_shaped_like(clr_scratch_tensor(tracked->engine, rows, tracked->cols), parts[0]);
    for (int i = 0, row = 0; i < count; row += parts[i++]->rows)
        clr_set_rows(whole, row, parts[i]);
    clr_save(whole, parts, (size_t)count * sizeof(clr_tensor *));
    return clr_record(whole, concat_backward, tracked, NULL, NULL);
}

static int larger_first(const void *a, const void *b, void *values)
{
    int i = *(const int *)a, j = *(const int *)b;
    /* fmaxf puts NaN last. */
    float x = fmaxf(((const float *)values)[i], -INFINITY), y = fmaxf(((const float *)values)[j], -INFINITY);
    return x != y ? (x > y ? -1 : 1) : i - j;
}

const int *clr_descending_order(const clr_tensor *x)
{
    CLR_REQUIRE_TENSORS(x);
    int *order = CLR_HOST_SCRATCH(x->engine, int, clr_size(x));
    for (int i = 0; i < clr_size(x); i++)
        order[i] = i;
    qsort_r(order, (size_t)clr_size(x), sizeof *order, larger_first, clr_host_values(x));
    return order;
}
