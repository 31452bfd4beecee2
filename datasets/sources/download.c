/* What has come of a file is kept beside its place, as FILE.part, which one process at a time has locked.
 * Nothing records where a part came from: one that is stale or damaged fails the checksum, and is fetched
 * again. */
#include "sources/download.h"

#include "base/clock.h"
#include "sources/transfer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define FIRST_PAUSE 0.5 /* seconds; each further one is twice as long */
#define LONGEST_PAUSE 60.0
enum { NAP_MICROSECONDS = 50000 };

typedef struct {
    clr_context *context;
    const clr_download_request *request;
    const char *part, *target;
    clr_transfer transfer; /* into the part */
} download;

static void close_part(void *resource)
{
    const download *d = resource;
    if (d->transfer.file < 0)
        return;
    if (d->transfer.size == 0)
        unlink(d->part);
    close(d->transfer.file);
}

static _Noreturn void refuse_writing(const download *d, const char *path)
{
    clr_fail(d->context, CLR_UNAVAILABLE, "cannot write %s: %s", path, strerror(errno));
}

static void nap(const download *d, const char *verb)
{
    const clr_data_access *access = d->transfer.access;
    double done = (double)lseek(d->transfer.file, 0, SEEK_END);
    if (!clr_report_progress(access, (clr_data_progress){verb, d->request->file, done, 0, true})) {
        clr_report_progress(access, (clr_data_progress){.done = -1});
        clr_fail(d->context, CLR_INTERRUPTED, "the download of %s was interrupted", d->request->file);
    }
    usleep(NAP_MICROSECONDS);
}

static void pause_for(const download *d, double seconds)
{
    for (double end = clr_seconds() + fmin(seconds, LONGEST_PAUSE); clr_seconds() < end;)
        nap(d, "waiting to ask again for");
    clr_report_progress(d->transfer.access, (clr_data_progress){.done = -1});
}

/* Opens and locks the part, unless another process finishes the download meanwhile. Where a file system has
 * no locks, both write the same bytes to the same places. */
static bool claim_part(download *d)
{
    clr_transfer *t = &d->transfer;
    while (access(d->target, F_OK) != 0) {
        t->file = open(d->part, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
        if (t->file < 0)
            refuse_writing(d, d->part);
        while (flock(t->file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
            nap(d, "waiting for another process to download");
        clr_report_progress(t->access, (clr_data_progress){.done = -1});
        struct stat held, named; /* they differ if that process has renamed or removed it */
        if (fstat(t->file, &held) != 0)
            refuse_writing(d, d->part);
        if (stat(d->part, &named) == 0 && held.st_ino == named.st_ino) {
            t->size = held.st_size;
            return access(d->target, F_OK) != 0;
        }
        close(t->file);
        t->file = -1;
    }
    return false;
}

static void discard_part(download *d)
{
    if (ftruncate(d->transfer.file, 0) != 0)
        refuse_writing(d, d->part);
    d->transfer.size = 0;
}

static void verify(void *argument)
{
    const download *d = argument;
    d->request->verify(d->context, d->part, d->transfer.url, d->request->expected);
}

/* Gives the part its final name if it has the right content. Otherwise returns what is wrong. */
static const char *finish(download *d)
{
    if (fsync(d->transfer.file) != 0)
        refuse_writing(d, d->part);
    clr_status status = clr_try(d->context, verify, d);
    if (status == CLR_OK && rename(d->part, d->target) == 0)
        return NULL;
    if (status != CLR_OK && status != CLR_BAD_INPUT && status != CLR_UNAVAILABLE)
        clr_fail(d->context, status, "%s", clr_error(d->context));
    int error = errno;
    if (access(d->target, F_OK) == 0) /* by a process that no lock kept out */
        return NULL;
    errno = error;
    if (status == CLR_OK)
        refuse_writing(d, d->target);
    return clr_format(d->context, "%s", clr_error(d->context));
}

/* Asks one mirror until the file is in place, or returns why it gave up. A mirror that cannot be reached at
 * all is given up at once, as the machine may simply have no network. */
static const char *fetch(download *d)
{
    clr_transfer *t = &d->transfer;
    bool has_started_over = false, was_reached = false;
    int64_t furthest = t->size;
    for (int fruitless = 0;;) {
        bool resumes = t->size > 0;
        clr_transfer_result result = clr_transfer_rest(d->context, t);
        bool has_gained = t->size > furthest;
        furthest = CLR_MAX(furthest, t->size);
        was_reached |= result.ending != CLR_TRANSFER_UNREACHABLE;
        if (result.ending == CLR_TRANSFER_ENDED || result.ending == CLR_TRANSFER_CLOSED ||
            t->size > t->most_bytes) {
            const char *fault = t->size > t->most_bytes ? result.cause : finish(d);
            if (!fault)
                return NULL;
            if (result.ending == CLR_TRANSFER_CLOSED && has_gained)
                continue;
            discard_part(d);
            if (!resumes || has_started_over)
                return fault;
            has_started_over = true;
            furthest = fruitless = 0;
        } else if (result.ending == CLR_TRANSFER_REFUSED || !was_reached ||
                   (!has_gained && fruitless == t->access->retries)) {
            return result.cause;
        } else if (has_gained) {
            fruitless = 0;
        } else {
            pause_for(d, fmax(result.retry_after, ldexp(FIRST_PAUSE, fruitless++)));
        }
    }
}

static void fetch_from_any(void *argument)
{
    download *d = argument;
    clr_context *context = d->context;
    const char *chosen = d->transfer.access->mirror, *own_mirror[2] = {0}, *causes = "";
    if (chosen)
        own_mirror[0] = clr_format(context, "%s%s%s/", chosen, chosen[strlen(chosen) - 1] == '/' ? "" : "/",
                                   d->request->dataset);
    if (!claim_part(d))
        return;
    for (const char *const *mirror = chosen ? own_mirror : d->request->mirrors; *mirror; mirror++) {
        d->transfer.url = clr_format(context, "%s%s", *mirror, d->request->file);
        const char *cause = fetch(d);
        if (!cause)
            return;
        causes = clr_format(context, "%s%s%s", causes, *causes ? "\n  " : "", cause);
    }
    clr_fail(context, CLR_UNAVAILABLE, "%s", causes);
}

const char *clr_download_file(clr_context *context, const clr_data_access *access,
                              clr_download_request request)
{
    char *target = clr_format(context, "%s/%s/%s", access->folder, request.dataset, request.file);
    if (access->offline)
        clr_fail(context, CLR_UNAVAILABLE, "%s is missing, and CLRUN_OFFLINE forbids downloading it", target);
    int error = clr_make_parent_folders(context, target);
    if (error)
        clr_fail(context, CLR_UNAVAILABLE, "cannot make the folder of %s: %s; set CLRUN_DATA to another",
                 target, strerror(error));
    const char *part = clr_format(context, "%s.part", target);
    download *d = clr_alloc_resource(context, sizeof *d, close_part);
    *d = (download){context,
                    &request,
                    part,
                    target,
                    {access, .shown_as = request.file, .file = -1, .size = -1,
                     .most_bytes = (int64_t)request.most_bytes}};
    clr_status status = clr_try(context, fetch_from_any, d);
    long long kept = d->transfer.size;
    clr_free(d);
    if (status == CLR_OK)
        return target;
    const char *hope =
        kept > 0
            ? clr_format(context, "\n  %lld bytes are kept in %s, and the same command goes on from there.",
                         kept, part)
            : "";
    if (status == CLR_UNAVAILABLE)
        clr_fail(context, status, "%s is missing and cannot be downloaded:\n  %s%s", target,
                 clr_error(context), hope);
    clr_fail(context, status, "%s%s", clr_error(context), hope);
}
