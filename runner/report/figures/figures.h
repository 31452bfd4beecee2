/* What a sample's plots show, read from the database. A long stream has a point for each span of tasks. */
#ifndef CLR_REPORT_FIGURES_H
#define CLR_REPORT_FIGURES_H

#include "report/figures/buffer.h"
#include "report/statistics/summary.h"

enum {
    CLR_ACCURACY_CURVE,
    CLR_ONLINE_CURVE,
    CLR_LEARNING_CURVE,
    CLR_DEAD_UNITS_CURVE,
    CLR_MAGNITUDE_CURVE,
    CLR_RANK_CURVE,
    CLR_CURVES_OVER_TASKS,
    CLR_ANYTIME_CURVE = CLR_CURVES_OVER_TASKS,
    CLR_FORGETTING_CURVE,
    CLR_LOSS_CURVE,
    CLR_COST_POINT,
    CLR_CURVES
};

typedef struct {
    clr_series curves[CLR_CURVES]; /* with no label or style; empty where there is no data */
    int span;                      /* a point of those over tasks is a mean over so many */
    clr_heat_map matrix;           /* its side is 0 if no task is tested but right after it is learnt */
    clr_buffer_plots buffers;      /* of the first seed */
} clr_figures;

/* The sample has a finished run. Its time is set against the measure `outcome`. */
clr_figures *clr_load_figures(clr_context *context, clr_database *database, const clr_sample *sample,
                              const clr_measure *outcome);

#endif
