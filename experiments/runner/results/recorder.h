/* Writes one run's rows. They wait in memory and go in short transactions, so that no lock is held while the
 * run trains and thousands of tiny tasks share their commits. Tasks count from 1 here. */
#ifndef CLR_RESULTS_RECORDER_H
#define CLR_RESULTS_RECORDER_H

#include "base/archive.h"
#include "results/database.h"

typedef struct {
    const char *key, *experiment, *method;
    int seed;
    const char *dataset, *device, *config;
    int task_count;
    const char *data_checksum, *build, *hardware, *kernels;
    int threads;
} clr_run_facts;

/* The kinds of row, with the values that each takes. */
typedef enum {
    CLR_ROW_ACCURACY,      /* after_task, task, correct, total */
    CLR_ROW_TASK,          /* task, steps, examples, replayed, train_, update_, eval_seconds, buffer_bytes */
    CLR_ROW_CLASS,         /* task, output, label */
    CLR_ROW_METRIC,        /* task, step, name, value */
    CLR_ROW_BUFFER_UPDATE, /* buffer, task, updates */
    CLR_ROW_BUFFER_CHANGE, /* buffer, position, task, label, size, resizes */
    CLR_ROW_KINDS,
} clr_row_kind;

typedef struct clr_recorder clr_recorder;

/* The id of the finished run with this key, or 0. */
int64_t clr_finished_run(clr_database *database, const char *key);

/* Replaces any run with the same key by a new one that is `running`. */
clr_recorder *clr_recorder_new(clr_context *context, clr_database *database, const clr_run_facts *facts);
/* Commits, and saves how many rows there are. The second goes on from there: it drops the run's later rows.
 */
void clr_recorder_save(clr_recorder *recorder, clr_archive *archive);
clr_recorder *clr_recorder_resume(clr_context *context, clr_database *database, const clr_run_facts *facts,
                                  clr_archive *archive);
int64_t clr_recorder_run_id(const clr_recorder *recorder);
/* Text must last until the next commit. */
void clr_recorder_add(clr_recorder *recorder, clr_row_kind kind, const clr_sql_value *values);
/* Commits the waiting rows, unless the last commit was a moment ago. */
void clr_recorder_offer_commit(clr_recorder *recorder);
/* Commits the waiting rows with the final status. `error` is NULL for a run that finished, whose scores are
 * then computed. */
void clr_recorder_end(clr_recorder *recorder, const char *status, const char *weights_hash,
                      const char *error);

#endif
