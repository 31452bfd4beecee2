/* Between image_file.c and the decoder of each format. */
#ifndef CLR_SOURCES_IMAGE_DECODER_H
#define CLR_SOURCES_IMAGE_DECODER_H

#include "sources/images/image_file.h"

#include <stdio.h>

/* An image as its file has it. */
typedef struct {
    clr_image_shape shape; /* the channels are grey or RGB and then, if their number is even, alpha */
    bool is_grey;
    int orientation; /* EXIF's, or 0 */
    void *pixels;
    char *fault; /* CLR_IMAGE_FAULT_BYTES */
} clr_stored_image;

/* Each reads the header and, if asked, the pixels, which the caller frees even after a failure. */
bool clr_decode_png(FILE *file, bool wants_pixels, clr_stored_image *image);
bool clr_decode_jpeg(FILE *file, bool wants_pixels, clr_stored_image *image);

/* For decoders, once they know the shape: checks it against the limit, and allocates the pixels if asked. */
bool clr_admit_image(clr_stored_image *image, bool wants_pixels);
void clr_blame_image(clr_stored_image *image, const char *library_message);
/* In a JPEG file, this and its zero byte come before the EXIF block. */
#define CLR_EXIF_START "Exif\0"
/* From an EXIF block, starting at its byte-order mark. It fails only if memory is out. */
bool clr_read_orientation(clr_stored_image *image, const uint8_t *tiff, size_t size);

#endif
