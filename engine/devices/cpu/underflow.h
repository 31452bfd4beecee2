/* Results too small for a normal float, below 1.2e-38, take many processors a hundred times as long. Weight
 * decay leads a dead unit's weights there, so the kernels have such results flushed to zero. The mode belongs
 * to a thread, which may be a host program's. */
#ifndef CLR_CPU_UNDERFLOW_H
#define CLR_CPU_UNDERFLOW_H

#include "devices/cpu/cpu.h"

#include <stdint.h>

#if defined(__x86_64__)
enum { CLR_FLUSH_TO_ZERO = 1 << 15 };

static inline uint64_t clr_float_mode(void)
{
    return __builtin_ia32_stmxcsr();
}

static inline void clr_set_float_mode(uint64_t mode)
{
    __builtin_ia32_ldmxcsr((unsigned)mode);
}
#elif defined(__aarch64__)
enum { CLR_FLUSH_TO_ZERO = 1 << 24 };

static inline uint64_t clr_float_mode(void)
{
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}

static inline void clr_set_float_mode(uint64_t mode)
{
    __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
}
#else
enum { CLR_FLUSH_TO_ZERO = 0 };

static inline uint64_t clr_float_mode(void)
{
    return 0;
}

static inline void clr_set_float_mode(uint64_t mode)
{
    (void)mode;
}
#endif

/* A worker cannot fail, so the thread always gets its mode back. */
static inline void clr_work_flushing(clr_cpu_worker *worker, const void *job, int first, int last, int thread)
{
    uint64_t mode = clr_float_mode();
    clr_set_float_mode(mode | CLR_FLUSH_TO_ZERO);
    worker(job, first, last, thread);
    clr_set_float_mode(mode);
}

#endif
