/* A stream that gathers text in memory. One from open_memstream would drop text in silence if memory ran out.
 */
#ifndef CLR_REPORT_DRAFT_H
#define CLR_REPORT_DRAFT_H

#include "base/context.h"

#include <sqlite3.h>
#include <stdio.h>

typedef struct {
    FILE *out;
    sqlite3_str *text;
} clr_draft;

/* clr_free closes it. */
clr_draft *clr_draft_new(clr_context *context);
/* Valid until more is written. */
const char *clr_draft_text(clr_context *context, clr_draft *d);
void clr_save_draft(clr_context *context, clr_draft *d, const char *path);

#endif
