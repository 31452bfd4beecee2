#include "results/deletion.h"

#include "results/locks.h"

typedef struct {
    clr_database *database;
    const clr_deletion *deletion;
} deleting;

void clr_refuse_busy_run(const clr_database *database, int64_t id)
{
    clr_fail(database->context, CLR_BAD_INPUT,
             "%s: run %lld is being trained, so nothing was deleted. Stop it or wait for it", database->path,
             (long long)id);
}

/* `runs` has no index by cell, so it is read once for all of them. */
static void drop_plans(clr_database *database, const clr_deletion *d)
{
    clr_execute(database, "CREATE TEMP TABLE cells (experiment, method, variant)", NULL);
    for (const clr_dropped_plan *plan = d->plans; plan < d->plans + d->plan_count; plan++)
        clr_execute(
            database, "INSERT INTO cells VALUES (?, ?, ?)",
            CLR_VALUES(CLR_STRING(plan->experiment), CLR_STRING(plan->method), CLR_STRING(plan->variant)));
    clr_execute_all(
        database,
        "DELETE FROM plans WHERE (experiment, method, variant) IN (SELECT * FROM (SELECT * FROM cells"
        " EXCEPT SELECT experiment, method, variant FROM runs WHERE role = 'final'));"
        "DROP TABLE cells");
}

/* A run's other rows follow by their foreign keys. */
static void delete_rows(void *argument)
{
    clr_database *database = ((deleting *)argument)->database;
    const clr_deletion *d = ((deleting *)argument)->deletion;
    clr_statement *statement = clr_prepare(database, "DELETE FROM runs WHERE id = ? AND key = ?", NULL);
    for (const clr_doomed_run *run = d->runs; run < d->runs + d->run_count; run++) {
        clr_rebind(statement, CLR_VALUES(CLR_INTEGER(run->id), CLR_STRING(run->key)));
        clr_next_row(statement);
        if (sqlite3_changes(database->handle) == 0)
            clr_fail(database->context, CLR_BAD_INPUT,
                     "%s: another command has just replaced or removed run %lld, so nothing was deleted",
                     database->path, (long long)run->id);
        clr_execute(database, "REPLACE INTO deletions VALUES (?)", CLR_VALUES(CLR_STRING(run->key)));
    }
    clr_free(statement);
    drop_plans(database, d);
}

bool clr_delete_runs(clr_database *database, const clr_deletion *deletion)
{
    bool is_alone = clr_claim_all_runs(database);
    for (int i = 0; !is_alone && i < deletion->run_count; i++)
        if (!clr_claim_run(database, deletion->runs[i].key))
            clr_refuse_busy_run(database, deletion->runs[i].id);
    clr_transact(database, delete_rows, &(deleting){database, deletion});
    return is_alone;
}

bool clr_was_deleted(clr_database *database, const char *key)
{
    return clr_execute(database, "SELECT 1 FROM deletions WHERE key = ?", CLR_VALUES(CLR_STRING(key)));
}

void clr_compact_database(clr_database *database)
{
    clr_execute(database, "VACUUM", NULL);
    sqlite3_busy_handler(database->handle, NULL,
                         NULL); /* if there is a reader, it does this when it closes */
    sqlite3_wal_checkpoint_v2(database->handle, "main", SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    sqlite3_busy_handler(database->handle, clr_wait_for_lock, database);
}
