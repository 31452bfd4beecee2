/* A triangle filter, widened when shrinking so that every pixel counts: along the rows, then down the
 * columns. Sums are of whole numbers, so the bytes do not depend on the processor. */
#include "sources/images/image_file.h"

#include "base/context.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { WEIGHT_BITS = 22 }; /* leaves room in 32 bits for a byte, a sign and rounding */

/* `source` pixels are scaled to `scaled`, of which the middle `kept` are wanted. */
typedef struct {
    int source, kept;
    double scaled;
} axis;

/* The source pixels behind one result. */
typedef struct {
    int first, count;
    double centre, radius;
} window;

static window window_of(axis a, int index)
{
    double step = a.source / a.scaled, margin = rint((a.scaled - a.kept) / 2);
    double centre = (margin + index + 0.5) * step, radius = fmax(step, 1);
    int first = (int)fmax(centre - radius + 0.5, 0), end = (int)fmin(centre + radius + 0.5, a.source);
    return (window){first, end - first, centre, radius};
}

static double triangle(window w, int tap)
{
    return fmax(1 - fabs(w.first + tap + 0.5 - w.centre) / w.radius, 0);
}

static void weigh(window w, int32_t *weights)
{
    double total = 0;
    for (int tap = 0; tap < w.count; tap++)
        total += triangle(w, tap);
    for (int tap = 0; tap < w.count; tap++)
        weights[tap] = (int32_t)lround(triangle(w, tap) / total * (1 << WEIGHT_BITS));
}

/* From [outer, a.source, inner] to [outer, a.kept, inner]. */
static void filter(axis a, size_t outer, size_t inner, const uint8_t *from, uint8_t *into, int32_t *weights)
{
    for (int index = 0; index < a.kept; index++) {
        window w = window_of(a, index);
        weigh(w, weights);
        for (size_t o = 0; o < outer; o++) {
            const uint8_t *taps = from + (o * (size_t)a.source + (size_t)w.first) * inner;
            uint8_t *results = into + (o * (size_t)a.kept + (size_t)index) * inner;
            for (size_t i = 0; i < inner; i++) {
                int32_t sum = 1 << (WEIGHT_BITS - 1);
                for (int tap = 0; tap < w.count; tap++)
                    sum += weights[tap] * taps[(size_t)tap * inner + i];
                results[i] = (uint8_t)CLR_MIN(sum >> WEIGHT_BITS, UINT8_MAX);
            }
        }
    }
}

bool clr_image_resize(const clr_image *image, clr_image_shape shape, bool crop, uint8_t *into)
{
    const clr_image_shape from = image->shape;
    if (from.height == shape.height && from.width == shape.width) {
        memcpy(into, image->pixels, clr_image_bytes(shape));
        return true;
    }
    axis across = {from.width, shape.width, shape.width}, down = {from.height, shape.height, shape.height};
    if (crop) {
        across.scaled = fmax(shape.width, floor((double)from.width * shape.height / from.height));
        down.scaled = fmax(shape.height, floor((double)from.height * shape.width / from.width));
    }
    size_t channels = (size_t)shape.channels, row_bytes = (size_t)shape.width * channels;
    uint8_t *rows = calloc((size_t)from.height, row_bytes);
    int32_t *weights = calloc((size_t)CLR_MAX(from.height, from.width), sizeof *weights);
    bool fits = rows && weights;
    if (fits) {
        filter(across, (size_t)from.height, channels, image->pixels, rows, weights);
        filter(down, 1, row_bytes, rows, into, weights);
    }
    free(rows);
    free(weights);
    return fits;
}
