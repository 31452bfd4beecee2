#include "devices/cpu/openblas.h"

#include "base/libraries.h"
#include "devices/cpu/cpu.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>

/* Each call takes a buffer of up to this size from a pool that never shrinks. */
#define BUFFER_BYTES ((size_t)129 << 20)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    bool loaded;
    clr_openblas functions;
    __typeof__(openblas_get_corename) *core;
    __typeof__(openblas_get_num_threads) *threads;
    __typeof__(openblas_set_num_threads) *set_threads;
    void *(*take_buffer)(int kind);
    void (*return_buffer)(void *buffer);
    int pooled, claimed; /* buffers */
    int host_threads;    /* what a host program had set, while any buffer is claimed */
} blas;

/* As it loads, OpenBLAS starts a thread with a buffer for each further core that the caller may use.
 * OPENBLAS_NUM_THREADS would stop that too, but the environment is shared with a host program's threads. */
static void *open_on_one_core(void)
{
    cpu_set_t allowed[8], here[8] = {0};
    CPU_SET_S((size_t)sched_getcpu(), sizeof here, here);
    bool narrowed =
        sched_getaffinity(0, sizeof allowed, allowed) == 0 && sched_setaffinity(0, sizeof here, here) == 0;
    void *library = clr_open_library(CLR_OPENBLAS_LIBRARY);
    if (narrowed)
        sched_setaffinity(0, sizeof allowed, allowed);
    return library;
}

/* After a failure, dlerror has the cause. */
static bool load(void)
{
    pthread_mutex_lock(&lock);
    void *library = blas.loaded ? NULL : open_on_one_core();
    if (library)
        blas.loaded = clr_find_function(library, "dposv_", &blas.functions.dposv) &&
                      clr_find_function(library, "dpotrf_", &blas.functions.dpotrf) &&
                      clr_find_function(library, "dsyevd_", &blas.functions.dsyevd) &&
                      clr_find_function(library, "dgesdd_", &blas.functions.dgesdd) &&
                      clr_find_function(library, "openblas_get_corename", &blas.core) &&
                      clr_find_function(library, "openblas_get_num_threads", &blas.threads) &&
                      clr_find_function(library, "openblas_set_num_threads", &blas.set_threads) &&
                      clr_find_function(library, "blas_memory_alloc", &blas.take_buffer) &&
                      clr_find_function(library, "blas_memory_free", &blas.return_buffer);
    bool loaded = blas.loaded;
    pthread_mutex_unlock(&lock);
    return loaded;
}

/* After a fork, setting any number starts OpenBLAS's threads again. */
static void use_threads(int threads)
{
    if (blas.threads() != threads)
        blas.set_threads(threads);
}

void clr_cpu_prepare(void)
{
    if (load())
        use_threads(1);
}

const char *clr_blas_start(clr_context *context)
{
    if (!load())
        clr_fail(
            context, CLR_FAILED,
            "cannot load OpenBLAS: %s; check that it is installed, and that `ulimit -v` leaves it memory",
            dlerror());
    return blas.core();
}

static void hold_at_once(int buffers)
{
    void *buffer = blas.take_buffer(0);
    if (buffers > 1)
        hold_at_once(buffers - 1);
    blas.return_buffer(buffer);
}

static bool address_space_holds(size_t bytes)
{
    void *mapping =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return mapping != MAP_FAILED && munmap(mapping, bytes) == 0;
}

/* Calls that are under way may take their buffers while these are held. */
static bool grow_pool(int buffers)
{
    if (!address_space_holds((size_t)(buffers - blas.pooled + blas.claimed) * BUFFER_BYTES))
        return false;
    hold_at_once(buffers);
    blas.pooled = buffers;
    return true;
}

const clr_openblas *clr_openblas_begin(clr_context *context)
{
    clr_blas_start(context);
    pthread_mutex_lock(&lock);
    bool fits = blas.claimed < blas.pooled || grow_pool(blas.claimed + 1);
    if (fits && blas.claimed == 0) {
        blas.host_threads = blas.threads();
        use_threads(1);
    }
    blas.claimed += fits;
    pthread_mutex_unlock(&lock);
    if (!fits)
        clr_fail(context, CLR_FAILED,
                 "out of memory: OpenBLAS needs %zu MB of address space; raise `ulimit -v`",
                 BUFFER_BYTES / 1000000);
    return &blas.functions;
}

void clr_openblas_end(void)
{
    pthread_mutex_lock(&lock);
    blas.claimed--;
    if (blas.claimed == 0)
        use_threads(blas.host_threads);
    pthread_mutex_unlock(&lock);
}
