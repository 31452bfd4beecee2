/* Chooses a file's decoder by its first bytes, and makes what that gives upright, opaque, and grey or RGB. */
#include "sources/images/image_decoder.h"

#include "base/files.h"

#include <errno.h>
#include <libexif/exif-data.h>
#include <stdlib.h>
#include <string.h>

#define REFUSE(image, ...) (snprintf((image)->fault, CLR_IMAGE_FAULT_BYTES, __VA_ARGS__), false)

static bool allocate(void **pixels, const clr_stored_image *image, clr_image_shape shape)
{
    *pixels = malloc(clr_image_samples(shape) * (size_t)shape.sample_bytes);
    return *pixels || REFUSE(image, "does not fit in memory; shrink it");
}

bool clr_admit_image(clr_stored_image *image, bool wants_pixels)
{
    if ((int64_t)image->shape.height * image->shape.width > CLR_MOST_IMAGE_PIXELS)
        return REFUSE(image, "is %d high and %d wide, past the limit of %d pixels; shrink or remove it",
                      image->shape.height, image->shape.width, CLR_MOST_IMAGE_PIXELS);
    return !wants_pixels || allocate(&image->pixels, image, image->shape);
}

void clr_blame_image(clr_stored_image *image, const char *library_message)
{
    snprintf(image->fault, CLR_IMAGE_FAULT_BYTES, "cannot be decoded (%s); replace or remove it",
             library_message);
}

/* libexif tells of a lack of memory only by leaving entries out. */
bool clr_read_orientation(clr_stored_image *image, const uint8_t *tiff, size_t size)
{
    errno = 0;
    uint8_t *block = malloc(sizeof CLR_EXIF_START + size);
    ExifData *exif = block ? exif_data_new() : NULL;
    if (exif) {
        memcpy(mempcpy(block, CLR_EXIF_START, sizeof CLR_EXIF_START), tiff, size);
        exif_data_unset_option(exif, EXIF_DATA_OPTION_FOLLOW_SPECIFICATION); /* it adds dozens of entries */
        exif_data_load_data(exif, block, (unsigned)(sizeof CLR_EXIF_START + size));
        ExifEntry *entry = exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
        exif_entry_fix(entry); /* any whole number becomes a short */
        if (entry && entry->format == EXIF_FORMAT_SHORT && entry->data)
            image->orientation = exif_get_short(entry->data, exif_data_get_byte_order(exif));
        image->orientation = image->orientation <= 8 ? image->orientation : 0;
    }
    bool had_memory = exif && errno != ENOMEM;
    exif_data_unref(exif);
    free(block);
    return had_memory || REFUSE(image, "does not fit in memory; shrink it");
}

/* How to read the stored pixels to get them upright, for each orientation. */
static const struct {
    bool by_columns, from_bottom, from_right;
} readings[] = {[2] = {0, 0, 1}, {0, 1, 1}, {0, 1, 0}, {1, 0, 0}, {1, 1, 0}, {1, 1, 1}, {1, 0, 1}};

static bool decode_by_content(FILE *file, bool wants_pixels, clr_stored_image *stored)
{
    char start[32] = "";
    size_t size = fread(start, 1, sizeof start, file);
    if (ferror(file) || fseek(file, 0, SEEK_SET) != 0)
        return REFUSE(stored, "cannot be read: %s", strerror(errno));
    if (memcmp(start, "\x89PNG", 4) == 0)
        return clr_decode_png(file, wants_pixels, stored);
    if (memcmp(start, "\xFF\xD8", 2) == 0)
        return clr_decode_jpeg(file, wants_pixels, stored);
    if (size == 0)
        return REFUSE(stored, "is empty; replace or remove it");
    return REFUSE(stored, "is neither PNG nor JPEG, whatever its name says: %s, or remove it",
                  clr_wrong_download(start, size, "convert it to one"));
}

static bool decode(const char *path, bool wants_pixels, clr_stored_image *stored, clr_image *image)
{
    *image = (clr_image){0};
    *stored = (clr_stored_image){.fault = image->fault};
    FILE *file = fopen(path, "rbe");
    if (!file)
        return REFUSE(image, "cannot be opened: %s", strerror(errno));
    bool decoded = decode_by_content(file, wants_pixels, stored);
    fclose(file);
    bool turns = readings[stored->orientation].by_columns;
    image->shape.height = turns ? stored->shape.width : stored->shape.height;
    image->shape.width = turns ? stored->shape.height : stored->shape.width;
    image->shape.channels = stored->is_grey ? 1 : 3;
    image->shape.sample_bytes = stored->shape.sample_bytes;
    return decoded;
}

bool clr_image_inspect(const char *path, clr_image *image)
{
    clr_stored_image stored;
    return decode(path, false, &stored, image);
}

/* A stored pixel, from 0 to `white`. */
typedef struct {
    uint32_t rgb[3], alpha;
} colour;

static inline colour colour_at(const clr_stored_image *stored, size_t first_sample, uint32_t white)
{
    const int samples = stored->shape.channels, bytes = stored->shape.sample_bytes;
    uint32_t widening = white > clr_brightest_sample(bytes) ? UINT16_MAX / UINT8_MAX : 1;
    colour pixel = {.alpha = white};
    for (size_t c = 0; c < 3; c++)
        pixel.rgb[c] = widening * clr_sample_at(stored->pixels, bytes, first_sample + (samples < 3 ? 0 : c));
    if (samples % 2 == 0)
        pixel.alpha = widening * clr_sample_at(stored->pixels, bytes, first_sample + (size_t)samples - 1);
    return pixel;
}

/* Black is chosen only where white would leave a blank: no pixel is a sixteenth darker than it. */
static void choose_background(const clr_stored_image *stored, clr_background background, clr_image *image)
{
    const uint32_t white = clr_brightest_sample(stored->shape.sample_bytes);
    uint32_t on_white = 0, on_black = 0; /* the most that a pixel differs from each, times `white` */
    for (size_t at = 0; at < clr_image_samples(stored->shape); at += (size_t)stored->shape.channels) {
        colour pixel = colour_at(stored, at, white);
        image->is_transparent |= pixel.alpha < white;
        for (int c = 0; c < 3; c++) {
            on_white = CLR_MAX(on_white, (white - pixel.rgb[c]) * pixel.alpha);
            on_black = CLR_MAX(on_black, pixel.rgb[c] * pixel.alpha);
        }
    }
    bool white_hides_it = on_white < white * white / 16 && on_black > on_white;
    image->is_on_black = image->is_transparent &&
                         (background == CLR_ON_WHAT_SHOWS_IT ? white_hides_it : background == CLR_ON_BLACK);
}

/* ITU-R 601's weights, in 16 bits. They add up to one, so a grey keeps its value. */
static uint32_t luma(const uint32_t *rgb)
{
    return (19595 * rgb[0] + 38470 * rgb[1] + 7471 * rgb[2] + 32768) >> 16;
}

static void convert(const clr_stored_image *stored, clr_image *image)
{
    const int samples = stored->shape.channels, channels = image->shape.channels;
    const uint32_t white = clr_brightest_sample(image->shape.sample_bytes),
                   ground = image->is_on_black ? 0 : white;
    ptrdiff_t right = samples, down = right * stored->shape.width, first = 0;
    if (readings[stored->orientation].from_right) {
        first += right * (stored->shape.width - 1);
        right = -right;
    }
    if (readings[stored->orientation].from_bottom) {
        first += down * (stored->shape.height - 1);
        down = -down;
    }
    bool by_columns = readings[stored->orientation].by_columns;
    ptrdiff_t next_row = by_columns ? right : down, next_column = by_columns ? down : right;
    size_t into = 0;
    for (int y = 0; y < image->shape.height; y++) {
        for (int x = 0; x < image->shape.width; x++) {
            colour pixel = colour_at(stored, (size_t)(first + y * next_row + x * next_column), white);
            for (int c = 0; pixel.alpha < white && c < 3; c++)
                pixel.rgb[c] =
                    (pixel.rgb[c] * pixel.alpha + ground * (white - pixel.alpha) + white / 2) / white;
            for (int c = 0; c < channels; c++)
                clr_set_sample(image->pixels, image->shape.sample_bytes, into++,
                               channels == 1 ? luma(pixel.rgb) : pixel.rgb[c]);
        }
    }
}

bool clr_image_read(const char *path, clr_image_shape like, clr_background background, clr_image *image)
{
    clr_stored_image stored;
    bool decoded = decode(path, true, &stored, image);
    if (decoded && stored.shape.sample_bytes > like.sample_bytes)
        decoded = REFUSE(image, "changed while the folder was being read; wait until it is written");
    image->shape.channels = like.channels;
    image->shape.sample_bytes = like.sample_bytes;
    if (decoded && stored.orientation <= 1 && memcmp(&stored.shape, &image->shape, sizeof like) == 0) {
        image->pixels = stored.pixels;
        return true;
    }
    decoded = decoded && allocate(&image->pixels, &stored, image->shape);
    if (decoded && stored.shape.channels % 2 == 0)
        choose_background(&stored, background, image);
    if (decoded)
        convert(&stored, image);
    free(stored.pixels);
    return decoded;
}
