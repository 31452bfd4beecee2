#ifndef CLR_BASE_CLOCK_H
#define CLR_BASE_CLOCK_H

#include <time.h>

/* Monotonic seconds from an arbitrary start. */
static inline double clr_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

#endif
