/* The softmax ops, with a team for each row. */
#ifndef CLR_CUDA_KERNELS_SOFTMAX_H
#define CLR_CUDA_KERNELS_SOFTMAX_H

#include "devices/cuda/kernels/teams.h"

CLR_BODY clr_normaliser clr_team_normaliser(const float *x, int count)
{
    float largest = -INFINITY, sum = 0;
    CLR_EACH_OF_LANE(i, count)
        largest = fmaxf(largest, x[i]);
    largest = clr_team_max(largest);
    CLR_EACH_OF_LANE(i, count)
        sum += expf(x[i] - largest);
    clr_normaliser normaliser = {largest, logf(clr_team_sum(sum))};
    return normaliser;
}

CLR_BODY void clr_log_softmax_by_team(const clr_log_softmax_args *a, int row, int col)
{
    (void)col;
    ptrdiff_t first = (ptrdiff_t)row * a->grid.depth;
    clr_normaliser normaliser = clr_team_normaliser(a->x + first, a->grid.depth);
    CLR_EACH_OF_LANE(i, a->grid.depth)
        a->out[first + i] = clr_log_probability(a->x[first + i], normaliser);
}

CLR_BODY void clr_log_softmax_backward_by_team(const clr_log_softmax_backward_args *a, int row, int col)
{
    (void)col;
    ptrdiff_t first = (ptrdiff_t)row * a->grid.depth;
    float sum = 0;
    CLR_EACH_OF_LANE(i, a->grid.depth)
        sum += a->y_gradient[first + i];
    sum = clr_team_sum(sum);
    CLR_EACH_OF_LANE(i, a->grid.depth)
        clr_put(&a->out[first + i], a->y_gradient[first + i] - expf(a->y[first + i]) * sum, a->accumulate);
}

CLR_BODY void clr_cross_entropy_by_team(const clr_cross_entropy_args *a, int row, int col)
{
    (void)col;
    const float *x = a->x + (ptrdiff_t)row * a->grid.depth;
    clr_target target = a->targets[row];
    clr_normaliser normaliser = clr_team_normaliser(x, target.classes);
    if (CLR_LANE == 0)
        a->out[row] = -clr_log_probability(x[target.label], normaliser);
}

CLR_BODY void clr_cross_entropy_backward_by_team(const clr_cross_entropy_backward_args *a, int row, int col)
{
    (void)col;
    ptrdiff_t first = (ptrdiff_t)row * a->grid.depth;
    clr_target target = a->targets[row];
    float loss_gradient = a->loss_gradient[row];
    clr_normaliser normaliser = clr_team_normaliser(a->x + first, target.classes);
    CLR_EACH_OF_LANE(i, a->grid.depth)
        clr_put(&a->out[first + i], clr_logit_slope(a->x + first, i, target, normaliser) * loss_gradient,
                a->accumulate);
}

#endif
