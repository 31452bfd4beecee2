/* `clrun selftest`: this build on this hardware, with no data. */
#ifndef CLR_SELFTEST_SELFTEST_H
#define CLR_SELFTEST_SELFTEST_H

#include "devices/choice.h"
#include "driver_inspection.h"
#include "stack.h"

#include <stdio.h>

/* Prints one report, going on after a failure. Says whether all passed. The work is done in child processes,
 * so the caller must have used neither a GPU nor threads. */
bool clr_selftest(clr_context *context, clr_device_choice device, FILE *out);

/* What a check of whole runs gets. A check that finds a difference fails the context. */
typedef struct {
    clr_context *context;
    clr_device_choice device;
    const clr_strategy *strategy;
} clr_subject;

/* On the CPU, the peer is the plainest kernel set on one thread. */
void clr_check_in_step_with_cpu(clr_subject subject);
void clr_check_repeats(clr_subject subject);
void clr_check_graphs(clr_subject subject);
void clr_check_streaming(clr_subject subject);
void clr_check_eviction(clr_subject subject);
void clr_check_resuming(clr_subject subject);
/* The subject's device rounds operands. */
void clr_check_near_cpu(clr_subject subject);

/* Seconds for one steady step of replay on a 784-`hidden`-`hidden`-10 network. */
double clr_time_step(clr_subject subject, int hidden, int batch);
/* Floating-point operations a second in a product of two square matrices. */
double clr_time_product(clr_subject subject, int size);
/* The same in the forward pass of a 3 x 3 convolution of square images. Taps in the padding count. */
double clr_time_convolution(clr_subject subject, int batch, int side, int channels);

/* `yaml`, which is the inside of a mapping, with a tiny `vit` and synthetic images if the strategy needs
 * them. */
const char *clr_tiny_settings(clr_context *context, const clr_strategy *strategy, const char *yaml);
/* The strategy as YAML for a tiny run: its check_options, and small buffers. */
const char *clr_tiny_strategy(clr_context *context, const clr_strategy *strategy);
/* `yaml` is the inside of a flow mapping. */
const clr_value *clr_settings_of(clr_context *context, const clr_registry *registry, const char *yaml);
/* A driver with seed 0, on data that needs no download; and one of built-in parts that reports nothing. */
clr_driver *clr_small_driver(clr_context *context, const clr_registry *registry, const clr_value *settings,
                             clr_device_choice device, clr_observer observer);
clr_driver *clr_quiet_driver(clr_context *context, const char *yaml, clr_device_choice device);

#endif
