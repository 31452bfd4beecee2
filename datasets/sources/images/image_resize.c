/* Filters along the rows, and then down the columns. Sums are of whole numbers, so the pixels do not depend
 * on the processor. */
#include "sources/images/image_file.h"

#include "base/context.h"
#include "base/filter.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* One pass, from [outer, axis.source, inner] to [outer, axis.kept, inner]. */
typedef struct {
    clr_scaled_axis axis;
    size_t outer, inner;
    const void *from;
    void *into;
} pass;

/* Inlined, so that the size of a sample is a constant. */
static inline __attribute__((always_inline)) void blend(pass p, int index, clr_tap_span span,
                                                        const int32_t *weights, int sample_bytes)
{
    for (size_t o = 0; o < p.outer; o++) {
        size_t taps = (o * (size_t)p.axis.source + (size_t)span.first) * p.inner;
        size_t results = (o * (size_t)p.axis.kept + (size_t)index) * p.inner;
        for (size_t i = 0; i < p.inner; i++) {
            int64_t sum = 1 << (CLR_FILTER_BITS - 1);
            for (int tap = 0; tap < span.count; tap++)
                sum += (int64_t)weights[tap] *
                       clr_sample_at(p.from, sample_bytes, taps + (size_t)tap * p.inner + i);
            clr_set_sample(
                p.into, sample_bytes, results + i,
                CLR_MIN((uint32_t)(CLR_MAX(sum, 0) >> CLR_FILTER_BITS), clr_brightest_sample(sample_bytes)));
        }
    }
}

static bool filter(pass p, int sample_bytes)
{
    size_t most_taps = (size_t)clr_most_filter_taps(p.axis);
    double *exact = calloc(most_taps, sizeof *exact);
    int32_t *weights = calloc(most_taps, sizeof *weights);
    bool fits = exact && weights && p.into;
    for (int index = 0; fits && index < p.axis.kept; index++) {
        clr_tap_span span = clr_filter_weights(p.axis, index, exact);
        for (int tap = 0; tap < span.count; tap++)
            weights[tap] = (int32_t)lround(exact[tap] * (1 << CLR_FILTER_BITS));
        if (sample_bytes == 1)
            blend(p, index, span, weights, 1);
        else
            blend(p, index, span, weights, 2);
    }
    free(exact);
    free(weights);
    return fits;
}

static int margin_of(clr_scaled_axis axis, int later_crop, bool rounds_down)
{
    int middle = later_crop && later_crop < axis.kept ? later_crop : axis.kept;
    return rounds_down ? (int)((axis.scaled - middle) / 2) - (axis.kept - middle) / 2
                       : clr_middle_margin(axis.scaled, middle) - clr_middle_margin(axis.kept, middle);
}

bool clr_image_resize(clr_image *image, clr_image_shape shape, clr_image_fitting fitting)
{
    const clr_image_shape from = image->shape;
    if (from.height == shape.height && from.width == shape.width)
        return true;
    clr_scaled_axis across = {.source = from.width, .kept = shape.width, .scaled = shape.width},
                    down = {.source = from.height, .kept = shape.height, .scaled = shape.height};
    across.is_cubic = down.is_cubic = fitting.is_cubic;
    if (!fitting.stretches) {
        across.scaled = fmax(shape.width, floor((double)from.width * shape.height / from.height));
        down.scaled = fmax(shape.height, floor((double)from.height * shape.width / from.width));
        across.margin = margin_of(across, fitting.later_crop[1], fitting.rounds_down);
        down.margin = margin_of(down, fitting.later_crop[0], fitting.rounds_down);
    }
    size_t channels = (size_t)shape.channels, row = (size_t)shape.width * channels;
    void *rows = calloc((size_t)from.height * row, (size_t)shape.sample_bytes);
    void *resized = calloc(clr_image_samples(shape), (size_t)shape.sample_bytes);
    bool fits =
        filter((pass){across, (size_t)from.height, channels, image->pixels, rows}, shape.sample_bytes) &&
        filter((pass){down, 1, row, rows, resized}, shape.sample_bytes);
    free(rows);
    free(image->pixels);
    image->pixels = resized;
    image->shape = shape;
    if (!fits)
        snprintf(image->fault, sizeof image->fault, "cannot be resized in the memory there is; shrink it");
    return fits;
}
