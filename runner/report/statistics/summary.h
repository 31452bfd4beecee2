/* A database's final runs as a table: methods down, and experiments and grid values across. */
#ifndef CLR_REPORT_SUMMARY_H
#define CLR_REPORT_SUMMARY_H

#include "options/value.h"
#include "report/statistics/measures.h"
#include "report/statistics/tally.h"

typedef struct {
    int64_t id;
    int seed;
    double value; /* NaN where the measure is not defined */
} clr_outcome;

/* Runs that differ in their seed alone. */
typedef struct {
    const char *experiment, *method, *variant, *recipe;
    const char *version;        /* what sets it apart from others of that method and variant, or "" */
    const char *hidden_version; /* the same, where the others were left out and `version` is ""; or NULL */
    bool is_newest;             /* of those versions, by when a command last asked for them */
    int method_position, variant_position;
    int64_t first_id, last_id;
    clr_outcome *finished; /* by seed */
    int finished_count, finished_capacity;
    int diverged, failed, unfinished, missing;
    clr_tally tally;
    int row;
    const clr_objective *objective;
    clr_measure measure;
} clr_sample;

typedef struct {
    const char *experiment, *variant;
    const char *name, *title; /* the second adds its measure, if the columns' measures differ */
    const char *baseline;     /* what its differences are from, or NULL if it has none */
} clr_summary_column;

typedef struct clr_summary {
    clr_database *database;
    const clr_measure *measure; /* the samples' own differ from it if they differ from each other */
    clr_sample *samples;
    int sample_count, sample_capacity;
    const char **rows; /* labels */
    clr_summary_column *columns;
    int row_count, column_count;
    const clr_sample **cells; /* [rows, columns], or NULL. A method that varies fewer settings fills each
                                 column that has its values. */
    const clr_sample *
        *baselines; /* for each cell, what it is compared with, or NULL; NULL if none was asked for */
    const struct clr_summary *next; /* the same rows and columns under the next measure, or NULL */
} clr_summary;

/* Each may be empty. The names are lists separated by commas, as the options of `clrun table` give them. The
 * measure is by default each experiment's main one. */
typedef struct {
    clr_names experiments, methods, measures;
    const char *baseline;
    bool only_newest;
} clr_summary_request;

clr_summary clr_summarise(clr_database *database, clr_summary_request request);
/* Only `samples`, with no rows or columns, and so with no limit on their number. */
clr_summary clr_all_samples(clr_database *database);
/* Its method, variant and version, for a table in which samples go across. */
const char *clr_sample_title(clr_context *context, const clr_sample *sample, bool with_experiment);
/* The sample's resolved settings. */
const clr_value *clr_sample_settings(clr_context *context, clr_database *database, const clr_sample *sample);
/* Sets `version` for these samples, which share an experiment, a method and a variant. */
void clr_name_versions(clr_database *database, clr_sample *samples, int count);
/* The label of its row: its method and its version. */
const char *clr_sample_label(clr_context *context, const clr_sample *sample);
/* Sets `baselines`, and the columns' `baseline`. `name` is a row's label, values of the grid, or both. */
void clr_assign_baselines(clr_summary *summary, const char *name);

static inline const clr_sample *clr_baseline_at(const clr_summary *summary, int row, int column)
{
    return summary->baselines ? summary->baselines[(ptrdiff_t)row * summary->column_count + column] : NULL;
}

static inline const clr_sample *clr_cell_at(const clr_summary *summary, int row, int column)
{
    return summary->cells[(ptrdiff_t)row * summary->column_count + column];
}

#endif
