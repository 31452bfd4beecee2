/* Layer normalisation, with a team for each row. Passes after the first find the row in the cache. */
#ifndef CLR_CUDA_KERNELS_ROW_NORM_H
#define CLR_CUDA_KERNELS_ROW_NORM_H

#include "devices/cuda/kernels/teams.h"

CLR_BODY void clr_normalize_rows_by_team(const clr_normalize_rows_args *a, int row, int col)
{
    (void)col;
    int count = a->grid.depth;
    const float *x = a->x + (ptrdiff_t)row * count;
    float *out = a->out + (ptrdiff_t)row * count, origin = x[0], sum = 0, squares = 0;
    CLR_EACH_OF_LANE(i, count)
        sum += x[i] - origin; /* so that no digits are lost to a large mean */
    float mean = origin + clr_team_sum(sum) / (float)count;
    CLR_EACH_OF_LANE(i, count)
        squares += (x[i] - mean) * (x[i] - mean);
    float inverse = 1 / sqrtf(clr_team_sum(squares) / (float)count + a->epsilon);
    if (CLR_LANE == 0) {
        a->moments[row].mean = mean;
        a->moments[row].inverse = inverse;
    }
    CLR_EACH_OF_LANE(i, count)
        out[i] = (x[i] - mean) * inverse * (a->scale ? a->scale[i] : 1) + (a->shift ? a->shift[i] : 0);
}

CLR_BODY void clr_normalize_rows_backward_by_team(const clr_normalize_rows_backward_args *a, int row, int col)
{
    (void)col;
    int count = a->grid.depth;
    ptrdiff_t first = (ptrdiff_t)row * count;
    const float *x = a->x + first, *gradient = a->gradient + first, *scale = a->scale;
    float mean = a->moments[row].mean, inverse = a->moments[row].inverse, sum = 0, product = 0;
    CLR_EACH_OF_LANE(i, count) {
        float scaled = gradient[i] * (scale ? scale[i] : 1);
        sum += scaled;
        product += scaled * (x[i] - mean);
    }
    float by_mean = clr_team_sum(sum) / (float)count;
    float by_variance = clr_team_sum(product) / (float)count * inverse * inverse;
    CLR_EACH_OF_LANE(i, count) {
        float slope = gradient[i], centred = x[i] - mean, scaled = slope * (scale ? scale[i] : 1);
        if (a->out)
            clr_put(&a->out[first + i], (scaled - by_mean - centred * by_variance) * inverse, a->accumulate);
        if (a->to_scale)
            a->to_scale[first + i] = slope * centred * inverse;
    }
}

#endif
