#ifndef CLR_REPORT_TALLY_H
#define CLR_REPORT_TALLY_H

#include "base/context.h"

/* Welford's running mean and sum of squared deviations. */
typedef struct {
    int count;
    double mean, squares;
} clr_tally;

void clr_tally_add(clr_tally *tally, double value);
/* The sample standard deviation, and half the width of the mean's 95% interval by Student's t. Both are NaN
 * for fewer than two values. */
double clr_deviation(clr_tally tally);
double clr_margin(clr_tally tally);
/* The mean of the values times `scale`; "-" for none. */
const char *clr_mean_text(clr_context *context, clr_tally tally, double scale, int decimals);
/* The same as "mean ± deviation (count)". */
const char *clr_tally_text(clr_context *context, clr_tally tally, double scale, int decimals,
                           bool with_count);

/* Folds a tally into the count that a table's cells share. That starts at 0, and is -1 once two differ. */
int clr_shared_count(int so_far, clr_tally tally);
/* "mean ± SD (n)", or with the count if it is shared. */
const char *clr_tally_legend(clr_context *context, int shared_count);

#endif
