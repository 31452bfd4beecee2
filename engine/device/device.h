/* What the engine needs of a device. Calls take effect in order; only `download` waits. A device belongs to
 * a context, which frees it and its memory and takes its failures. */
#ifndef CLR_DEVICE_DEVICE_H
#define CLR_DEVICE_DEVICE_H

#include "base/context.h"
#include "kernels/ops.h"

typedef struct clr_device clr_device;

struct clr_device {
    const char *kind;     /* "cpu" */
    const char *hardware; /* the processor's model */
    const char *kernels;  /* the code chosen for it */
    /* Uninitialised memory at a multiple of 64 bytes. */
    void *(*allocate)(clr_device *device, size_t bytes);
    /* Makes constant host data, which outlives the device, readable by ops. */
    const void *(*share)(clr_device *device, const void *host, size_t bytes);
    void (*upload)(clr_device *device, void *to, const void *host, size_t bytes);
    void (*download)(clr_device *device, void *host, const void *from, size_t bytes);
    /* `args` points at the op's clr_<name>_args. */
    void (*launch)(clr_device *device, clr_op op, const void *args);
};

typedef struct {
    int threads;
    const char *kernels; /* one of clr_cpu_kernel_set's names; NULL for the best */
} clr_cpu_options;

clr_device *clr_cpu_device(clr_context *context, clr_cpu_options options);
/* The names of the kernel sets that this processor can run, best first, then NULL. */
const char *clr_cpu_kernel_set(int index);
/* The cores that this process may use, by its affinity and its cgroup's quota. */
int clr_cpu_cores(void);

#endif
