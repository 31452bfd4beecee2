/* What a device holds of a stream, so that it can gather a batch's inputs itself. */
#ifndef CLR_BATCHES_PLACEMENT_H
#define CLR_BATCHES_PLACEMENT_H

#include "devices/device.h"
#include "scaling/scaling.h"
#include "scenarios/stream.h"

/* It starts as zero, and may not move. */
typedef struct {
    clr_gather_args gather; /* with the scaling and the tasks' maps set */
    const void *examples;   /* NULL with no room or no one block: each batch then brings its own */
} clr_placement;

/* Placing a scaling again, or the examples, takes no further memory. */
void clr_place_scaling(clr_placement *placed, clr_device *device, const clr_scaling *scaling);
void clr_place_maps(clr_placement *placed, clr_device *device, const clr_stream *stream);
void clr_place_examples(clr_placement *placed, clr_device *device, const clr_dataset *data);

#endif
