/* Batch, group and layer normalisation of [pixels, channels]. The pixels form sets of equal size: the whole
 * batch, or each example. One mean and variance cover a group of channels within a set. */
#ifndef CLR_KERNELS_NORMALIZATION_H
#define CLR_KERNELS_NORMALIZATION_H

#include "kernels/elementwise.h"

/* Pixels of one set. A grid's row is a chunk of `depth` pixels, and each set starts a new one. */
typedef struct {
    int set, count;
    ptrdiff_t first; /* the index of its first value */
} clr_chunk;

CLR_BODY int clr_chunks_in_set(int set_size, int depth)
{
    return (set_size + depth - 1) / depth;
}

CLR_BODY clr_chunk clr_chunk_at(clr_grid grid, int set_size, int row, int col)
{
    int chunks = clr_chunks_in_set(set_size, grid.depth), set = row / chunks, within = row % chunks;
    clr_chunk chunk = {set, clr_chunk_length(grid, within, set_size),
                       clr_item_index(grid, set * set_size + within * grid.depth, col)};
    return chunk;
}

/* What is known of each channel, in each set. */
typedef struct {
    float *mean, *inverse; /* the second is 1 / sqrt(variance + epsilon) */
    int set_step;          /* the number of channels, or 0 if all sets share one row */
} clr_moments;

/* out is [chunks, 2, channels]: the sums of d and of d * d, where d is x less the chunk's first pixel. So no
 * digits are lost to a large mean. */
typedef struct {
    clr_grid grid;
    int set_size;
    const float *x;
    float *out;
} clr_chunk_moments_args;

CLR_BODY void clr_put_pairs(float *out, clr_grid grid, int row, int col, int count, const float *first,
                            const float *second)
{
    CLR_ACROSS(j, count) {
        out[clr_item_index(grid, 2 * row, col + j)] = first[j];
        out[clr_item_index(grid, 2 * row + 1, col + j)] = second[j];
    }
}

CLR_BODY void clr_chunk_moments_span(const clr_chunk_moments_args *a, int row, int col, int count)
{
    clr_chunk chunk = clr_chunk_at(a->grid, a->set_size, row, col);
    const float *x = a->x + chunk.first;
    float sums[CLR_SPAN], squares[CLR_SPAN];
    CLR_ACROSS(j, count)
        sums[j] = squares[j] = 0;
    for (int i = 1; i < chunk.count; i++) {
        CLR_ACROSS(j, count) {
            float d = x[clr_item_index(a->grid, i, j)] - x[j];
            sums[j] += d;
            squares[j] += d * d;
        }
    }
    clr_put_pairs(a->out, a->grid, row, col, count, sums, squares);
}
CLR_ITEM_OF_SPAN(chunk_moments)

/* Joins the chunks or, if those have no rows, takes the stored statistics. The grid is {sets, groups, terms}.
 */
typedef struct {
    clr_grid grid;
    clr_chunk_moments_args chunks;
    float epsilon;
    float momentum; /* the share by which the stored statistics move, if it is not 0 */
    float *stored_mean, *stored_variance;
    clr_moments out;
} clr_moments_args;

/* The sum over one channel of a set's i-th chunk of (x - centre), or of its square. */
CLR_BODY double clr_chunk_moment(const clr_chunk_moments_args *a, int set, int i, int channel, double centre,
                                 bool squared)
{
    int chunks = clr_chunks_in_set(a->set_size, a->grid.depth);
    double count = clr_chunk_length(a->grid, i, a->set_size);
    const float *sums = a->out + clr_item_index(a->grid, 2 * (set * chunks + i), channel);
    double shift = a->x[clr_item_index(a->grid, set * a->set_size + i * a->grid.depth, channel)] - centre;
    return squared ? sums[a->grid.cols] + shift * (2.0 * *sums + count * shift) : *sums + count * shift;
}

/* The same over a group. */
CLR_BODY double clr_group_moment(const clr_chunk_moments_args *a, int set, int first, int width,
                                 double centre, bool squared)
{
    double total = 0;
    for (int i = 0; i < clr_chunks_in_set(a->set_size, a->grid.depth); i++)
        for (int c = first; c < first + width; c++)
            total += clr_chunk_moment(a, set, i, c, centre, squared);
    return total;
}

/* For a group's channels `first`, first + step, ... The stored statistics move with channel 0. */
CLR_BODY void clr_put_moments(const clr_moments_args *a, int set, int group, double mean, double variance,
                              int first, int step)
{
    int width = a->chunks.grid.cols / a->grid.cols;
    double count = (double)a->chunks.set_size * width;
    variance = variance < 0 ? 0 : variance;
    for (int c = group * width + first; c < (group + 1) * width; c += step) {
        a->out.mean[set * a->out.set_step + c] = (float)mean;
        a->out.inverse[set * a->out.set_step + c] = (float)(1 / sqrt(variance + a->epsilon));
    }
    if (a->momentum != 0 && first == 0) {
        a->stored_mean[group] += a->momentum * ((float)mean - a->stored_mean[group]);
        a->stored_variance[group] +=
            a->momentum * ((float)(variance * count / (count - 1)) - a->stored_variance[group]);
    }
}

CLR_BODY void clr_moments_at(const clr_moments_args *a, int row, int col)
{
    int width = a->chunks.grid.cols / a->grid.cols, first = col * width;
    bool stored = a->chunks.grid.rows == 0;
    double count = (double)a->chunks.set_size * width;
    double mean =
        stored ? a->stored_mean[col] : clr_group_moment(&a->chunks, row, first, width, 0, false) / count;
    double variance = stored ? a->stored_variance[col]
                             : clr_group_moment(&a->chunks, row, first, width, mean, true) / count;
    clr_put_moments(a, row, col, mean, variance, 0, 1);
}

/* out = (x - mean) inverse scale + shift + residual, then ReLU if asked. */
typedef struct {
    clr_grid grid;
    int set_size;
    const float *x, *scale, *shift;
    const float *residual; /* or NULL */
    clr_moments moments;
    clr_bool relu;
    float *out;
} clr_normalize_args;

CLR_BODY void clr_normalize_span(const clr_normalize_args *a, int row, int col, int count)
{
    clr_chunk chunk = clr_chunk_at(a->grid, a->set_size, row, col);
    int known = chunk.set * a->moments.set_step + col;
    const float *mean = a->moments.mean + known, *inverse = a->moments.inverse + known;
    float least = a->relu ? 0 : -INFINITY;
    for (int i = 0; i < chunk.count; i++) {
        ptrdiff_t at = chunk.first + clr_item_index(a->grid, i, 0);
        CLR_ACROSS(j, count) {
            float y = (a->x[at + j] - mean[j]) * (inverse[j] * a->scale[col + j]) + a->shift[col + j];
            y = a->residual ? y + a->residual[at + j] : y;
            a->out[at + j] = y < least ? least : y;
        }
    }
}
CLR_ITEM_OF_SPAN(normalize)

/* out is [chunks, 2, channels]: the sums of the gradient, and of that times (x - mean). */
typedef struct {
    clr_grid grid;
    int set_size;
    const float *x; /* NULL if only the first sums are wanted */
    clr_moments moments;
    const float *rectified; /* if not NULL, the gradient first goes back through the ReLU with this output */
    float *gradient, *out;
} clr_chunk_gradients_args;

CLR_BODY void clr_chunk_gradients_span(const clr_chunk_gradients_args *a, int row, int col, int count)
{
    clr_chunk chunk = clr_chunk_at(a->grid, a->set_size, row, col);
    float sums[CLR_SPAN], products[CLR_SPAN];
    CLR_ACROSS(j, count)
        sums[j] = products[j] = 0;
    for (int i = 0; i < chunk.count; i++) {
        ptrdiff_t at = chunk.first + clr_item_index(a->grid, i, 0);
        float *gradient = a->gradient + at;
        if (a->rectified) {
            CLR_ACROSS(j, count) {
                float value = gradient[j];
                gradient[j] = a->rectified[at + j] > 0 ? value : 0;
            }
        }
        CLR_ACROSS(j, count)
            sums[j] += gradient[j];
        if (a->x) {
            const float *mean = a->moments.mean + chunk.set * a->moments.set_step + col;
            CLR_ACROSS(j, count)
                products[j] += gradient[j] * (a->x[at + j] - mean[j]);
        }
    }
    clr_put_pairs(a->out, a->grid, row, col, count, sums, products);
}
CLR_ITEM_OF_SPAN(chunk_gradients)

/* Joins the chunks. The grid is {sets, groups, terms}, and both results are [sets, 2, channels]. */
typedef struct {
    clr_grid grid;
    clr_chunk_gradients_args chunks;
    const float *scale;
    clr_bool stored;    /* the statistics did not come from x */
    float *totals;      /* the gradients of the shift and of the scale */
    float *corrections; /* for what flows through the mean, and through the variance */
} clr_moments_backward_args;

CLR_BODY void clr_moments_backward_at(const clr_moments_backward_args *a, int row, int col)
{
    clr_grid grid = a->chunks.grid;
    int width = grid.cols / a->grid.cols, first = col * width, chunks = grid.rows / a->grid.rows;
    double inverse = a->chunks.moments.inverse[row * a->chunks.moments.set_step + first];
    double by_mean = 0, by_variance = 0, share = a->stored ? 0 : 1 / ((double)a->chunks.set_size * width);
    for (int c = first; c < first + width; c++) {
        double sum = 0, product = 0;
        for (int i = row * chunks; i < (row + 1) * chunks; i++) {
            sum += a->chunks.out[clr_item_index(grid, 2 * i, c)];
            product += a->chunks.out[clr_item_index(grid, 2 * i + 1, c)];
        }
        a->totals[clr_item_index(grid, 2 * row, c)] = (float)sum;
        a->totals[clr_item_index(grid, 2 * row + 1, c)] = (float)(product * inverse);
        by_mean += a->scale[c] * sum;
        by_variance += a->scale[c] * product;
    }
    for (int c = first; c < first + width; c++) {
        a->corrections[clr_item_index(grid, 2 * row, c)] = (float)(by_mean * share);
        a->corrections[clr_item_index(grid, 2 * row + 1, c)] =
            (float)(by_variance * inverse * inverse * share);
    }
}

/* The gradient of x. `out` may be `gradient`. */
typedef struct {
    clr_grid grid;
    int set_size;
    const float *x, *gradient, *scale, *corrections;
    clr_moments moments;
    clr_bool accumulate;
    float *out;
} clr_normalize_backward_args;

CLR_BODY void clr_normalize_backward_span(const clr_normalize_backward_args *a, int row, int col, int count)
{
    clr_chunk chunk = clr_chunk_at(a->grid, a->set_size, row, col);
    int known = chunk.set * a->moments.set_step + col;
    const float *mean = a->moments.mean + known, *inverse = a->moments.inverse + known;
    const float *by_mean = a->corrections + clr_item_index(a->grid, 2 * chunk.set, col),
                *by_variance = by_mean + a->grid.cols;
    for (int i = 0; i < chunk.count; i++) {
        ptrdiff_t at = chunk.first + clr_item_index(a->grid, i, 0);
        CLR_ACROSS(j, count) {
            float correction = by_mean[j] + (a->x[at + j] - mean[j]) * by_variance[j];
            clr_put(&a->out[at + j], (a->gradient[at + j] * a->scale[col + j] - correction) * inverse[j],
                    a->accumulate);
        }
    }
}
CLR_ITEM_OF_SPAN(normalize_backward)

#endif
