#include "results/recorder.h"

#include "base/clock.h"

#include <stdio.h>
#include <sys/resource.h>

#define SECONDS_BETWEEN_COMMITS 0.1
#define NOW "strftime('%Y-%m-%dT%H:%M:%SZ', 'now')"

#define THEN(column, value) \
    "CASE WHEN instr(" column ", " value ") THEN " column " ELSE " column " || '; then ' || " value " END"

enum { WIDEST_ROW = 10, MOST_WAITING_ROWS = 4096, WEIGHTS_PART_BYTES = 16 << 20 };

/* r(i, j, a) is the accuracy on task j after task i, and ?2 the number of tasks. A measure whose cells were
 * not evaluated comes out NULL. */
static const char *const insert_scores =
    "WITH r(i, j, a) AS (SELECT after_task, task, accuracy FROM accuracy WHERE run_id = ?1),"
    " by_task AS (SELECT j, max(a) FILTER (WHERE i = ?2) AS final, max(a) FILTER (WHERE i = j) AS learnt,"
    "   max(a) FILTER (WHERE i >= j AND i < ?2) AS best, max(a) FILTER (WHERE i = j - 1) AS before,"
    "   max(a) FILTER (WHERE i = 0) AS untrained FROM r GROUP BY j) "
    "INSERT INTO scores (run_id, accuracy, incremental_accuracy, forgetting, backward_transfer, "
    "forward_transfer, balanced_accuracy)"
    " SELECT ?1, avg(final),"
    " (SELECT CASE WHEN count(*) = ?2 THEN avg(mean) END FROM (SELECT avg(a) AS mean FROM r WHERE j <= i "
    "GROUP BY i)),"
    " avg(best - final), avg(final - learnt) FILTER (WHERE j < ?2), avg(before - untrained) FILTER (WHERE j "
    "> 1),"
    " (SELECT avg(balanced_accuracy) FROM accuracy WHERE run_id = ?1 AND after_task = ?2) "
    "FROM by_task";

/* p has a row for each moment of `anytime`: in task i, the mean accuracy on all tasks so far, and on earlier
 * ones. */
static const char *const update_anytime_scores =
    "WITH a AS (SELECT during_task AS i, step, task AS j, accuracy FROM anytime WHERE run_id = ?1),"
    " p AS (SELECT i, step, avg(accuracy) AS seen, avg(accuracy) FILTER (WHERE j < i) AS old FROM a GROUP BY "
    "i, step),"
    " ends AS (SELECT i, max(step), seen FROM p GROUP BY i),"
    " lows AS (SELECT i, min(old) AS low FROM p GROUP BY i),"
    " worst AS (SELECT min(accuracy) AS low FROM a WHERE j < i GROUP BY j"
    "   UNION ALL SELECT accuracy FROM a WHERE j = ?2 AND step = (SELECT max(step) FROM a)) "
    "UPDATE scores SET anytime_accuracy = (SELECT avg(seen) FROM p),"
    " worst_case_accuracy = (SELECT CASE WHEN count(*) = ?2 AND (SELECT count(*) FROM ends) = ?2 THEN "
    "avg(low) END FROM worst),"
    " stability_gap = (SELECT avg(seen - low) FROM ends JOIN lows ON lows.i = ends.i + 1) WHERE run_id = ?1";

typedef struct {
    clr_row_kind kind;
    clr_sql_value values[WIDEST_ROW + 1];
} row;

struct clr_recorder {
    clr_context *context;
    clr_database *database;
    const clr_run_facts *facts;
    int64_t run_id;
    row *rows;
    int count, capacity;
    int64_t added[CLR_ROW_KINDS];
    double committed_at;
    bool has_moved;
    const char *status, *weights_hash, *error; /* at the end */
    const char *weights;
    size_t weights_bytes;
};

int64_t clr_finished_run(clr_database *database, const char *key, double *accuracy)
{
    clr_statement *run = clr_prepare(
        database,
        "SELECT id, accuracy FROM runs LEFT JOIN scores ON run_id = id WHERE key = ? AND status = 'finished'",
        CLR_VALUES(CLR_STRING(key)));
    int64_t id = clr_next_row(run) ? sqlite3_column_int64(run->handle, 0) : 0;
    if (id && accuracy)
        *accuracy = sqlite3_column_double(run->handle, 1);
    clr_free(run);
    return id;
}

void clr_record_crash(clr_database *database, const char *key, const char *error)
{
    clr_execute(database,
                "UPDATE runs SET status = 'failed', error = ?, ended_at = " NOW
                " WHERE key = ? AND status = 'running'",
                CLR_VALUES(CLR_STRING(error), CLR_STRING(key)));
}

static void insert_run(void *argument)
{
    clr_recorder *recorder = argument;
    const clr_run_facts *run = recorder->facts;
    clr_execute(recorder->database, "DELETE FROM runs WHERE key = ?", CLR_VALUES(CLR_STRING(run->key)));
    clr_execute(
        recorder->database,
        "INSERT INTO runs (key, experiment, method, seed, dataset, device, config, task_count,"
        " data_checksum, build, hardware, kernels, threads, variant, tuned, recipe, role, status, started_at)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 'running', " NOW ")",
        CLR_VALUES(CLR_STRING(run->key), CLR_STRING(run->experiment), CLR_STRING(run->method),
                   CLR_INTEGER(run->seed), CLR_STRING(run->dataset), CLR_STRING(run->device),
                   CLR_STRING(run->config), CLR_INTEGER(run->task_count), CLR_STRING(run->data_checksum),
                   CLR_STRING(run->build), CLR_STRING(run->hardware), CLR_STRING(run->kernels),
                   CLR_INTEGER(run->threads), CLR_STRING(run->variant), CLR_STRING(run->tuned),
                   CLR_STRING(run->recipe), CLR_STRING(run->is_trial ? "trial" : "final")));
    recorder->run_id = sqlite3_last_insert_rowid(recorder->database->handle);
}

clr_recorder *clr_recorder_new(clr_context *context, clr_database *database, const clr_run_facts *facts)
{
    clr_recorder *recorder = CLR_NEW(context, clr_recorder, 1);
    *recorder = (clr_recorder){.context = context, .database = database, .facts = facts};
    clr_transact(database, insert_run, recorder);
    return recorder;
}

static void drop_later_rows(void *argument)
{
    clr_recorder *recorder = argument;
    clr_context *context = recorder->context;
    clr_database *database = recorder->database;
    int64_t id = recorder->run_id = clr_execute(database, "SELECT id FROM runs WHERE key = ?",
                                                CLR_VALUES(CLR_STRING(recorder->facts->key)));
    for (int kind = 0; kind < CLR_ROW_KINDS; kind++) {
        const char *table = clr_run_tables[kind].name, *age = clr_run_tables[kind].age;
        const char *count = clr_format(context, "SELECT count(*) FROM %s WHERE run_id = ?", table);
        if (!id || clr_execute(database, count, CLR_VALUES(CLR_INTEGER(id))) < recorder->added[kind])
            clr_fail(context, CLR_BAD_INPUT, "the database lacks rows that the run had written by then");
        clr_execute(database,
                    clr_format(context,
                               "DELETE FROM %s WHERE run_id = ?1 AND (%s) IN (SELECT %s FROM %s WHERE run_id "
                               "= ?1 ORDER BY %s LIMIT -1 OFFSET ?2)",
                               table, age, age, table, age),
                    CLR_VALUES(CLR_INTEGER(id), CLR_INTEGER(recorder->added[kind])));
    }
    clr_execute(database, "DELETE FROM scores WHERE run_id = ?", CLR_VALUES(CLR_INTEGER(id)));
    const clr_run_facts *run = recorder->facts;
    const clr_sql_value *here = CLR_VALUES(CLR_INTEGER(id), CLR_STRING(run->build), CLR_STRING(run->hardware),
                                           CLR_STRING(run->kernels));
    recorder->has_moved = clr_execute(
        database, "SELECT (build, hardware, kernels) <> (?2, ?3, ?4) FROM runs WHERE id = ?1", here);
    clr_execute(
        database,
        "UPDATE runs SET status = 'running', error = NULL, ended_at = NULL, build = " THEN(
            "build", "?2") ", hardware = " THEN("hardware", "?3") ", kernels = " THEN("kernels",
                                                                                      "?4") " WHERE id = ?1",
        here);
}

clr_recorder *clr_recorder_resume(clr_context *context, clr_database *database, const clr_run_facts *facts,
                                  clr_archive *archive)
{
    clr_recorder *recorder = CLR_NEW(context, clr_recorder, 1);
    *recorder = (clr_recorder){.context = context, .database = database, .facts = facts};
    for (int kind = 0; kind < CLR_ROW_KINDS; kind++)
        CLR_ARCHIVE_WITHIN(archive, recorder->added[kind], 0, INT64_MAX / 2);
    clr_transact(database, drop_later_rows, recorder);
    return recorder;
}

bool clr_recorder_has_moved(const clr_recorder *recorder)
{
    return recorder->has_moved;
}

int64_t clr_recorder_run_id(const clr_recorder *recorder)
{
    return recorder->run_id;
}

void clr_recorder_add(clr_recorder *recorder, clr_row_kind kind, const clr_sql_value *values)
{
    CLR_RESERVE(recorder->context, recorder->rows, recorder->capacity, recorder->count + 1);
    row *added = &recorder->rows[recorder->count++];
    recorder->added[kind]++;
    *added = (row){kind, {CLR_INTEGER(recorder->run_id)}};
    for (int i = 0; values[i].type; i++)
        added->values[i + 1] = values[i];
}

static clr_statement *prepare_insert(clr_database *database, const clr_run_table *table)
{
    char sql[256];
    snprintf(sql, sizeof sql, "INSERT INTO %s VALUES (%s)", table->name, table->values);
    return clr_prepare(database, sql, NULL);
}

static void insert_rows(void *argument)
{
    const clr_recorder *recorder = argument;
    clr_database *database = recorder->database;
    if (!clr_execute(database, "SELECT id FROM runs WHERE id = ?", CLR_VALUES(CLR_INTEGER(recorder->run_id))))
        clr_fail(recorder->context, CLR_FAILED,
                 "%s: another process has deleted this run, or started it again", database->path);
    clr_statement *statements[CLR_ROW_KINDS] = {0};
    for (const row *next = recorder->rows; next < recorder->rows + recorder->count; next++) {
        if (!statements[next->kind])
            statements[next->kind] = prepare_insert(database, &clr_run_tables[next->kind]);
        clr_rebind(statements[next->kind], next->values);
        clr_next_row(statements[next->kind]);
    }
    for (int kind = 0; kind < CLR_ROW_KINDS; kind++)
        clr_free(statements[kind]);
}

static void commit(clr_recorder *recorder)
{
    clr_transact(recorder->database, insert_rows, recorder);
    recorder->count = 0;
    recorder->committed_at = clr_seconds();
}

void clr_recorder_offer_commit(clr_recorder *recorder)
{
    if (recorder->count >= MOST_WAITING_ROWS ||
        (recorder->count > 0 && clr_seconds() - recorder->committed_at >= SECONDS_BETWEEN_COMMITS))
        commit(recorder);
}

void clr_recorder_save(clr_recorder *recorder, clr_archive *archive)
{
    commit(recorder);
    CLR_ARCHIVE(archive, recorder->added);
}

void clr_recorder_keep_weights(clr_recorder *recorder, const char *bytes, size_t size)
{
    recorder->weights = bytes;
    recorder->weights_bytes = size;
}

/* In parts, as SQLite limits a value to 1 GB. */
static void insert_weights(const clr_recorder *recorder)
{
    for (size_t done = 0; done < recorder->weights_bytes; done += WEIGHTS_PART_BYTES) {
        clr_sql_value part = {
            SQLITE_BLOB, .blob = {recorder->weights + done,
                                  (int)CLR_MIN(recorder->weights_bytes - done, (size_t)WEIGHTS_PART_BYTES)}};
        clr_execute(recorder->database, "INSERT INTO weights VALUES (?, ?, ?)",
                    CLR_VALUES(CLR_INTEGER(recorder->run_id),
                               CLR_INTEGER((int64_t)(done / WEIGHTS_PART_BYTES)), part));
    }
}

static void insert_ending(void *argument)
{
    const clr_recorder *recorder = argument;
    insert_rows(argument);
    insert_weights(recorder);
    const clr_sql_value *run =
        CLR_VALUES(CLR_INTEGER(recorder->run_id), CLR_INTEGER(recorder->facts->task_count));
    if (!recorder->error)
        clr_execute(recorder->database, insert_scores, run);
    if (!recorder->error && recorder->added[CLR_ROW_ANYTIME] > 0)
        clr_execute(recorder->database, update_anytime_scores, run);
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    clr_execute(recorder->database,
                "UPDATE runs SET status = ?, weights_hash = ?, error = ?, peak_bytes = max(?, "
                "coalesce(peak_bytes, 0)), ended_at = " NOW " WHERE id = ?",
                CLR_VALUES(CLR_STRING(recorder->status), CLR_STRING(recorder->weights_hash),
                           CLR_STRING(recorder->error), CLR_INTEGER(1024LL * usage.ru_maxrss),
                           CLR_INTEGER(recorder->run_id)));
}

void clr_recorder_end(clr_recorder *recorder, const char *status, const char *weights_hash, const char *error)
{
    recorder->status = status;
    recorder->weights_hash = weights_hash;
    recorder->error = error;
    clr_transact(recorder->database, insert_ending, recorder);
}
