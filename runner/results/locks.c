#include "results/locks.h"

#include "base/clock.h"
#include "host/signals.h"
#include "report/progress.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* Runs hold the lock for moments, and after a signal they all need it to save. So a wait that is this short
 * is neither announced nor ended by a signal. */
#define SECONDS_OF_A_USUAL_WAIT 1.0
#define SECONDS_OF_THE_LONGEST_WAIT 60.0

enum { LONGEST_SLEEP_MILLISECONDS = 20 };

/* A claim is a lock on one byte of the database's file, chosen by the key, far past those that SQLite locks.
 */
#define FIRST_CLAIM ((off_t)1 << 56)
#define CLAIMS ((off_t)1 << 56)

/* Returns 0, EAGAIN if another process has a lock that is in the way, or another errno. */
static int lock(clr_database *database, int command, struct flock *range)
{
    if (database->lock_file < 0)
        database->lock_file =
            open(sqlite3_db_filename(database->handle, "main"),
                 (sqlite3_db_readonly(database->handle, "main") ? O_RDONLY : O_RDWR) | O_CLOEXEC);
    if (database->lock_file < 0)
        return errno;
    return fcntl(database->lock_file, command, range) == 0 ? 0 : errno == EACCES ? EAGAIN : errno;
}

/* SQLite takes ENOLCK, from a file system with no lock service, for a lock that somebody holds. */
static bool lacks_lock_service(clr_database *database)
{
    struct flock spare_byte = {.l_type = F_RDLCK, .l_start = FIRST_CLAIM - 1, .l_len = 1};
    return lock(database, F_OFD_SETLK, &spare_byte) == ENOLCK;
}

static void announce_wait(const clr_database *database)
{
    char text[PATH_MAX + 128]; /* nothing may fail in SQLite's callback, so nothing is allocated */
    snprintf(text, sizeof text,
             "%s: waiting for another program that has it locked, for up to a minute; Ctrl-C stops",
             database->path);
    clr_progress progress = clr_progress_new(false);
    progress.is_shared = true;
    clr_progress_warn(&progress, text);
}

int clr_wait_for_lock(void *argument, int attempts)
{
    clr_database *database = argument;
    if (attempts == 0) {
        database->waiting_since = clr_seconds();
        database->said_waiting = false;
    }
    double waited = clr_seconds() - database->waiting_since;
    bool is_long = waited >= SECONDS_OF_A_USUAL_WAIT;
    if (is_long && !database->said_waiting && lacks_lock_service(database))
        database->lock_error = ENOLCK;
    database->gave_up |= is_long && (clr_stop_signal() || database->lock_error);
    if (database->gave_up || waited >= SECONDS_OF_THE_LONGEST_WAIT)
        return false;
    if (is_long && !database->said_waiting)
        announce_wait(database);
    database->said_waiting = is_long;
    sqlite3_sleep(CLR_MIN(attempts + 1, LONGEST_SLEEP_MILLISECONDS));
    return true;
}

void clr_fail_without_locks(const clr_database *database, int error)
{
    clr_fail(
        database->context, CLR_FAILED,
        "%s: its file system does not support locks (%s), which the database needs. Name a file on a local "
        "disk with --db and copy it afterwards, or have the file system mounted with locks, such as "
        "Lustre's option flock",
        database->path, strerror(error));
}

static const struct flock all_runs = {.l_type = F_WRLCK, .l_start = FIRST_CLAIM, .l_len = CLAIMS};

static struct flock byte_of(const char *key)
{
    char digits[15] = "";
    snprintf(digits, sizeof digits, "%.14s", key);
    return (struct flock){.l_type = F_WRLCK, .l_start = FIRST_CLAIM + strtoll(digits, NULL, 16), .l_len = 1};
}

static bool claim(clr_database *database, struct flock range)
{
    int error = lock(database, F_OFD_SETLK, &range);
    if (error && error != EAGAIN) {
        clr_require_in_place(database);
        clr_fail_without_locks(database, error);
    }
    return !error;
}

static bool is_claimed(clr_database *database, struct flock range)
{
    return lock(database, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

bool clr_claim_run(clr_database *database, const char *key)
{
    return claim(database, byte_of(key));
}

bool clr_claim_all_runs(clr_database *database)
{
    return claim(database, all_runs);
}

bool clr_is_run_claimed(clr_database *database, const char *key)
{
    return is_claimed(database, byte_of(key));
}

bool clr_has_claimed_runs(clr_database *database)
{
    return is_claimed(database, all_runs);
}
