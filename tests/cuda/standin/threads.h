/* How the stand-in runs a kernel. */
#ifndef CLR_STANDIN_THREADS_H
#define CLR_STANDIN_THREADS_H

#include <cuda_runtime_api.h>
#include <stdbool.h>
#include <stdint.h>

/* threads.c, for kernels. To one thread, the first four never change. */
__attribute__((const)) dim3 standin_grid_size(void);
__attribute__((const)) dim3 standin_block_size(void);
__attribute__((const)) uint3 standin_block(void);
__attribute__((const)) uint3 standin_thread(void);
void standin_barrier(int line);
uint64_t standin_shuffle_xor(unsigned mask, uint64_t value, int apart);
/* Ends the launch with a violation. */
_Noreturn void standin_stop(const char *what, bool in_shared_memory);

/* accesses.c. A thread has a new number in each launch, and after each barrier. So a number tells whether an
 * access came in an earlier launch, from another block, before a barrier, or at the same time. */
typedef struct {
    uint32_t launch, block, phase; /* the first number of each */
    uint32_t thread;
    size_t shared_bytes;
    bool in_kernel;
} standin_moment;

enum { STANDIN_MOST_SHARED_BYTES = 48 << 10, STANDIN_LAST_START = 1 << 30 /* of a launch's numbers */ };
extern standin_moment standin_now;
void standin_start_numbering(size_t shared_bytes); /* for a launch */

/* fibers.c. Calls `body` for each of `count` threads, which start in the reverse of `order`. Returns when
 * none can go on, and says whether all have ended. */
bool standin_run_together(void (*body)(int thread), const int *order, int count);
/* The running thread sleeps until another wakes it. */
void standin_sleep(void);
void standin_wake(int thread);
/* Ends all threads where they are. */
_Noreturn void standin_abandon(void);

enum { STANDIN_STACK_BYTES = (64 << 10) + 1088 }; /* no power of two, or all stacks would share cache lines */
extern char *standin_stack;                       /* of the running thread */

#endif
