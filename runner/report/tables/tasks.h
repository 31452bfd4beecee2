/* `clrun table --by task`. */
#ifndef CLR_REPORT_TASKS_H
#define CLR_REPORT_TASKS_H

#include "report/statistics/summary.h"
#include "report/tables/table.h"

/* The summary's measures, with spans of tasks down and samples across. CSV has a row for each task and
 * sample.
 */
void clr_print_over_tasks(const clr_summary *summary, clr_table_format format, FILE *out);

#endif
