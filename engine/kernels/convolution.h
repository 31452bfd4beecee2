/* Convolution and its two gradients. The weight is [taps * channels / groups, filters]. These bodies define
 * the ops; both devices have faster ways for most shapes. */
#ifndef CLR_KERNELS_CONVOLUTION_H
#define CLR_KERNELS_CONVOLUTION_H

#include "kernels/elementwise.h"
#include "kernels/window.h"

/* The grid is {output pixels, filters, the weight's rows}. */
typedef struct {
    clr_grid grid;
    clr_window window;
    const float *x, *weight;
    const float *bias; /* or NULL */
    clr_bool accumulate, relu;
    float *out;
} clr_convolve_args;

/* One item of the convolution or, `backward`, of its input's gradient. */
CLR_BODY void clr_convolve_item(const clr_convolve_args *a, int row, int col, bool backward)
{
    const clr_window *w = &a->window;
    int channels = w->channels / w->groups, filters = w->filters / w->groups;
    int depth = backward ? filters : channels, group = col / (backward ? channels : filters);
    clr_place place = backward ? clr_input_place(w, row) : clr_output_place(w, row);
    float sum = a->bias ? a->bias[col] : 0;
    for (int tap = 0; tap < clr_taps(w); tap++) {
        ptrdiff_t pixel = clr_pixel_across(w, place, clr_tap_place(w, tap), backward);
        for (int i = 0; pixel >= 0 && i < depth; i++) {
            int channel = backward ? col % channels : i, filter = backward ? group * filters + i : col;
            sum += a->x[(pixel * w->groups + group) * depth + i] *
                   a->weight[((ptrdiff_t)tap * channels + channel) * w->filters + filter];
        }
    }
    clr_put(&a->out[clr_item_index(a->grid, row, col)], a->relu ? clr_relu_of(sum) : sum, a->accumulate);
}

CLR_BODY void clr_convolve_at(const clr_convolve_args *a, int row, int col)
{
    clr_convolve_item(a, row, col, false);
}

/* `x` is the output's gradient, with no bias or ReLU. The grid is {input pixels, channels, terms}. */
typedef clr_convolve_args clr_convolve_to_inputs_args;

CLR_BODY void clr_convolve_to_inputs_at(const clr_convolve_to_inputs_args *a, int row, int col)
{
    clr_convolve_item(a, row, col, true);
}

/* The grid is {the weight's rows, filters, output pixels}. */
typedef struct {
    clr_grid grid;
    clr_window window;
    const float *x, *gradient;
    clr_bool accumulate;
    float *out;
} clr_convolve_to_weights_args;

CLR_BODY void clr_convolve_to_weights_at(const clr_convolve_to_weights_args *a, int row, int col)
{
    const clr_window *w = &a->window;
    int channels = w->channels / w->groups,
        channel = col / (w->filters / w->groups) * channels + row % channels;
    clr_place tap = clr_tap_place(w, row / channels);
    float sum = 0;
    for (int output = 0; output < a->grid.depth; output++) {
        ptrdiff_t pixel = clr_pixel_across(w, clr_output_place(w, output), tap, false);
        if (pixel >= 0)
            sum += a->x[pixel * w->channels + channel] * a->gradient[(ptrdiff_t)output * w->filters + col];
    }
    clr_put(&a->out[clr_item_index(a->grid, row, col)], sum, a->accumulate);
}

/* A row for each output pixel from `first` on, of all the values that it reads. */
typedef struct {
    clr_grid grid;
    clr_window window;
    int first;
    const float *x;
    float *out;
} clr_unfold_args;

CLR_BODY void clr_unfold_span(const clr_unfold_args *a, int row, int col, int count)
{
    const clr_window *w = &a->window;
    clr_place place = clr_output_place(w, a->first + row);
    float *out = a->out + clr_item_index(a->grid, row, col);
    for (int j = 0, tap = col / w->channels, channel = col % w->channels; j < count; tap++, channel = 0) {
        ptrdiff_t pixel = clr_pixel_across(w, place, clr_tap_place(w, tap), false);
        for (; j < count && channel < w->channels; j++, channel++)
            out[j] = pixel < 0 ? 0 : a->x[pixel * w->channels + channel];
    }
}
CLR_ITEM_OF_SPAN(unfold)

#endif
