/* The gradient of a convolution's weight, with one group, over slices of the output pixels.
 *
 * A quad is four neighbouring channels or filters. A thread keeps the sums of two quads of the weight's rows
 * by two of its columns in registers, so four loads feed 64 multiply-adds. */
#ifndef CLR_CUDA_KERNELS_WEIGHT_SLICES_H
#define CLR_CUDA_KERNELS_WEIGHT_SLICES_H

#include "kernels/ops.h"

enum { CLR_QUAD = 4, CLR_TILE_SIDE = 2 * CLR_QUAD };

#ifdef __CUDACC__
#define CLR_UNROLLED _Pragma("unroll")
#else
#define CLR_UNROLLED _Pragma("GCC unroll 8")
#endif

#pragma pack(push, 4)

/* The grid is {slices * tiles down, tiles across, pixels of a slice}. `whole.out` has a weight for each
 * slice. */
typedef struct {
    clr_grid grid;
    clr_convolve_to_weights_args whole;
    clr_bool is_aligned; /* all quads are whole, and lie at multiples of 16 bytes */
} clr_weight_slices_args;

#pragma pack(pop)

typedef struct __attribute__((aligned(16))) {
    float at[CLR_QUAD];
} clr_quad;

CLR_BODY int clr_quads_in(int count)
{
    return (count + CLR_QUAD - 1) / CLR_QUAD;
}

CLR_BODY int clr_tiles_down(const clr_window *w)
{
    return (clr_taps(w) * clr_quads_in(w->channels) + 1) / 2;
}

/* Past `count` there are zeros. */
CLR_BODY clr_quad clr_load_quad(const float *x, int at, int count, bool is_aligned)
{
    clr_quad quad = {{0}};
    if (!is_aligned) {
        CLR_UNROLLED
        for (int i = 0; i < CLR_QUAD; i++)
            quad.at[i] = i < count ? x[at + i] : 0;
    } else if (count > 0) {
        quad = *(const clr_quad *)(x + at);
    }
    return quad;
}

CLR_BODY void clr_put_quad(float *out, int at, clr_quad quad, int count, bool is_aligned, bool accumulate)
{
    if (is_aligned && !accumulate && count > 0) {
        *(clr_quad *)(out + at) = quad;
        return;
    }
    CLR_UNROLLED
    for (int i = 0; i < CLR_QUAD; i++)
        if (i < count)
            clr_put(&out[at + i], quad.at[i], accumulate);
}

/* A quad of the weight's rows. One past the last has no channels. */
typedef struct {
    clr_place tap;
    int row, channel, channels;
} clr_row_quad;

CLR_BODY clr_row_quad clr_row_quad_at(const clr_window *w, int index)
{
    int tap = index / clr_quads_in(w->channels), channel = index % clr_quads_in(w->channels) * CLR_QUAD;
    clr_row_quad quad = {clr_tap_place(w, tap), tap * w->channels + channel, channel,
                         tap < clr_taps(w) ? w->channels - channel : 0};
    return quad;
}

/* The first pixel of the input's line that a line of outputs reads at `tap`, or -1 in the padding. */
CLR_BODY int clr_line_read(const clr_window *w, clr_place output, clr_place tap)
{
    int plane = clr_input_along(&w->axes[0], output.at[0], tap.at[0]),
        line = clr_input_along(&w->axes[1], output.at[1], tap.at[1]);
    return plane < 0 || line < 0
               ? -1
               : ((output.example * w->axes[0].in + plane) * w->axes[1].in + line) * w->axes[2].in;
}

CLR_BODY clr_place clr_next_line(const clr_window *w, clr_place place)
{
    bool ends_plane = place.at[1] + 1 == w->axes[1].out,
         ends_example = ends_plane && place.at[0] + 1 == w->axes[0].out;
    clr_place next = {place.example + ends_example,
                      {ends_example ? 0 : place.at[0] + ends_plane, ends_plane ? 0 : place.at[1] + 1, 0}};
    return next;
}

CLR_BODY void clr_sum_weight_tile(const clr_weight_slices_args *a, int row, int col, bool is_aligned)
{
    const clr_convolve_to_weights_args *whole = &a->whole;
    const clr_window *w = &whole->window;
    int slice = row / clr_tiles_down(w), tile = row % clr_tiles_down(w);
    const clr_row_quad rows[2] = {clr_row_quad_at(w, 2 * tile), clr_row_quad_at(w, 2 * tile + 1)};
    const int filters[2] = {col * CLR_QUAD, (col + a->grid.cols) * CLR_QUAD};
    float sums[CLR_TILE_SIDE][CLR_TILE_SIDE] = {{0}};

    int pixel = slice * a->grid.depth, end = pixel + clr_chunk_length(a->grid, slice, whole->grid.depth);
    for (clr_place place = clr_output_place(w, pixel); pixel < end; place = clr_next_line(w, place)) {
        const int lines[2] = {clr_line_read(w, place, rows[0].tap), clr_line_read(w, place, rows[1].tap)};
        for (int along = place.at[2]; along < w->axes[2].out && pixel < end; along++, pixel++) {
            clr_quad x[2], gradient[2];
            CLR_UNROLLED
            for (int q = 0; q < 2; q++) {
                int input = clr_input_along(&w->axes[2], along, rows[q].tap.at[2]);
                x[q] = clr_load_quad(whole->x, (lines[q] + input) * w->channels + rows[q].channel,
                                     lines[q] < 0 || input < 0 ? 0 : rows[q].channels, is_aligned);
                gradient[q] = clr_load_quad(whole->gradient, pixel * w->filters + filters[q],
                                            w->filters - filters[q], is_aligned);
            }
            CLR_UNROLLED
            for (int i = 0; i < CLR_TILE_SIDE; i++) {
                CLR_UNROLLED
                for (int j = 0; j < CLR_TILE_SIDE; j++)
                    sums[i][j] = fmaf(x[i / CLR_QUAD].at[i % CLR_QUAD],
                                      gradient[j / CLR_QUAD].at[j % CLR_QUAD], sums[i][j]);
            }
        }
    }

    float *out = whole->out + (ptrdiff_t)slice * whole->grid.rows * w->filters;
    CLR_UNROLLED
    for (int i = 0; i < CLR_TILE_SIDE; i++) {
        CLR_UNROLLED
        for (int q = 0; q < 2; q++) {
            const float *s = &sums[i][q * CLR_QUAD];
            clr_quad quad = {{s[0], s[1], s[2], s[3]}};
            clr_put_quad(out, (rows[i / CLR_QUAD].row + i % CLR_QUAD) * w->filters + filters[q], quad,
                         i % CLR_QUAD < rows[i / CLR_QUAD].channels ? w->filters - filters[q] : 0, is_aligned,
                         whole->accumulate);
        }
    }
}

/* Each case is compiled by itself. */
CLR_BODY void clr_weight_slices_at(const clr_weight_slices_args *a, int row, int col)
{
    if (a->is_aligned)
        clr_sum_weight_tile(a, row, col, true);
    else
        clr_sum_weight_tile(a, row, col, false);
}

#endif
