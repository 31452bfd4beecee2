/* An array's values, from its own file or from a ZIP file. The array must have no fault. */
#ifndef CLR_SOURCES_NPY_READER_H
#define CLR_SOURCES_NPY_READER_H

#include "sources/npz/npy_file.h"
#include "sources/npz/npz_zip.h"

enum { CLR_NPY_CHUNK_BYTES = 1 << 16 }; /* so no chunk has more values than this */

typedef struct {
    /* The current chunk: whole values in the file's order, and in this machine's byte order. */
    const uint8_t *values;
    int count;
    int64_t first;

    const clr_npy *array;
    const uint8_t *mapped;
    clr_zip *zip;
    uint8_t *buffer;
} clr_npy_reader;

/* The values of an array that has a file to itself: read-only, and for as long as the context lasts. */
const uint8_t *clr_npy_map(clr_context *context, const clr_npy *array);
/* The file stays open as long as the context lasts. */
clr_npy_reader clr_npy_open(clr_context *context, const clr_npy *array);
/* Goes to the next chunk. False after the last; only then is a ZIP member's CRC known to be right. */
bool clr_npy_next(clr_npy_reader *reader);

#endif
