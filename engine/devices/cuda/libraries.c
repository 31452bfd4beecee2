#include "devices/cuda/libraries.h"

#include "base/libraries.h"
#include "devices/cuda/search.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

clr_cublas_functions clr_cublas;
const char *clr_cudnn_absence;

/* Each cuBLAS holds its own CUDA runtime, and shares only the driver's objects with ours. So another major
 * version serves too. */
static void *open_cublas(clr_context *context)
{
    static const int versions[] = {CUBLAS_VER_MAJOR, CUBLAS_VER_MAJOR - 1, CUBLAS_VER_MAJOR + 1};
    clr_library_search search = {context, NULL, ""};
    void *library = NULL;
    for (int i = 0; i < CLR_COUNT(versions) && !library; i++)
        library = clr_search_for(&search, clr_format(context, "libcublas.so.%d", versions[i]));
    if (!library)
        clr_fail(context, CLR_UNAVAILABLE,
                 "%sthe CUDA plug-in finds no usable libcublas.so.%d or .%d; activate a Python environment "
                 "that has "
                 "PyTorch for CUDA, set CUDA_HOME to a CUDA toolkit, or add the library's folder to "
                 "LD_LIBRARY_PATH%s",
                 dlopen("libcuda.so.1", RTLD_LAZY) ? "" : "no NVIDIA driver is installed, and ", versions[0],
                 versions[1], search.rejected);
    return library;
}

static void find(clr_context *context, void *library, const char *name, void *function)
{
    if (!clr_find_function(library, name, function))
        clr_fail(context, CLR_UNAVAILABLE,
                 "the CUDA plug-in needs another cuBLAS: %s; add the folder of one from CUDA %d to "
                 "LD_LIBRARY_PATH",
                 dlerror(), CUBLAS_VER_MAJOR);
}

/* NVIDIA's header gives some of the names a suffix. */
#define EXPANDED_NAME(name) #name
#define FIND(name) find(context, library, EXPANDED_NAME(name), &clr_cublas.name);

static void load(void *context)
{
    void *library = open_cublas(context);
    CLR_CUBLAS_FUNCTIONS(FIND)
    static char lasting[4096];
    const char *absence = clr_load_cudnn(context);
    if (absence) {
        snprintf(lasting, sizeof lasting, "%s", absence);
        clr_cudnn_absence = lasting;
    }
}

void clr_load_nvidia_libraries(clr_context *context)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool loaded;
    clr_context *scope = clr_context_child(context);
    pthread_mutex_lock(&lock);
    clr_status status = loaded ? CLR_OK : clr_try(scope, load, scope);
    loaded = status == CLR_OK;
    pthread_mutex_unlock(&lock);
    clr_context_free(scope);
    if (status != CLR_OK)
        clr_fail(context, status, "%s", clr_error(context));
}
