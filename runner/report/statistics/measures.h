/* The measures that tables show, and which of them speaks for a run. */
#ifndef CLR_REPORT_MEASURES_H
#define CLR_REPORT_MEASURES_H

#include "objectives/objective.h"
#include "options/names.h"
#include "results/database.h"

typedef struct {
    const char *column, *title; /* in the view `summary`, and for people */
    double scale;               /* from the one to the other */
    int decimals;               /* -1 for one that has the targets' units */
    bool lower_is_better;
    bool is_unranked;     /* nobody has said which way is better */
    bool is_only_by_task; /* so `summary` lacks it */
    /* A query for (task, value) in the run ?1; NULL if it has no value for each task. */
    const char *by_task;
    /* For a value of a series in `metrics`: the SQL that gives it in a row of `summary`. */
    const char *logged;
} clr_measure;

/* Fails, as for the option --metric, if there is none. */
const clr_measure *clr_measure_named(clr_context *context, const char *name);
/* NULL if there is none. */
const clr_measure *clr_find_measure(const char *name);
clr_names clr_measure_columns(clr_context *context);
/* As clr_measure_named, but those that go by the objective's main measure, such as `score` and
 * `forgetting`, take its name and units. */
clr_measure clr_measure_for(clr_context *context, const char *column, const clr_objective *objective);
/* For figures of about that size. */
int clr_decimals_for(clr_measure measure, double value);
/* "accuracy 91.20%" or "RMSE 5312" */
const char *clr_measured_text(clr_context *context, clr_measure measure, double value);
/* The names of those that have a value for each task. */
clr_names clr_measures_by_task(clr_context *context);

/* What can speak for a run, in order of preference. */
enum { CLR_FINAL_SCORE, CLR_ONLINE_SCORE, CLR_LEARNING_SCORE, CLR_MAIN_MEASURES };

/* How many runs have each of those. It starts as zeros. */
typedef struct {
    int runs[CLR_MAIN_MEASURES];
    const clr_objective *objective; /* of one of them; NULL while there is none */
} clr_measure_census;

/* Adds the runs for which `column` of `summary` has that value. */
void clr_count_measures(clr_database *database, const char *column, clr_sql_value value,
                        clr_measure_census *census);
/* The final score, if any of the runs has it. Otherwise whichever of the other two more of them have. */
int clr_main_measure(const clr_measure_census *census);
/* The column of one of those three. */
const char *clr_main_column(int main_measure);
/* As clr_measure_for, with those runs' objective. */
clr_measure clr_census_measure(clr_context *context, const clr_measure_census *census, const char *column);
/* In the database's units; NaN if it is not defined. */
double clr_measure_of_run(clr_database *database, const clr_measure *measure, int64_t run_id);

#endif
