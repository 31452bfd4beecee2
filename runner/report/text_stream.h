/* A stream that gathers text in memory. One from open_memstream would drop text in silence if memory ran out.
 */
#ifndef CLR_REPORT_TEXT_STREAM_H
#define CLR_REPORT_TEXT_STREAM_H

#include "base/context.h"

#include <sqlite3.h>
#include <stdio.h>

typedef struct {
    FILE *out;
    sqlite3_str *text;
} clr_text_stream;

/* clr_free closes it. */
clr_text_stream *clr_text_stream_new(clr_context *context);
/* Valid until more is written. */
const char *clr_streamed_text(clr_context *context, clr_text_stream *stream);
void clr_save_streamed_text(clr_context *context, clr_text_stream *stream, const char *path);

#endif
