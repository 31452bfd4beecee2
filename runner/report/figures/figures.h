/* What a sample's plots show, read from the database. Long streams are thinned to evenly spaced tasks. */
#ifndef CLR_REPORT_FIGURES_H
#define CLR_REPORT_FIGURES_H

#include "report/figures/svg.h"
#include "report/statistics/summary.h"

enum {
    CLR_ACCURACY_CURVE,
    CLR_ANYTIME_CURVE,
    CLR_FORGETTING_CURVE,
    CLR_LOSS_CURVE,
    CLR_COST_POINT,
    CLR_CURVES
};

typedef struct {
    clr_series curves[CLR_CURVES]; /* with no label or style; empty where there is no data */
    clr_heat_map matrix;
    clr_plot buffer; /* of the first seed's first buffer */
} clr_figures;

/* The sample has a finished run. */
clr_figures *clr_load_figures(clr_context *context, clr_database *database, const clr_sample *sample);

#endif
