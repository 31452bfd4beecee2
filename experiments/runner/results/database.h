/* The results database: opening it, and running statements. Failures name the file. */
#ifndef CLR_RESULTS_DATABASE_H
#define CLR_RESULTS_DATABASE_H

#include "base/context.h"

#include <sqlite3.h>
#include <stdint.h>

/* PRAGMA application_id, "clrn", and PRAGMA user_version. */
enum { CLR_APPLICATION_ID = 0x636c726e, CLR_FORMAT_VERSION = 1 };
extern const char *const clr_schema[]; /* statements, then NULL */

typedef struct {
    clr_context *context;
    const char *path;
    sqlite3 *handle;
    int claims; /* the file once more, for locks; -1 until one is needed */
} clr_database;

typedef struct {
    clr_database *database;
    sqlite3_stmt *handle;
} clr_statement;

/* A value for a parameter. Text is not copied. */
typedef struct {
    int type; /* SQLITE_INTEGER, SQLITE_FLOAT or SQLITE_TEXT; 0 ends a list */
    union {
        int64_t integer;
        double real;
        const char *text; /* NULL is SQL's NULL */
    };
} clr_sql_value;

#define CLR_INTEGER(value)                 \
    {                                      \
        SQLITE_INTEGER, .integer = (value) \
    }
#define CLR_REAL(value)               \
    {                                 \
        SQLITE_FLOAT, .real = (value) \
    }
#define CLR_STRING(value)            \
    {                                \
        SQLITE_TEXT, .text = (value) \
    }
#define CLR_VALUES(...) ((const clr_sql_value[]){__VA_ARGS__, {0}})

/* Creates the file if it is missing and `writable`. Refuses another program's database, or a newer format. */
clr_database *clr_database_open(clr_context *context, const char *path, bool writable);

/* Says whether this process now holds the run with that key, until it lets go or ends in any way. */
bool clr_claim_run(clr_database *database, const char *key);
void clr_release_run(clr_database *database, const char *key);

/* clr_free finalizes a statement. `values` may be NULL. */
clr_statement *clr_prepare(clr_database *database, const char *sql, const clr_sql_value *values);
void clr_rebind(clr_statement *statement, const clr_sql_value *values);
/* Says whether there is another row. */
bool clr_next_row(clr_statement *statement);
/* Runs one statement. Returns the first column of its first row as an integer, or 0. */
int64_t clr_execute(clr_database *database, const char *sql, const clr_sql_value *values);
/* Calls `body` in a write transaction, which a failure rolls back. */
void clr_transact(clr_database *database, void (*body)(void *), void *argument);

/* A statement that a user wrote: exactly one, and it may only read. */
clr_statement *clr_prepare_query(clr_database *database, const char *sql);

#endif
