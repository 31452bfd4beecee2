/* This process's use of memory. */
#ifndef CLR_HOST_MEMORY_H
#define CLR_HOST_MEMORY_H

#include <stdint.h>

/* The most that has been resident. In a child it starts at what the parent had at the fork, less files and
 * shared memory. */
int64_t clr_peak_resident_bytes(void);
/* Gives freed memory back to the system. A child would otherwise inherit it, and use it unmeasured. */
void clr_release_freed_memory(void);

#endif
