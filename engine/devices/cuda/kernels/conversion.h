/* Moves matrices between our layouts and types and those that NVIDIA's libraries take. */
#ifndef CLR_CUDA_KERNELS_CONVERSION_H
#define CLR_CUDA_KERNELS_CONVERSION_H

#include "kernels/ops.h"

/* A thread's values. In a transpose they fill one sector of memory, so none is fetched twice. */
enum { CLR_STRIP = 8 };

#pragma pack(push, 4)

/* Matrices of floats or of bfloat16, in groups. The steps count values. */
typedef struct {
    void *data;
    clr_bool is_bf16;
    int row_step, col_step, matrix_step, group_step;
} clr_matrices;

typedef struct {
    int groups, matrices; /* the second is of one group */
    int rows, cols;
} clr_matrix_counts;

/* to = from + bias + added, and then the ReLU if asked. `from` and `added` may be `to` itself. The grid is
 * {strips of all matrices, cols}. */
typedef struct {
    clr_grid grid;
    clr_matrix_counts counts;
    int zero_rows; /* written after each matrix's own */
    clr_matrices from, to;
    const float *bias;  /* [cols] or NULL */
    const float *added; /* laid out like `to`, or NULL */
    clr_bool relu;
} clr_convert_args;

#pragma pack(pop)

typedef union {
    float value;
    uint32_t bits;
} clr_float_bits;

CLR_BODY float clr_load_value(const clr_matrices *x, ptrdiff_t at)
{
    if (!x->is_bf16)
        return ((const float *)x->data)[at];
    clr_float_bits wide;
    wide.bits = (uint32_t)((const uint16_t *)x->data)[at] << 16;
    return wide.value;
}

/* Rounds to the nearest bfloat16, and ties to the even one. */
CLR_BODY void clr_store_value(const clr_matrices *x, ptrdiff_t at, float value)
{
    clr_float_bits wide = {value};
    if (x->is_bf16)
        ((uint16_t *)x->data)[at] =
            (uint16_t)(isnan(value) ? 0x7FFF : (wide.bits + 0x7FFF + (wide.bits >> 16 & 1)) >> 16);
    else
        ((float *)x->data)[at] = value;
}

CLR_BODY ptrdiff_t clr_value_index(const clr_matrices *x, int group, int matrix, int row, int col)
{
    return (ptrdiff_t)group * x->group_step + (ptrdiff_t)matrix * x->matrix_step +
           (ptrdiff_t)row * x->row_step + (ptrdiff_t)col * x->col_step;
}

CLR_BODY int clr_strips_in_matrix(const clr_convert_args *a)
{
    return (a->counts.rows + a->zero_rows + CLR_STRIP - 1) / CLR_STRIP;
}

/* All loads come before the first store, so that a thread waits for them together. */
CLR_BODY void clr_convert_at(const clr_convert_args *a, int row, int col)
{
    int strips = clr_strips_in_matrix(a), first = row % strips * CLR_STRIP;
    int group = row / strips / a->counts.matrices, matrix = row / strips % a->counts.matrices;
    ptrdiff_t from = clr_value_index(&a->from, group, matrix, first, col),
              to = clr_value_index(&a->to, group, matrix, first, col);
    int left = a->counts.rows - first;
    float values[CLR_STRIP], added[CLR_STRIP], bias = a->bias ? a->bias[col] : 0;
    for (int i = 0; i < CLR_STRIP; i++)
        values[i] = i < left ? clr_load_value(&a->from, from + (ptrdiff_t)i * a->from.row_step) : 0;
    for (int i = 0; i < CLR_STRIP; i++)
        added[i] = i < left && a->added ? a->added[to + (ptrdiff_t)i * a->to.row_step] : 0;
    for (int i = 0; i < CLR_STRIP; i++) {
        float sum = values[i] + bias + added[i];
        if (i < left + a->zero_rows)
            clr_store_value(&a->to, to + (ptrdiff_t)i * a->to.row_step, a->relu ? clr_relu_of(sum) : sum);
    }
}

#endif
