/* A window that slides over images or volumes. An example is [depth, height, width, channels], and a pixel's
 * number counts through all examples. An image has a depth of 1. */
#ifndef CLR_KERNELS_WINDOW_H
#define CLR_KERNELS_WINDOW_H

#include "kernels/body.h"

enum { CLR_AXES = 3 };

/* The output o reads the inputs o * stride - padding + k * dilation, for each k below `kernel`. */
typedef struct {
    int in, out;
    int kernel, stride, padding, dilation;
} clr_window_axis;

typedef struct {
    clr_window_axis axes[CLR_AXES];
    int channels, filters; /* of an input pixel, and of an output pixel */
    int groups;            /* divides both */
} clr_window;

typedef struct {
    int example;
    int at[CLR_AXES];
} clr_place;

CLR_BODY int clr_taps(const clr_window *w)
{
    return w->axes[0].kernel * w->axes[1].kernel * w->axes[2].kernel;
}

CLR_BODY int clr_input_pixels(const clr_window *w)
{
    return w->axes[0].in * w->axes[1].in * w->axes[2].in;
}

CLR_BODY int clr_output_pixels(const clr_window *w)
{
    return w->axes[0].out * w->axes[1].out * w->axes[2].out;
}

CLR_BODY clr_place clr_place_in(int index, int depth, int height, int width)
{
    clr_place place = {index / width / height / depth,
                       {index / width / height % depth, index / width % height, index % width}};
    return place;
}

CLR_BODY clr_place clr_input_place(const clr_window *w, int pixel)
{
    return clr_place_in(pixel, w->axes[0].in, w->axes[1].in, w->axes[2].in);
}

CLR_BODY clr_place clr_output_place(const clr_window *w, int pixel)
{
    return clr_place_in(pixel, w->axes[0].out, w->axes[1].out, w->axes[2].out);
}

CLR_BODY clr_place clr_tap_place(const clr_window *w, int tap)
{
    return clr_place_in(tap, w->axes[0].kernel, w->axes[1].kernel, w->axes[2].kernel);
}

/* The input that an output reads at `k`, or -1 in the padding. */
CLR_BODY int clr_input_along(const clr_window_axis *axis, int output, int k)
{
    int input = output * axis->stride - axis->padding + k * axis->dilation;
    return input >= 0 && input < axis->in ? input : -1;
}

/* The output that reads an input at `k`, or -1 if there is none. */
CLR_BODY int clr_output_along(const clr_window_axis *axis, int input, int k)
{
    int scaled = input + axis->padding - k * axis->dilation;
    return scaled >= 0 && scaled % axis->stride == 0 && scaled / axis->stride < axis->out
               ? scaled / axis->stride
               : -1;
}

/* The same two for whole pixels: from an output to its input, or `backward`. */
CLR_BODY int clr_pixel_across(const clr_window *w, clr_place from, clr_place tap, bool backward)
{
    int pixel = from.example;
    for (int i = 0; i < CLR_AXES; i++) {
        const clr_window_axis *axis = &w->axes[i];
        int at = backward ? clr_output_along(axis, from.at[i], tap.at[i])
                          : clr_input_along(axis, from.at[i], tap.at[i]);
        if (at < 0)
            return -1;
        pixel = pixel * (backward ? axis->out : axis->in) + at;
    }
    return pixel;
}

#endif
