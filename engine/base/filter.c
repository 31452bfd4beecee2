#include "base/filter.h"

#include <math.h>

static double radius_of(clr_scaled_axis axis)
{
    return fmax(axis.source / axis.scaled, 1);
}

int clr_most_filter_taps(clr_scaled_axis axis)
{
    return (int)fmin(2 * ceil(radius_of(axis)) + 1, axis.source);
}

clr_filter_span clr_filter_weights(clr_scaled_axis axis, int result, double *weights)
{
    double step = axis.source / axis.scaled, margin = rint((axis.scaled - axis.kept) / 2);
    double centre = (margin + result + 0.5) * step, radius = radius_of(axis), total = 0;
    int first = (int)fmax(centre - radius + 0.5, 0),
        count = (int)fmin(centre + radius + 0.5, axis.source) - first;
    for (int tap = 0; tap < count; tap++) {
        weights[tap] = fmax(1 - fabs(first + tap + 0.5 - centre) / radius, 0);
        total += weights[tap];
    }
    for (int tap = 0; tap < count; tap++)
        weights[tap] /= total;
    return (clr_filter_span){first, count};
}
