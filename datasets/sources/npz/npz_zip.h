/* The members of a ZIP file, one after another. Damage fails with CLR_BAD_INPUT. */
#ifndef CLR_SOURCES_NPZ_ZIP_H
#define CLR_SOURCES_NPZ_ZIP_H

#include "base/context.h"

#include <stdint.h>

typedef struct {
    clr_context *context;
    const char *path;
    struct archive *archive;
    const char *name; /* of the current member */
    int64_t bytes;    /* that it claims to unpack to */
} clr_zip;

/* clr_free closes it. */
clr_zip *clr_zip_open(clr_context *context, const char *path);
/* Goes to the next member that is a file. False if there is none. */
bool clr_zip_next(clr_zip *zip);
void clr_zip_read(clr_zip *zip, void *into, size_t bytes);
/* Checks that the member ends here, and its CRC. */
void clr_zip_check_end(clr_zip *zip);

#endif
