#ifndef CLR_REPORT_STYLES_H
#define CLR_REPORT_STYLES_H

#include "report/statistics/summary.h"

/* [rows]: the style of each row in an experiment's plots. No two of its rows share one. While there are
 * enough colours, a row has the same style in every experiment. */
const int *clr_styles_of_rows(clr_context *context, const clr_summary *summary, const char *experiment);

#endif
