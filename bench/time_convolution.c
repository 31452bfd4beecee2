/* Prints the median milliseconds of a forward pass, and of one with both gradients, through convolutions with
 * no padding. convolutions.py calls it.
 *
 *     time_convolution cpu|cuda BATCH CHANNELS DEPTH HEIGHT WIDTH [KERNEL FILTERS GROUPS]... */
#include "autograd/images.h"
#include "base/clock.h"
#include "devices/choice.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_LAYER = 7, MOST_LAYERS = 4, FEWEST_ROUNDS = 5, MOST_ROUNDS = 500 };

typedef struct {
    clr_context *context;
    int argc;
    char **argv;
    clr_tensor *x, *weights[MOST_LAYERS], *gradient;
    clr_window windows[MOST_LAYERS];
    int layers;
} bench;

static int number(const bench *b, int index)
{
    return (int)strtol(b->argv[index], NULL, 10);
}

static clr_tensor *random_tensor(clr_engine *engine, int rows, int cols)
{
    return clr_normal(clr_scratch_tensor(engine, 1, 1), rows, cols);
}

static void prepare(bench *b, clr_engine *engine)
{
    int batch = number(b, 2), channels = number(b, 3), sizes[] = {number(b, 4), number(b, 5), number(b, 6)};
    b->x = random_tensor(engine, batch, sizes[0] * sizes[1] * sizes[2] * channels);
    for (int at = FIRST_LAYER; at + 2 < b->argc && b->layers < MOST_LAYERS; at += 3, b->layers++) {
        clr_window *w = &b->windows[b->layers];
        *w = (clr_window){.channels = channels, .filters = number(b, at + 1), .groups = number(b, at + 2)};
        for (int i = 0; i < CLR_AXES; i++) {
            int kernel = CLR_MIN(number(b, at), sizes[i]);
            w->axes[i] = (clr_window_axis){sizes[i], sizes[i] - kernel + 1, kernel, 1, 0, 1};
            sizes[i] = w->axes[i].out;
        }
        b->weights[b->layers] = random_tensor(engine, clr_taps(w) * channels / w->groups, w->filters);
        b->weights[b->layers]->tracked = true;
        channels = w->filters;
    }
    b->gradient = random_tensor(engine, batch, sizes[0] * sizes[1] * sizes[2] * channels);
    b->x->tracked = true;
}

static double time_round(const bench *b, bool backward)
{
    clr_engine *engine = b->x->engine;
    clr_mark mark = clr_mark_scratch(engine);
    double start = clr_seconds();
    clr_tensor *y = b->x;
    for (int i = 0; i < b->layers; i++)
        y = clr_convolve(y, &b->windows[i], b->weights[i], NULL, false);
    if (backward) {
        engine->pass++;
        clr_hand_gradient(y, b->gradient->data);
        clr_continue_backward(y, mark.tape);
    }
    float value = 0;
    clr_download(engine, &value, y->data, sizeof value); /* waits for the device */
    clr_rewind(engine, mark);
    return clr_seconds() - start;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void run(void *argument)
{
    bench *b = argument;
    clr_device_choice device = {.plugin = strcmp(b->argv[1], "cuda") == 0 ? clr_load_cuda(b->context) : NULL,
                                .cpu.threads = clr_cpu_cores()};
    prepare(b, clr_engine_new(b->context, clr_open_device(b->context, device), 0));
    for (int backward = 0; backward < 2; backward++) {
        double seconds[MOST_ROUNDS], total = time_round(b, backward);
        int rounds = 0;
        while (rounds < FEWEST_ROUNDS || (total < 1 && rounds < MOST_ROUNDS))
            total += seconds[rounds++] = time_round(b, backward);
        qsort(seconds, (size_t)rounds, sizeof *seconds, ascending);
        printf("%.4f\n", 1e3 * seconds[rounds / 2]);
    }
}

int main(int argc, char **argv)
{
    bench b = {.context = clr_context_new(), .argc = argc, .argv = argv};
    bool failed = argc <= FIRST_LAYER || !b.context;
    if (failed)
        fputs(
            "usage: time_convolution cpu|cuda BATCH CHANNELS DEPTH HEIGHT WIDTH [KERNEL FILTERS GROUPS]...\n",
            stderr);
    else if (clr_try(b.context, run, &b) != CLR_OK)
        failed = fprintf(stderr, "%s\n", clr_error(b.context));
    clr_context_free(b.context);
    return failed;
}
