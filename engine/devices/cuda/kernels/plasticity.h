/* What strategies do to every weight or unit in every step. */
#ifndef CLR_CUDA_KERNELS_PLASTICITY_H
#define CLR_CUDA_KERNELS_PLASTICITY_H

#include "devices/cuda/kernels/teams.h"

/* A block takes a whole row of a grid of lanes, so its threads lie along the chunk in order. */
#define CLR_EACH_IN_CHUNK(i, a)                                                             \
    for (ptrdiff_t size = (ptrdiff_t)(a)->grid.depth * CLR_SPAN, first = blockIdx.x * size, \
                   i = first + (CLR_DOWN * CLR_SPAN + CLR_LANE);                            \
         i < first + size && i < (a)->total; i += (ptrdiff_t)CLR_HEIGHT_OF_BLOCK * CLR_SPAN)

CLR_BODY void clr_running_mean_by_block(const clr_running_mean_args *a)
{
    float largest = -INFINITY;
    CLR_EACH_IN_CHUNK(i, a)
        largest = clr_running_mean_one(a, i, a->x[i] * (a->y ? a->y[i] : 1), largest);
    if (!a->largest)
        return;
    largest = clr_column_max(largest);
    if (CLR_DOWN == 0)
        a->largest[clr_item_index(a->grid, (int)blockIdx.x, CLR_LANE)] = largest;
}

CLR_BODY void clr_pull_by_block(const clr_pull_args *a)
{
    float sum = 0;
    CLR_EACH_IN_CHUNK(i, a)
        sum += clr_pull_one(a, i,
                            a->is_even     ? *a->importance
                            : a->curvature ? clr_cut_importance(a, i)
                                           : a->importance[i]);
    sum = clr_column_sum(sum);
    if (CLR_DOWN == 0)
        a->sums[clr_item_index(a->grid, (int)blockIdx.x, CLR_LANE)] = sum;
}

CLR_BODY void clr_outflow_by_team(const clr_outflow_args *a, int row, int col)
{
    (void)row;
    const float *weights = clr_weights_of_unit(a, col);
    float sum = 0;
    CLR_EACH_OF_LANE(i, a->taps * a->cols)
        sum += fabsf(weights[(ptrdiff_t)(i / a->cols) * a->group * a->width + i % a->cols]);
    sum = clr_team_sum(sum);
    if (CLR_LANE == 0)
        clr_put(&a->out[col], a->scale * fabsf(a->activity[col]) * sum, a->accumulate);
}

/* A block has a stretch's lanes along x, and several stretches along y. */
CLR_BODY void clr_perturb_by_block(const clr_perturb_args *a)
{
    int row = (int)blockIdx.x * CLR_HEIGHT_OF_BLOCK + CLR_DOWN;
    if (row < a->grid.rows)
        clr_perturb_lane(a, clr_stretch_of(a, row), CLR_LANE);
}

#endif
