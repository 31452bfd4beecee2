/* Why a JPEG has bytes to spare after a scan. They may be padding or junk after a whole picture. But damage
 * can also make a decoder lose its place and finish early, and libjpeg gives the same warning for both. */
#ifndef CLR_SOURCES_JPEG_SCAN_H
#define CLR_SOURCES_JPEG_SCAN_H

#include <stdbool.h>
#include <stdio.h>

#include <jpeglib.h>

/* The scan in hand. */
typedef struct {
    FILE *file;
    long first_start; /* where the codes of the file's first scan start */
    long end;
    bool is_last; /* the end marker follows, and no scan is missing */
} clr_jpeg_scan;

/* Whether libjpeg's `spare_bytes` are no part of the picture. Leaves the file's position as it was. */
bool clr_jpeg_scan_is_whole(j_decompress_ptr jpeg, clr_jpeg_scan scan, long spare_bytes);

#endif
