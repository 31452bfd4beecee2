#include "learners/storage.h"

#include "base/draft.h"
#include "base/files.h"
#include "learners/format.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_LINKS = 40, FIRST_BYTES = 64 };

char *clr_read_learner_file(clr_context *context, const char *path, size_t *size)
{
    char start[FIRST_BYTES], *bytes = NULL;
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ssize_t count = file < 0 ? -1 : pread(file, start, sizeof start, 0);
    if (file >= 0)
        close(file);
    if (count >= 0)
        clr_require_learner_start(context, path, start, (size_t)count);
    int error = clr_read_file(context, path, &bytes, size);
    if (error)
        clr_fail(context, CLR_BAD_INPUT, "cannot read %s: %s", path,
                 error == EINVAL ? "it is not a plain file" : strerror(error));
    return bytes;
}

static const char *folder_of(clr_context *context, const char *path)
{
    return dirname(clr_format(context, "%s", path));
}

/* Unlike realpath, it also leads to a file that is not there yet. */
static const char *behind_links(clr_context *context, const char *path)
{
    char target[PATH_MAX];
    ssize_t length = 0;
    for (int i = 0; i < MOST_LINKS && (length = readlink(path, target, sizeof target)) > 0; i++)
        path = *target == '/' ? clr_format(context, "%.*s", (int)length, target)
                              : clr_format(context, "%s/%.*s", folder_of(context, path), (int)length, target);
    return path;
}

/* If the group cannot be kept, its rights must not pass to another. */
static int keep_permissions(int file, const struct stat *former)
{
    bool has_group =
        fchown(file, former->st_uid, former->st_gid) == 0 || fchown(file, (uid_t)-1, former->st_gid) == 0;
    return fchmod(file, former->st_mode & (has_group ? 0777 : 0707)) == 0 || errno == EPERM ? 0 : errno;
}

/* `former` is NULL for a new file. Returns 0 or an errno. */
static int replace(clr_context *scope, const char *path, const struct stat *former, const void *bytes,
                   size_t size)
{
    clr_draft *draft = NULL;
    const char *folder_path = folder_of(scope, path);
    int error = clr_begin_draft(scope, path, former ? 0600 : 0666, &draft);
    error = error || !former ? error : keep_permissions(draft->file, former);
    error = error ? error : clr_fill_draft(draft, bytes, size);
    error = error ? error : clr_finish_draft(draft);
    clr_free(draft);
    int folder = error ? -1 : open(folder_path, O_RDONLY | O_CLOEXEC);
    if (folder >= 0) {
        fsync(folder); /* so that the new name outlasts a power cut */
        close(folder);
    }
    return error;
}

void clr_write_whole(clr_context *context, const char *path, const void *bytes, size_t size)
{
    struct stat former;
    bool exists = stat(path, &former) == 0;
    int error = exists ? 0 : errno;
    if (exists && !S_ISREG(former.st_mode))
        clr_fail(context, CLR_BAD_INPUT, "cannot write %s: it is not a plain file", path);
    clr_context *scope = clr_context_child(context);
    if (exists && access(path, W_OK) != 0)
        error = errno;
    else if (error == ENOENT && *path)
        error = clr_make_parent_folders(scope, path);
    error = error ? error : replace(scope, behind_links(scope, path), exists ? &former : NULL, bytes, size);
    clr_context_free(scope);
    if (error)
        clr_fail(context, CLR_BAD_INPUT, "cannot write %s: %s", path, strerror(error));
}

bool clr_is_same_file(const char *first, const char *second)
{
    clr_file_stamp a = clr_stamp_file(first), b = clr_stamp_file(second);
    return a.path && b.path && a.device == b.device && a.inode == b.inode;
}

struct clr_file_claim {
    int file;
    clr_file_stamp stamp;
};

static void let_go(void *claim)
{
    if (((const clr_file_claim *)claim)->file >= 0)
        close(((const clr_file_claim *)claim)->file);
}

clr_file_claim *clr_claim_file(clr_context *context, const char *path)
{
    clr_file_claim *claim = clr_alloc_resource(context, sizeof *claim, let_go);
    claim->file = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    if (claim->file < 0 || fstat(claim->file, &status) != 0)
        clr_fail(context, CLR_BAD_INPUT, "cannot change %s: %s", path, strerror(errno));
    /* Where the file system has no locks, clr_claim_holds still notices another writer. */
    bool is_taken = flock(claim->file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    claim->stamp = clr_stamp_file(path);
    if (!is_taken && claim->stamp.inode == status.st_ino)
        return claim;
    clr_free(claim);
    return NULL;
}

bool clr_claim_holds(const clr_file_claim *claim)
{
    clr_file_stamp now = clr_stamp_file(claim->stamp.path);
    return now.device == claim->stamp.device && now.inode == claim->stamp.inode &&
           !clr_was_rewritten(claim->stamp);
}
