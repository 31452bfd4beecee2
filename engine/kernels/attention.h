/* Attention that stores no scores. The grid is {examples * heads, tokens, terms}: an item is one token of
 * one head, which meets all of its example's other tokens, a tile at a time. A span of tokens is first copied
 * to a workspace as [head width, span], so that every inner loop runs across the span. */
#ifndef CLR_KERNELS_ATTENTION_H
#define CLR_KERNELS_ATTENTION_H

#include "kernels/body.h"

enum { CLR_TOKEN_TILE = 4 };

typedef struct {
    int heads, width; /* the second is of one head */
    int others;       /* the tokens that an item meets */
    float scale;      /* of the scores */
} clr_attention_shape;

/* e^x to about 2 units in the last place, for x up to 80. Unlike expf, it is vectorised. */
CLR_BODY float clr_vector_exp(float x)
{
    const float rounder = 12582912.0F; /* adding 1.5 * 2^23 leaves the nearest integer in the low bits */
    union {
        float value;
        uint32_t bits;
    } power = {x * 1.44269504F + rounder};
    float n = power.value - rounder, r = x - n * 0.693359375F + n * 2.12194440e-4F;
    power.bits = (power.bits + 127) << 23;
    float tail = 1 / 24.0F + r * (1 / 120.0F + r * (1 / 720.0F));
    float y = (1 + r * (1 + r * (0.5F + r * (1 / 6.0F + r * tail)))) * power.value;
    return x < -87 ? 0 : y;
}

/* Tensors are [examples, tokens, heads, width]. This numbers the vectors of `width` values. */
CLR_BODY ptrdiff_t clr_head_vector(clr_attention_shape s, int row, int tokens, int token)
{
    return ((ptrdiff_t)(row / s.heads) * tokens + token) * s.heads + row % s.heads;
}

/* The vectors of the other tokens from `first` on. Past the end, the last is repeated. */
CLR_BODY void clr_find_tile(ptrdiff_t *tile, clr_attention_shape s, int row, int first)
{
    for (int t = 0; t < CLR_TOKEN_TILE; t++)
        tile[t] = clr_head_vector(s, row, s.others, first + t < s.others ? first + t : s.others - 1);
}

/* With no `x`, zeros. */
CLR_BODY void clr_load_span(float *span, const float *x, ptrdiff_t own, clr_attention_shape s, int count)
{
    for (int j = 0; j < count; j++)
        for (ptrdiff_t d = 0; d < s.width; d++)
            span[d * count + j] = x ? x[(own + (ptrdiff_t)j * s.heads) * s.width + d] : 0;
}

CLR_BODY void clr_store_span(float *out, const float *span, ptrdiff_t own, clr_attention_shape s, int count)
{
    for (int j = 0; j < count; j++)
        for (ptrdiff_t d = 0; d < s.width; d++)
            out[(own + (ptrdiff_t)j * s.heads) * s.width + d] = span[d * count + j];
}

/* dots[t][j] = the span's vector j . the tile's vector t of x */
CLR_BODY void clr_tile_dots(float dots[][CLR_SPAN], const float *span, const float *x, const ptrdiff_t *tile,
                            int width, int count)
{
    for (int t = 0; t < CLR_TOKEN_TILE; t++) {
        CLR_ACROSS(j, count)
            dots[t][j] = 0;
    }
    for (ptrdiff_t d = 0; d < width; d++) {
        for (int t = 0; t < CLR_TOKEN_TILE; t++) {
            float value = x[tile[t] * width + d];
            CLR_ACROSS(j, count)
                dots[t][j] += span[d * count + j] * value;
        }
    }
}

/* The span's vector j = kept[j] times itself + the sum of shares[t][j] times the tile's vector t of x. With
 * no `kept`, all is kept. */
CLR_BODY void clr_add_tile(float *span, const float *kept, float shares[][CLR_SPAN], const float *x,
                           const ptrdiff_t *tile, int width, int count)
{
    for (ptrdiff_t d = 0; d < width; d++) {
        float x0 = x[tile[0] * width + d], x1 = x[tile[1] * width + d], x2 = x[tile[2] * width + d],
              x3 = x[tile[3] * width + d], *sums = span + d * count;
        CLR_ACROSS(j, count)
            sums[j] = (kept ? sums[j] * kept[j] : sums[j]) +
                      ((shares[0][j] * x0 + shares[1][j] * x1) + (shares[2][j] * x2 + shares[3][j] * x3));
    }
}

/* An item is a query. Its sums are scaled down whenever a larger score turns up. */
typedef struct {
    clr_grid grid;
    clr_attention_shape shape;
    const float *queries, *keys, *values;
    float *workspace; /* twice the size of the queries */
    float *log_sums;  /* [examples, queries, heads]: the log of each softmax's denominator */
    float *out;
} clr_attend_args;

CLR_BODY void clr_attend_span(const clr_attend_args *a, int row, int col, int count)
{
    clr_attention_shape s = a->shape;
    ptrdiff_t own = clr_head_vector(s, row, a->grid.cols, col), size = (ptrdiff_t)s.width * count;
    float *queries = a->workspace + 2 * clr_item_index(a->grid, row, col) * s.width, *sums = queries + size;
    clr_load_span(queries, a->queries, own, s, count);
    clr_load_span(sums, NULL, own, s, count);
    float largest[CLR_SPAN], total[CLR_SPAN];
    CLR_ACROSS(j, count) {
        largest[j] = -INFINITY;
        total[j] = 0;
    }
    for (int first = 0; first < s.others; first += CLR_TOKEN_TILE) {
        ptrdiff_t tile[CLR_TOKEN_TILE];
        float scores[CLR_TOKEN_TILE][CLR_SPAN], kept[CLR_SPAN];
        clr_find_tile(tile, s, row, first);
        clr_tile_dots(scores, queries, a->keys, tile, s.width, count);
        CLR_ACROSS(j, count)
            kept[j] = largest[j];
        for (int t = 0; t < CLR_TOKEN_TILE; t++) {
            CLR_ACROSS(j, count) {
                scores[t][j] *= s.scale;
                largest[j] = scores[t][j] > largest[j] ? scores[t][j] : largest[j];
            }
        }
        CLR_ACROSS(j, count) {
            kept[j] = clr_vector_exp(kept[j] - largest[j]);
            total[j] *= kept[j];
        }
        for (int t = 0; t < CLR_TOKEN_TILE; t++) {
            float counts = first + t < s.others ? 1 : 0;
            CLR_ACROSS(j, count) {
                scores[t][j] = counts * clr_vector_exp(scores[t][j] - largest[j]);
                total[j] += scores[t][j];
            }
        }
        clr_add_tile(sums, kept, scores, a->values, tile, s.width, count);
    }
    for (ptrdiff_t d = 0; d < s.width; d++) {
        CLR_ACROSS(j, count)
            sums[d * count + j] /= total[j];
    }
    clr_store_span(a->out, sums, own, s, count);
    for (int j = 0; j < count; j++)
        a->log_sums[own + (ptrdiff_t)j * s.heads] = largest[j] + logf(total[j]);
}
CLR_ITEM_OF_SPAN(attend)

/* The queries with the output's gradient, or the keys with the values. */
typedef struct {
    const float *scored, *carried;
} clr_attention_side;

/* Computes the scores again. An item is a query or, if there is a `to_values`, a key. */
typedef struct {
    clr_grid grid;
    clr_attention_shape shape;
    clr_attention_side own, other;
    const float *log_sums;
    const float *agreements; /* [examples, queries, heads]: the output . its gradient */
    float *workspace;        /* four times the size of `out` */
    float *out, *to_values;  /* the gradients of own.scored, and of the values */
} clr_attend_backward_args;

CLR_BODY void clr_attend_backward_span(const clr_attend_backward_args *a, int row, int col, int count)
{
    clr_attention_shape s = a->shape;
    ptrdiff_t own = clr_head_vector(s, row, a->grid.cols, col), size = (ptrdiff_t)s.width * count;
    float *scored = a->workspace + 4 * clr_item_index(a->grid, row, col) * s.width, *carried = scored + size,
          *to_scored = carried + size, *to_values = to_scored + size;
    clr_load_span(scored, a->own.scored, own, s, count);
    clr_load_span(carried, a->own.carried, own, s, count);
    clr_load_span(to_scored, NULL, own, s, count);
    clr_load_span(to_values, NULL, own, s, count);
    bool by_keys = a->to_values != NULL;
    float log_sums[CLR_SPAN], agreements[CLR_SPAN];
    for (int j = 0; j < count; j++) {
        log_sums[j] = by_keys ? 0 : a->log_sums[own + (ptrdiff_t)j * s.heads];
        agreements[j] = by_keys ? 0 : a->agreements[own + (ptrdiff_t)j * s.heads];
    }
    for (int first = 0; first < s.others; first += CLR_TOKEN_TILE) {
        ptrdiff_t tile[CLR_TOKEN_TILE];
        float shares[CLR_TOKEN_TILE][CLR_SPAN], slopes[CLR_TOKEN_TILE][CLR_SPAN];
        clr_find_tile(tile, s, row, first);
        clr_tile_dots(shares, scored, a->other.scored, tile, s.width, count);
        clr_tile_dots(slopes, carried, a->other.carried, tile, s.width, count);
        for (int t = 0; t < CLR_TOKEN_TILE; t++) {
            /* These belong to the query, so one of each pair of terms is zero. */
            float log_sum = by_keys ? a->log_sums[tile[t]] : 0,
                  agreement = by_keys ? a->agreements[tile[t]] : 0;
            float counts = first + t < s.others ? 1 : 0;
            CLR_ACROSS(j, count) {
                shares[t][j] = counts * clr_vector_exp(shares[t][j] * s.scale - (log_sum + log_sums[j]));
                slopes[t][j] = shares[t][j] * (slopes[t][j] - (agreement + agreements[j])) * s.scale;
            }
        }
        clr_add_tile(to_scored, NULL, slopes, a->other.scored, tile, s.width, count);
        if (by_keys)
            clr_add_tile(to_values, NULL, shares, a->other.carried, tile, s.width, count);
    }
    clr_store_span(a->out, to_scored, own, s, count);
    if (by_keys)
        clr_store_span(a->to_values, to_values, own, s, count);
}
CLR_ITEM_OF_SPAN(attend_backward)

#endif
