/* The CPU's kernels for convolutions beside the bodies that define the ops, on shapes that are large enough
 * to be cut into blocks, slabs, panels and parts. */
#include "support/support.h"

#include "base/random.h"
#include "devices/cpu/cpu.h"

enum { Y, X, WEIGHT, TENSORS }; /* the ops give y, and the gradients of the other two */

typedef struct {
    int examples, height, width, channels, filters, kernel, stride, padding;
} layer_shape;

typedef struct {
    int examples;
    clr_window window;
    size_t sizes[TENSORS];
    const float *values[TENSORS], *bias; /* y's values serve as its gradient */
} layer;

static float *draw(clr_context *context, clr_random *random, size_t count)
{
    float *values = CLR_NEW(context, float, count);
    for (size_t i = 0; i < count; i++)
        values[i] = (float)clr_random_below(random, 2001) / 1000 - 1;
    return values;
}

static clr_window_axis axis_of(layer_shape s, int in)
{
    return (clr_window_axis){
        in, (in + 2 * s.padding - s.kernel) / s.stride + 1, s.kernel, s.stride, s.padding, 1};
}

static layer draw_layer(clr_context *context, layer_shape s)
{
    const clr_window w = {
        {{1, 1, 1, 1, 0, 1}, axis_of(s, s.height), axis_of(s, s.width)}, s.channels, s.filters, 1};
    const int sizes[] = {s.examples * clr_output_pixels(&w) * s.filters,
                         s.examples * clr_input_pixels(&w) * s.channels,
                         clr_taps(&w) * s.channels * s.filters};
    clr_random random = clr_random_stream(0, "convolutions", 0);
    layer l = {s.examples, w, .bias = draw(context, &random, (size_t)s.filters)};
    for (int i = 0; i < TENSORS; i++) {
        l.sizes[i] = (size_t)sizes[i];
        l.values[i] = draw(context, &random, l.sizes[i]);
    }
    return l;
}

static clr_convolve_args to_pixels(const layer *l, bool backward, float *out)
{
    const clr_window *w = &l->window;
    if (backward)
        return (clr_convolve_args){{l->examples * clr_input_pixels(w), w->channels, clr_taps(w) * w->filters},
                                   *w,
                                   l->values[Y],
                                   l->values[WEIGHT],
                                   .accumulate = true,
                                   .out = out};
    return (clr_convolve_args){{l->examples * clr_output_pixels(w), w->filters, clr_taps(w) * w->channels},
                               *w,
                               l->values[X],
                               l->values[WEIGHT],
                               l->bias,
                               .relu = true,
                               .out = out};
}

static clr_convolve_to_weights_args to_weights(const layer *l, float *out)
{
    const clr_window *w = &l->window;
    return (clr_convolve_to_weights_args){
        {clr_taps(w) * w->channels, w->filters, l->examples * clr_output_pixels(w)},
        *w,
        l->values[X],
        l->values[Y],
        true,
        out};
}

/* The gradients are added to the tensor's own values. */
static float *copy_of(clr_context *context, const layer *l, int tensor)
{
    return memcpy(CLR_NEW(context, float, l->sizes[tensor]), l->values[tensor],
                  l->sizes[tensor] * sizeof(float));
}

static float *compute(clr_context *context, clr_device *device, const layer *l, int tensor)
{
    float *out = copy_of(context, l, tensor);
    const clr_convolve_args pixels = to_pixels(l, tensor == X, out);
    const clr_convolve_to_weights_args weights = to_weights(l, out);
    if (tensor == WEIGHT)
        device->launch(device, CLR_OP_convolve_to_weights, &weights);
    else
        device->launch(device, tensor == X ? CLR_OP_convolve_to_inputs : CLR_OP_convolve, &pixels);
    return out;
}

/* The bodies are slow, so this takes every 31st value, which shares no factor with a shape. */
static void compare_with_body(clr_context *context, const layer *l, int tensor, const float *actual)
{
    float *expected = copy_of(context, l, tensor);
    const clr_convolve_args pixels = to_pixels(l, tensor == X, expected);
    const clr_convolve_to_weights_args weights = to_weights(l, expected);
    const clr_grid grid = tensor == WEIGHT ? weights.grid : pixels.grid;
    for (int i = grid.rows * grid.cols - 1; i >= 0; i -= 31) {
        if (tensor == WEIGHT)
            clr_convolve_to_weights_at(&weights, i / grid.cols, i % grid.cols);
        else
            clr_convolve_item(&pixels, i / grid.cols, i % grid.cols, tensor == X);
        assert_near(actual[i], expected[i], 3e-6 * sqrt(grid.depth));
    }
}

/* With no name, the set is that of 16 emulated lanes. */
static clr_device *device_for(clr_context *context, const char *kernels, int threads)
{
    clr_device *device = clr_cpu_device(context, (clr_cpu_options){threads, kernels, true});
#ifdef HAS_EMULATED_LANES
    if (!kernels)
        ((clr_cpu *)device)->launch = clr_launch_emulated;
#endif
    return device;
}

static void check(clr_context *context, const layer *l, const char *kernels)
{
    clr_device *alone = device_for(context, kernels, 1), *shared = device_for(context, kernels, 3);
    const float *results[TENSORS];
    for (int i = 0; i < TENSORS; i++) {
        results[i] = compute(context, alone, l, i);
        compare_with_body(context, l, i, results[i]);
        assert_memory_equal(compute(context, shared, l, i), results[i], l->sizes[i] * sizeof(float));
    }
    layer last = *l;
    const size_t inputs = l->sizes[X] / (size_t)l->examples, outputs = l->sizes[Y] / (size_t)l->examples;
    last.examples = 1;
    last.values[X] += l->sizes[X] - inputs;
    assert_memory_equal(compute(context, shared, &last, Y), results[Y] + l->sizes[Y] - outputs,
                        outputs * sizeof(float));
}

static void check_all(clr_context *context, const layer_shape *shapes, int count)
{
    for (int i = 0; i < count; i++) {
        clr_context *scope = clr_context_child(context);
        const layer l = draw_layer(scope, shapes[i]);
        for (int set = 0; clr_cpu_kernel_set(set); set++)
            check(scope, &l, clr_cpu_kernel_set(set));
#ifdef HAS_EMULATED_LANES
        check(scope, &l, NULL);
#endif
        clr_context_free(scope);
    }
}

static void winograd_is_right_whatever_the_threads_and_the_batch(clr_context *context)
{
    static const layer_shape shapes[] = {{2, 23, 25, 16, 23, 3, 1, 1},
                                         {13, 4, 4, 131, 83, 3, 1, 1},
                                         {3, 11, 12, 33, 16, 3, 1, 0},
                                         {7, 14, 2, 21, 49, 3, 1, 1}};
    check_all(context, shapes, CLR_COUNT(shapes));
}

static void few_filters_are_right_whatever_the_threads_and_the_batch(clr_context *context)
{
    static const layer_shape shapes[] = {{2, 23, 25, 20, 20, 3, 1, 1},
                                         {3, 41, 39, 16, 3, 5, 2, 2},
                                         {2, 9, 5, 12, 8, 2, 1, 0},
                                         {2, 23, 25, 44, 17, 1, 1, 1},
                                         {1, 1, 2, 4, 4, 1, 1, 0}};
    check_all(context, shapes, CLR_COUNT(shapes));
}

int main(void)
{
    const struct CMUnitTest tests[] = {TEST(winograd_is_right_whatever_the_threads_and_the_batch),
                                       TEST(few_filters_are_right_whatever_the_threads_and_the_batch)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
