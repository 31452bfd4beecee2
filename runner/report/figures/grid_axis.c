#include "report/figures/grid_axis.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static int by_place(const void *a, const void *b)
{
    const clr_mark *x = a, *y = b;
    return (x->at > y->at) - (x->at < y->at);
}

static double as_it_is(double value)
{
    return value;
}

/* As a share of the whole range. */
static double widest_gap(const clr_mark *marks, int count, double (*scale)(double))
{
    double widest = 0;
    for (int i = 1; i < count; i++)
        widest = fmax(widest, scale(marks[i].at) - scale(marks[i - 1].at));
    return widest / (scale(marks[count - 1].at) - scale(marks[0].at));
}

static void choose_scale(clr_grid_axis *axis)
{
    bool has_zero = axis->marks[0].at == 0;
    clr_mark *positive = axis->marks + has_zero;
    int count = axis->count - has_zero;
    if (axis->count < 3 || positive->at <= 0 || positive[count - 1].at < 8 * positive->at)
        return;
    axis->is_log = count == 2 || widest_gap(positive, count, log10) < widest_gap(positive, count, as_it_is);
    for (int i = 0; axis->is_log && i < count; i++)
        positive[i].at = log10(positive[i].at);
    if (axis->is_log && has_zero)
        axis->marks[0].at = positive->at - (positive[count - 1].at - positive->at) / fmin(count - 1, 6);
}

clr_grid_axis clr_grid_axis_of(clr_context *context, clr_names values)
{
    clr_grid_axis axis = {CLR_NEW(context, clr_mark, values.count), values.count, .is_numeric = true};
    for (int i = 0; i < axis.count; i++) {
        char *end = NULL;
        axis.marks[i] = (clr_mark){strtod(values.items[i], &end), values.items[i]};
        axis.is_numeric &= end > values.items[i] && !*end && fabs(axis.marks[i].at) < 1e300;
    }
    for (int i = 0; !axis.is_numeric && i < axis.count; i++)
        axis.marks[i].at = i;
    qsort(axis.marks, (size_t)axis.count, sizeof *axis.marks, by_place);
    if (axis.is_numeric)
        choose_scale(&axis);
    return axis;
}

double clr_place_on_grid(const clr_grid_axis *axis, const char *value)
{
    for (int i = 0; i < axis->count; i++)
        if (strcmp(axis->marks[i].label, value) == 0)
            return axis->marks[i].at;
    return NAN;
}
