/* Group and layer normalisation of images, and batch normalisation where cuDNN does not do it. A block takes
 * a tile of a chunk's channels, and a team joins the chunks of a group. */
#ifndef CLR_CUDA_KERNELS_NORMALIZATION_H
#define CLR_CUDA_KERNELS_NORMALIZATION_H

#include "devices/cuda/kernels/teams.h"

/* A thread's channel of a chunk. Past the last channel it has no pixels. */
typedef struct {
    int row, col;
    int set, pixels;
    ptrdiff_t first;
} clr_channel_run;

CLR_BODY clr_channel_run clr_own_run(clr_grid grid, int set_size)
{
    clr_column own = clr_column_in(grid);
    clr_chunk chunk = clr_chunk_at(grid, set_size, own.row, own.col);
    clr_channel_run run = {own.row, own.col, chunk.set, own.col < grid.cols ? chunk.count : 0, chunk.first};
    return run;
}

/* A thread takes its pixels in fours. CLR_PIXEL numbers them. */
#define CLR_EACH_FOUR_PIXELS(start, run) \
    for (int start = CLR_DOWN; start < (run).pixels; start += CLR_FOUR * CLR_HEIGHT_OF_BLOCK)
#define CLR_PIXEL(start, k) ((start) + (k)*CLR_HEIGHT_OF_BLOCK)
#define CLR_EACH_PIXEL(k, start, run) CLR_EACH_OF_FOUR(k, CLR_PIXEL(start, k) < (run).pixels)

CLR_BODY void clr_put_column_sums(float *out, clr_grid grid, clr_channel_run run, float first, float second)
{
    first = clr_column_sum(first);
    second = clr_column_sum(second);
    if (run.pixels > 0 && CLR_DOWN == 0)
        clr_put_pairs(out, grid, run.row, run.col, 1, &first, &second);
}

CLR_BODY void clr_chunk_moments_by_block(const clr_chunk_moments_args *a)
{
    clr_channel_run run = clr_own_run(a->grid, a->set_size);
    float origin = run.pixels > 0 ? a->x[run.first] : 0, sum = 0, squares = 0;
    CLR_IN_FOURS
    for (int pixel = CLR_DOWN; pixel < run.pixels; pixel += CLR_HEIGHT_OF_BLOCK) {
        float d = a->x[run.first + clr_item_index(a->grid, pixel, 0)] - origin;
        sum += d;
        squares += d * d;
    }
    clr_put_column_sums(a->out, a->grid, run, sum, squares);
}

CLR_BODY double clr_team_group_moment(const clr_chunk_moments_args *a, int set, int first, int width,
                                      double centre, bool squared)
{
    int chunks = clr_chunks_in_set(a->set_size, a->grid.depth);
    double total = 0;
    for (int i = CLR_LANE; i < chunks * width; i += CLR_LANES)
        total += clr_chunk_moment(a, set, i / width, first + i % width, centre, squared);
    return clr_team_double_sum(total);
}

/* Only for moments that come from chunks. */
CLR_BODY void clr_moments_by_team(const clr_moments_args *a, int row, int col)
{
    int width = a->chunks.grid.cols / a->grid.cols, first = col * width;
    double count = (double)a->chunks.set_size * width;
    double mean = clr_team_group_moment(&a->chunks, row, first, width, 0, false) / count;
    double variance = clr_team_group_moment(&a->chunks, row, first, width, mean, true) / count;
    if (CLR_LANE < width)
        clr_put_moments(a, row, col, mean, variance, CLR_LANE, CLR_LANES);
}

CLR_BODY void clr_normalize_by_block(const clr_normalize_args *a)
{
    clr_channel_run run = clr_own_run(a->grid, a->set_size);
    if (run.pixels == 0)
        return;
    int known = run.set * a->moments.set_step + run.col;
    float mean = a->moments.mean[known], factor = a->moments.inverse[known] * a->scale[run.col];
    float shift = a->shift[run.col];
    CLR_EACH_FOUR_PIXELS(start, run) {
        float x[CLR_FOUR] = {0}, residual[CLR_FOUR] = {0};
        CLR_EACH_PIXEL(k, start, run) {
            ptrdiff_t at = run.first + clr_item_index(a->grid, CLR_PIXEL(start, k), 0);
            x[k] = a->x[at];
            residual[k] = a->residual ? a->residual[at] : 0;
        }
        CLR_EACH_PIXEL(k, start, run) {
            float y = (x[k] - mean) * factor + shift + residual[k];
            a->out[run.first + clr_item_index(a->grid, CLR_PIXEL(start, k), 0)] =
                a->relu ? clr_relu_of(y) : y;
        }
    }
}

CLR_BODY void clr_chunk_gradients_by_block(const clr_chunk_gradients_args *a)
{
    clr_channel_run run = clr_own_run(a->grid, a->set_size);
    float mean = a->x && run.pixels > 0 ? a->moments.mean[run.set * a->moments.set_step + run.col] : 0;
    float sum = 0, product = 0;
    CLR_EACH_FOUR_PIXELS(start, run) {
        float gradients[CLR_FOUR] = {0}, outputs[CLR_FOUR] = {0}, x[CLR_FOUR] = {0};
        CLR_EACH_PIXEL(k, start, run) {
            ptrdiff_t at = run.first + clr_item_index(a->grid, CLR_PIXEL(start, k), 0);
            gradients[k] = a->gradient[at];
            outputs[k] = a->rectified ? a->rectified[at] : 1;
            x[k] = a->x ? a->x[at] : 0;
        }
        CLR_EACH_PIXEL(k, start, run) {
            float gradient = outputs[k] > 0 ? gradients[k] : 0;
            if (a->rectified)
                a->gradient[run.first + clr_item_index(a->grid, CLR_PIXEL(start, k), 0)] = gradient;
            sum += gradient;
            product += a->x ? gradient * (x[k] - mean) : 0;
        }
    }
    clr_put_column_sums(a->out, a->grid, run, sum, product);
}

/* The lanes share out a group's channels, or each channel's chunks if those are more. */
CLR_BODY void clr_moments_backward_by_team(const clr_moments_backward_args *a, int row, int col)
{
    clr_grid grid = a->chunks.grid;
    int width = grid.cols / a->grid.cols, first = col * width, chunks = grid.rows / a->grid.rows;
    bool by_chunks = chunks > width;
    double inverse = a->chunks.moments.inverse[row * a->chunks.moments.set_step + first];
    double by_mean = 0, by_variance = 0;
    for (int c = first + (by_chunks ? 0 : CLR_LANE); c < first + width; c += by_chunks ? 1 : CLR_LANES) {
        double sum = 0, product = 0;
        for (int i = by_chunks ? CLR_LANE : 0; i < chunks; i += by_chunks ? CLR_LANES : 1) {
            sum += a->chunks.out[clr_item_index(grid, 2 * (row * chunks + i), c)];
            product += a->chunks.out[clr_item_index(grid, 2 * (row * chunks + i) + 1, c)];
        }
        by_mean += a->scale[c] * sum;
        by_variance += a->scale[c] * product;
        if (by_chunks) {
            sum = clr_team_double_sum(sum);
            product = clr_team_double_sum(product);
        }
        if (!by_chunks || CLR_LANE == 0) {
            a->totals[clr_item_index(grid, 2 * row, c)] = (float)sum;
            a->totals[clr_item_index(grid, 2 * row + 1, c)] = (float)(product * inverse);
        }
    }
    double share = a->stored ? 0 : 1 / ((double)a->chunks.set_size * width);
    by_mean = clr_team_double_sum(by_mean) * share;
    by_variance = clr_team_double_sum(by_variance) * inverse * inverse * share;
    CLR_EACH_OF_LANE(c, width) {
        a->corrections[clr_item_index(grid, 2 * row, first + c)] = (float)by_mean;
        a->corrections[clr_item_index(grid, 2 * row + 1, first + c)] = (float)by_variance;
    }
}

CLR_BODY void clr_normalize_backward_by_block(const clr_normalize_backward_args *a)
{
    clr_channel_run run = clr_own_run(a->grid, a->set_size);
    if (run.pixels == 0)
        return;
    int known = run.set * a->moments.set_step + run.col;
    const float *corrections = a->corrections + clr_item_index(a->grid, 2 * run.set, run.col);
    float mean = a->moments.mean[known], inverse = a->moments.inverse[known], scale = a->scale[run.col];
    float by_mean = corrections[0], by_variance = corrections[a->grid.cols];
    CLR_EACH_FOUR_PIXELS(start, run) {
        float x[CLR_FOUR] = {0}, gradients[CLR_FOUR] = {0}, old[CLR_FOUR] = {0};
        CLR_EACH_PIXEL(k, start, run) {
            ptrdiff_t at = run.first + clr_item_index(a->grid, CLR_PIXEL(start, k), 0);
            x[k] = a->x[at];
            gradients[k] = a->gradient[at];
            old[k] = a->accumulate ? a->out[at] : 0;
        }
        CLR_EACH_PIXEL(k, start, run)
            a->out[run.first + clr_item_index(a->grid, CLR_PIXEL(start, k), 0)] =
                old[k] + (gradients[k] * scale - (by_mean + (x[k] - mean) * by_variance)) * inverse;
    }
}

#endif
