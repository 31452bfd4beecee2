/* One PNG or JPEG file as pixels. These functions use no context, so any thread may call them. */
#ifndef CLR_SOURCES_IMAGE_FILE_H
#define CLR_SOURCES_IMAGE_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { CLR_MOST_IMAGE_PIXELS = 150000000, CLR_IMAGE_FAULT_BYTES = 200 };

typedef struct {
    int height, width, channels;
    int sample_bytes; /* 1 or 2: a pixel's value in a channel is a uint8_t or a uint16_t */
} clr_image_shape;

static inline size_t clr_image_samples(clr_image_shape shape)
{
    return (size_t)shape.height * (size_t)shape.width * (size_t)shape.channels;
}

static inline uint32_t clr_brightest_sample(int sample_bytes)
{
    return sample_bytes == 1 ? UINT8_MAX : UINT16_MAX;
}

static inline uint32_t clr_sample_at(const void *samples, int sample_bytes, size_t index)
{
    return sample_bytes == 1 ? ((const uint8_t *)samples)[index] : ((const uint16_t *)samples)[index];
}

static inline void clr_set_sample(void *samples, int sample_bytes, size_t index, uint32_t value)
{
    if (sample_bytes == 1)
        ((uint8_t *)samples)[index] = (uint8_t)value;
    else
        ((uint16_t *)samples)[index] = (uint16_t)value;
}

/* What shows through transparent pixels. The last is white, or black for an image that white would hide. */
typedef enum { CLR_ON_WHITE, CLR_ON_BLACK, CLR_ON_WHAT_SHOWS_IT } clr_background;

typedef struct {
    clr_image_shape shape;             /* upright, as EXIF's orientation has it */
    void *pixels;                      /* channels last; the caller frees them */
    bool is_transparent, is_on_black;  /* in some pixel; and the background that it got */
    char fault[CLR_IMAGE_FAULT_BYTES]; /* after a failure: the cause and the mend, to follow the path */
} clr_image;

/* From the header alone, sets the shape: 1 channel if the file can hold only greys, and otherwise 3. */
bool clr_image_inspect(const char *path, clr_image *image);
/* Decodes to the 1 or 3 channels of `like`, and to its size of sample. */
bool clr_image_read(const char *path, clr_image_shape like, clr_background background, clr_image *image);

/* How an image is brought to another size. */
typedef struct {
    bool stretches; /* or else it keeps its proportions, covers the shape, and loses equal margins */
    bool is_cubic;  /* or else bilinear */
    /* The height and the width of the middle that a model will then keep, or zeros; and how it rounds. The
     * margins are such that this is the very middle that it would keep of the whole image. */
    int later_crop[2];
    bool rounds_down;
} clr_image_fitting;

/* With antialiasing, as Pillow resizes, and as torchvision's Resize and CenterCrop do. The channels and the
 * size of a sample must agree. Returns false, and sets the fault, when memory is out. */
bool clr_image_resize(clr_image *image, clr_image_shape shape, clr_image_fitting fitting);

#endif
