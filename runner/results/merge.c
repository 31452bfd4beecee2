/* Copying runs from one database to another, by key. */
#include "results/merge.h"

#include "options/names.h"
#include "results/locks.h"

/* How far a run got. Of two with one key, the further stays, and of equals the one that is there. */
#define PROGRESS(schema, run)                                                                  \
    "(" run ".status = 'finished', " run ".status = 'diverged', (SELECT count(*) FROM " schema \
    ".tasks WHERE run_id = " run ".id),"                                                       \
    " coalesce(" run ".ended_at, " run ".started_at), " run ".status <> 'running')"

typedef struct {
    clr_database *database;
    const clr_database *source;
    clr_merge_counts counts;
} merging;

static const char *columns_but(clr_database *database, const char *table, const char *left_out)
{
    clr_statement *row =
        clr_prepare(database, "SELECT group_concat(name) FROM pragma_table_info(?, 'main') WHERE name <> ?",
                    CLR_VALUES(CLR_STRING(table), CLR_STRING(left_out)));
    clr_next_row(row);
    const char *columns = clr_copy_text_at(row, 0);
    clr_free(row);
    return columns;
}

/* A run that a process is working on is left to it. */
static void drop_overtaken_runs(merging *m)
{
    clr_database *database = m->database;
    clr_statement *row = clr_prepare(
        database,
        "SELECT ours.key FROM main.runs ours JOIN other.runs theirs USING (key)"
        " WHERE ours.status <> 'finished' AND " PROGRESS("other", "theirs") " > " PROGRESS("main", "ours"),
        NULL);
    clr_names keys = {0};
    while (clr_next_row(row))
        clr_names_add(database->context, &keys, clr_copy_text_at(row, 0));
    clr_free(row);
    for (int i = 0; i < keys.count; i++)
        if (clr_claim_run(database, keys.items[i]))
            clr_execute(database, "DELETE FROM main.runs WHERE key = ?",
                        CLR_VALUES(CLR_STRING(keys.items[i])));
}

static void copy_runs(void *argument)
{
    merging *m = argument;
    clr_database *database = m->database;
    clr_context *context = database->context;
    m->counts.conflicts =
        (int)clr_execute(database,
                         "SELECT count(*) FROM main.runs ours JOIN other.runs theirs USING (key)"
                         " WHERE ours.weights_hash <> theirs.weights_hash",
                         NULL);
    drop_overtaken_runs(m);
    int64_t last_id = clr_execute(database, "SELECT max(id) FROM main.runs", NULL);
    const char *columns = columns_but(database, "runs", "id");
    clr_execute(database,
                clr_format(context,
                           "INSERT INTO main.runs (%s) SELECT %s FROM other.runs WHERE key NOT IN (SELECT "
                           "key FROM main.runs) ORDER BY id",
                           columns, columns),
                NULL);
    m->counts.copied = sqlite3_changes(database->handle);
    m->counts.skipped =
        (int)clr_execute(database, "SELECT count(*) FROM other.runs", NULL) - m->counts.copied;
    for (const clr_run_table *table = clr_run_tables; table->name; table++) {
        columns = columns_but(database, table->name, "run_id");
        clr_execute(database,
                    clr_format(context,
                               "INSERT INTO main.%s (run_id, %s) SELECT new_id, %s FROM (SELECT ours.id AS "
                               "new_id, theirs.id AS old_id"
                               " FROM main.runs ours JOIN other.runs theirs USING (key) WHERE ours.id > ?) "
                               "CROSS JOIN other.%s t ON run_id = old_id ORDER BY new_id, t.%s",
                               table->name, columns, columns, table->name, table->age),
                    CLR_VALUES(CLR_INTEGER(last_id)));
    }
    clr_execute(database, "INSERT OR IGNORE INTO main.plans SELECT * FROM other.plans", NULL);
    clr_execute(
        database,
        "REPLACE INTO main.requests SELECT * FROM other.requests theirs WHERE NOT EXISTS (SELECT 1 FROM"
        " main.requests ours WHERE ours.recipe = theirs.recipe AND ours.asked_at >= theirs.asked_at)",
        NULL);
}

static void merge_attached(void *argument)
{
    merging *m = argument;
    clr_database_attach(m->database, m->source);
    clr_transact(m->database, copy_runs, m);
}

clr_merge_counts clr_merge(clr_database *into, const clr_database *source)
{
    merging m = {.database = into, .source = source};
    clr_status status = clr_try(into->context, merge_attached, &m);
    sqlite3_exec(into->handle, "DETACH other", NULL, NULL, NULL);
    if (status != CLR_OK)
        clr_fail(into->context, status, "%s", clr_error(into->context));
    return m.counts;
}
