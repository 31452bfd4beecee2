/* Pooling and resampling. A pooling window has no dilation, and as many filters as channels. */
#ifndef CLR_KERNELS_POOLING_H
#define CLR_KERNELS_POOLING_H

#include "kernels/window.h"

/* Pixels of one example: from[i] .. to[i] - 1 along each axis. */
typedef struct {
    int from[CLR_AXES], to[CLR_AXES];
} clr_box;

/* The inputs that an output reads or, `backward`, the outputs that read an input. */
CLR_BODY clr_box clr_box_across(const clr_window *w, clr_place place, bool backward)
{
    clr_box box;
    for (int i = 0; i < CLR_AXES; i++) {
        const clr_window_axis *axis = &w->axes[i];
        int padded = place.at[i] + axis->padding, size = backward ? axis->out : axis->in;
        int from = backward ? (padded - axis->kernel + axis->stride) / axis->stride
                            : place.at[i] * axis->stride - axis->padding;
        int to = backward ? padded / axis->stride + 1 : from + axis->kernel;
        box.from[i] = from < 0 ? 0 : from;
        box.to[i] = to > size ? size : to;
    }
    return box;
}

#define CLR_EACH_IN_BOX(pixel, box, example, depth, height, width)                \
    for (int z = (box).from[0]; z < (box).to[0]; z++)                             \
        for (int y = (box).from[1]; y < (box).to[1]; y++)                         \
            for (int line = (((example) * (depth) + z) * (height) + y) * (width), \
                     pixel = line + (box).from[2];                                \
                 pixel < line + (box).to[2]; pixel++)

/* The first largest value, or the mean with padding counted as zeros. The grid is {output pixels, channels,
 * taps}. */
typedef struct {
    clr_grid grid;
    clr_window window;
    clr_bool maximum;
    const float *x;
    int32_t *winners; /* the pixel of each maximum; may be NULL */
    float *out;
} clr_pool_args;

CLR_BODY void clr_pool_span(const clr_pool_args *a, int row, int col, int count)
{
    const clr_window_axis *axes = a->window.axes;
    clr_place place = clr_output_place(&a->window, row);
    clr_box box = clr_box_across(&a->window, place, false);
    float values[CLR_SPAN];
    double sums[CLR_SPAN]; /* a window may have millions of pixels */
    int32_t winners[CLR_SPAN];
    CLR_ACROSS(j, count) {
        values[j] = -INFINITY;
        sums[j] = 0;
        winners[j] = -1;
    }
    CLR_EACH_IN_BOX(pixel, box, place.example, axes[0].in, axes[1].in, axes[2].in) {
        const float *x = a->x + clr_item_index(a->grid, pixel, col);
        if (a->maximum) {
            CLR_ACROSS(j, count) {
                bool wins = (x[j] > values[j]) |
                            (x[j] != x[j]); // NOLINT(misc-redundant-expression): NaN is passed on
                values[j] = wins ? x[j] : values[j];
                winners[j] = wins ? pixel : winners[j];
            }
        } else {
            CLR_ACROSS(j, count)
                sums[j] += x[j];
        }
    }
    ptrdiff_t at = clr_item_index(a->grid, row, col);
    double share = 1.0 / a->grid.depth;
    CLR_ACROSS(j, count)
        a->out[at + j] = a->maximum ? values[j] : (float)(sums[j] * share);
    if (a->winners) {
        CLR_ACROSS(j, count)
            a->winners[at + j] = winners[j];
    }
}
CLR_ITEM_OF_SPAN(pool)

/* The grid is {input pixels, channels, the most windows that a pixel is in}. */
typedef struct {
    clr_grid grid;
    clr_window window;
    const int32_t *winners; /* NULL for means */
    const float *gradient;
    clr_bool accumulate;
    float *out;
} clr_pool_backward_args;

CLR_BODY void clr_pool_backward_span(const clr_pool_backward_args *a, int row, int col, int count)
{
    const clr_window_axis *axes = a->window.axes;
    clr_place place = clr_input_place(&a->window, row);
    clr_box box = clr_box_across(&a->window, place, true);
    float sums[CLR_SPAN], share = a->winners ? 1 : 1 / (float)clr_taps(&a->window);
    CLR_ACROSS(j, count)
        sums[j] = 0;
    CLR_EACH_IN_BOX(pixel, box, place.example, axes[0].out, axes[1].out, axes[2].out) {
        ptrdiff_t at = clr_item_index(a->grid, pixel, col);
        CLR_ACROSS(j, count) {
            float gradient = a->gradient[at + j];
            sums[j] += !a->winners || a->winners[at + j] == row ? gradient : 0;
        }
    }
    CLR_ACROSS(j, count)
        clr_put(&a->out[clr_item_index(a->grid, row, col + j)], sums[j] * share, a->accumulate);
}
CLR_ITEM_OF_SPAN(pool_backward)

/* Where an output image lies on its input: the corner of its first pixel, and the step from one pixel to the
 * next, in input pixels. A negative step mirrors. */
typedef struct {
    float top, left, down, across;
} clr_frame;

/* Bilinear samples of each plane of each example. Of the window, only sizes count. The grid is {output
 * pixels, 1, channels}. */
typedef struct {
    clr_grid grid;
    clr_window window;
    const float *x;
    const clr_frame *frames; /* one for each example; NULL to span the input */
    const float *outside;    /* [channels]: the value past the edge, for frames that get there */
    float *out;
} clr_resample_args;

/* Two neighbours along an axis, and the second's share. */
typedef struct {
    int first, second;
    float share;
} clr_blend;

CLR_BODY clr_blend clr_blend_at(float position, int size)
{
    float centred = position < 0.5F ? 0 : position - 0.5F;
    int first = centred < (float)(size - 1) ? (int)centred : size - 1;
    clr_blend blend = {first, first + 1 < size ? first + 1 : first, centred - (float)first};
    return blend;
}

CLR_BODY float clr_blended(const float *x, clr_blend blend, ptrdiff_t step)
{
    return x[blend.first * step] + blend.share * (x[blend.second * step] - x[blend.first * step]);
}

CLR_BODY void clr_resample_at(const clr_resample_args *a, int row, int col)
{
    (void)col;
    const clr_window_axis *axes = a->window.axes;
    clr_place place = clr_output_place(&a->window, row);
    float height = (float)axes[1].in, width = (float)axes[2].in;
    clr_frame frame = {0, 0, height / (float)axes[1].out, width / (float)axes[2].out};
    if (a->frames)
        frame = a->frames[place.example];
    float y = frame.top + ((float)place.at[1] + 0.5F) * frame.down;
    float x = frame.left + ((float)place.at[2] + 0.5F) * frame.across;
    bool outside = a->outside && (y < 0 || y > height || x < 0 || x > width);
    clr_blend down = clr_blend_at(y, axes[1].in), across = clr_blend_at(x, axes[2].in);
    ptrdiff_t channels = a->grid.depth, line = axes[2].in * channels;
    const float *plane = a->x + ((ptrdiff_t)place.example * axes[0].in + place.at[0]) * axes[1].in * line;
    for (int c = 0; c < channels; c++) {
        float upper = clr_blended(plane + down.first * line + c, across, channels);
        float lower = clr_blended(plane + down.second * line + c, across, channels);
        a->out[row * channels + c] = outside ? a->outside[c] : upper + down.share * (lower - upper);
    }
}

/* One pass of a resize, from [outer, source, inner] to [outer, kept, inner]. The grid is {outer * kept,
 * inner, the most taps of a result}. */
typedef struct {
    clr_grid grid;
    int source, kept;
    const clr_filter_span *spans; /* [kept] */
    const float *weights;         /* [kept, the most taps] */
    const float *x;
    float *out;
} clr_filter_args;

CLR_BODY void clr_filter_at(const clr_filter_args *a, int row, int col)
{
    ptrdiff_t outer = row / a->kept, result = row % a->kept, inner = a->grid.cols;
    clr_filter_span span = a->spans[result];
    const float *weights = a->weights + result * a->grid.depth;
    const float *taps = a->x + (outer * a->source + span.first) * inner + col;
    float sum = 0;
    for (int tap = 0; tap < span.count; tap++)
        sum += weights[tap] * taps[tap * inner];
    a->out[clr_item_index(a->grid, row, col)] = sum;
}

#endif
