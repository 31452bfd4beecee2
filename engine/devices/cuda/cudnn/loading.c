#include "devices/cuda/cudnn/functions.h"
#include "devices/cuda/search.h"

#include "base/libraries.h"

#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

clr_cudnn_functions clr_cudnn;

/* The library that we load only passes calls on to the parts beside it, and ends the process if one is
 * missing. */
static const char *fault_of(clr_context *context, void *library)
{
#define FIND(name)                                           \
    if (!clr_find_function(library, #name, &clr_cudnn.name)) \
        return dlerror();
    CLR_CUDNN_FUNCTIONS(FIND)
    static const char *const parts[] = {"graph", "ops", "heuristic", "engines_precompiled",
                                        "engines_runtime_compiled"};
    Dl_info found;
    dladdr(dlsym(library, "cudnnCreate"), &found);
    int folder = (int)(strrchr(found.dli_fname, '/') - found.dli_fname);
    for (int i = 0; i < CLR_COUNT(parts); i++) {
        const char *path =
            clr_format(context, "%.*s/libcudnn_%s.so.%d", folder, found.dli_fname, parts[i], CUDNN_MAJOR);
        if (access(path, R_OK) != 0)
            return clr_format(context, "%s is missing", path);
        /* Every call needs the first. Asked for by name, it could come from another cuDNN, or not load. */
        if (i == 0 && !dlopen(path, RTLD_LAZY))
            return dlerror();
    }
    return NULL;
}

const char *clr_load_cudnn(clr_context *context)
{
    clr_library_search search = {context, fault_of, ""};
    if (!clr_search_for(&search, clr_format(context, "libcudnn.so.%d", CUDNN_MAJOR)))
        return clr_format(context,
                          "convolutions on a GPU need cuDNN %d, and the CUDA plug-in finds no usable one; "
                          "activate a Python environment that has PyTorch for CUDA or nvidia-cudnn-cu%d from "
                          "pip, add the library's folder to LD_LIBRARY_PATH, or use --device cpu%s",
                          CUDNN_MAJOR, CUDART_VERSION / 1000, search.rejected);
    /* Some of its algorithms load these by name, which finds a copy that is loaded already. By itself,
     * cuDNN 9.1 from pip looks for NVRTC in the wrong folder. */
    search.fault_of = NULL;
    size_t cuda = clr_cudnn.cudnnGetCudartVersion() / 1000;
    clr_search_for(&search, clr_format(context, "libcublasLt.so.%zu", cuda));
    clr_search_for(&search, clr_format(context, "libnvrtc.so.%zu", cuda));
    return NULL;
}
