/* Opening and closing a database, and noticing when its file is gone. */
#include "results/locks.h"
#include "results/schema.h"
#include "results/shards.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

static const char *file_of(const clr_database *database)
{
    return sqlite3_db_filename(database->handle, "main");
}

/* The inode of the file that has the name of the database's write-ahead log, or 0. */
static ino_t log_beside(const clr_database *database)
{
    struct stat log;
    return stat(sqlite3_filename_wal(file_of(database)), &log) == 0 ? log.st_ino : 0;
}

static bool has_moved(const clr_database *database)
{
    int moved = 0;
    if (database->uri)
        sqlite3_file_control(database->handle, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
    return moved;
}

static _Noreturn void fail_as_gone(clr_context *context, const char *path)
{
    clr_fail(
        context, CLR_FAILED,
        "%s: was moved, deleted or replaced while this command was using it. If it was moved, it has the "
        "runs that had finished: put it back or name it with --db, and run again",
        path);
}

void clr_require_in_place(const clr_database *database)
{
    if (has_moved(database))
        fail_as_gone(database->context, database->path);
}

static void close_database(void *resource)
{
    const clr_database *database = resource;
    /* SQLite would leave the log of a moved file behind. The file would lack the latest runs, and the log
     * would damage any other database that is given the name. */
    if (database->log && has_moved(database) && log_beside(database) == database->log)
        sqlite3_wal_checkpoint_v2(database->handle, "main", SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    sqlite3_close_v2(database->handle);
    if (database->lock_file >= 0) /* only now: closing the file drops SQLite's locks on it too */
        close(database->lock_file);
}

static clr_database *new_database(clr_context *context, const char *path)
{
    clr_database *database = clr_alloc_resource(context, sizeof *database, close_database);
    *database = (clr_database){.context = context, .path = path, .lock_file = -1};
    return database;
}

static void connect_to(clr_database *database, const char *name, int flags)
{
    sqlite3_close_v2(database->handle);
    if (sqlite3_open_v2(name, &database->handle, flags | SQLITE_OPEN_URI, NULL) != SQLITE_OK)
        clr_database_fail(database);
    sqlite3_busy_handler(database->handle, clr_wait_for_lock, database);
}

/* A read-only connection could not tidy the log's files away when it closes, so a reader uses this too. */
static clr_database *open_file(clr_context *context, const char *path)
{
    /* With a folder in front, SQLite takes any name as a plain file's. */
    const char *file = *path == '/' ? path : clr_format(context, "./%s", path);
    char *escaped = clr_alloc(context, strlen(file) + 1, 3);
    for (size_t i = 0; file[i]; i++)
        snprintf(escaped + 3 * i, 4, "%%%02X", (unsigned char)file[i]);
    const char *uri = clr_format(context, "file:%s?mode=ro", escaped);
    clr_database *database = new_database(context, path);
    connect_to(database, file, SQLITE_OPEN_READWRITE);
    database->uri = uri;
    return database;
}

/* With no tables yet. */
static clr_database *open_private(clr_context *context, const char *path)
{
    clr_database *database = new_database(context, path);
    connect_to(database, "", SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);
    return database;
}

clr_database *clr_database_private(clr_context *context, const char *path)
{
    clr_database *database = open_private(context, path);
    clr_convert(database);
    return database;
}

static void copy_pages(clr_database *to, const char *schema, const clr_database *from)
{
    sqlite3_backup *backup = sqlite3_backup_init(to->handle, schema, from->handle, "main");
    if (!backup)
        clr_database_fail(to);
    sqlite3_backup_step(backup, -1);
    if (sqlite3_backup_finish(backup) != SQLITE_OK)
        clr_database_fail(to);
}

void clr_database_attach(clr_database *database, const clr_database *other)
{
    clr_execute(database, "ATTACH ? AS other", CLR_VALUES(CLR_STRING(other->uri ? other->uri : "")));
    if (!other->uri)
        copy_pages(database, "other", other);
}

/* Even a reader needs the log's files, and cannot make them in a read-only folder. If there are none, no
 * run has the database open and its own file is complete. */
static void do_without_log_if_needed(clr_database *database)
{
    int code = sqlite3_exec(database->handle, "PRAGMA user_version", NULL, NULL, NULL);
    if (code == SQLITE_BUSY)
        clr_database_fail(database);
    if ((code != SQLITE_READONLY && code != SQLITE_CANTOPEN) || log_beside(database))
        return;
    database->uri = clr_format(database->context, "%s&immutable=1", database->uri);
    connect_to(database, database->uri, SQLITE_OPEN_READONLY);
}

static clr_database *open_to_read(clr_context *context, const char *path)
{
    if (access(path, F_OK) != 0)
        clr_fail(context, CLR_BAD_INPUT, "%s: %s; run an experiment first, or name a database with --db",
                 path, strerror(errno));
    clr_database *database = open_file(context, path);
    do_without_log_if_needed(database);
    int format = clr_format_of(database);
    if (format == 0)
        clr_fail(context, CLR_BAD_INPUT, "%s: is empty", path);
    if (format < CLR_FORMAT_VERSION) {
        clr_database *copy = open_private(context, path);
        copy_pages(copy, "main", database);
        clr_free(database);
        clr_convert(database = copy);
    }
    clr_execute(database, "PRAGMA query_only = ON", NULL);
    return database;
}

/* A write-ahead log needs memory that all users of the file share, which network file systems lack. */
static bool is_on_local_disk(const char *path)
{
    static const uint32_t local[] = {EXT4_SUPER_MAGIC,      XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
                                     F2FS_SUPER_MAGIC,      TMPFS_MAGIC,     RAMFS_MAGIC,
                                     OVERLAYFS_SUPER_MAGIC, 0x2fc12fc1 /* ZFS */};
    struct statfs system;
    for (int i = 0; i < CLR_COUNT(local) && statfs(path, &system) == 0; i++)
        if ((uint32_t)system.f_type == local[i])
            return true;
    return false;
}

static void set_journal(clr_database *database, const char *pragma)
{
    /* SQLite does not call the handler for every lock that this change needs. */
    sqlite3_busy_handler(database->handle, NULL, NULL);
    for (int attempts = 0; sqlite3_exec(database->handle, pragma, NULL, NULL, NULL) != SQLITE_OK; attempts++)
        if (sqlite3_errcode(database->handle) != SQLITE_BUSY || !clr_wait_for_lock(database, attempts))
            clr_database_fail(database);
    sqlite3_busy_handler(database->handle, clr_wait_for_lock, database);
}

void clr_drop_log(clr_database *database)
{
    set_journal(database, "PRAGMA journal_mode = DELETE");
    database->log = 0;
}

/* With the log, readers never block a run, and commits are cheap. But a disk that is local here may be remote
 * to Slurm's nodes, so a database that jobs use is not given one. */
static void choose_journal(clr_database *database)
{
    if (!is_on_local_disk(database->path))
        clr_drop_log(database);
    else if (!clr_is_used_by_jobs(database->context, database->path) &&
             !clr_is_used_by_jobs(database->context, file_of(database)))
        set_journal(database, "PRAGMA journal_mode = WAL");
    clr_execute(database, "PRAGMA user_version", NULL); /* opens the log */
    bool has_log = clr_execute(database, "SELECT journal_mode = 'wal' FROM pragma_journal_mode", NULL);
    clr_execute(database, has_log ? "PRAGMA synchronous = NORMAL" : "PRAGMA synchronous = FULL", NULL);
    database->log = has_log ? log_beside(database) : 0;
}

static clr_database *prepare_to_write(clr_database *database)
{
    clr_execute(database, "PRAGMA foreign_keys = ON", NULL);
    if (sqlite3_db_readonly(database->handle, "main"))
        clr_fail(database->context, CLR_BAD_INPUT, "%s: is read-only; name another database with --db",
                 database->path);
    int format = clr_format_of(database);
    if (format == 0) /* it has nothing to lose */
        clr_execute(database, "PRAGMA synchronous = OFF", NULL);
    if (format < CLR_FORMAT_VERSION)
        clr_convert(database);
    choose_journal(database);
    return database;
}

clr_database *clr_database_open(clr_context *context, const char *path, bool writable)
{
    if (!writable)
        return open_to_read(context, path);
    /* SQLite would report any failure to create a file as its absence. */
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file >= 0)
        close(file);
    else if (errno != EEXIST)
        clr_fail(context, CLR_BAD_INPUT, "%s: cannot be created: %s", path, strerror(errno));
    return prepare_to_write(open_file(context, path));
}

struct clr_database_pin {
    const char *path;
    int held; /* so that no other file can be given its inode. Closing an O_PATH descriptor drops no lock. */
    struct stat status;
};

static void release(void *resource)
{
    const clr_database_pin *pin = resource;
    if (pin->held >= 0)
        close(pin->held);
}

clr_database_pin *clr_pin_database(clr_context *context, const clr_database *database)
{
    clr_database_pin *pin = clr_alloc_resource(context, sizeof *pin, release);
    *pin = (clr_database_pin){database->path, .held = open(database->path, O_PATH | O_CLOEXEC)};
    if (pin->held < 0 || fstat(pin->held, &pin->status) != 0)
        clr_fail(context, CLR_FAILED, "%s: %s", database->path, strerror(errno));
    return pin;
}

bool clr_database_is_gone(const clr_database_pin *pin)
{
    struct stat now;
    return stat(pin->path, &now) != 0 || now.st_dev != pin->status.st_dev ||
           now.st_ino != pin->status.st_ino || now.st_size == 0;
}

clr_database *clr_database_reopen(clr_context *context, const clr_database_pin *pin)
{
    clr_database *database = clr_database_is_gone(pin) ? NULL : open_file(context, pin->path);
    if (!database || clr_database_is_gone(pin))
        fail_as_gone(context, pin->path);
    return prepare_to_write(database);
}
