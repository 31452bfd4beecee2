/* Writes one run's rows. They wait in memory and go in short transactions, so that no lock is held while the
 * run trains and thousands of tiny tasks share their commits. Tasks count from 1 here. */
#ifndef CLR_RESULTS_RECORDER_H
#define CLR_RESULTS_RECORDER_H

#include "base/archive.h"
#include "options/names.h"
#include "results/database.h"

typedef struct {
    const char *key, *experiment, *method;
    int seed;
    const char *dataset, *device, *config;
    int task_count;
    const char *data_checksum, *build, *hardware, *kernels;
    int threads;
    const char *variant, *tuned, *recipe;
    bool is_trial;
    int64_t foreign_bytes; /* of the process's resident memory, what is not the run's */
    const char *setting;   /* task, domain or class */
    /* The database has a finished run with this key. It stays as it is until this one has finished. */
    bool is_replacement;
    bool one_test_set;     /* all tasks share it */
    const char *objective; /* NULL for classes */
} clr_run_facts;

typedef struct clr_recorder clr_recorder;

/* The id of the finished run with this key, or 0. */
int64_t clr_finished_run(clr_database *database, const char *key);
/* That column of its scores, or NaN. */
double clr_run_score(clr_database *database, int64_t run_id, const char *column);
/* Marks the run as failed, if it is still `running`. */
void clr_record_crash(clr_database *database, const char *key, const char *error);
/* Stored runs may be from when the grid had other axes. */
void clr_rename_variant(clr_database *database, const char *recipe, const char *variant);

typedef struct {
    const char *method, *variant;
    int position;
} clr_planned_cell;

typedef struct {
    const char *experiment;
    const clr_planned_cell *cells;
    int cell_count;
    const int *seeds;
    int seed_count;
    bool is_whole; /* replaces the experiment's whole plan, and not only these methods' */
    /* The command asks for final runs of these, finished or not. Each becomes its method's newest version. */
    clr_names recipes;
} clr_plan;

/* With no cells it records only the recipes. */
void clr_record_plan(clr_database *database, clr_plan plan);

/* Adds a run that is `running`, in place of any unfinished one with the same key. */
clr_recorder *clr_recorder_new(clr_context *context, clr_database *database, const clr_run_facts *facts);
/* Commits, and saves how many rows there are. The second goes on from there: it drops the run's later rows.
 */
void clr_recorder_save(clr_recorder *recorder, clr_archive *archive);
clr_recorder *clr_recorder_resume(clr_context *context, clr_database *database, const clr_run_facts *facts,
                                  clr_archive *archive);
/* Whether some of the run was done by another build or on other hardware. Its row then names both. */
bool clr_recorder_has_moved(const clr_recorder *recorder);
int64_t clr_recorder_run_id(const clr_recorder *recorder);
/* Text must last until the next commit. */
void clr_recorder_add(clr_recorder *recorder, clr_row_kind kind, const clr_sql_value *values);
/* Commits the waiting rows, if that is due. Fails if the database has been moved. */
void clr_recorder_offer_commit(clr_recorder *recorder);
/* Commits the waiting rows with the final status. `error` is NULL for a run that finished, whose scores are
 * then computed. A replacement that did not finish leaves nothing in the database. */
void clr_recorder_end(clr_recorder *recorder, const char *status, const char *weights_hash,
                      const char *error);
/* A safetensors file and a learner, to be stored when the run ends. They are not copied. */
void clr_recorder_keep_weights(clr_recorder *recorder, const char *bytes, size_t size);
void clr_recorder_keep_learner(clr_recorder *recorder, const char *bytes, size_t size);

#endif
