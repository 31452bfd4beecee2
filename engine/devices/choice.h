/* Which device to use, and the plug-in that brings CUDA. */
#ifndef CLR_DEVICES_CHOICE_H
#define CLR_DEVICES_CHOICE_H

#include "devices/device.h"

typedef struct {
    int index;
    double memory; /* a cap in bytes, or 0 */
    bool tf32;
    bool no_graphs;
    int workspace; /* values for convolutions, if not the default: small tests then use pieces */
} clr_cuda_options;

/* All that libclr-cuda.so exports, under the name clr_cuda. */
typedef struct {
    const char *interface; /* a hash of the headers that it was built with */
    /* Loads NVIDIA's libraries, or fails with CLR_UNAVAILABLE. The process may still fork afterwards. */
    void (*prepare)(clr_context *context);
    /* Fails with CLR_UNAVAILABLE if the driver or the GPU is missing. */
    clr_device *(*open)(clr_context *context, clr_cuda_options options);
} clr_cuda_plugin;

typedef struct {
    const clr_cuda_plugin *plugin; /* NULL chooses the CPU */
    clr_cuda_options cuda;
    clr_cpu_options cpu;
} clr_device_choice;

/* Loads the plug-in beside libclr, for the life of the process. Fails with CLR_UNAVAILABLE. */
const clr_cuda_plugin *clr_load_cuda(clr_context *context);
clr_device *clr_open_device(clr_context *context, clr_device_choice choice);

#endif
