/* Work on many images at once. */
#ifndef CLR_SOURCES_IMAGE_WORKERS_H
#define CLR_SOURCES_IMAGE_WORKERS_H

#include "dataset.h"
#include "sources/images/image_file.h"

typedef struct {
    const char *verb, *object; /* for progress */
    int count;
    /* Runs on any thread, so it must use no context. On failure it fills in the fault of `scratch`. */
    bool (*work)(void *argument, int index, clr_image *scratch);
    void *argument;
} clr_image_job;

typedef struct {
    int index; /* the job's count if nothing failed */
    const char *fault;
} clr_image_failure;

/* Works through the indices on `access->threads` threads, which end before this does. Returns the lowest
 * index that fails. Fails with CLR_INTERRUPTED if asked to stop. */
clr_image_failure clr_run_image_job(clr_context *context, const clr_data_access *access, clr_image_job job);

#endif
