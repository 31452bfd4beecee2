/* A summary's measures as curves over the values of its grids. */
#ifndef CLR_REPORT_GRIDS_H
#define CLR_REPORT_GRIDS_H

#include "report/figures/svg.h"
#include "report/statistics/summary.h"

enum { CLR_MOST_GRID_PLOTS = 36 };

typedef struct {
    clr_plot plots[CLR_MOST_GRID_PLOTS];
    const char *settings[CLR_MOST_GRID_PLOTS]; /* that each goes over */
    int count;
    bool is_partial; /* some plots, series or values found no room */
} clr_grid_plots;

/* For each setting that a grid varies, a plot for each combination of the other settings, with a curve for
 * each method. If only one method varies it, those combinations are the curves of one plot, if they are few.
 * A method that does not have the setting is a level line. */
clr_grid_plots *clr_plot_grids(clr_context *context, const clr_summary *summary);

#endif
