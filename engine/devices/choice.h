/* Which device to use, and the plug-in that brings CUDA. */
#ifndef CLR_DEVICES_CHOICE_H
#define CLR_DEVICES_CHOICE_H

#include "devices/device.h"

/* What the operands of products, convolutions and attention are rounded to. */
typedef enum { CLR_SINGLE, CLR_TF32, CLR_BF16, CLR_PRECISIONS } clr_precision;

static inline const char *clr_precision_name(clr_precision precision)
{
    return precision == CLR_BF16 ? "bf16" : precision == CLR_TF32 ? "tf32" : "single precision";
}

/* A GPU has two workspaces: for operands in the form that NVIDIA's libraries take, and for cuDNN itself. */
typedef struct {
    size_t operands, library;
} clr_workspace_bytes;

typedef struct {
    int index;
    double memory; /* a cap in bytes, or 0 */
    clr_precision precision;
    bool no_graphs;
    int neighbours;     /* other runs that may use the GPU at the same time */
    int scores_at_once; /* of attention, if not the default: small tests then use pieces */
} clr_cuda_options;

/* All that libclr-cuda.so exports, under the name clr_cuda. */
typedef struct {
    const char *interface; /* a hash of the headers that it was built with */
    /* Loads NVIDIA's libraries, or fails with CLR_UNAVAILABLE. The process may still fork afterwards. */
    void (*prepare)(clr_context *context);
    /* Fails with CLR_UNAVAILABLE if the driver or the GPU is missing. */
    clr_device *(*open)(clr_context *context, clr_cuda_options options);
    /* These two need no GPU. The first says why the libraries at hand cannot convolve, or returns NULL. */
    const char *(*refusal)(const clr_window *window);
    clr_workspace_bytes (*most_workspace)(clr_cuda_options options, clr_op op, const void *args);
} clr_cuda_plugin;

typedef struct {
    const clr_cuda_plugin *plugin; /* NULL chooses the CPU */
    clr_cuda_options cuda;
    clr_cpu_options cpu;
} clr_device_choice;

/* Whether work is to be shaped for a GPU: in large pieces, and alike in every step. */
bool clr_is_gpu(const clr_device *device);

/* Loads the plug-in beside libclr, for the life of the process. Fails with CLR_UNAVAILABLE. */
const clr_cuda_plugin *clr_load_cuda(clr_context *context);
clr_device *clr_open_device(clr_context *context, clr_device_choice choice);

#endif
