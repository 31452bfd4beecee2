#include "host/caches.h"

#include "base/files.h"
#include "host/environment.h"
#include "options/names.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define FOUR(text) text text text text
#define EIGHT_DIGITS FOUR("[0-9a-f][0-9a-f]")
#define HASH FOUR(EIGHT_DIGITS)

enum { BYTES_IN_A_BLOCK = 512, SECONDS_IN_A_DAY = 86400 };

static const struct {
    const char *name;
    const char *patterns[5]; /* of its files, and then NULL */
    const char *subfolder;   /* that has some of them, or NULL */
} caches[CLR_CACHES] = {
    [CLR_FEATURE_CACHE] = {"features", {HASH}, NULL},
    [CLR_IMAGE_CACHE] = {"images", {HASH ".pixels", HASH ".pixels.part", HASH ".pixels.lock"}, NULL},
    [CLR_MODULE_CACHE] = {"modules", {HASH ".so", "partial-??????"}, NULL},
    [CLR_DEBUGGING_CACHE] = {"debugging",
                             {"results.db", "results.db-wal", "results.db-shm", HASH "*.ckpt*"},
                             "results.db-checkpoints"},
};

const char *clr_cache_name(clr_cache_kind kind)
{
    return caches[kind].name;
}

const char *clr_cache_place(clr_context *context, clr_cache_kind kind)
{
    return clr_format(context, "%s/%s", clr_cache_folder(context), caches[kind].name);
}

static clr_names names_in(clr_context *context, const char *folder)
{
    clr_names names = {0};
    return clr_list_folder(context, folder, &names.items, &names.count) == 0 ? names : (clr_names){0};
}

static void add_file(clr_disk_use *use, const struct stat *status)
{
    use->bytes += (double)status->st_blocks * BYTES_IN_A_BLOCK;
    use->files++;
}

static void add_folder(clr_context *context, const char *folder, clr_disk_use *use)
{
    clr_context *scope = clr_context_child(context);
    clr_names names = names_in(scope, folder);
    for (int i = 0; i < names.count; i++) {
        const char *path = clr_format(scope, "%s/%s", folder, names.items[i]);
        struct stat status;
        if (lstat(path, &status) != 0)
            continue;
        if (S_ISDIR(status.st_mode))
            add_folder(scope, path, use);
        else if (S_ISREG(status.st_mode))
            add_file(use, &status);
    }
    clr_context_free(scope);
}

clr_disk_use clr_folder_use(clr_context *context, const char *path)
{
    clr_disk_use use = {0};
    add_folder(context, path, &use);
    return use;
}

static clr_names files_of(clr_context *context, clr_cache_kind kind)
{
    const char *place = clr_cache_place(context, kind), *below = caches[kind].subfolder;
    const char *const folders[] = {place, below ? clr_format(context, "%s/%s", place, below) : NULL};
    clr_names paths = {0};
    for (int f = 0; f < CLR_COUNT(folders) && folders[f]; f++) {
        clr_names names = names_in(context, folders[f]);
        for (int i = 0; i < names.count; i++)
            for (const char *const *pattern = caches[kind].patterns; *pattern; pattern++)
                if (fnmatch(*pattern, names.items[i], 0) == 0)
                    clr_names_add(context, &paths, clr_format(context, "%s/%s", folders[f], names.items[i]));
    }
    return paths;
}

static bool is_plain_file(const char *path, struct stat *status)
{
    return lstat(path, status) == 0 && S_ISREG(status->st_mode);
}

clr_disk_use clr_cache_use(clr_context *context, clr_cache_kind kind)
{
    clr_names paths = files_of(context, kind);
    clr_disk_use use = {0};
    struct stat status;
    for (int i = 0; i < paths.count; i++)
        if (is_plain_file(paths.items[i], &status))
            add_file(&use, &status);
    return use;
}

static void close_file(void *resource)
{
    if (*(int *)resource >= 0)
        close(*(int *)resource);
}

/* -1 if it cannot be opened. It stays open until the context ends. */
static int open_in(clr_context *context, const char *path, int mode)
{
    int *file = clr_alloc_resource(context, sizeof *file, close_file);
    return *file = open(path, mode | O_CLOEXEC | O_NONBLOCK);
}

/* What killed compilers left. Only its age tells, as other machines may share the folder and not its locks.
 */
static void remove_old_partial_modules(clr_context *context)
{
    clr_context *scope = clr_context_child(context);
    clr_names paths = files_of(scope, CLR_MODULE_CACHE);
    struct stat status;
    for (int i = 0; i < paths.count; i++)
        if (!clr_ends_with(paths.items[i], ".so") && is_plain_file(paths.items[i], &status) &&
            time(NULL) - status.st_mtime > SECONDS_IN_A_DAY)
            unlink(paths.items[i]);
    clr_context_free(scope);
}

void clr_hold_module_cache(clr_context *context)
{
    remove_old_partial_modules(context);
    char *folder = clr_format(context, "%s/", clr_cache_place(context, CLR_MODULE_CACHE));
    if (clr_make_parent_folders(context, folder) == 0)
        flock(open_in(context, folder, O_RDONLY), LOCK_SH);
}

/* If nobody else has the lock, it is ours until the context ends. */
static bool is_flocked(clr_context *context, const char *path, int mode)
{
    return flock(open_in(context, path, mode), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

static bool has_locked_bytes(clr_context *context, const char *path)
{
    struct flock all = {.l_type = F_WRLCK};
    return fcntl(open_in(context, path, O_RDONLY), F_OFD_GETLK, &all) == 0 && all.l_type != F_UNLCK;
}

/* A process that has mapped a file of images loses nothing with its name, so only their writer counts. */
static bool is_in_use(clr_context *scope, clr_cache_kind kind, const char *path)
{
    const char *place = clr_cache_place(scope, kind);
    switch (kind) {
    case CLR_FEATURE_CACHE:
        return has_locked_bytes(scope, path);
    case CLR_IMAGE_CACHE:
        return is_flocked(scope,
                          clr_format(scope, "%.*s.pixels.lock",
                                     (int)(strlen(place) + strcspn(path + strlen(place), ".")), path),
                          O_RDWR);
    case CLR_MODULE_CACHE:
        return is_flocked(scope, place, O_RDONLY);
    default:
        return has_locked_bytes(scope, clr_format(scope, "%s/results.db", place));
    }
}

clr_cleaning clr_clean_cache(clr_context *context, clr_cache_kind kind)
{
    clr_names paths = files_of(context, kind);
    clr_cleaning done = {0};
    for (int i = 0; i < paths.count; i++) {
        const char *path = paths.items[i];
        struct stat status;
        if (!is_plain_file(path, &status))
            continue;
        clr_context *scope = clr_context_child(context);
        if (is_in_use(scope, kind, path))
            add_file(&done.in_use, &status);
        else if (unlink(path) == 0)
            add_file(&done.removed, &status);
        else if (errno != ENOENT && !done.error)
            done.error = clr_format(context, "cannot remove %s: %s", path, strerror(errno));
        clr_context_free(scope);
    }
    return done;
}
