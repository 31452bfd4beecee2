#include "devices/counting.h"

#include <string.h>

/* Every address is somewhere in the device's own struct, or past it, and none is ever read. */
static void *allocate(clr_device *device, size_t bytes)
{
    ((clr_counting_device *)device)->lasting_bytes += (double)bytes;
    return device;
}

static void *allocate_block(void *device, size_t bytes)
{
    (void)bytes;
    return device;
}

static const void *share(clr_device *device, const void *host, size_t bytes)
{
    (void)host, (void)bytes;
    return device;
}

static const void *stage(clr_device *device, const void *host, size_t bytes)
{
    (void)host;
    clr_arena_take(device->staged, bytes);
    return device;
}

static void cache(clr_device *device, const void *host, size_t bytes, const void **copy)
{
    *copy = share(device, host, bytes);
}

static void upload(clr_device *device, void *to, const void *host, size_t bytes)
{
    (void)device, (void)to, (void)host, (void)bytes;
}

static void download(clr_device *device, void *host, const void *from, size_t bytes)
{
    (void)from;
    ((clr_counting_device *)device)->was_read = true;
    memset(host, 0, bytes);
}

static void launch(clr_device *device, clr_op op, const void *args)
{
    clr_counting_device *counter = (clr_counting_device *)device;
    const clr_cuda_plugin *gpu = counter->stands_for.plugin;
    if (!gpu)
        return;
    clr_workspace_bytes needs = gpu->most_workspace(counter->stands_for.cuda, op, args);
    counter->workspace.operands = CLR_MAX(counter->workspace.operands, needs.operands);
    counter->workspace.library = CLR_MAX(counter->workspace.library, needs.library);
}

/* Being asked and declining takes the memory of both ways. */
static bool decline(clr_device *device, const clr_batch_norm_backward_args *args)
{
    (void)device, (void)args;
    return false;
}

void clr_count_as(clr_counting_device *counter, clr_device_choice device)
{
    counter->stands_for = device;
    counter->device.kind = device.plugin ? "cuda" : "cpu";
    counter->device.normalize_batch_backward = device.plugin ? decline : NULL;
}

static void submit(clr_device *device)
{
    (void)device;
}

bool clr_only_counts(const clr_device *device)
{
    return device->launch == launch;
}

static double touched_bytes(const clr_arena *arena)
{
    double bytes = 0;
    for (int i = 0; i < arena->block_count; i++)
        bytes += (double)arena->blocks[i].most_used;
    return bytes;
}

double clr_counted_scratch_bytes(const clr_counting_device *counter)
{
    return touched_bytes(&counter->engine->device_scratch) + touched_bytes(&counter->staged);
}

clr_counting_device *clr_counting_device_new(clr_context *context)
{
    clr_counting_device *counter = CLR_NEW(context, clr_counting_device, 1);
    counter->device = (clr_device){.remote = true,
                                   .staged = &counter->staged,
                                   .allocate = allocate,
                                   .share = share,
                                   .cache = cache,
                                   .stage = stage,
                                   .upload = upload,
                                   .download = download,
                                   .launch = launch,
                                   .submit = submit};
    counter->engine = clr_engine_new(context, &counter->device, 0);
    counter->engine->device_scratch.allocate = allocate_block;
    counter->staged = counter->engine->device_scratch;
    return counter;
}
