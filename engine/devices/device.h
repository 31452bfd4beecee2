/* What the engine needs of a device. Calls take effect in order, but may be held back until a `submit` or a
 * `download`; only `download` waits. A device belongs to a context, which frees it and its memory and takes
 * its failures. */
#ifndef CLR_DEVICES_DEVICE_H
#define CLR_DEVICES_DEVICE_H

#include "base/arena.h"
#include "kernels/ops.h"

typedef struct clr_device clr_device;

/* Batch normalisation by the batch's own statistics, as a whole. The fields mean what they do in
 * kernels/normalization.h, and have no padding either. But `mean` and `inverse` hold whatever the device
 * likes, so its backward pass gets NULL for them if it did not do the forward one. */
#pragma pack(push, 4)
typedef struct {
    int examples, pixels, channels; /* the second is of one example */
} clr_batch_shape;

typedef struct {
    clr_batch_shape shape;
    float epsilon, momentum;
    const float *x, *scale, *shift, *residual;
    clr_bool relu;
    float *stored_mean, *stored_variance, *mean, *inverse, *out;
} clr_batch_norm_args;

typedef struct {
    clr_batch_shape shape;
    float epsilon;
    const float *x, *scale, *mean, *inverse, *rectified;
    float *gradient, *to_x, *to_scale, *to_shift;
} clr_batch_norm_backward_args;
#pragma pack(pop)

struct clr_device {
    const char *kind;     /* "cpu" or "cuda" */
    const char *hardware; /* the processor's model */
    const char *kernels;  /* the code chosen for it */
    bool remote;          /* the host cannot touch its memory */
    clr_arena *staged;    /* where `stage` puts its copies; rewind it only after a `submit` */
    int64_t graph_launches;

    /* Uninitialised memory, aligned as an arena's is. */
    void *(*allocate)(clr_device *device, size_t bytes);
    /* Makes constant host data, which outlives the device, readable by ops. */
    const void *(*share)(clr_device *device, const void *host, size_t bytes);
    /* The same for the one dataset, which can stay behind; with no `host`, room in place of any at *copy.
     * *copy is NULL if there is no room or no bytes, and becomes NULL when a later call needs the room. */
    void (*cache)(clr_device *device, const void *host, size_t bytes, const void **copy);
    /* A copy of host values for the next ops. All that is staged between two submits travels together. */
    const void *(*stage)(clr_device *device, const void *host, size_t bytes);
    void (*upload)(clr_device *device, void *to, const void *host, size_t bytes);
    void (*download)(clr_device *device, void *host, const void *from, size_t bytes);
    /* `args` points at the op's clr_<name>_args. */
    void (*launch)(clr_device *device, clr_op op, const void *args);
    void (*submit)(clr_device *device);
    /* Optional. If one returns false, it has done nothing, and ops must do the work. */
    bool (*normalize_batch)(clr_device *device, const clr_batch_norm_args *args);
    bool (*normalize_batch_backward)(clr_device *device, const clr_batch_norm_backward_args *args);
};

static inline void *clr_allocate_block(void *device, size_t bytes)
{
    return ((clr_device *)device)->allocate(device, bytes);
}

static inline clr_arena clr_device_arena(clr_context *context, clr_device *device)
{
    return (clr_arena){
        .context = context, .remote = device->remote, .allocate = clr_allocate_block, .owner = device};
}

typedef struct {
    int threads;
    const char *kernels; /* one of clr_cpu_kernel_set's names; NULL for the best */
    bool eager;          /* shares out even the smallest ops, so that small tests use the threads */
} clr_cpu_options;

/* Optional. Called before a process forks, it makes the children's devices quicker to open. */
void clr_cpu_prepare(void);
clr_device *clr_cpu_device(clr_context *context, clr_cpu_options options);
/* The names of the kernel sets that this processor can run, best first, then NULL. */
const char *clr_cpu_kernel_set(int index);
/* The cores that this process may use, by its affinity, its cgroups' quotas and Slurm's allocation. */
int clr_cpu_cores(void);

#endif
