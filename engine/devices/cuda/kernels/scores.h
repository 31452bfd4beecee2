/* What lies between attention's products, with a team for each query. */
#ifndef CLR_CUDA_KERNELS_SCORES_H
#define CLR_CUDA_KERNELS_SCORES_H

#include "devices/cuda/kernels/teams.h"

CLR_BODY ptrdiff_t clr_query_of(const clr_scores_args *a, int row, int col)
{
    return clr_head_vector(a->shape, a->first + row, a->shape.queries, col);
}

CLR_BODY ptrdiff_t clr_first_score(const clr_scores_args *a, int row, int col)
{
    return clr_item_index(a->grid, row, col) * a->grid.depth;
}

CLR_BODY void clr_share_out_by_team(const clr_share_out_args *a, int row, int col)
{
    ptrdiff_t first = clr_first_score(a, row, col);
    const float *scores = a->scores + first;
    int keys = a->shape.keys;
    float scale = a->shape.scale, largest = -INFINITY, total = 0;
    CLR_EACH_OF_LANE(i, keys)
        largest = fmaxf(largest, scores[i] * scale);
    largest = clr_team_max(largest);
    CLR_EACH_OF_LANE(i, keys)
        total += expf(scores[i] * scale - largest);
    total = clr_team_sum(total);
    float inverse = 1 / total;
    CLR_EACH_OF_LANE(i, a->grid.depth)
        clr_store_value(&a->shares, first + i, i < keys ? expf(scores[i] * scale - largest) * inverse : 0);
    if (CLR_LANE == 0)
        a->log_sums[clr_query_of(a, row, col)] = largest + logf(total);
}

/* A row's slopes must add up to zero, so its mean gain comes from these very gains. The op's `out`
 * would give a mean without the rounding of the products' operands, and in a sharp softmax that difference
 * would swamp the slopes.
 */
CLR_BODY void clr_share_out_backward_by_team(const clr_share_out_backward_args *a, int row, int col)
{
    ptrdiff_t first = clr_first_score(a, row, col), query = clr_query_of(a, row, col);
    float scale = a->shape.scale, log_sum = a->log_sums[query], total = 0, gained = 0;
    CLR_EACH_OF_LANE(i, a->shape.keys) {
        float share = expf(a->scores[first + i] * scale - log_sum);
        total += share;
        gained += share * a->gains[first + i];
    }
    total = clr_team_sum(total);
    float agreement = clr_team_sum(gained) / total;
    CLR_EACH_OF_LANE(i, a->grid.depth) {
        float score = a->scores[first + i], gain = a->gains[first + i];
        float share = i < a->shape.keys ? expf(score * scale - log_sum) : 0;
        clr_store_value(&a->shares, first + i, share);
        clr_store_value(&a->slopes, first + i, share * (gain - agreement) * scale);
    }
}

#endif
