/* A run's hold on its device: lasting memory, scratch memory and the tape. */
#ifndef CLR_DEVICES_ENGINE_H
#define CLR_DEVICES_ENGINE_H

#include "base/arena.h"
#include "devices/device.h"

#include <clr/tensor.h>

/* The memory of some gradients in a backward pass. Once a tensor's rule has run, its gradient's serves the
 * next one of that size. */
typedef struct {
    uint64_t pass;
    const clr_tensor *running; /* whose rule */
    int count;
    struct clr_gradient_room {
        float *memory;
        int size;
        const clr_tensor *holder; /* NULL if it is free */
    } rooms[16];
} clr_gradient_rooms;

typedef struct {
    clr_context *context;
    clr_device *device;
    uint64_t seed;
    int64_t step;    /* optimizer steps so far */
    double fullness; /* what the step in hand weighs: 1, or less if its batch is short */
    clr_arena host_scratch, device_scratch;
    /* While a part of the forward pass is replayed for its gradient, the tensors from before `first_replayed`
     * take theirs from the outer arenas, which outlast the replay. */
    clr_arena outer_host, outer_device;
    uint64_t tensors, first_replayed;
    clr_tensor *tape;      /* the newest recorded tensor */
    uint64_t pass;         /* backward passes so far */
    uint64_t example_pass; /* the pass in which layers add up the sizes of single examples' gradients */
    const clr_tensor *example_weights; /* for which they do so */
    clr_gradient_size example_size;
    int masks;              /* dropout masks and other noise drawn in this step, or this occasion */
    uint64_t occasion;      /* 0 in a step; between two steps, it keeps different hooks' noise apart */
    uint64_t holds;         /* calls so far that left scratch memory for the rest of their step to use */
    const char *holder;     /* the last of them */
    uint64_t changes;       /* calls so far that changed a lasting tensor in place */
    uint64_t training_acts; /* times so far that a pass has done, or may have done, what a test would not */
    uint64_t factored_pass; /* the pass in which dense layers may leave their gradients as factors */
    const clr_tensor *factored_weights; /* for which they may */
    bool results_may_change;            /* in place, while those factors are in use */
    /* Two for each multiply-add of the products, convolutions and attention that have been asked for, as if
     * no kernel skipped any and nothing were cached or computed twice. */
    double flops;
    clr_gradient_rooms gradients;
} clr_engine;

typedef struct {
    clr_arena_mark host, device, staged, outer_host, outer_device;
    clr_tensor *tape;
    int masks;
} clr_mark;

clr_engine *clr_engine_new(clr_context *context, clr_device *device, uint64_t seed);

/* clr_rewind gives back the scratch memory taken since the mark, and forgets what was recorded. */
clr_mark clr_mark_scratch(const clr_engine *engine);
void clr_rewind(clr_engine *engine, clr_mark mark);

/* `function` has left scratch memory in use until the step ends, so no scope that is open may be cleared. */
void clr_hold_scratch(clr_engine *engine, const char *function);

/* Uninitialised scratch memory. */
#define CLR_HOST_SCRATCH(engine, type, count) \
    ((type *)clr_arena_take(&(engine)->host_scratch, (size_t)(count) * sizeof(type)))
#define CLR_DEVICE_SCRATCH(engine, type, count) \
    ((type *)clr_arena_take(&(engine)->device_scratch, (size_t)(count) * sizeof(type)))

/* A copy of a few host values that ops can read until the next rewind. Whatever changes from one step to
 * the next (indices, rates, counters) goes this way, so that steps launch the same ops with the same
 * arguments. */
const void *clr_stage(clr_engine *engine, const void *host, size_t bytes);
void clr_upload(clr_engine *engine, void *to, const void *host, size_t bytes);
void clr_download(clr_engine *engine, void *host, const void *from, size_t bytes);
void clr_fill(clr_engine *engine, float *memory, int count, float value);

/* CLR_LAUNCH(engine, fill, {rows, cols, depth}, .out = ...) */
#define CLR_LAUNCH(engine, op, ...) \
    (engine)->device->launch((engine)->device, CLR_OP_##op, &(const clr_##op##_args){.grid = __VA_ARGS__})

#endif
