/* Where the values of a grid's setting lie along a plot's axis. */
#ifndef CLR_REPORT_GRID_AXIS_H
#define CLR_REPORT_GRID_AXIS_H

#include "options/names.h"
#include "report/figures/svg.h"

typedef struct {
    clr_mark *marks; /* from left to right */
    int count;
    bool is_numeric, is_log;
} clr_grid_axis;

/* The values differ. Numbers are on a logarithmic scale if that spreads them more evenly, with 0 a little to
 * the left of the rest. Anything else is evenly spaced, in the order given. */
clr_grid_axis clr_grid_axis_of(clr_context *context, clr_names values);
/* NaN for a value that it does not have. */
double clr_place_on_grid(const clr_grid_axis *axis, const char *value);

#endif
