#ifndef CLR_REPORT_BUFFER_H
#define CLR_REPORT_BUFFER_H

#include "report/figures/svg.h"
#include "results/database.h"

/* How the run's first buffer is shared among its groups: for a few groups, stacked bars over the tasks, and
 * for many, a profile over the groups after each quarter of the stream. It has no title, and no series if
 * there is no buffer.
 */
clr_plot clr_load_buffer_plot(clr_context *context, clr_database *database, int64_t run_id);

#endif
