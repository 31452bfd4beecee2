/* A device that computes nothing and has no memory, but counts what would be taken. */
#ifndef CLR_DEVICE_COUNTING_H
#define CLR_DEVICE_COUNTING_H

#include "device/engine.h"

typedef struct {
    clr_device device;
    clr_engine *engine;
    clr_arena staged;
    double lasting_bytes;
    double scratch_bytes; /* the most that were in use at any launch */
} clr_counting_device;

/* Nothing may be downloaded from it. */
clr_counting_device *clr_counting_device_new(clr_context *context);

#endif
