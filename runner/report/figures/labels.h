/* A measure's name in a plot. */
#ifndef CLR_REPORT_LABELS_H
#define CLR_REPORT_LABELS_H

#include "report/statistics/measures.h"

/* "Macro F1 over tasks", for the words "over tasks" */
const char *clr_plot_title(clr_context *context, const clr_measure *measure, const char *words);
/* "macro F1 (%)" */
const char *clr_axis_label(clr_context *context, const clr_measure *measure);

#endif
