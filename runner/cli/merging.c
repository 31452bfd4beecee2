/* `clrun merge`. A source that cannot be read is named, and the others are merged all the same. */
#include "cli/command_line.h"
#include "results/merge.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    clr_session *session;
    const char *out_path, *path;
    clr_database *out;  /* NULL until a source has proved readable */
    clr_context *scope; /* of the source */
    clr_database *source;
} merging;

static bool is_same_file(const char *a, const char *b)
{
    struct stat x, y;
    return stat(a, &x) == 0 && stat(b, &y) == 0 && x.st_dev == y.st_dev && x.st_ino == y.st_ino;
}

static void open_source(void *argument)
{
    merging *m = argument;
    if (access(m->path, R_OK) != 0)
        clr_fail(m->scope, CLR_BAD_INPUT, "%s: %s", m->path, strerror(errno));
    m->source = clr_database_open(m->scope, m->path, false);
}

static void copy_source(void *argument)
{
    const merging *m = argument;
    clr_merge_counts counts = clr_merge(m->out, m->source);
    clr_write_plain(stdout, m->path);
    printf(": %d runs copied, %d there already\n", counts.copied, counts.skipped);
    if (counts.conflicts)
        clr_progress_warn(&m->session->progress,
                          clr_format(m->scope,
                                     "%s: %d runs have other weights than in %s, which keeps its own; "
                                     "they may be from another build or processor",
                                     m->path, counts.conflicts, m->out_path));
}

static void check_source(void *argument)
{
    const merging *m = argument;
    if (!clr_execute(m->source, "SELECT quick_check = 'ok' FROM pragma_quick_check", NULL))
        clr_fail(m->scope, CLR_BAD_INPUT, "%s: it is damaged. `sqlite3 FILE .recover` saves what it can",
                 m->path);
}

/* Says whether the source could be read. A fault of the output is a failure. */
static bool merge_source(merging *m)
{
    clr_context *context = m->session->context;
    bool is_output = is_same_file(m->path, m->out_path);
    if (!is_output && clr_try(context, open_source, m) != CLR_OK)
        return false;
    m->out = m->out ? m->out : clr_database_open(context, m->out_path, true);
    clr_status status = is_output ? CLR_OK : clr_try(context, copy_source, m);
    if (status == CLR_OK)
        return true;
    /* SQLite's message does not say which of the two files is at fault. */
    const char *error = clr_format(context, "%s", clr_error(context));
    if (clr_try(context, check_source, m) == CLR_OK)
        clr_fail(context, status, "%s", error);
    return false;
}

void clr_merge_command(clr_session *session, const clr_command_line *line, clr_names words)
{
    (void)line;
    clr_context *context = session->context;
    merging m = {.session = session, .out_path = words.items[0]};
    int sources = words.count - 1, left_out = 0;
    for (int i = 1; i <= sources; i++) {
        m.path = words.items[i];
        m.scope = clr_context_child(context);
        if (!merge_source(&m)) {
            clr_progress_warn(&session->progress, clr_format(m.scope, "not merged: %s", clr_error(context)));
            left_out++;
        }
        clr_context_free(m.scope);
    }
    if (left_out == sources)
        clr_fail(context, CLR_BAD_INPUT, "merge: no source could be read");
    if (left_out > 0)
        clr_progress_warn(&session->progress,
                          clr_format(context, "merge: %s lacks %d of the %d sources; the others are merged",
                                     m.out_path, left_out, sources));
    session->any_failed |= left_out > 0;
}
