/* Sums along rows, by teams, and down columns, by blocks. */
#ifndef CLR_CUDA_KERNELS_SUMS_H
#define CLR_CUDA_KERNELS_SUMS_H

#include "devices/cuda/kernels/teams.h"

CLR_BODY void clr_dot_by_team(const clr_dot_args *a, int row, int col)
{
    (void)col;
    ptrdiff_t first = (ptrdiff_t)row * a->grid.depth;
    int count = clr_chunk_length(a->grid, row, a->total);
    float sum = 0;
    CLR_EACH_OF_LANE(i, count)
        sum += a->x[first + i] * (a->y ? a->y[first + i] : 1);
    sum = clr_team_sum(sum);
    if (CLR_LANE == 0)
        a->out[row] = sum;
}

/* In these two the grid may have several rows, and each sums its own run of `depth` rows of x. */
CLR_BODY const float *clr_first_term(const clr_sum_args *a, int row, int col)
{
    return a->x.data + (ptrdiff_t)row * a->grid.depth * a->x.row_step + col * a->x.col_step;
}

CLR_BODY void clr_sum_by_team(const clr_sum_args *a, int row, int col)
{
    const float *x = clr_first_term(a, row, col);
    float sum = 0;
    CLR_EACH_OF_LANE(i, a->grid.depth)
        sum += x[i * a->x.row_step];
    sum = clr_team_sum(sum);
    if (CLR_LANE == 0)
        clr_put(&a->out[clr_item_index(a->grid, row, col)], a->scale * sum, a->accumulate);
}

/* Each slice of the launch takes a share of the terms, and has results of its own. */
CLR_BODY void clr_sum_by_block(const clr_sum_args *a)
{
    clr_column own = clr_column_in(a->grid);
    bool is_inside = own.col < a->grid.cols;
    int slice = (int)blockIdx.y, count = is_inside ? a->grid.depth : 0;
    const float *x = clr_first_term(a, own.row, is_inside ? own.col : 0);
    float sum = 0;
    CLR_IN_FOURS
    for (int i = slice * CLR_HEIGHT_OF_BLOCK + CLR_DOWN; i < count; i += (int)(gridDim.y * blockDim.y))
        sum += x[i * a->x.row_step];
    sum = clr_column_sum(sum);
    if (is_inside && CLR_DOWN == 0)
        clr_put(&a->out[clr_item_index(a->grid, slice * a->grid.rows + own.row, own.col)], a->scale * sum,
                a->accumulate);
}

#endif
