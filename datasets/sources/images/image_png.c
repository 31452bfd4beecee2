/* PNG, through libpng. The values are the stored ones: gamma and colour profiles are not applied. */
#include "sources/images/image_decoder.h"

#include <png.h>
#include <string.h>

static void on_error(png_structp png, const char *message)
{
    clr_blame_image(png_get_error_ptr(png), feof(png_get_io_ptr(png)) ? "the file is cut short" : message);
    png_longjmp(png, 1);
}

/* libpng warns of a damaged chunk that it can do without, and leaves it out. Of those, the pixels depend only
 * on the one that says which colours are transparent. It also leaves out any that it has no memory for, and
 * that may be the orientation. */
static void on_warning(png_structp png, const char *message)
{
    if (strcmp(message, "tRNS: CRC error") == 0 || strcasestr(message, "out of memory"))
        on_error(png, message);
}

static bool holds_only_greys(png_structp png, png_infop info)
{
    if (png_get_color_type(png, info) != PNG_COLOR_TYPE_PALETTE)
        return !(png_get_color_type(png, info) & PNG_COLOR_MASK_COLOR);
    png_colorp palette = NULL;
    int count = 0;
    png_get_PLTE(png, info, &palette, &count);
    for (int i = 0; i < count; i++)
        if (palette[i].red != palette[i].green || palette[i].red != palette[i].blue)
            return false;
    return true;
}

static bool decode(png_structp png, png_infop info, bool wants_pixels, clr_stored_image *image)
{
    png_read_info(png, info);
    image->is_grey = holds_only_greys(png, info);
    png_bytep exif = NULL;
    png_uint_32 exif_size = 0;
    if (png_get_eXIf_1(png, info, &exif_size, &exif) && !clr_read_orientation(image, exif, exif_size))
        return false;
    png_set_expand(png);
    if (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)
        png_set_swap(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    image->shape =
        (clr_image_shape){(int)png_get_image_height(png, info), (int)png_get_image_width(png, info),
                          png_get_channels(png, info), png_get_bit_depth(png, info) / 8};
    if (!clr_admit_image(image, wants_pixels))
        return false;
    if (!wants_pixels)
        return true;
    for (int pass = 0; pass < passes; pass++)
        for (int y = 0; y < image->shape.height; y++)
            png_read_row(png, (png_bytep)image->pixels + (size_t)y * png_get_rowbytes(png, info), NULL);
    return true; /* the last row has had its checksum compared, and what follows it does not matter */
}

static bool try_decoding(png_structp png, png_infop info, bool wants_pixels, clr_stored_image *image)
{
    if (setjmp(png_jmpbuf(png)))
        return false;
    return decode(png, info, wants_pixels, image);
}

bool clr_decode_png(FILE *file, bool wants_pixels, clr_stored_image *image)
{
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, NULL);
    png_infop info = png_create_info_struct(png);
    if (info) {
        png_init_io(png, file);
        png_set_error_fn(png, image, on_error, on_warning);
    } else {
        clr_blame_image(image, "libpng cannot start; is memory out?");
    }
    bool decoded = info && try_decoding(png, info, wants_pixels, image);
    png_destroy_read_struct(&png, &info, NULL);
    return decoded;
}
