#include "report/text_stream.h"

#include "host/environment.h"

#include <string.h>

static ssize_t append(void *text, const char *bytes, size_t size)
{
    sqlite3_str_append(text, bytes, (int)size);
    return (ssize_t)size;
}

static void close_stream(void *resource)
{
    clr_text_stream *stream = resource;
    if (stream->out)
        fclose(stream->out);
    sqlite3_free(sqlite3_str_finish(stream->text));
}

clr_text_stream *clr_text_stream_new(clr_context *context)
{
    clr_text_stream *stream = clr_alloc_resource(context, sizeof *stream, close_stream);
    stream->text = sqlite3_str_new(NULL);
    if (!(stream->out = fopencookie(stream->text, "w", (cookie_io_functions_t){.write = append})))
        clr_fail(context, CLR_FAILED, "out of memory");
    return stream;
}

const char *clr_streamed_text(clr_context *context, clr_text_stream *stream)
{
    if (fflush(stream->out) != 0 || sqlite3_str_errcode(stream->text) != SQLITE_OK)
        clr_fail(context, CLR_FAILED, "out of memory");
    return sqlite3_str_length(stream->text) ? sqlite3_str_value(stream->text) : "";
}

void clr_save_streamed_text(clr_context *context, clr_text_stream *stream, const char *path)
{
    const char *text = clr_streamed_text(context, stream);
    clr_write_output(context, path, text, strlen(text));
}
