/* Ops that choose, with a team for each item. */
#ifndef CLR_CUDA_KERNELS_SELECTION_H
#define CLR_CUDA_KERNELS_SELECTION_H

#include "devices/cuda/kernels/sorting.h"

/* 0, which is below every key, for a value that cannot win. */
CLR_BODY uint64_t clr_winning_key(float value, int position)
{
    return value > -INFINITY ? clr_key_of(value, position) : 0;
}

CLR_BODY int32_t clr_team_largest_of(const float *x, int count, const uint8_t *allowed)
{
    uint64_t best = 0;
    CLR_EACH_OF_LANE(i, count) {
        uint64_t key = clr_winning_key(x[i], i);
        best = key > best && (!allowed || allowed[i]) ? key : best;
    }
    return clr_position_in(clr_team_best(best));
}

CLR_BODY void clr_argmax_by_team(const clr_argmax_args *a, int row, int col)
{
    (void)col;
    int32_t best = clr_team_largest_of(a->x + (ptrdiff_t)row * a->grid.depth,
                                       clr_chunk_length(a->grid, row, a->total), a->allowed);
    if (CLR_LANE == 0)
        a->out[row] = best;
}

/* For a few picks. Each is the best of those below the last. */
CLR_BODY void clr_top_k_by_team(const clr_top_k_args *a, int row, int col)
{
    (void)col;
    ptrdiff_t first = (ptrdiff_t)row * a->grid.depth;
    uint64_t last = UINT64_MAX;
    for (int pick = 0; pick < a->k; pick++) {
        uint64_t best = 0;
        CLR_EACH_OF_LANE(i, a->grid.depth) {
            uint64_t key = clr_key_of(a->x[first + i], i);
            best = key > best && key < last ? key : best;
        }
        last = clr_team_best(best);
        if (CLR_LANE == 0)
            a->out[(ptrdiff_t)row * a->k + pick] = clr_position_in(last);
    }
    CLR_EACH_OF_LANE(i, a->mask ? a->grid.depth : 0)
        a->mask[first + i] = (float)(clr_key_of(a->x[first + i], i) >= last);
}

CLR_BODY void clr_count_correct_by_team(const clr_count_correct_args *a, int row, int col)
{
    (void)row, (void)col;
    int correct = 0;
    CLR_EACH_OF_LANE(i, a->grid.depth)
        correct += a->predictions[i] == a->targets[i].label;
    correct = clr_team_count(correct);
    if (CLR_LANE == 0)
        *a->out += correct;
}

CLR_BODY void clr_credit_winners_by_team(const clr_credit_winners_args *a, int row, int col)
{
    (void)col;
    clr_target target = a->targets[row];
    int32_t best = clr_team_largest_of(a->x + (ptrdiff_t)row * a->grid.depth, target.classes, NULL);
    if (CLR_LANE == 0)
        a->out[row] += best == target.label;
}

CLR_BODY void clr_credit_targets_by_team(const clr_credit_targets_args *a, int row, int col)
{
    (void)col;
    double errors = 0;
    int known = 0;
    CLR_EACH_OF_LANE(k, a->grid.depth)
        known += clr_add_error(a, row, k, &errors);
    errors = clr_team_double_sum(errors);
    known = clr_team_count(known);
    if (CLR_LANE == 0)
        clr_add_credit(a, row, errors, known);
}

/* A lane has outputs of its own, and picks their prototypes out of all. */
CLR_BODY void clr_class_max_by_team(const clr_class_max_args *a, int row, int col)
{
    (void)col;
    const float *x = a->x + (ptrdiff_t)row * a->grid.depth;
    float *out = a->out + (ptrdiff_t)row * a->outputs;
    int32_t head = a->rows[row].head;
    CLR_EACH_OF_LANE(i, a->outputs)
        out[i] = -INFINITY;
    for (int p = 0; p < a->grid.depth; p++) {
        clr_class_place place = a->prototypes[p];
        bool is_own = (place.output & (CLR_LANES - 1)) == CLR_LANE && place.head == head;
        if (is_own && (x[p] > out[place.output] || isnan(x[p])))
            out[place.output] = x[p];
    }
}

CLR_BODY void clr_closeness_by_team(const clr_closeness_args *a, int row, int col)
{
    (void)col;
    const float *x = a->x + (ptrdiff_t)row * a->grid.depth;
    float sum = 0;
    CLR_EACH_OF_LANE(i, a->grid.depth)
        sum += (x[i] - a->target[i]) * (x[i] - a->target[i]);
    sum = clr_team_sum(sum);
    if (CLR_LANE == 0)
        a->out[row] = a->taken && a->taken[row] != 0 ? -INFINITY : -sum;
}

CLR_BODY void clr_herd_by_team(const clr_herd_args *a, int row, int col)
{
    (void)row, (void)col;
    uint64_t best = 0;
    CLR_EACH_OF_LANE(i, a->grid.depth) {
        int32_t winner = i * a->chunk + a->winners[i];
        uint64_t key = a->winners[i] >= 0 ? clr_key_of(a->closeness[winner], winner) : 0;
        best = key > best ? key : best;
    }
    int32_t pick = clr_position_in(clr_team_best(best));
    pick = clr_team_count(CLR_LANE == 0 ? clr_take_pick(a, pick) : 0); /* which tells the other lanes */
    CLR_EACH_OF_LANE(i, a->width)
        a->target[i] += a->mean[i] - a->x[(ptrdiff_t)pick * a->width + i];
}

#endif
