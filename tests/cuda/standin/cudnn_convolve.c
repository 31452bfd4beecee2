/* What cuDNN's convolutions compute. It shares no code with the ops. */
#include "standin/libraries.h"

#include <stdlib.h>
#include <string.h>

size_t standin_values_in(const standin_convolution *c, int tensor)
{
    const clr_window *w = &c->window;
    size_t values = tensor == STANDIN_W
                        ? (size_t)w->filters * (size_t)(w->channels / w->groups)
                        : (size_t)c->examples * (size_t)(tensor == STANDIN_X ? w->channels : w->filters);
    for (const clr_window_axis *axis = w->axes; axis < w->axes + CLR_AXES; axis++)
        values *= (size_t)(tensor == STANDIN_X ? axis->in : tensor == STANDIN_W ? axis->kernel : axis->out);
    return values;
}

/* -1 in the padding. */
static ptrdiff_t pixel_read(const standin_convolution *c, ptrdiff_t output, ptrdiff_t tap)
{
    ptrdiff_t pixel = 0, step = 1;
    for (int i = CLR_AXES - 1; i >= 0; i--) {
        const clr_window_axis *axis = &c->window.axes[i];
        ptrdiff_t k = c->is_flipped ? axis->kernel - 1 - tap % axis->kernel : tap % axis->kernel;
        ptrdiff_t at = output % axis->out * axis->stride + k * axis->dilation - axis->padding;
        if (at < 0 || at >= axis->in)
            return -1;
        pixel += at * step;
        step *= axis->in;
        output /= axis->out;
        tap /= axis->kernel;
    }
    return output * step + pixel;
}

static void add_terms(const standin_convolution *c, float *const *values)
{
    const clr_window *w = &c->window;
    ptrdiff_t channels = w->channels / w->groups,
              outputs = (ptrdiff_t)standin_values_in(c, STANDIN_Y) / w->filters,
              taps = (ptrdiff_t)standin_values_in(c, STANDIN_W) / w->filters / channels;
    for (ptrdiff_t i = 0; i < outputs * taps; i++) {
        ptrdiff_t pixel = pixel_read(c, i / taps, i % taps);
        for (int filter = 0; pixel >= 0 && filter < w->filters; filter++) {
            float *x = values[STANDIN_X] + pixel * w->channels + filter / (w->filters / w->groups) * channels,
                  *weight = values[STANDIN_W] + (filter * taps + i % taps) * channels,
                  *y = values[STANDIN_Y] + i / taps * w->filters + filter;
            for (ptrdiff_t k = 0; k < channels; k++) {
                if (c->result == STANDIN_Y)
                    *y += x[k] * weight[k];
                else if (c->result == STANDIN_X)
                    x[k] += *y * weight[k];
                else
                    weight[k] += *y * x[k];
            }
        }
    }
}

void standin_convolve(const standin_work *work)
{
    standin_convolution c;
    memcpy(&c, work->call, sizeof c);
    if (c.workspace_bytes)
        memset(c.workspace, 0xff, c.workspace_bytes);
    float *values[STANDIN_TENSORS];
    for (int t = 0; t < STANDIN_TENSORS; t++) {
        size_t count = standin_values_in(&c, t);
        values[t] = calloc(count, sizeof(float));
        for (size_t i = 0; t != c.result && i < count; i++)
            values[t][i] = standin_operand(c.tensors[t], (ptrdiff_t)i, c.is_bf16, c.precision);
    }
    add_terms(&c, values);
    char *out = c.tensors[c.result];
    for (size_t i = 0, count = standin_values_in(&c, c.result); i < count; i++) {
        float value = c.alpha * values[c.result][i] +
                      (c.beta == 0 ? 0 : c.beta * standin_operand(out, (ptrdiff_t)i, c.is_bf16, CLR_SINGLE));
        size_t size = c.is_bf16 ? sizeof(uint16_t) : sizeof value;
        value = standin_round(value, c.is_bf16 ? CLR_BF16 : CLR_SINGLE);
        memcpy(out + i * size, (char *)&value + sizeof value - size, size);
    }
    for (int t = 0; t < STANDIN_TENSORS; t++)
        free(values[t]);
}
