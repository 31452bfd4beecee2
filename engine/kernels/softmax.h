/* Softmax ops. An item is a row of `depth` logits. */
#ifndef CLR_KERNELS_SOFTMAX_H
#define CLR_KERNELS_SOFTMAX_H

#include "kernels/body.h"

/* The log of a softmax's denominator, in two parts so that large logits lose no digits. */
typedef struct {
    float largest, log_sum;
} clr_normaliser;

CLR_BODY clr_normaliser clr_normaliser_of(const float *x, int count)
{
    clr_normaliser normaliser = {x[0], 0};
    for (int i = 1; i < count; i++)
        normaliser.largest = x[i] > normaliser.largest ? x[i] : normaliser.largest;
    float sum = 0;
    for (int i = 0; i < count; i++)
        sum += expf(x[i] - normaliser.largest);
    normaliser.log_sum = logf(sum);
    return normaliser;
}

CLR_BODY float clr_log_probability(float x, clr_normaliser normaliser)
{
    return x - normaliser.largest - normaliser.log_sum;
}

typedef struct {
    clr_grid grid;
    const float *x;
    float *out;
} clr_log_softmax_args;

CLR_BODY void clr_log_softmax_at(const clr_log_softmax_args *a, int row, int col)
{
    (void)col;
    ptrdiff_t first = (ptrdiff_t)row * a->grid.depth;
    clr_normaliser normaliser = clr_normaliser_of(a->x + first, a->grid.depth);
    for (ptrdiff_t i = first; i < first + a->grid.depth; i++)
        a->out[i] = clr_log_probability(a->x[i], normaliser);
}

typedef struct {
    clr_grid grid;
    const float *y, *y_gradient;
    clr_bool accumulate;
    float *out;
} clr_log_softmax_backward_args;

CLR_BODY void clr_log_softmax_backward_at(const clr_log_softmax_backward_args *a, int row, int col)
{
    (void)col;
    ptrdiff_t first = (ptrdiff_t)row * a->grid.depth;
    float sum = 0;
    for (ptrdiff_t i = first; i < first + a->grid.depth; i++)
        sum += a->y_gradient[i];
    for (ptrdiff_t i = first; i < first + a->grid.depth; i++)
        clr_put(&a->out[i], a->y_gradient[i] - expf(a->y[i]) * sum, a->accumulate);
}

typedef struct {
    int32_t label;
    int32_t classes; /* the softmax covers this many leading logits */
} clr_target;

typedef struct {
    clr_grid grid;
    const float *x;
    const clr_target *targets;
    float *out; /* [rows] */
} clr_cross_entropy_args;

CLR_BODY void clr_cross_entropy_at(const clr_cross_entropy_args *a, int row, int col)
{
    (void)col;
    const float *x = a->x + (ptrdiff_t)row * a->grid.depth;
    clr_target target = a->targets[row];
    a->out[row] = -clr_log_probability(x[target.label], clr_normaliser_of(x, target.classes));
}

typedef struct {
    clr_grid grid;
    const float *x;
    const clr_target *targets;
    const float *loss_gradient; /* [rows] */
    clr_bool accumulate;
    float *out;
} clr_cross_entropy_backward_args;

/* Of a row's loss, by its logit x[i]. */
CLR_BODY float clr_logit_slope(const float *x, int i, clr_target target, clr_normaliser normaliser)
{
    return (i < target.classes ? expf(clr_log_probability(x[i], normaliser)) : 0) -
           (float)(i == target.label);
}

CLR_BODY void clr_cross_entropy_backward_at(const clr_cross_entropy_backward_args *a, int row, int col)
{
    (void)col;
    ptrdiff_t first = (ptrdiff_t)row * a->grid.depth;
    clr_target target = a->targets[row];
    clr_normaliser normaliser = clr_normaliser_of(a->x + first, target.classes);
    for (int i = 0; i < a->grid.depth; i++)
        clr_put(&a->out[first + i],
                clr_logit_slope(a->x + first, i, target, normaliser) * a->loss_gradient[row], a->accumulate);
}

#endif
