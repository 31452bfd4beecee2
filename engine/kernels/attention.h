/* Attention that stores no scores. The grid is {examples * heads, tokens, terms}: an item is one token of
 * one head, which meets all of its example's other tokens, a tile at a time. These bodies define the ops; the
 * CPU has a faster way. */
#ifndef CLR_KERNELS_ATTENTION_H
#define CLR_KERNELS_ATTENTION_H

#include "kernels/body.h"

enum { CLR_TOKEN_TILE = 4 };

typedef struct {
    int heads, width;  /* the second is of one head */
    int queries, keys; /* of one example */
    float scale;       /* of the scores */
} clr_attention_shape;

/* Tensors are [examples, tokens, heads, width]. This numbers the vectors of `width` values. */
CLR_BODY ptrdiff_t clr_head_vector(clr_attention_shape s, int row, int tokens, int token)
{
    return ((ptrdiff_t)(row / s.heads) * tokens + token) * s.heads + row % s.heads;
}

/* The vectors of the tokens from `first` on. Past the end, the last is repeated. */
CLR_BODY void clr_find_tile(ptrdiff_t *tile, clr_attention_shape s, int row, int tokens, int first)
{
    for (int t = 0; t < CLR_TOKEN_TILE; t++)
        tile[t] = clr_head_vector(s, row, tokens, first + t < tokens ? first + t : tokens - 1);
}

/* dots[t] = own . the tile's vector t of x */
CLR_BODY void clr_tile_dots(float *dots, const float *own, const float *x, const ptrdiff_t *tile, int width)
{
    for (int t = 0; t < CLR_TOKEN_TILE; t++)
        dots[t] = 0;
    for (int d = 0; d < width; d++)
        for (int t = 0; t < CLR_TOKEN_TILE; t++)
            dots[t] += own[d] * x[tile[t] * width + d];
}

/* sums = kept times themselves + the sum of shares[t] times the tile's vector t of x. If nothing is kept,
 * they are not read. */
CLR_BODY void clr_add_tile(float *sums, float kept, const float *shares, const float *x,
                           const ptrdiff_t *tile, int width)
{
    for (int d = 0; d < width; d++) {
        float sum = 0;
        for (int t = 0; t < CLR_TOKEN_TILE; t++)
            sum += shares[t] * x[tile[t] * width + d];
        sums[d] = kept == 0 ? sum : kept * sums[d] + sum;
    }
}

/* An item is a query. Its sums are scaled down whenever a larger score turns up. */
typedef struct {
    clr_grid grid;
    clr_attention_shape shape;
    const float *queries, *keys, *values;
    float *log_sums; /* [examples, queries, heads]: the log of each softmax's denominator */
    float *out;
} clr_attend_args;

CLR_BODY void clr_attend_at(const clr_attend_args *a, int row, int col)
{
    clr_attention_shape s = a->shape;
    ptrdiff_t own = clr_head_vector(s, row, s.queries, col), tile[CLR_TOKEN_TILE];
    float *sums = a->out + own * s.width, largest = -INFINITY, total = 0, scores[CLR_TOKEN_TILE];
    for (int first = 0; first < s.keys; first += CLR_TOKEN_TILE) {
        clr_find_tile(tile, s, row, s.keys, first);
        clr_tile_dots(scores, a->queries + own * s.width, a->keys, tile, s.width);
        float before = largest;
        for (int t = 0; t < CLR_TOKEN_TILE; t++) {
            scores[t] *= s.scale;
            largest = scores[t] > largest ? scores[t] : largest;
        }
        float kept = first ? expf(before - largest) : 0;
        total *= kept;
        for (int t = 0; t < CLR_TOKEN_TILE; t++)
            total += scores[t] = first + t < s.keys ? expf(scores[t] - largest) : 0;
        clr_add_tile(sums, kept, scores, a->values, tile, s.width);
    }
    for (int d = 0; d < s.width; d++)
        sums[d] /= total;
    a->log_sums[own] = largest + logf(total);
}

/* Computes the scores again. The items are the queries, and then the keys. */
typedef struct {
    clr_grid grid;
    clr_attention_shape shape;
    const float *queries, *keys, *values;
    const float *out, *log_sums;             /* as the forward op left them */
    const float *gradient;                   /* of the output */
    float *to_queries, *to_keys, *to_values; /* the gradients; NULL if not wanted */
} clr_attend_backward_args;

/* The mean, by its shares, of what a query gains from each value: its output . that output's gradient. */
CLR_BODY float clr_mean_gain(const clr_attend_backward_args *a, ptrdiff_t query)
{
    float sum = 0;
    for (ptrdiff_t i = query * a->shape.width; i < (query + 1) * a->shape.width; i++)
        sum += a->out[i] * a->gradient[i];
    return sum;
}

CLR_BODY void clr_attend_backward_at(const clr_attend_backward_args *a, int row, int col)
{
    clr_attention_shape s = a->shape;
    bool is_key = col >= s.queries;
    float *to_scored = is_key ? a->to_keys : a->to_queries, *to_values = is_key ? a->to_values : NULL;
    const float *scored = is_key ? a->keys : a->queries, *other_scored = is_key ? a->queries : a->keys,
                *carried = is_key ? a->values : a->gradient,
                *other_carried = is_key ? a->gradient : a->values;
    int others = is_key ? s.queries : s.keys;
    ptrdiff_t own = clr_head_vector(s, row, is_key ? s.keys : s.queries, is_key ? col - s.queries : col),
              tile[CLR_TOKEN_TILE];
    for (int first = 0; first < others && (to_scored || to_values); first += CLR_TOKEN_TILE) {
        float shares[CLR_TOKEN_TILE], slopes[CLR_TOKEN_TILE], kept = first ? 1 : 0;
        clr_find_tile(tile, s, row, others, first);
        clr_tile_dots(shares, scored + own * s.width, other_scored, tile, s.width);
        clr_tile_dots(slopes, carried + own * s.width, other_carried, tile, s.width);
        for (int t = 0; t < CLR_TOKEN_TILE; t++) {
            ptrdiff_t query = is_key ? tile[t] : own;
            shares[t] = first + t < others ? expf(shares[t] * s.scale - a->log_sums[query]) : 0;
            slopes[t] = shares[t] * (slopes[t] - clr_mean_gain(a, query)) * s.scale;
        }
        if (to_scored)
            clr_add_tile(to_scored + own * s.width, kept, slopes, other_scored, tile, s.width);
        if (to_values)
            clr_add_tile(to_values + own * s.width, kept, shares, other_carried, tile, s.width);
    }
}

#endif
