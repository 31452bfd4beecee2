/* Convolution, pooling and resampling. */
#include "autograd/images.h"

typedef struct {
    clr_window window;
    bool relu;
} convolution;

static clr_tensor *output_for(const char *op, const clr_tensor *x, const clr_window *window)
{
    clr_require_fit(x->cols == clr_input_pixels(window) * window->channels, op, x, NULL);
    return clr_scratch_tensor(x->engine, x->rows, clr_output_pixels(window) * window->filters);
}

static void sum_to_weight(const clr_tensor *y, int first, int examples, clr_gradient_slot slot)
{
    const clr_window *window = &((const convolution *)y->node.saved)->window;
    const clr_tensor *x = y->node.inputs[0], *weight = y->node.inputs[1];
    CLR_LAUNCH(y->engine, convolve_to_weights,
               {weight->rows, weight->cols, examples * clr_output_pixels(window)}, .window = *window,
               .x = x->data + (ptrdiff_t)first * x->cols,
               .gradient = y->node.gradient + (ptrdiff_t)first * y->cols, .accumulate = slot.accumulate,
               .out = slot.data);
}

static void convolve_backward(clr_tensor *y)
{
    const convolution *forward = y->node.saved;
    const clr_window *window = &forward->window;
    clr_tensor *x = y->node.inputs[0], *weight = y->node.inputs[1], *bias = y->node.inputs[2];
    if (bias && bias->tracked)
        clr_bias_backward(y, bias, forward->relu);
    else if (forward->relu)
        CLR_LAUNCH(y->engine, relu_backward, clr_flat_grid(y), .y = y->data, .gradient = y->node.gradient);
    if (weight->tracked)
        clr_sum_over_examples(y, weight, sum_to_weight);
    if (x->tracked) {
        clr_gradient_slot slot = clr_slot_of(x);
        CLR_LAUNCH(y->engine, convolve_to_inputs,
                   {x->rows * clr_input_pixels(window), window->channels,
                    clr_taps(window) * (window->filters / window->groups)},
                   .window = *window, .x = y->node.gradient, .weight = weight->data,
                   .accumulate = slot.accumulate, .out = slot.data);
    }
}

clr_tensor *clr_convolve(clr_tensor *x, const clr_window *window, clr_tensor *weight, clr_tensor *bias,
                         bool relu)
{
    clr_tensor *y = output_for("a convolution", x, window);
    CLR_LAUNCH(x->engine, convolve, {x->rows * clr_output_pixels(window), window->filters, weight->rows},
               .window = *window, .x = x->data, .weight = weight->data, .bias = bias ? bias->data : NULL,
               .relu = relu, .out = y->data);
    clr_save(y, &(convolution){*window, relu}, sizeof(convolution));
    return clr_record(y, convolve_backward, x, weight, bias);
}

static void pool_backward(clr_tensor *y)
{
    const clr_pool_args *forward = y->node.saved;
    const clr_window *window = &forward->window;
    int overlap = 1;
    for (int i = 0; i < CLR_AXES; i++)
        overlap *= CLR_CEIL_DIV(window->axes[i].kernel, window->axes[i].stride);
    clr_gradient_slot slot = clr_slot_of(y->node.inputs[0]);
    CLR_LAUNCH(y->engine, pool_backward, {y->rows * clr_input_pixels(window), window->channels, overlap},
               .window = *window, .winners = forward->winners, .gradient = y->node.gradient,
               .accumulate = slot.accumulate, .out = slot.data);
}

clr_tensor *clr_pool(clr_tensor *x, const clr_window *window, bool maximum)
{
    clr_tensor *y = output_for("pooling", x, window);
    clr_pool_args args = {{x->rows * clr_output_pixels(window), window->channels, clr_taps(window)},
                          *window,
                          maximum,
                          x->data,
                          maximum && x->tracked ? CLR_DEVICE_SCRATCH(x->engine, int32_t, clr_size(y)) : NULL,
                          y->data};
    x->engine->device->launch(x->engine->device, CLR_OP_pool, &args);
    clr_save(y, &args, sizeof args);
    return clr_record(y, pool_backward, x, NULL, NULL);
}

clr_tensor *clr_resample(const clr_tensor *x, const clr_window *window, const clr_frame *frames,
                         const float *outside)
{
    clr_tensor *y = output_for("resampling", x, window);
    CLR_LAUNCH(x->engine, resample, {x->rows * clr_output_pixels(window), 1, window->channels},
               .window = *window, .x = x->data, .frames = frames, .outside = outside, .out = y->data);
    return y;
}

/* Each row of `x` is [outer, axis.source, inner]. */
static clr_tensor *filter_axis(const clr_tensor *x, clr_scaled_axis axis, int inner)
{
    clr_engine *engine = x->engine;
    int taps = clr_most_filter_taps(axis), outer = x->cols / (axis.source * inner);
    size_t count = (size_t)axis.kept * (size_t)taps;
    clr_filter_span *spans = CLR_HOST_SCRATCH(engine, clr_filter_span, axis.kept);
    double *exact = CLR_HOST_SCRATCH(engine, double, taps);
    float *weights = CLR_HOST_SCRATCH(engine, float, count);
    for (int result = 0; result < axis.kept; result++) {
        spans[result] = clr_filter_weights(axis, result, exact);
        for (int tap = 0; tap < taps; tap++)
            weights[result * taps + tap] = tap < spans[result].count ? (float)exact[tap] : 0;
    }
    clr_tensor *y = clr_scratch_tensor(engine, x->rows, outer * axis.kept * inner);
    CLR_LAUNCH(engine, filter, {x->rows * outer * axis.kept, inner, taps}, .source = axis.source,
               .kept = axis.kept, .spans = clr_stage(engine, spans, (size_t)axis.kept * sizeof *spans),
               .weights = clr_stage(engine, weights, count * sizeof *weights), .x = x->data, .out = y->data);
    return y;
}

/* An axis that shrinks goes first, so that the image in between is no larger than the input. */
clr_tensor *clr_filter_images(const clr_tensor *x, const clr_window *window)
{
    clr_require_fit(x->cols == clr_input_pixels(window) * window->channels, "resizing", x, NULL);
    const clr_window_axis *axes = window->axes;
    clr_scaled_axis down = {axes[1].in, axes[1].out, axes[1].out},
                    across = {axes[2].in, axes[2].out, axes[2].out};
    int channels = window->channels;
    return down.kept < down.source
               ? filter_axis(filter_axis(x, down, across.source * channels), across, channels)
               : filter_axis(filter_axis(x, across, channels), down, across.kept * channels);
}
