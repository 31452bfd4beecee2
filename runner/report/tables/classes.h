/* Results under the user's own names for classes. */
#ifndef CLR_REPORT_CLASSES_H
#define CLR_REPORT_CLASSES_H

#include "report/statistics/summary.h"
#include "report/tables/table.h"

/* Final accuracy, with classes down and these samples across. It shows the first `most` classes, in the order
 * that the first run learnt them, and returns how many there are. CSV has a row for each cell. */
int clr_print_class_table(clr_database *database, const clr_sample *const *samples, int count, int most,
                          clr_table_format format, FILE *out);
/* The first `most` tasks of a run, each with its name and its first classes. */
void clr_print_task_table(clr_database *database, int64_t run_id, int most, clr_table_format format,
                          FILE *out);

#endif
