#include "devices/choice.h"

#include "base/places.h"

#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

const clr_cuda_plugin *clr_load_cuda(clr_context *context)
{
    const char *path = clr_beside_library(context, "libclr-cuda.so");
    if (access(path, F_OK) != 0)
        clr_fail(context, CLR_UNAVAILABLE,
                 "the CUDA plug-in %s is missing; build clrun where the CUDA toolkit's nvcc is on the PATH",
                 path);
    void *library = dlopen(path, RTLD_NOW);
    const clr_cuda_plugin *plugin = library ? dlsym(library, "clr_cuda") : NULL;
    if (!plugin)
        clr_fail(context, CLR_UNAVAILABLE, "the CUDA plug-in cannot be loaded: %s", dlerror());
    if (strcmp(plugin->interface, CLR_DEVICE_INTERFACE) != 0)
        clr_fail(context, CLR_UNAVAILABLE,
                 "the CUDA plug-in %s is from another version of clrun; build it again", path);
    plugin->prepare(context);
    return plugin;
}

clr_device *clr_open_device(clr_context *context, clr_device_choice choice)
{
    return choice.plugin ? choice.plugin->open(context, choice.cuda) : clr_cpu_device(context, choice.cpu);
}

bool clr_is_gpu(const clr_device *device)
{
    return device->remote && device->kind && strcmp(device->kind, "cuda") == 0;
}
