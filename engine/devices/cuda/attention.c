/* Attention as batches of products, with a matrix for each head of each example.
 *
 * Tokens are first sorted by head, as a batch needs one step between its matrices. Keys and values get rows
 * of zeros, so that rows of scores are aligned. Scores are not kept: the backward pass computes them again.
 */
#include "devices/cuda/work.h"

enum { SCORES_AT_ONCE = 1 << 24 }; /* or one head's, if those are more */

typedef struct {
    clr_work *work;
    clr_attention_shape shape;
    int heads;                /* of all examples */
    int keys;                 /* with the zeros */
    int first, count;         /* the heads in hand */
    clr_matrix_counts scores; /* of as many heads as are ever in hand */
    struct {
        clr_matrices queries, keys, values;
    } by_head;
} attention;

static attention start(clr_work *work, clr_grid grid, clr_attention_shape shape)
{
    int keys = clr_aligned_count(shape.keys);
    int most = work->options.scores_at_once ? work->options.scores_at_once : SCORES_AT_ONCE;
    int pieces = CLR_CEIL_DIV(grid.rows, CLR_MAX(most / keys / shape.queries, 1)),
        count = CLR_CEIL_DIV(grid.rows, pieces);
    return (attention){work, shape, grid.rows, keys, 0, count, .scores = {1, count, shape.queries, keys}};
}

static void to_next_heads(attention *at)
{
    at->first += at->count;
    at->count = CLR_MIN(at->count, at->heads - at->first);
}

static clr_matrices in_hand(const attention *at, clr_matrices all)
{
    size_t skipped = at->work->gpu ? (size_t)at->first * (size_t)all.matrix_step : 0;
    all.data = (char *)all.data + skipped * (all.is_bf16 ? sizeof(uint16_t) : sizeof(float));
    return all;
}

static clr_matrix_counts counts_of(const attention *at, int tokens, int cols)
{
    return (clr_matrix_counts){at->heads / at->shape.heads, at->shape.heads, tokens, cols};
}

/* [examples, tokens, heads, width], seen as a group of matrices for each example. */
static clr_matrices by_token(const attention *at, const float *x, int tokens)
{
    int cols = at->shape.heads * at->shape.width;
    return (clr_matrices){(void *)x, false, cols, 1, at->shape.width, tokens * cols};
}

static clr_matrices sort_by_head(const attention *at, const float *x, int tokens, int rows)
{
    clr_matrices sorted = clr_take_operand(at->work, counts_of(at, rows, clr_aligned_count(at->shape.width)));
    clr_add_conversion(at->work, (clr_convert_args){.counts = counts_of(at, tokens, at->shape.width),
                                                    .zero_rows = rows - tokens,
                                                    .from = by_token(at, x, tokens),
                                                    .to = sorted});
    return sorted;
}

static void sort_inputs(attention *at, const float *queries, const float *keys, const float *values)
{
    at->by_head.queries = sort_by_head(at, queries, at->shape.queries, at->shape.queries);
    at->by_head.keys = sort_by_head(at, keys, at->shape.keys, at->keys);
    at->by_head.values = sort_by_head(at, values, at->shape.keys, at->keys);
}

/* Nothing, if the result is not wanted. */
static clr_matrices take_result(const attention *at, const float *out, int rows)
{
    return clr_take_floats(at->work, counts_of(at, out ? rows : 0, clr_aligned_count(at->shape.width)));
}

static void sort_by_token(const attention *at, clr_matrices result, float *out, int tokens)
{
    if (out)
        clr_add_conversion(at->work, (clr_convert_args){.counts = counts_of(at, tokens, at->shape.width),
                                                        .from = result,
                                                        .to = by_token(at, out, tokens)});
}

/* out [queries, keys] = x y' */
static void score(const attention *at, clr_matrices x, clr_matrices y, clr_matrices out)
{
    clr_add_gemm(at->work, (clr_gemm){{at->shape.queries, at->keys, at->shape.width},
                                      at->count,
                                      in_hand(at, x),
                                      clr_transposed(in_hand(at, y)),
                                      out,
                                      false});
}

/* out [queries, width] = weights x or, `for_keys`, out [keys, width] = weights' x */
static void mix(const attention *at, clr_matrices weights, bool for_keys, clr_matrices x, clr_matrices out)
{
    int queries = at->shape.queries;
    clr_add_gemm(at->work,
                 (clr_gemm){{for_keys ? at->keys : queries, at->shape.width, for_keys ? queries : at->keys},
                            at->count,
                            for_keys ? clr_transposed(weights) : weights,
                            in_hand(at, x),
                            in_hand(at, out),
                            false});
}

/* Where a kernel puts the operand that it makes of `scores`: in their place, if that has the same type. */
static clr_matrices operand_from(const attention *at, clr_matrices scores)
{
    return at->work->options.precision == CLR_BF16 ? clr_take_operand(at->work, at->scores) : scores;
}

static void add_kernel(const attention *at, int kernel, clr_scores_args args)
{
    args.grid = (clr_grid){at->count, at->shape.queries, at->keys};
    args.shape = at->shape;
    args.first = at->first;
    if (at->work->gpu)
        clr_gpu_add_teams(at->work->gpu, kernel, &args, at->keys);
}

void clr_add_attend(clr_work *work, const clr_attend_args *a)
{
    clr_attention_shape s = a->shape;
    attention at = start(work, a->grid, s);
    sort_inputs(&at, a->queries, a->keys, a->values);
    clr_matrices out = take_result(&at, a->out, s.queries);
    clr_matrices scores = clr_take_floats(work, at.scores), shares = operand_from(&at, scores);
    for (; at.count > 0; to_next_heads(&at)) {
        score(&at, at.by_head.queries, at.by_head.keys, scores);
        add_kernel(&at, CLR_TEAM_share_out,
                   (clr_scores_args){.scores = scores.data, .log_sums = a->log_sums, .shares = shares});
        mix(&at, shares, false, at.by_head.values, out);
    }
    sort_by_token(&at, out, a->out, s.queries);
}

void clr_add_attend_backward(clr_work *work, const clr_attend_backward_args *a)
{
    clr_attention_shape s = a->shape;
    attention at = start(work, a->grid, s);
    sort_inputs(&at, a->queries, a->keys, a->values);
    clr_matrices gradient = sort_by_head(&at, a->gradient, s.queries, s.queries);
    clr_matrices to_queries = take_result(&at, a->to_queries, s.queries),
                 to_keys = take_result(&at, a->to_keys, at.keys),
                 to_values = take_result(&at, a->to_values, at.keys);
    clr_matrices scores = clr_take_floats(work, at.scores), shares = operand_from(&at, scores);
    clr_matrices gains = clr_take_floats(work, at.scores), slopes = operand_from(&at, gains);
    for (; at.count > 0; to_next_heads(&at)) {
        score(&at, at.by_head.queries, at.by_head.keys, scores);
        score(&at, gradient, at.by_head.values, gains);
        add_kernel(&at, CLR_TEAM_share_out_backward,
                   (clr_scores_args){.scores = scores.data,
                                     .gains = gains.data,
                                     .log_sums = (float *)a->log_sums,
                                     .shares = shares,
                                     .slopes = slopes});
        if (a->to_queries)
            mix(&at, slopes, false, at.by_head.keys, to_queries);
        if (a->to_keys)
            mix(&at, slopes, true, at.by_head.queries, to_keys);
        if (a->to_values)
            mix(&at, shares, true, gradient, to_values);
    }
    sort_by_token(&at, to_queries, a->to_queries, s.queries);
    sort_by_token(&at, to_keys, a->to_keys, s.keys);
    sort_by_token(&at, to_values, a->to_values, s.keys);
}
