/* A target's drafts have numbered names, and a writer takes the first that is free. It locks its file, so one
 * with no lock is a dead process's. Only the holder of a file's lock renames or removes it. */
#include "base/draft.h"

#include "base/hash.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static bool has_name(int file, const char *path)
{
    struct stat opened, named;
    return fstat(file, &opened) == 0 && lstat(path, &named) == 0 && opened.st_dev == named.st_dev &&
           opened.st_ino == named.st_ino;
}

static void unlock_and_close(int file)
{
    flock(file, LOCK_UN); /* a child that was forked meanwhile would keep the lock */
    close(file);
}

static void discard(void *resource)
{
    const clr_draft *draft = resource;
    if (draft->file < 0)
        return;
    if (has_name(draft->file, draft->path))
        unlink(draft->path);
    unlock_and_close(draft->file);
}

static void remove_if_abandoned(const char *path)
{
    int file = open(path, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file < 0)
        return;
    if (flock(file, LOCK_EX | LOCK_NB) == 0 && has_name(file, path))
        unlink(path);
    unlock_and_close(file);
}

/* Until it is locked, another writer may take a new file for abandoned. Without locks, none does. */
static bool secure(int file, const char *path)
{
    return (flock(file, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) && has_name(file, path);
}

int clr_begin_draft(clr_context *context, const char *target, mode_t mode, clr_draft **draft)
{
    clr_draft *d = *draft = clr_alloc_resource(context, sizeof *d, discard);
    *d = (clr_draft){.target = target, .file = -1};
    const char *slash = strrchr(target, '/'), *name = slash ? slash + 1 : target;
    for (int number = 0; d->file < 0; number++) {
        /* The target's own name may leave no room for more. */
        d->path = clr_format(context, "%.*s.clrun-%016" PRIx64 "-%d.part", (int)(name - target), target,
                             clr_checksum(name, strlen(name)), number);
        remove_if_abandoned(d->path);
        int file = open(d->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (file < 0 && errno != EEXIST)
            return errno;
        if (file >= 0 && secure(file, d->path))
            d->file = file;
        else if (file >= 0)
            unlock_and_close(file);
    }
    return 0;
}

int clr_fill_draft(const clr_draft *draft, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = write(draft->file, (const char *)bytes + done, size - done);
        if (count < 0 && errno != EINTR)
            return errno;
        done += (size_t)CLR_MAX(count, 0);
    }
    return fsync(draft->file) == 0 ? 0 : errno;
}

int clr_finish_draft(const clr_draft *draft)
{
    /* Where a lock holds on one machine alone, a writer on another may have taken the name. */
    if (!has_name(draft->file, draft->path))
        return EBUSY;
    return rename(draft->path, draft->target) == 0 ? 0 : errno;
}
