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
    const clr_window *window = &((const convolution *)y->saved)->window;
    const clr_tensor *x = y->inputs[0], *weight = y->inputs[1];
    CLR_LAUNCH(y->engine, convolve_to_weights,
               {weight->rows, weight->cols, examples * clr_output_pixels(window)}, .window = *window,
               .x = x->data + (ptrdiff_t)first * x->cols,
               .gradient = y->gradient + (ptrdiff_t)first * y->cols, .accumulate = slot.accumulate,
               .out = slot.data);
}

static void convolve_backward(clr_tensor *y)
{
    const convolution *forward = y->saved;
    const clr_window *window = &forward->window;
    clr_tensor *x = y->inputs[0], *weight = y->inputs[1], *bias = y->inputs[2];
    if (bias && bias->tracked)
        clr_bias_backward(y, bias, forward->relu);
    else if (forward->relu)
        CLR_LAUNCH(y->engine, relu_backward, clr_flat_grid(y), .y = y->data, .gradient = y->gradient);
    if (weight->tracked)
        clr_sum_over_examples(y, weight, sum_to_weight);
    if (x->tracked) {
        clr_gradient_slot slot = clr_slot_of(x);
        CLR_LAUNCH(y->engine, convolve_to_inputs,
                   {x->rows * clr_input_pixels(window), window->channels,
                    clr_taps(window) * (window->filters / window->groups)},
                   .window = *window, .x = y->gradient, .weight = weight->data, .accumulate = slot.accumulate,
                   .out = slot.data);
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
    const clr_pool_args *forward = y->saved;
    const clr_window *window = &forward->window;
    int overlap = 1;
    for (int i = 0; i < CLR_AXES; i++)
        overlap *= CLR_CEIL_DIV(window->axes[i].kernel, window->axes[i].stride);
    clr_gradient_slot slot = clr_slot_of(y->inputs[0]);
    CLR_LAUNCH(y->engine, pool_backward, {y->rows * clr_input_pixels(window), window->channels, overlap},
               .window = *window, .winners = forward->winners, .gradient = y->gradient,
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
