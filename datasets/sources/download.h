#ifndef CLR_SOURCES_DOWNLOAD_H
#define CLR_SOURCES_DOWNLOAD_H

#include "dataset.h"

typedef struct {
    const char *dataset, *file;
    const char *const *mirrors; /* addresses that end in a slash, then NULL */
    size_t most_bytes;
    /* Fails unless `path` holds the right content. */
    void (*verify)(clr_context *context, const char *path, const char *shown_as, const void *expected);
    const void *expected;
} clr_download_request;

/* Fetches FOLDER/DATASET/FILE from the first mirror that has it whole, and returns that path. The file
 * appears only once verified; until then FILE.part has what has come, and a later call goes on from its end.
 * Fails with CLR_UNAVAILABLE, giving each mirror's cause. */
const char *clr_download_file(clr_context *context, const clr_data_access *access,
                              clr_download_request request);

#endif
