/* What an experiment prints at its end. */
#ifndef CLR_REPORT_COMPARISON_H
#define CLR_REPORT_COMPARISON_H

#include "options/value.h"
#include "report/statistics/measures.h"

#include <stdio.h>

typedef struct {
    const char *label;
    const int64_t *run_ids; /* one for each seed; 0 where the run has not finished */
    int count;
    const clr_value *published; /* that section of its settings, or NULL */
    const char *departure;      /* why the published figure is not for these runs, or NULL */
    const char *tuned;          /* the values that tuning chose, or NULL */
    bool has_matrix;            /* its tests give one that is worth showing */
    bool shows_online;          /* its stream is long, or its settings suggest that online accuracy matters */
    bool may_lack_online;       /* it matters, and evaluate.online could give it but is not set */
} clr_method_runs;

/* A longer stream has curves too. */
enum { CLR_MOST_TASKS_IN_A_MATRIX = 12 };

clr_measure_census clr_census_of(clr_database *database, const clr_method_runs *methods, int count);

/* The accuracy on each task after each task, as a mean over the finished runs. A long stream shows evenly
 * spaced tasks. `shaded` uses a terminal's colours. */
void clr_print_matrix(clr_database *database, clr_method_runs method, bool shaded, FILE *out);
/* For each measure over tasks that is of interest, a row of means for each method. It leaves out the measures
 * that would take it past `most_lines`, and returns how many it took. */
int clr_print_curves(clr_database *database, const clr_method_runs *methods, int count, int most_lines,
                     FILE *out);
/* A row for each method: means and sample standard deviations over its finished runs, and any published
 * result. The notes say below it how to read it. */
void clr_print_comparison(clr_database *database, const clr_method_runs *methods, int count, bool with_notes,
                          FILE *out);

#endif
