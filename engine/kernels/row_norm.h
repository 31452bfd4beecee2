/* Layer normalisation of each row. An item is a row of `depth` values. */
#ifndef CLR_KERNELS_ROW_NORM_H
#define CLR_KERNELS_ROW_NORM_H

#include "kernels/body.h"

/* Adds `term` to `total` for each `i` below `count`, by way of CLR_SPAN sums that a CPU keeps in a vector. */
#define CLR_ADD_TERMS(total, i, count, term)                   \
    do {                                                       \
        float lanes[CLR_SPAN] = {0};                           \
        int whole = (count) / CLR_SPAN * CLR_SPAN;             \
        for (int start = 0; start < whole; start += CLR_SPAN)  \
            for (int j = 0, i = start; j < CLR_SPAN; j++, i++) \
                lanes[j] += (term);                            \
        for (int i = whole; i < (count); i++)                  \
            (total) += (term);                                 \
        for (int j = 0; j < CLR_SPAN; j++)                     \
            (total) += lanes[j];                               \
    } while (0)

typedef struct {
    float mean, inverse; /* the second is 1 / sqrt(variance + epsilon) */
} clr_row_moments;

/* out = (x - mean) inverse scale + shift */
typedef struct {
    clr_grid grid;
    float epsilon;
    const float *x;
    const float *scale, *shift; /* [depth] or NULL */
    clr_row_moments *moments;   /* [rows], written here */
    float *out;
} clr_normalize_rows_args;

CLR_BODY void clr_normalize_rows_at(const clr_normalize_rows_args *a, int row, int col)
{
    (void)col;
    int count = a->grid.depth;
    const float *x = a->x + (ptrdiff_t)row * count;
    float *out = a->out + (ptrdiff_t)row * count, sum = 0, squares = 0;
    CLR_ADD_TERMS(sum, i, count, x[i] - x[0]); /* so that no digits are lost to a large mean */
    float mean = x[0] + sum / (float)count;
    CLR_ADD_TERMS(squares, i, count, (x[i] - mean) * (x[i] - mean));
    float inverse = 1 / sqrtf(squares / (float)count + a->epsilon);
    a->moments[row].mean = mean;
    a->moments[row].inverse = inverse;
    for (int i = 0; i < count; i++)
        out[i] = (x[i] - mean) * inverse * (a->scale ? a->scale[i] : 1) + (a->shift ? a->shift[i] : 0);
}

typedef struct {
    clr_grid grid;
    const float *x, *scale, *gradient;
    const clr_row_moments *moments;
    float *to_scale; /* each row's share of the scale's gradient; may be NULL */
    clr_bool accumulate;
    float *out; /* the gradient of x; may be NULL */
} clr_normalize_rows_backward_args;

CLR_BODY void clr_normalize_rows_backward_at(const clr_normalize_rows_backward_args *a, int row, int col)
{
    (void)col;
    int count = a->grid.depth;
    ptrdiff_t first = (ptrdiff_t)row * count;
    const float *x = a->x + first, *gradient = a->gradient + first, *scale = a->scale;
    float mean = a->moments[row].mean, inverse = a->moments[row].inverse, sum = 0, product = 0;
    for (int i = 0; a->to_scale && i < count; i++)
        a->to_scale[first + i] = gradient[i] * (x[i] - mean) * inverse;
    if (!a->out)
        return;
    CLR_ADD_TERMS(sum, i, count, gradient[i] * (scale ? scale[i] : 1));
    CLR_ADD_TERMS(product, i, count, gradient[i] * (scale ? scale[i] : 1) * (x[i] - mean));
    float by_mean = sum / (float)count, by_variance = product / (float)count * inverse * inverse;
    for (int i = 0; i < count; i++)
        clr_put(&a->out[first + i],
                (gradient[i] * (scale ? scale[i] : 1) - by_mean - (x[i] - mean) * by_variance) * inverse,
                a->accumulate);
}

#endif
