/* A device that computes nothing and has no memory, but counts what would be taken. */
#ifndef CLR_DEVICES_COUNTING_H
#define CLR_DEVICES_COUNTING_H

#include "devices/choice.h"
#include "devices/engine.h"

typedef struct {
    clr_device device;
    clr_engine *engine;
    clr_arena staged;
    double lasting_bytes;
    bool was_read; /* until then, all has gone as it would on a real device */
    clr_device_choice stands_for;
    clr_workspace_bytes workspace; /* the most that a GPU would take */
} clr_counting_device;

/* Whatever is downloaded from it is zero. Shared data is not counted. */
clr_counting_device *clr_counting_device_new(clr_context *context);
/* From now on it also counts what that device takes for itself. */
void clr_count_as(clr_counting_device *counter, clr_device_choice device);
bool clr_only_counts(const clr_device *device);
/* The scratch memory that would have been touched so far. */
double clr_counted_scratch_bytes(const clr_counting_device *counter);

#endif
