#include "host/memory.h"

#include <malloc.h>
#include <sys/resource.h>

int64_t clr_peak_resident_bytes(void)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    return 1024LL * usage.ru_maxrss;
}

void clr_release_freed_memory(void)
{
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}
