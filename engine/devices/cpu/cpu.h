/* The CPU device's inside, shared by its kernel sets. */
#ifndef CLR_CPU_CPU_H
#define CLR_CPU_CPU_H

#include "devices/device.h"

typedef struct clr_cpu clr_cpu;
typedef void clr_cpu_launcher(clr_cpu *cpu, clr_op op, const void *args);

/* The last matrix that was updated from factors with a background. SGD leaves the sum of the rows in each
 * half of it. The next product needs just those sums, and then need not read the other rows. Its bits are the
 * same either way. */
enum { CLR_MOST_TOTALS = 4096 };
typedef struct {
    const float *matrix; /* NULL as soon as anything may have changed it */
    int rows, cols;
    bool has_sums;
    float sums[2][CLR_MOST_TOTALS];
} clr_updated_matrix;

struct clr_cpu {
    clr_device device;
    clr_context *context;
    int threads;
    bool eager;
    clr_cpu_launcher *launch;
    clr_arena staged;
    clr_arena workspace; /* rewound after each op */
    /* Of the last product whose two threads took a half each. The next update forgets the weights. */
    const float *halved_inputs, *halved_weights;
    clr_updated_matrix updated;
};

/* Does the units first .. last - 1 of a job. A thread may get several ranges, or none. */
typedef void clr_cpu_worker(const void *job, int first, int last, int thread);

/* Shares `units` out in contiguous ranges, or keeps them on this thread if `cycles`, a rough cost of the
 * whole job, is too small to repay that. A unit's result must not depend on its range. Fails if
 * the threads have no room to start. */
void clr_cpu_share(const clr_cpu *cpu, clr_cpu_worker *worker, const void *job, int units, double cycles);
/* The same for large units. They go out one at a time, so a thread that is ahead takes over another's. */
void clr_cpu_deal(const clr_cpu *cpu, clr_cpu_worker *worker, const void *job, int units, double cycles);
/* How many threads those two give work to, at most. */
int clr_cpu_team(const clr_cpu *cpu, double cycles);

/* The CPU quota of the cgroups that the file `membership` lists, under `mount`; infinite if there is none. */
double clr_cgroup_cores(const char *membership, const char *mount);

/* Loads OpenBLAS if need be, and returns the name of its kernels. */
const char *clr_blas_start(clr_context *context);

/* cpu/vector/, built once for each instruction set. Only tests build the last: AVX-512's tiling, made of
 * narrower vectors so that any processor can run it. */
clr_cpu_launcher clr_launch_baseline, clr_launch_avx2, clr_launch_avx512, clr_launch_emulated;

#endif
