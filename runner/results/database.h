/* The results database: opening it, and running statements. Failures name the file. */
#ifndef CLR_RESULTS_DATABASE_H
#define CLR_RESULTS_DATABASE_H

#include "base/context.h"

#include <sqlite3.h>
#include <stdint.h>
#include <sys/types.h>

/* A table of rows that belong to a run. */
typedef struct {
    const char *name;
    const char *values; /* for INSERT: ?1 is the run's id */
    const char *age;    /* columns that sort a run's rows by age, at least from one checkpoint to the next */
} clr_run_table;

/* The kinds of row, with the values that each takes. They are the first of clr_run_tables. */
typedef enum {
    CLR_ROW_ACCURACY,        /* after_task, task, correct, total, balanced_accuracy */
    CLR_ROW_TASK,            /* the columns of `tasks` after run_id */
    CLR_ROW_CLASS,           /* task, output, label */
    CLR_ROW_METRIC,          /* task, step, name, value */
    CLR_ROW_BUFFER_UPDATE,   /* buffer, task, updates */
    CLR_ROW_BUFFER_CHANGE,   /* buffer, position, task, label, size, resizes */
    CLR_ROW_CLASS_ACCURACY,  /* after_task, task, label, correct, total */
    CLR_ROW_CONFUSION,       /* task, output, predicted_output, label, predicted, count */
    CLR_ROW_ANYTIME,         /* during_task, step, task, correct, total */
    CLR_ROW_MEASURES,        /* after_task, task, total, the main measure, and all as clr_measures has them */
    CLR_ROW_TARGET_MEASURES, /* task, target, and the same but for `total` */
    CLR_ROW_KINDS,
} clr_row_kind;

extern const clr_run_table clr_run_tables[]; /* ends with one that has no name */

typedef struct {
    clr_context *context;
    const char *path; /* as the user gave it */
    sqlite3 *handle;
    const char *uri; /* by which another connection can read it; NULL if it is private */
    ino_t log;       /* the inode of the write-ahead log that it writes, or 0 */

    int lock_file;  /* the file once more, for locks of clrun's own; -1 until one is needed */
    int lock_error; /* the errno with which the file system refuses all locks, or 0 */
    double waiting_since;
    bool said_waiting, gave_up;
} clr_database;

typedef struct {
    clr_database *database;
    sqlite3_stmt *handle;
} clr_statement;

/* A value for a parameter. Text is not copied. */
typedef struct {
    int type; /* SQLITE_INTEGER, SQLITE_FLOAT, SQLITE_TEXT or SQLITE_BLOB; 0 ends a list */
    union {
        int64_t integer;
        double real;
        const char *text; /* NULL is SQL's NULL */
        struct {
            const void *bytes;
            int size;
        } blob;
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

/* Refuses another program's database, or a newer format. If `writable`, it creates a file that is missing and
 * converts one of an older format. Otherwise it changes nothing, and gives a converted, private copy of an
 * older one. */
clr_database *clr_database_open(clr_context *context, const char *path, bool writable);
/* An empty database that only this connection sees. It is in memory until it grows, and then in a temporary
 * file. `path` is for messages. */
clr_database *clr_database_private(clr_context *context, const char *path);
/* Lets `database` read `other` under the name "other". */
void clr_database_attach(clr_database *database, const clr_database *other);
/* Turns its write-ahead log off, which machines cannot share. It waits until no other program has it open. */
void clr_drop_log(clr_database *database);

/* Which file a database is. Unlike a connection, it may be kept across a fork. */
typedef struct clr_database_pin clr_database_pin;
clr_database_pin *clr_pin_database(clr_context *context, const clr_database *database);
/* Whether that file has been moved, deleted, replaced or emptied since. */
bool clr_database_is_gone(const clr_database_pin *pin);
/* Opens that very file for writing, or fails. */
clr_database *clr_database_reopen(clr_context *context, const clr_database_pin *pin);
/* Fails if the database's file is no longer where it was opened. */
void clr_require_in_place(const clr_database *database);

/* Fails with the connection's latest error, and what to do about it. */
_Noreturn void clr_database_fail(const clr_database *database);

/* clr_free finalizes a statement. `values` may be NULL. */
clr_statement *clr_prepare(clr_database *database, const char *sql, const clr_sql_value *values);
void clr_rebind(clr_statement *statement, const clr_sql_value *values);
/* Says whether there is another row. */
bool clr_next_row(clr_statement *statement);
/* Of the current row; "" for NULL. */
const char *clr_text_at(const clr_statement *statement, int column);
/* A copy of that, which lasts as long as the database's context. */
const char *clr_copy_text_at(const clr_statement *statement, int column);
/* Of the current row; 0 for NULL. */
double clr_real_at(const clr_statement *statement, int column);
/* Runs one statement. Returns the first column of its first row as an integer, or 0. */
int64_t clr_execute(clr_database *database, const char *sql, const clr_sql_value *values);
/* Runs statements that have no parameters. */
void clr_execute_all(clr_database *database, const char *sql);
/* Calls `body` in a write transaction, which a failure rolls back. */
void clr_transact(clr_database *database, void (*body)(void *), void *argument);

/* A statement that a user wrote: exactly one, and it may only read. */
clr_statement *clr_prepare_query(clr_database *database, const char *sql);

#endif
