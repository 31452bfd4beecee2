/* Statements, transactions and their errors. */
#include "results/database.h"

#include "host/signals.h"
#include "results/locks.h"

#include <string.h>

static const char *advice_for(int code)
{
    switch (code) {
    case SQLITE_BUSY:
        return "; another program has held it for a minute. End that one's transaction or close it, and run "
               "again";
    case SQLITE_FULL:
        return "; free some space, and run again";
    case SQLITE_IOERR:
        return "; the disk may be full, over your quota, or failing";
    case SQLITE_CORRUPT:
        return "; it is damaged. `sqlite3 FILE .recover` saves what it can; name another database with --db";
    case SQLITE_READONLY:
        return "; it or its folder is read-only. Name another database with --db";
    default:
        return "";
    }
}

void clr_database_fail(const clr_database *database)
{
    int code = sqlite3_errcode(database->handle), detail = sqlite3_extended_errcode(database->handle);
    if (database->lock_error)
        clr_fail_without_locks(database, database->lock_error);
    if (detail == SQLITE_IOERR_LOCK || detail == SQLITE_IOERR_RDLOCK ||
        detail == SQLITE_IOERR_CHECKRESERVEDLOCK)
        clr_fail_without_locks(database, sqlite3_system_errno(database->handle));
    if (code == SQLITE_BUSY && clr_stop_signal())
        clr_fail(database->context, CLR_INTERRUPTED, "%s: stopped by a signal while waiting for its lock",
                 database->path);
    int system = code == SQLITE_CANTOPEN || code == SQLITE_IOERR ? sqlite3_system_errno(database->handle) : 0;
    clr_fail(database->context, CLR_FAILED, "%s: %s%s%s", database->path, sqlite3_errmsg(database->handle),
             system ? ": " : advice_for(code), system ? strerror(system) : "");
}

static void finalize(void *resource)
{
    sqlite3_finalize(((clr_statement *)resource)->handle);
}

static clr_statement *prepare_first(clr_database *database, const char *sql, const char **rest)
{
    clr_statement *statement = clr_alloc_resource(database->context, sizeof *statement, finalize);
    statement->database = database;
    if (sqlite3_prepare_v2(database->handle, sql, -1, &statement->handle, rest) != SQLITE_OK)
        clr_database_fail(database);
    return statement;
}

clr_statement *clr_prepare(clr_database *database, const char *sql, const clr_sql_value *values)
{
    clr_statement *statement = prepare_first(database, sql, NULL);
    clr_rebind(statement, values);
    return statement;
}

void clr_rebind(clr_statement *statement, const clr_sql_value *values)
{
    sqlite3_stmt *handle = statement->handle;
    sqlite3_reset(handle);
    for (int i = 0; values && values[i].type; i++) {
        int code = values[i].type == SQLITE_INTEGER ? sqlite3_bind_int64(handle, i + 1, values[i].integer)
                   : values[i].type == SQLITE_FLOAT ? sqlite3_bind_double(handle, i + 1, values[i].real)
                   : values[i].type == SQLITE_BLOB
                       ? sqlite3_bind_blob(handle, i + 1, values[i].blob.bytes, values[i].blob.size, NULL)
                       : sqlite3_bind_text(handle, i + 1, values[i].text, -1, NULL);
        if (code != SQLITE_OK)
            clr_database_fail(statement->database);
    }
}

bool clr_next_row(clr_statement *statement)
{
    int code = sqlite3_step(statement->handle);
    if (code != SQLITE_ROW && code != SQLITE_DONE)
        clr_database_fail(statement->database);
    return code == SQLITE_ROW;
}

const char *clr_text_at(const clr_statement *statement, int column)
{
    const unsigned char *text = sqlite3_column_text(statement->handle, column);
    if (!text && sqlite3_errcode(statement->database->handle) == SQLITE_NOMEM)
        clr_database_fail(statement->database);
    return text ? (const char *)text : "";
}

const char *clr_copy_text_at(const clr_statement *statement, int column)
{
    return clr_format(statement->database->context, "%s", clr_text_at(statement, column));
}

double clr_real_at(const clr_statement *statement, int column)
{
    return sqlite3_column_double(statement->handle, column);
}

int64_t clr_execute(clr_database *database, const char *sql, const clr_sql_value *values)
{
    clr_statement *statement = clr_prepare(database, sql, values);
    int64_t first = clr_next_row(statement) ? sqlite3_column_int64(statement->handle, 0) : 0;
    clr_free(statement);
    return first;
}

void clr_execute_all(clr_database *database, const char *sql)
{
    if (sqlite3_exec(database->handle, sql, NULL, NULL, NULL) != SQLITE_OK)
        clr_database_fail(database);
}

typedef struct {
    clr_database *database;
    void (*body)(void *);
    void *argument;
} transaction;

static void run_and_commit(void *argument)
{
    const transaction *t = argument;
    clr_require_in_place(t->database);
    clr_execute(t->database, "BEGIN IMMEDIATE", NULL);
    t->body(t->argument);
    clr_execute(t->database, "COMMIT", NULL);
}

void clr_transact(clr_database *database, void (*body)(void *), void *argument)
{
    clr_status status = clr_try(database->context, run_and_commit, &(transaction){database, body, argument});
    if (status == CLR_OK)
        return;
    /* A statement that gave up waiting for a lock is still active, and would hold up later commits. */
    for (sqlite3_stmt *open = NULL; (open = sqlite3_next_stmt(database->handle, open));)
        sqlite3_reset(open);
    sqlite3_exec(database->handle, "ROLLBACK", NULL, NULL, NULL);
    clr_fail(database->context, status, "%s", clr_error(database->context));
}

clr_statement *clr_prepare_query(clr_database *database, const char *sql)
{
    sqlite3_limit(database->handle, SQLITE_LIMIT_ATTACHED, 0);
    const char *rest = NULL;
    clr_statement *statement = prepare_first(database, sql, &rest);
    if (!statement->handle || prepare_first(database, rest, NULL)->handle)
        clr_fail(database->context, CLR_BAD_INPUT, "query: give exactly one SQL statement");
    if (!sqlite3_stmt_readonly(statement->handle))
        clr_fail(database->context, CLR_BAD_INPUT, "query: is read-only, and this statement would write");
    return statement;
}
