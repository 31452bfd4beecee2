/* The GPU's kernels: one for each op, some that spread a long sum over more threads, and one that turns a
 * product into a convolution's gradient. */
#ifndef CLR_CUDA_KERNELS_H
#define CLR_CUDA_KERNELS_H

#include "kernels/ops.h"

/* Lane l adds the terms l, l + CLR_LANES, ... of a sum; a `sum` op then adds the lanes. */
enum { CLR_LANES = 32 };

/* The grid is {chunks, CLR_LANES, chunk}, and `out` is [chunks, CLR_LANES]. */
typedef clr_dot_args clr_dot_lanes_args;

CLR_BODY void clr_dot_lanes_at(const clr_dot_lanes_args *a, int row, int col)
{
    ptrdiff_t first = (ptrdiff_t)row * a->grid.depth;
    float sum = 0;
    for (ptrdiff_t i = first + col; i < first + clr_chunk_length(a->grid, row, a->total); i += CLR_LANES)
        sum += a->y ? a->x[i] * a->y[i] : a->x[i];
    a->out[clr_item_index(a->grid, row, col)] = sum;
}

/* The grid is {CLR_LANES, cols, depth}, and `out` is [CLR_LANES, cols]. */
typedef clr_sum_args clr_sum_lanes_args;

CLR_BODY void clr_sum_lanes_at(const clr_sum_lanes_args *a, int row, int col)
{
    float sum = 0;
    for (int i = row; i < a->grid.depth; i += CLR_LANES)
        sum += clr_strided_at(a->x, i, col);
    a->out[clr_item_index(a->grid, row, col)] = sum;
}

/* As the ops' arguments, these have no padding. */
#pragma pack(push, 4)

/* The grid is {lanes, the weight's size}. */
typedef struct {
    clr_grid grid;
    clr_convolve_to_weights_args whole;
    float *out;
} clr_weight_lanes_args;

/* The reverse of `unfold`: adds `count` of its rows to the inputs that they came from. The grid is {input
 * pixels, channels, taps}. */
typedef struct {
    clr_grid grid;
    clr_window window;
    int first, count;
    const float *rows;
    float *out;
} clr_fold_args;

#pragma pack(pop)

CLR_BODY void clr_weight_lanes_at(const clr_weight_lanes_args *a, int row, int col)
{
    int filters = a->whole.grid.cols;
    a->out[clr_item_index(a->grid, row, col)] =
        clr_weight_gradient(&a->whole, col / filters, col % filters, row, a->grid.rows);
}

CLR_BODY void clr_fold_at(const clr_fold_args *a, int row, int col)
{
    clr_place place = clr_input_place(&a->window, row);
    float sum = 0;
    for (int tap = 0; tap < a->grid.depth; tap++) {
        int output = clr_pixel_across(&a->window, place, clr_tap_place(&a->window, tap), true) - a->first;
        if (output >= 0 && output < a->count)
            sum += a->rows[clr_item_index(a->grid, output * a->grid.depth + tap, col)];
    }
    a->out[clr_item_index(a->grid, row, col)] += sum;
}

/* An op's kernel has the op's number. */
#define CLR_KERNELS(KERNEL)  \
    CLR_OPS(KERNEL)          \
    KERNEL(dot_lanes, false) \
    KERNEL(sum_lanes, false) KERNEL(weight_lanes, false) KERNEL(fold, false)
#define CLR_KERNEL_CONSTANT(name, taped) CLR_KERNEL_##name,
enum { CLR_KERNELS(CLR_KERNEL_CONSTANT) CLR_KERNEL_COUNT };

/* Every kernel's one parameter. */
#define CLR_KERNEL_MEMBER(name, taped) clr_##name##_args name;
typedef union {
    clr_grid grid;
    CLR_KERNELS(CLR_KERNEL_MEMBER)
} clr_kernel_args;

/* As cudaLaunchKernel takes it. A thread computes one item, in row-major order. */
#ifdef __cplusplus
extern "C"
#endif
    const void *
    clr_kernel_function(int kernel);

#endif
