#include "autograd/tracing.h"
#include "devices/counting.h"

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

static void trace_block(clr_trace *trace, clr_tensor *block)
{
    clr_tensor *x = block->node.inputs[0];
    int first = (int)(*(const ptrdiff_t *)block->node.saved / x->cols);
    for (int row = 0; row < block->rows; row++)
        clr_trace_range(trace, block, (clr_row_range){row, 1}, x, (clr_row_range){first + row, 1});
}

static clr_tensor *take_block(clr_tensor *x, ptrdiff_t corner, int rows, int cols)
{
    clr_tensor *block = clr_shaped_like(clr_scratch_tensor(x->engine, rows, cols), x);
    CLR_LAUNCH(x->engine, copy, {rows, cols, 0}, .x = {x->data + corner, x->cols, 1}, .scale = 1,
               .out = block->data, .out_step = cols);
    clr_save(block, &corner, sizeof corner);
    return clr_record_traced(block, block_backward, trace_block, x, NULL, NULL);
}

clr_tensor *clr_slice_rows(clr_tensor *x, int first, int count)
{
    CLR_REQUIRE_TENSORS(x);
    clr_require_range(x, "clr_slice_rows", first, count, x->rows);
    return take_block(x, (ptrdiff_t)first * x->cols, count, x->cols);
}

clr_tensor *clr_slice_cols(clr_tensor *x, int first, int count)
{
    CLR_REQUIRE_TENSORS(x);
    clr_require_range(x, "clr_slice_cols", first, count, x->cols);
    return take_block(x, first, x->rows, count);
}

typedef struct {
    const int32_t *on_device;
    const int *on_host; /* NULL if only the device knows them */
} row_indices;

static void take_rows_backward(clr_tensor *y)
{
    float *gradient = clr_zeroed_slot_of(y->node.inputs[0]);
    CLR_LAUNCH(y->engine, scatter_rows, {1, y->cols, y->rows}, .x = y->node.gradient,
               .to = ((const row_indices *)y->node.saved)->on_device, .out = gradient);
}

static void trace_taken_rows(clr_trace *trace, clr_tensor *y)
{
    const int *indices = ((const row_indices *)y->node.saved)->on_host;
    if (!indices)
        clr_trace_groups(trace, y, y->node.inputs[0], 1);
    for (int row = 0; indices && row < y->rows; row++)
        clr_trace_range(trace, y, (clr_row_range){row, 1}, y->node.inputs[0],
                        (clr_row_range){indices[row], 1});
}

static clr_tensor *take_rows_into(clr_tensor *y, clr_tensor *x, row_indices indices)
{
    CLR_LAUNCH(x->engine, move_rows, {y->rows, x->cols, 0}, .x = x->data, .from = indices.on_device,
               .out = y->data);
    clr_save(y, &indices, sizeof indices);
    return clr_record_traced(clr_shaped_like(y, x), take_rows_backward, trace_taken_rows, x, NULL, NULL);
}

clr_tensor *clr_take_rows(clr_tensor *x, const int *indices, int count)
{
    CLR_REQUIRE_TENSORS(x);
    CLR_REQUIRE_GIVEN(indices);
    clr_tensor *y = clr_scratch_tensor(x->engine, count, x->cols);
    int *copy = CLR_HOST_SCRATCH(x->engine, int, count);
    for (int i = 0; i < count; i++)
        clr_require_range(x, "clr_take_rows", copy[i] = indices[i], 1, x->rows);
    return take_rows_into(y, x,
                          (row_indices){clr_stage(x->engine, copy, (size_t)count * sizeof *copy), copy});
}

/* On the device, [rows, k]. `mask` may be NULL. */
static const int32_t *top_positions(const char *op, const clr_tensor *x, int k, float *mask)
{
    if (k < 1 || k > x->cols)
        clr_fail(x->engine->context, CLR_FAILED, "%s: cannot choose %d from each row of [%d, %d]", op, k,
                 x->rows, x->cols);
    int32_t *positions = CLR_DEVICE_SCRATCH(x->engine, int32_t, x->rows * k);
    uint64_t *room =
        k > CLR_FEW_PICKS ? CLR_DEVICE_SCRATCH(x->engine, uint64_t, 2 * (size_t)clr_size(x)) : NULL;
    CLR_LAUNCH(x->engine, top_k, {x->rows, 1, x->cols}, .k = k, .x = x->data, .out = positions, .mask = mask,
               .room = room);
    return positions;
}

clr_tensor *clr_top_mask(const clr_tensor *x, int k)
{
    CLR_REQUIRE_TENSORS(x);
    clr_tensor *mask = clr_shaped_like(clr_scratch_tensor(x->engine, x->rows, x->cols), x);
    top_positions(__func__, x, k, mask->data);
    return mask;
}

clr_tensor *clr_take_top_rows(clr_tensor *pool, const clr_tensor *scores, int k)
{
    CLR_REQUIRE_TENSORS(pool, scores);
    clr_require_fit(scores->cols == pool->rows, __func__, pool, scores);
    row_indices indices = {top_positions(__func__, scores, k, NULL), NULL};
    return take_rows_into(clr_scratch_tensor(pool->engine, scores->rows * k, pool->cols), pool, indices);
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
    clr_engine *engine = x->engine;
    int *order = CLR_HOST_SCRATCH(engine, int, clr_size(x));
    if (engine->device->remote && !clr_only_counts(engine->device)) {
        clr_mark mark = clr_mark_scratch(engine);
        const clr_tensor *row = clr_tensor_over(engine, x->data, 1, clr_size(x));
        clr_download(engine, order, top_positions(__func__, row, row->cols, NULL),
                     (size_t)row->cols * sizeof *order);
        clr_rewind(engine, mark);
        return order;
    }
    /* For a whole row, the host's merge sort is quicker than the op's heap. */
    for (int i = 0; i < clr_size(x); i++)
        order[i] = i;
    qsort_r(order, (size_t)clr_size(x), sizeof *order, larger_first, clr_host_values(x));
    return order;
}
