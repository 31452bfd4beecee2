/* JPEG, through libjpeg. */
#include "sources/images/image_decoder.h"

#include <jpeglib.h>

#include <jerror.h>
#include <setjmp.h>
#include <string.h>

typedef struct {
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr errors;
    jmp_buf on_failure;
    clr_stored_image *image;
} decoder;

static void on_error(j_common_ptr jpeg)
{
    decoder *d = jpeg->client_data;
    char message[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, message);
    clr_blame_image(d->image, jpeg->err->msg_code == JWRN_JPEG_EOF ? "the file is cut short" : message);
    longjmp(d->on_failure, 1);
}

/* Where data is damaged or missing, libjpeg warns and makes pixels up. Only cameras' oddities in the header
 * may pass: spare bytes after a scan are what a decoder that lost its place leaves over. */
static void on_message(j_common_ptr jpeg, int level)
{
    const decoder *d = jpeg->client_data;
    int code = jpeg->err->msg_code;
    bool is_harmless = code == JWRN_JFIF_MAJOR || code == JWRN_NOT_SEQUENTIAL ||
                       (code == JWRN_EXTRANEOUS_DATA && d->jpeg.input_scan_number == 0);
    if (level < 0 && !is_harmless)
        on_error(jpeg);
}

static int orientation_in(jpeg_saved_marker_ptr marker)
{
    static const char start[] = "Exif\0";
    for (; marker; marker = marker->next)
        if (marker->data_length >= sizeof start && memcmp(marker->data, start, sizeof start) == 0)
            return clr_exif_orientation(marker->data + sizeof start, marker->data_length - sizeof start);
    return 0;
}

/* By Adobe's convention, 255 is no ink. */
static void cmyk_to_rgb(clr_stored_image *image)
{
    const uint8_t *cmyk = image->pixels, *end = cmyk + clr_image_bytes(image->shape);
    for (uint8_t *rgb = image->pixels; cmyk < end; cmyk += 4)
        for (int c = 0; c < 3; c++)
            *rgb++ = (uint8_t)((cmyk[c] * cmyk[3] + 127) / 255);
    image->shape.channels = 3;
}

static bool decode(j_decompress_ptr jpeg, FILE *file, bool wants_pixels, clr_stored_image *image)
{
    jpeg_create_decompress(jpeg);
    jpeg_stdio_src(jpeg, file);
    jpeg_save_markers(jpeg, JPEG_APP0 + 1, UINT16_MAX);
    jpeg_read_header(jpeg, TRUE);
    if (jpeg->out_color_space == JCS_UNKNOWN)
        ERREXIT(jpeg, JERR_CONVERSION_NOTIMPL);
    image->shape = (clr_image_shape){(int)jpeg->image_height, (int)jpeg->image_width, jpeg->num_components};
    image->is_grey = jpeg->out_color_space == JCS_GRAYSCALE;
    image->orientation = orientation_in(jpeg->marker_list);
    if (!clr_admit_image(image, wants_pixels))
        return false;
    if (!wants_pixels)
        return true;
    jpeg_start_decompress(jpeg);
    size_t row_bytes = (size_t)image->shape.width * (size_t)image->shape.channels;
    while (jpeg->output_scanline < jpeg->output_height)
        jpeg_read_scanlines(jpeg, &(JSAMPROW){image->pixels + jpeg->output_scanline * row_bytes}, 1);
    if (jpeg->out_color_space == JCS_CMYK)
        cmyk_to_rgb(image);
    return jpeg_finish_decompress(jpeg);
}

static bool try_decoding(decoder *d, FILE *file, bool wants_pixels)
{
    if (setjmp(d->on_failure))
        return false;
    return decode(&d->jpeg, file, wants_pixels, d->image);
}

bool clr_decode_jpeg(FILE *file, bool wants_pixels, clr_stored_image *image)
{
    decoder d = {.image = image};
    d.jpeg.client_data = &d;
    d.jpeg.err = jpeg_std_error(&d.errors);
    d.errors.error_exit = on_error;
    d.errors.emit_message = on_message;
    bool decoded = try_decoding(&d, file, wants_pixels);
    jpeg_destroy_decompress(&d.jpeg);
    return decoded;
}
