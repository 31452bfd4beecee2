/* What `clrun table` prints. */
#ifndef CLR_REPORT_RESULTS_H
#define CLR_REPORT_RESULTS_H

#include "report/statistics/summary.h"
#include "report/tables/table.h"

/* With all of its measures. CSV has a row for each cell and measure, with plain numbers in the database's
 * units. */
void clr_print_summary(const clr_summary *summary, clr_table_format format, FILE *out);

#endif
