/* Rough timings, for a report. Nothing passes or fails on them. */
#include "selftest/selftest.h"

#include "autograd/images.h"
#include "base/clock.h"

#define LEAST_SECONDS 0.2

enum { WARM_UP = 4 };

/* Seconds for one call of `work`, doubling the count until the whole takes long enough. */
static double seconds_each(clr_tensor *peer, void (*work)(void *), void *argument)
{
    double seconds = 0;
    int count = WARM_UP;
    for (int round = 0; round < 2 || seconds < LEAST_SECONDS; round++) {
        count = round == 0 ? WARM_UP : 1 << (round - 1);
        double start = clr_seconds();
        for (int i = 0; i < count; i++) {
            clr_mark mark = clr_mark_scratch(peer->engine);
            work(argument);
            clr_rewind(peer->engine, mark);
        }
        clr_item(clr_tensor_over(peer->engine, peer->data, 1, 1)); /* waits for the device */
        seconds = clr_seconds() - start;
    }
    return seconds / count;
}

static void take_step(void *driver)
{
    clr_driver_repeat_step(driver);
}

double clr_time_step(clr_subject subject, int hidden, int batch)
{
    clr_driver *driver = clr_quiet_driver(
        subject.context,
        clr_format(
            subject.context,
            "dataset: {name: synthetic, shape: [28, 28, 1], train: 256, test: 10}, scenario: {name: permuted,"
            " tasks: 2}, model: {hidden: [%d, %d]}, optimizer: {lr: 0}, train: {batch: %d, steps: 1}, "
            "strategy: replay",
            hidden, hidden, batch),
        subject.device);
    while (clr_driver_learn(driver, NULL)) {
    }
    return seconds_each(clr_driver_weights(driver), take_step, driver);
}

static void multiply(void *x)
{
    clr_matmul(x, x);
}

double clr_time_product(clr_subject subject, int size)
{
    clr_engine *engine = clr_engine_new(subject.context, clr_open_device(subject.context, subject.device), 0);
    clr_tensor *x = clr_full(&(clr_tensor){.engine = engine}, size, size, 0.5);
    return 2 * pow(size, 3) / seconds_each(x, multiply, x);
}

typedef struct {
    clr_tensor *images, *weight;
    clr_window window;
} convolution;

static void convolve(void *argument)
{
    convolution *c = argument;
    clr_convolve(c->images, &c->window, c->weight, NULL, false);
}

double clr_time_convolution(clr_subject subject, int batch, int side, int channels)
{
    clr_engine *engine = clr_engine_new(subject.context, clr_open_device(subject.context, subject.device), 0);
    const clr_tensor peer = {.engine = engine};
    clr_window_axis flat = {1, 1, 1, 1, 0, 1}, padded = {side, side, 3, 1, 1, 1};
    convolution c = {
        clr_full(&peer, batch, side * side * channels, 0.5),
        clr_full(&peer, 9 * channels, channels, 0.5),
        {.axes = {flat, padded, padded}, .channels = channels, .filters = channels, .groups = 1}};
    return 2.0 * batch * side * side * clr_size(c.weight) / seconds_each(c.images, convolve, &c);
}
