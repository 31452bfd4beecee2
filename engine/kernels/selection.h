/* Ops that choose: predictions and exemplars. Ties go to the lowest index. */
#ifndef CLR_KERNELS_SELECTION_H
#define CLR_KERNELS_SELECTION_H

#include "kernels/softmax.h"

/* out[row] is the position of the largest allowed value in that chunk, or -1 if none is above -infinity. */
typedef struct {
    clr_grid grid;
    ptrdiff_t total;
    const float *x;
    const uint8_t *allowed; /* [depth], or NULL for all */
    int32_t *out;
} clr_argmax_args;

CLR_BODY int32_t clr_largest_of(const float *x, int count, const uint8_t *allowed)
{
    int32_t best = -1;
    float largest = -INFINITY;
    for (int i = 0; i < count; i++) {
        if (x[i] > largest && (!allowed || allowed[i])) {
            largest = x[i];
            best = i;
        }
    }
    return best;
}

CLR_BODY void clr_argmax_at(const clr_argmax_args *a, int row, int col)
{
    (void)col;
    a->out[row] = clr_largest_of(a->x + (ptrdiff_t)row * a->grid.depth,
                                 clr_chunk_length(a->grid, row, a->total), a->allowed);
}

/* out[row] lists the positions of the `k` largest of a row's `depth` values, largest first. NaN counts as
 * -infinity. An item is a row. */
typedef struct {
    clr_grid grid;
    int k;
    const float *x;
    int32_t *out;
    float *mask;    /* if not NULL, gets 1 at those positions and 0 elsewhere */
    uint64_t *room; /* for more than a few picks, [2, rows, depth], in which a device may sort */
} clr_top_k_args;

enum { CLR_FEW_PICKS = 8 };

CLR_BODY bool clr_ranks_below(const float *x, int i, int j)
{
    float a = x[i] > -INFINITY ? x[i] : -INFINITY, b = x[j] > -INFINITY ? x[j] : -INFINITY;
    return a != b ? a < b : i > j;
}

/* Puts `position` at or below the free place `at` of a heap whose top ranks lowest. */
CLR_BODY void clr_sink_in_heap(const float *x, int32_t *heap, int size, int at, int32_t position)
{
    for (int child = 2 * at + 1; child < size; at = child, child = 2 * at + 1) {
        child += child + 1 < size && clr_ranks_below(x, heap[child + 1], heap[child]);
        if (clr_ranks_below(x, position, heap[child]))
            break;
        heap[at] = heap[child];
    }
    heap[at] = position;
}

CLR_BODY void clr_top_k_at(const clr_top_k_args *a, int row, int col)
{
    (void)col;
    ptrdiff_t first = (ptrdiff_t)row * a->grid.depth;
    const float *x = a->x + first;
    int32_t *heap = a->out + (ptrdiff_t)row * a->k;
    for (int i = a->k - 1; i >= 0; i--)
        clr_sink_in_heap(x, heap, a->k, i, i);
    for (int i = a->k; i < a->grid.depth; i++)
        if (clr_ranks_below(x, heap[0], i))
            clr_sink_in_heap(x, heap, a->k, 0, i);
    for (int size = a->k - 1; size > 0; size--) {
        int32_t last = heap[size];
        heap[size] = heap[0];
        clr_sink_in_heap(x, heap, size, 0, last);
    }
    for (int i = 0; a->mask && i < a->grid.depth; i++)
        a->mask[first + i] = 0;
    for (int i = 0; a->mask && i < a->k; i++)
        a->mask[first + heap[i]] = 1;
}

typedef struct {
    clr_grid grid;
    const int32_t *winners; /* [rows] */
    float *out;
} clr_one_hot_args;

CLR_BODY void clr_one_hot_at(const clr_one_hot_args *a, int row, int col)
{
    a->out[clr_item_index(a->grid, row, col)] = (float)(a->winners[row] == col);
}

/* One item: adds to *out how many of `depth` predictions are right. */
typedef struct {
    clr_grid grid;
    const int32_t *predictions;
    const clr_target *targets;
    int32_t *out;
} clr_count_correct_args;

CLR_BODY void clr_count_correct_at(const clr_count_correct_args *a, int row, int col)
{
    (void)row, (void)col;
    int32_t correct = 0;
    for (int i = 0; i < a->grid.depth; i++)
        correct += a->predictions[i] == a->targets[i].label;
    *a->out += correct;
}

/* Adds 1 to out[row] if the label has the largest of the row's leading `classes` values, which may be none.
 */
typedef struct {
    clr_grid grid;
    const float *x;
    const clr_target *targets;
    double *out;
} clr_credit_winners_args;

CLR_BODY void clr_credit_winners_at(const clr_credit_winners_args *a, int row, int col)
{
    (void)col;
    clr_target target = a->targets[row];
    a->out[row] +=
        clr_largest_of(a->x + (ptrdiff_t)row * a->grid.depth, target.classes, NULL) == target.label;
}

/* Adds a row's credit to out[row], over those of its `depth` targets that are not NaN, if there are any. With
 * `scales`, [depth], that is the mean of (x * scale - target)^2. Without, it is 1 if x is above 0 just where
 * the targets are. */
typedef struct {
    clr_grid grid;
    const float *x, *targets, *scales;
    double *out;
} clr_credit_targets_args;

/* Adds the squared error of a row's k-th target, and says whether there is one. */
CLR_BODY bool clr_add_error(const clr_credit_targets_args *a, int row, int k, double *errors)
{
    float x = a->x[(ptrdiff_t)row * a->grid.depth + k],
          target = a->targets[(ptrdiff_t)row * a->grid.depth + k];
    if (isnan(target))
        return false;
    double error = a->scales ? (double)x * a->scales[k] - target : (x > 0) != (target > 0);
    *errors += error * error;
    return true;
}

CLR_BODY void clr_add_credit(const clr_credit_targets_args *a, int row, double errors, int known)
{
    if (known > 0)
        a->out[row] += a->scales ? errors / known : errors == 0;
}

CLR_BODY void clr_credit_targets_at(const clr_credit_targets_args *a, int row, int col)
{
    (void)col;
    double errors = 0;
    int known = 0;
    for (int k = 0; k < a->grid.depth; k++)
        known += clr_add_error(a, row, k, &errors);
    clr_add_credit(a, row, errors, known);
}

typedef struct {
    int32_t head, output;
} clr_class_place;

/* out[row, output] is the best of x[row, p] over the `depth` prototypes p of that output on the row's head,
 * or -infinity if there is none. A NaN stays one. An item is a row. */
typedef struct {
    clr_grid grid;
    int outputs;
    const float *x;
    const clr_class_place *rows, *prototypes;
    float *out;
} clr_class_max_args;

CLR_BODY void clr_class_max_at(const clr_class_max_args *a, int row, int col)
{
    (void)col;
    const float *x = a->x + (ptrdiff_t)row * a->grid.depth;
    float *out = a->out + (ptrdiff_t)row * a->outputs;
    for (int i = 0; i < a->outputs; i++)
        out[i] = -INFINITY;
    for (int p = 0; p < a->grid.depth; p++) {
        clr_class_place place = a->prototypes[p];
        if (place.head == a->rows[row].head && (x[p] > out[place.output] || isnan(x[p])))
            out[place.output] = x[p];
    }
}

/* out[row] = -|x[row] - target|^2, or -infinity where taken[row] is not 0. `taken` may be NULL. */
typedef struct {
    clr_grid grid;
    const float *x, *target, *taken;
    float *out;
} clr_closeness_args;

CLR_BODY void clr_closeness_at(const clr_closeness_args *a, int row, int col)
{
    (void)col;
    const float *x = a->x + (ptrdiff_t)row * a->grid.depth;
    float sum = 0;
    for (int i = 0; i < a->grid.depth; i++)
        sum += (x[i] - a->target[i]) * (x[i] - a->target[i]);
    a->out[row] = a->taken && a->taken[row] != 0 ? -INFINITY : -sum;
}

/* One item, one pick of herding. Takes the closest of the `depth` chunks' winners, and moves the target:
 * after k picks it is (k + 1) mean - the picks' sum, the row that would bring their mean to the mean. */
typedef struct {
    clr_grid grid;
    int chunk, width;
    const float *x, *mean, *closeness;
    const int32_t *winners;
    float *target, *taken;
    int32_t *out;
} clr_herd_args;

/* Features that are not finite leave no winner, and a `pick` of -1. Then it is the first that is free. */
CLR_BODY int32_t clr_take_pick(const clr_herd_args *a, int32_t pick)
{
    for (int32_t i = 0; pick < 0; i++)
        pick = a->taken[i] == 0 ? i : -1;
    a->taken[pick] = 1;
    return *a->out = pick;
}

CLR_BODY void clr_herd_at(const clr_herd_args *a, int row, int col)
{
    (void)row, (void)col;
    int32_t pick = -1;
    for (int i = 0; i < a->grid.depth; i++) {
        int32_t winner = i * a->chunk + a->winners[i];
        if (a->winners[i] >= 0 && (pick < 0 || a->closeness[winner] > a->closeness[pick]))
            pick = winner;
    }
    pick = clr_take_pick(a, pick);
    for (int i = 0; i < a->width; i++)
        a->target[i] += a->mean[i] - a->x[(ptrdiff_t)pick * a->width + i];
}

#endif
