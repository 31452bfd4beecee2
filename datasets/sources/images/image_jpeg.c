/* JPEG, through libjpeg. */
#include "sources/images/image_decoder.h"

#include "sources/images/jpeg_scan.h"

#include <jerror.h>
#include <setjmp.h>
#include <string.h>

typedef struct {
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr errors;
    jmp_buf on_failure;
    clr_stored_image *image;
    FILE *file;
    long first_scan; /* where its codes start */
    bool has_ended;  /* the file has, so libjpeg has made up an end marker */
} decoder;

static void on_error(j_common_ptr jpeg)
{
    decoder *d = jpeg->client_data;
    char message[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, message);
    clr_blame_image(d->image, d->has_ended ? "the file is cut short" : message);
    longjmp(d->on_failure, 1);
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

/* Of the next byte that libjpeg will take. */
static long position_of(const decoder *d)
{
    return ftell(d->file) - (d->has_ended ? 0 : (long)d->jpeg.src->bytes_in_buffer);
}

static bool has_whole_scan(decoder *d, int spare_bytes, int next_marker)
{
    bool is_last = next_marker == JPEG_EOI && !d->has_ended && has_all_scans(&d->jpeg);
    return clr_jpeg_scan_is_whole(&d->jpeg, (clr_jpeg_scan){d->file, d->first_scan, position_of(d), is_last},
                                  spare_bytes);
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
         (d->jpeg.input_scan_number == 0 ||
          has_whole_scan(d, jpeg->err->msg_parm.i[0], jpeg->err->msg_parm.i[1])));
    if (level < 0 && !is_harmless)
        on_error(jpeg);
}

static bool read_orientation(jpeg_saved_marker_ptr marker, clr_stored_image *image)
{
    const size_t start = sizeof CLR_EXIF_START;
    for (; marker; marker = marker->next)
        if (marker->data_length >= start && memcmp(marker->data, CLR_EXIF_START, start) == 0)
            return clr_read_orientation(image, marker->data + start, marker->data_length - start);
    return true;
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
    d->first_scan = position_of(d);
    if (jpeg->out_color_space == JCS_UNKNOWN)
        ERREXIT(jpeg, JERR_CONVERSION_NOTIMPL);
    image->shape =
        (clr_image_shape){(int)jpeg->image_height, (int)jpeg->image_width, jpeg->num_components, 1};
    image->is_grey = jpeg->out_color_space == JCS_GRAYSCALE;
    if (!read_orientation(jpeg->marker_list, image) || !clr_admit_image(image, wants_pixels))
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
