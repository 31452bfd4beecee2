/* Resizing. Along each axis it is a banded matrix, whose transpose carries the gradient back. */
#include "autograd/images.h"
#include "autograd/tracing.h"

/* On the host. */
typedef struct {
    int source, kept, taps;
    clr_filter_span *spans; /* [kept] */
    float *weights;         /* [kept, taps] */
} band;

static band empty_band(const clr_tensor *peer, int source, int kept, int taps)
{
    return (band){source, kept, taps, clr_host_scratch(peer, (size_t)kept * sizeof(clr_filter_span)),
                  clr_host_scratch(peer, (size_t)kept * (size_t)taps * sizeof(float))};
}

static band antialiased_band(const clr_tensor *peer, clr_window_axis sizes)
{
    clr_scaled_axis axis = {sizes.in, sizes.out, sizes.out};
    band b = empty_band(peer, sizes.in, sizes.out, clr_most_filter_taps(axis));
    double *exact = CLR_HOST_SCRATCH(peer->engine, double, b.taps);
    for (int result = 0; result < b.kept; result++) {
        b.spans[result] = clr_filter_weights(axis, result, exact);
        for (int tap = 0; tap < b.spans[result].count; tap++)
            b.weights[result * b.taps + tap] = (float)exact[tap];
    }
    return b;
}

/* What the op `resample` does with no frames. */
static band bilinear_band(const clr_tensor *peer, clr_window_axis sizes)
{
    band b = empty_band(peer, sizes.in, sizes.out, 2);
    for (int result = 0; result < b.kept; result++) {
        clr_blend blend = clr_blend_at(((float)result + 0.5F) * ((float)b.source / (float)b.kept), b.source);
        b.spans[result] = (clr_filter_span){blend.first, blend.second - blend.first + 1};
        b.weights[result * b.taps] = blend.second > blend.first ? 1 - blend.share : 1;
        b.weights[result * b.taps + 1] = blend.share;
    }
    return b;
}

/* Spans only move forward, so the results that read a source are neighbours. */
static band transposed_band(const clr_tensor *peer, band b)
{
    int *readers = clr_host_scratch(peer, (size_t)b.source * sizeof(int)), most = 1;
    for (int result = 0; result < b.kept; result++)
        for (int tap = 0; tap < b.spans[result].count; tap++)
            readers[b.spans[result].first + tap]++;
    for (int source = 0; source < b.source; source++)
        most = CLR_MAX(most, readers[source]);
    band t = empty_band(peer, b.kept, b.source, most);
    for (int result = 0; result < b.kept; result++) {
        for (int tap = 0; tap < b.spans[result].count; tap++) {
            int source = b.spans[result].first + tap;
            clr_filter_span *span = &t.spans[source];
            span->first = span->count ? span->first : result;
            t.weights[source * t.taps + span->count++] = b.weights[result * b.taps + tap];
        }
    }
    return t;
}

/* Each row of `x` is [outer, b.source, inner]. */
static clr_tensor *filter_axis(const clr_tensor *x, band b, int inner)
{
    clr_engine *engine = x->engine;
    int outer = x->cols / (b.source * inner);
    clr_tensor *y = clr_scratch_tensor(engine, x->rows, outer * b.kept * inner);
    CLR_LAUNCH(engine, filter, {x->rows * outer * b.kept, inner, b.taps}, .source = b.source, .kept = b.kept,
               .spans = clr_stage(engine, b.spans, (size_t)b.kept * sizeof *b.spans),
               .weights = clr_stage(engine, b.weights, (size_t)b.kept * (size_t)b.taps * sizeof *b.weights),
               .x = x->data, .out = y->data);
    return y;
}

/* An axis that shrinks goes first, so that the image in between is no larger than the input. */
static clr_tensor *filter_planes(const clr_tensor *x, band down, band across, int channels)
{
    return down.kept < down.source
               ? filter_axis(filter_axis(x, down, across.source * channels), across, channels)
               : filter_axis(filter_axis(x, across, channels), down, across.kept * channels);
}

typedef struct {
    clr_window window;
    band (*band_along)(const clr_tensor *peer, clr_window_axis sizes);
} resizing;

static void resize_backward(clr_tensor *y)
{
    const resizing *forward = y->node.saved;
    band down = transposed_band(y, forward->band_along(y, forward->window.axes[1])),
         across = transposed_band(y, forward->band_along(y, forward->window.axes[2]));
    const clr_tensor *gradient = clr_tensor_over(y->engine, y->node.gradient, y->rows, y->cols);
    clr_hand_gradient(y->node.inputs[0],
                      filter_planes(gradient, down, across, forward->window.channels)->data);
}

/* Only the gradient of a tracked `x` is ever written. */
static clr_tensor *record_resizing(clr_tensor *y, const clr_tensor *x, resizing how)
{
    clr_save(y, &how, sizeof how);
    return clr_record_traced(y, resize_backward, clr_trace_rows, (clr_tensor *)x, NULL, NULL);
}

clr_tensor *clr_resample(const clr_tensor *x, const clr_window *window, const clr_frame *frames,
                         const float *outside)
{
    clr_require_fit(x->cols == clr_input_pixels(window) * window->channels, "resampling", x, NULL);
    clr_tensor *y = clr_scratch_tensor(x->engine, x->rows, clr_output_pixels(window) * window->filters);
    CLR_LAUNCH(x->engine, resample, {x->rows * clr_output_pixels(window), 1, window->channels},
               .window = *window, .x = x->data, .frames = frames, .outside = outside, .out = y->data);
    return frames ? y : record_resizing(y, x, (resizing){*window, bilinear_band});
}

clr_tensor *clr_filter_images(const clr_tensor *x, const clr_window *window)
{
    clr_require_fit(x->cols == clr_input_pixels(window) * window->channels, "resizing", x, NULL);
    band down = antialiased_band(x, window->axes[1]), across = antialiased_band(x, window->axes[2]);
    return record_resizing(filter_planes(x, down, across, window->channels), x,
                           (resizing){*window, antialiased_band});
}
