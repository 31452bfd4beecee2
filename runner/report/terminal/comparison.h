/* What an experiment prints at its end. */
#ifndef CLR_REPORT_COMPARISON_H
#define CLR_REPORT_COMPARISON_H

#include "options/value.h"
#include "results/database.h"

#include <stdio.h>

typedef struct {
    const char *label;
    const int64_t *run_ids; /* one for each seed; 0 where the run has not finished */
    int count;
    const clr_value *published; /* that section of its settings, or NULL */
} clr_method_runs;

/* The accuracy on each task after each task, as a mean over the finished runs. A long stream shows evenly
 * spaced tasks. `shaded` uses a terminal's colours. */
void clr_print_matrix(clr_database *database, clr_method_runs method, bool shaded, FILE *out);
/* A row for each method: means and sample standard deviations over its finished runs, and any published
 * result. */
void clr_print_comparison(clr_database *database, const clr_method_runs *methods, int count, FILE *out);

#endif
