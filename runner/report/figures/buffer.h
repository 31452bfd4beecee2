#ifndef CLR_REPORT_BUFFER_H
#define CLR_REPORT_BUFFER_H

#include "report/figures/svg.h"
#include "results/database.h"

typedef struct {
    clr_plot *plots; /* each has its buffer's name as its title */
    int count, capacity;
} clr_buffer_plots;

/* How each of the run's buffers is shared among its groups: for a few groups, stacked bars over the tasks,
 * and for many, a profile over the groups after each quarter of the stream. */
clr_buffer_plots clr_load_buffer_plots(clr_context *context, clr_database *database, int64_t run_id);

#endif
