/* JPEG, through libjpeg. */
#include "sources/images/image_decoder.h"

#include "base/context.h"

#include <jpeglib.h>

#include <jerror.h>
#include <setjmp.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr errors;
    jmp_buf on_failure;
    clr_stored_image *image;
    FILE *file;
    bool has_ended; /* the file has, so libjpeg has made up an end marker */
} decoder;

static void on_error(j_common_ptr jpeg)
{
    decoder *d = jpeg->client_data;
    char message[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, message);
    clr_blame_image(d->image, d->has_ended ? "the file is cut short" : message);
    longjmp(d->on_failure, 1);
}

/* How often the last byte before `end` is repeated. The 0xFF that starts a marker is passed over. */
static long run_before(FILE *file, long end)
{
    uint8_t chunk[4096];
    long length = 0;
    for (int repeated = 0xFF; end > 0; end -= (long)sizeof chunk) {
        long size = CLR_MIN(end, (long)sizeof chunk);
        if (pread(fileno(file), chunk, (size_t)size, end - size) != size)
            return 0;
        for (long i = size - 1; i >= 0; i--) {
            if (length > 0 && chunk[i] != repeated)
                return length;
            repeated = chunk[i];
            length += repeated != 0xFF;
        }
    }
    return length;
}

/* Spare bytes after a scan are padding if they are all alike. Others are what a decoder that lost its place
 * leaves over. If the run began well before the spare bytes, it has overwritten the end of the picture. */
static bool is_padding(const decoder *d, long spare_bytes)
{
    enum {
        READ_AHEAD = 16
    }; /* covers libjpeg's buffer of bits, and a scan that ends in such bytes by chance */
    long run = run_before(d->file, ftell(d->file) - (d->has_ended ? 0 : (long)d->jpeg.src->bytes_in_buffer));
    return run >= spare_bytes && run <= spare_bytes + READ_AHEAD;
}

/* Where data is damaged or missing, libjpeg warns and makes pixels up. */
static void on_message(j_common_ptr jpeg, int level)
{
    decoder *d = jpeg->client_data;
    int code = jpeg->err->msg_code;
    d->has_ended |= code == JWRN_JPEG_EOF;
    bool is_harmless =
        code == JWRN_JFIF_MAJOR || code == JWRN_ADOBE_XFORM || code == JWRN_NOT_SEQUENTIAL ||
        (code == JWRN_JPEG_EOF && !d->jpeg.arith_code) || /* a Huffman scan says if it is short */
        (code == JWRN_EXTRANEOUS_DATA &&
         (d->jpeg.input_scan_number == 0 || is_padding(d, jpeg->err->msg_parm.i[0])));
    if (level < 0 && !is_harmless)
        on_error(jpeg);
}

/* Whether the scans so far give every component in full. */
static bool has_all_scans(j_decompress_ptr jpeg)
{
    for (int c = 0; c < jpeg->num_components; c++) {
        if (!jpeg->comp_info[c].quant_table) /* which the component's first scan sets */
            return false;
        for (int k = 0; jpeg->progressive_mode && k < DCTSIZE2; k++)
            if (jpeg->coef_bits[c][k] != 0)
                return false;
    }
    return true;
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
    const uint8_t *cmyk = image->pixels, *end = cmyk + clr_image_samples(image->shape);
    for (uint8_t *rgb = image->pixels; cmyk < end; cmyk += 4)
        for (int c = 0; c < 3; c++)
            *rgb++ = (uint8_t)((cmyk[c] * cmyk[3] + 127) / 255);
    image->shape.channels = 3;
}

static bool decode(decoder *d, bool wants_pixels)
{
    j_decompress_ptr jpeg = &d->jpeg;
    clr_stored_image *image = d->image;
    jpeg_create_decompress(jpeg);
    jpeg_stdio_src(jpeg, d->file);
    jpeg_save_markers(jpeg, JPEG_APP0 + 1, UINT16_MAX);
    jpeg_read_header(jpeg, TRUE);
    if (jpeg->out_color_space == JCS_UNKNOWN)
        ERREXIT(jpeg, JERR_CONVERSION_NOTIMPL);
    image->shape =
        (clr_image_shape){(int)jpeg->image_height, (int)jpeg->image_width, jpeg->num_components, 1};
    image->is_grey = jpeg->out_color_space == JCS_GRAYSCALE;
    image->orientation = orientation_in(jpeg->marker_list);
    if (!clr_admit_image(image, wants_pixels))
        return false;
    if (!wants_pixels)
        return true;
    jpeg_start_decompress(jpeg); /* which reads all scans, if there are several */
    if (d->has_ended && !has_all_scans(jpeg))
        ERREXIT(jpeg, JERR_INPUT_EOF);
    size_t row_bytes = (size_t)image->shape.width * (size_t)image->shape.channels;
    while (jpeg->output_scanline < jpeg->output_height)
        jpeg_read_scanlines(jpeg, &(JSAMPROW){(JSAMPROW)image->pixels + jpeg->output_scanline * row_bytes},
                            1);
    if (jpeg->out_color_space == JCS_CMYK)
        cmyk_to_rgb(image);
    return jpeg_finish_decompress(jpeg);
}

static bool try_decoding(decoder *d, bool wants_pixels)
{
    if (setjmp(d->on_failure))
        return false;
    return decode(d, wants_pixels);
}

bool clr_decode_jpeg(FILE *file, bool wants_pixels, clr_stored_image *image)
{
    decoder d = {.image = image, .file = file};
    d.jpeg.client_data = &d;
    d.jpeg.err = jpeg_std_error(&d.errors);
    d.errors.error_exit = on_error;
    d.errors.emit_message = on_message;
    bool decoded = try_decoding(&d, wants_pixels);
    jpeg_destroy_decompress(&d.jpeg);
    return decoded;
}
