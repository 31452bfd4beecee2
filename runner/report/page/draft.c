#include "report/page/draft.h"

#include "host/environment.h"

#include <string.h>

static ssize_t add_to_draft(void *text, const char *bytes, size_t size)
{
    sqlite3_str_append(text, bytes, (int)size);
    return (ssize_t)size;
}

static void end_draft(void *resource)
{
    clr_draft *d = resource;
    if (d->out)
        fclose(d->out);
    sqlite3_free(sqlite3_str_finish(d->text));
}

clr_draft *clr_draft_new(clr_context *context)
{
    clr_draft *d = clr_alloc_resource(context, sizeof *d, end_draft);
    d->text = sqlite3_str_new(NULL);
    if (!(d->out = fopencookie(d->text, "w", (cookie_io_functions_t){.write = add_to_draft})))
        clr_fail(context, CLR_FAILED, "out of memory");
    return d;
}

const char *clr_draft_text(clr_context *context, clr_draft *d)
{
    if (fflush(d->out) != 0 || sqlite3_str_errcode(d->text) != SQLITE_OK)
        clr_fail(context, CLR_FAILED, "out of memory");
    return sqlite3_str_length(d->text) ? sqlite3_str_value(d->text) : "";
}

void clr_save_draft(clr_context *context, clr_draft *d, const char *path)
{
    const char *text = clr_draft_text(context, d);
    clr_write_output(context, path, text, strlen(text));
}
