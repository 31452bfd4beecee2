#include "report/figures/contact_sheet.h"
#include "host/environment.h"

#include <png.h>
#include <string.h>

enum { COLUMNS = 20, MOST_ROWS = 50, SMALLEST_TILE = 56, LARGEST_TILE = 128, GAP = 4, RGB = 3 };

typedef struct {
    const clr_stream *stream;
    int tile_height, tile_width, width;
    uint8_t *pixels;
} sheet;

/* The stored value that the task shows as this feature. */
static float value_at(const clr_stream *stream, const void *example, int task, int feature)
{
    if (stream->maps)
        feature = stream->maps[(ptrdiff_t)task * stream->data->features + feature];
    if (feature < 0)
        return 0;
    return stream->data->bytes ? (float)((const uint8_t *)example)[feature]
                               : ((const float *)example)[feature];
}

/* Values that are not pixels are stretched over the image's own range. */
static void draw(const sheet *s, int row, int column, int position)
{
    const clr_dataset *data = s->stream->data;
    const clr_stream_task *task = &s->stream->tasks[row];
    const void *example = clr_example_at(data, task->train.items[position]);
    int origin = task->origins ? task->origins[position] : row;
    double low = data->bytes ? 0 : INFINITY, high = data->bytes ? 255 : -INFINITY;
    for (int f = 0; data->floats && f < data->features; f++) {
        float value = value_at(s->stream, example, origin, f);
        low = CLR_MIN(low, value); /* with fmin here, GCC 12 for Arm crashes */
        high = CLR_MAX(high, value);
    }
    for (int y = 0; y < s->tile_height; y++) {
        uint8_t *out = s->pixels + RGB * ((ptrdiff_t)(GAP + row * (s->tile_height + GAP) + y) * s->width +
                                          GAP + column * (s->tile_width + GAP));
        int line = data->depth / 2 * data->height + (int)((int64_t)y * data->height / s->tile_height);
        for (int x = 0; x < RGB * s->tile_width; x++) {
            int pixel = line * data->width + (int)((int64_t)(x / RGB) * data->width / s->tile_width);
            float value = value_at(s->stream, example, origin,
                                   pixel * data->channels + (data->channels < RGB ? 0 : x % RGB));
            out[x] = (uint8_t)(high > low ? round(255 * (value - low) / (high - low)) : 0);
        }
    }
}

static void draw_task(clr_context *context, const sheet *s, int row)
{
    const clr_stream_task *task = &s->stream->tasks[row];
    int classes = CLR_MIN(task->classes.count, COLUMNS), *next = CLR_NEW(context, int, classes);
    for (int column = 0, drawn = -1; column < COLUMNS && column > drawn;) {
        drawn = column;
        for (int c = 0; c < classes && column < COLUMNS; c++) {
            while (next[c] < task->train.count &&
                   s->stream->data->labels[task->train.items[next[c]]] != task->classes.items[c])
                next[c]++;
            if (next[c] < task->train.count)
                draw(s, row, column++, next[c]++);
        }
    }
}

int clr_write_contact_sheet(clr_context *context, const clr_stream *stream, const char *path)
{
    const clr_dataset *data = stream->data;
    if (!data->channels)
        clr_fail(context, CLR_BAD_INPUT,
                 "%s: a contact sheet needs images, and the examples of %s are vectors", path, data->name);
    int side = CLR_MAX(data->height, data->width), rows = CLR_MIN(stream->task_count, MOST_ROWS);
    double zoom = side > LARGEST_TILE ? (double)LARGEST_TILE / side : ceil((double)SMALLEST_TILE / side);
    sheet s = {stream, .tile_height = (int)fmax(1, zoom * data->height),
               .tile_width = (int)fmax(1, zoom * data->width)};
    s.width = GAP + COLUMNS * (s.tile_width + GAP);
    png_image image = {.version = PNG_IMAGE_VERSION,
                       .format = PNG_FORMAT_RGB,
                       .width = (png_uint_32)s.width,
                       .height = (png_uint_32)(GAP + rows * (s.tile_height + GAP))};
    size_t bytes = (size_t)RGB * image.width * image.height;
    s.pixels = memset(clr_alloc(context, bytes, 1), 255, bytes);
    for (int row = 0; row < rows; row++)
        draw_task(context, &s, row);
    png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
    void *file = clr_alloc(context, size, 1);
    if (!png_image_write_to_memory(&image, file, &size, 0, s.pixels, 0, NULL))
        clr_fail(context, CLR_FAILED, "cannot write %s: %s", path, image.message);
    clr_write_output(context, path, file, size);
    return rows;
}
