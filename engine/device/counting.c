#include "device/counting.h"

/* Every address is somewhere in the device's own struct, or past it, and none is ever read. */
static void *allocate(clr_device *device, size_t bytes)
{
    ((clr_counting_device *)device)->lasting_bytes += (double)bytes;
    return device;
}

static const void *stage(clr_device *device, const void *host, size_t bytes)
{
    (void)host, (void)bytes;
    return device;
}

static void launch(clr_device *device, clr_op op, const void *args)
{
    (void)op, (void)args;
    clr_counting_device *counter = (clr_counting_device *)device;
    counter->scratch_bytes = fmax(counter->scratch_bytes, (double)counter->engine->device_scratch.top.used);
}

clr_counting_device *clr_counting_device_new(clr_context *context)
{
    clr_counting_device *counter = CLR_NEW(context, clr_counting_device, 1);
    counter->device = (clr_device){
        .remote = true, .staged = &counter->staged, .allocate = allocate, .stage = stage, .launch = launch};
    counter->engine = clr_engine_new(context, &counter->device, 0);
    /* One endless block, so that the arena's top is all that is in use. */
    clr_arena *scratch = &counter->engine->device_scratch;
    scratch->blocks = CLR_NEW(context, clr_arena_block, 1);
    *scratch->blocks = (clr_arena_block){(char *)counter, PTRDIFF_MAX / 2};
    scratch->block_count = scratch->block_capacity = 1;
    return counter;
}
