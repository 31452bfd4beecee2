#include "devices/engine.h"

clr_engine *clr_engine_new(clr_context *context, clr_device *device, uint64_t seed)
{
    clr_engine *engine = CLR_NEW(context, clr_engine, 1);
    *engine = (clr_engine){
        .context = context,
        .device = device,
        .seed = seed,
        .fullness = 1,
        .host_scratch = clr_host_arena(context),
        .device_scratch = clr_device_arena(context, device),
        .outer_host = clr_host_arena(context),
        .outer_device = clr_device_arena(context, device),
    };
    return engine;
}

clr_mark clr_mark_scratch(const clr_engine *engine)
{
    return (clr_mark){engine->host_scratch.top,
                      engine->device_scratch.top,
                      engine->device->staged->top,
                      engine->outer_host.top,
                      engine->outer_device.top,
                      engine->tape,
                      engine->masks};
}

void clr_rewind(clr_engine *engine, clr_mark mark)
{
    clr_arena_rewind(&engine->host_scratch, mark.host);
    clr_arena_rewind(&engine->device_scratch, mark.device);
    clr_arena_rewind(&engine->outer_host, mark.outer_host);
    clr_arena_rewind(&engine->outer_device, mark.outer_device);
    clr_device *device = engine->device;
    if (device->staged->top.block != mark.staged.block || device->staged->top.used != mark.staged.used) {
        device->submit(device);
        clr_arena_rewind(device->staged, mark.staged);
    }
    engine->tape = mark.tape;
    if (!engine->occasion)
        engine->masks = mark.masks;
}

void clr_hold_scratch(clr_engine *engine, const char *function)
{
    engine->holds++;
    engine->holder = function;
}

const void *clr_stage(clr_engine *engine, const void *host, size_t bytes)
{
    return engine->device->stage(engine->device, host, bytes);
}

void clr_upload(clr_engine *engine, void *to, const void *host, size_t bytes)
{
    engine->device->upload(engine->device, to, host, bytes);
}

void clr_download(clr_engine *engine, void *host, const void *from, size_t bytes)
{
    engine->device->download(engine->device, host, from, bytes);
}

void clr_fill(clr_engine *engine, float *memory, int count, float value)
{
    CLR_LAUNCH(engine, fill, {1, count, 0}, .value = value, .out = memory);
}
