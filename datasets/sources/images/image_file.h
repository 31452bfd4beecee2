/* One PNG or JPEG file as 8-bit pixels. These functions use no context, so any thread may call them. */
#ifndef CLR_SOURCES_IMAGE_FILE_H
#define CLR_SOURCES_IMAGE_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { CLR_MOST_IMAGE_PIXELS = 150000000, CLR_IMAGE_FAULT_BYTES = 400 };

typedef struct {
    int height, width, channels;
} clr_image_shape;

static inline size_t clr_image_bytes(clr_image_shape shape)
{
    return (size_t)shape.height * (size_t)shape.width * (size_t)shape.channels;
}

typedef struct {
    clr_image_shape shape;             /* upright, as EXIF's orientation has it */
    uint8_t *pixels;                   /* channels last; the caller frees them */
    bool lost_low_bits;                /* the file has 16 bits a value, and the high 8 are kept */
    bool lost_transparency;            /* alpha is dropped, and the colours under it show */
    char fault[CLR_IMAGE_FAULT_BYTES]; /* after a failure: the cause and the mend, to follow the path */
} clr_image;

/* From the header alone, sets the shape: 1 channel if the file can hold only greys, and otherwise 3. */
bool clr_image_inspect(const char *path, clr_image *image);
/* Decodes to 1 or 3 channels. */
bool clr_image_read(const char *path, int channels, clr_image *image);

/* Bilinear with antialiasing, as Pillow's. With `crop`, the image keeps its proportions, covers `shape` and
 * loses equal margins, as with torchvision's Resize and CenterCrop. The channels must agree. Returns false
 * when memory is out. */
bool clr_image_resize(const clr_image *image, clr_image_shape shape, bool crop, uint8_t *into);

#endif
