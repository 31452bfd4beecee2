/* What a child process that crashes leaves for its parent to report. */
#ifndef CLR_HOST_CRASHES_H
#define CLR_HOST_CRASHES_H

#include "base/context.h"

/* In shared memory, and all zero unless a crash was caught. */
typedef struct {
    int signal;
    char hook[256];   /* "NAME, in `HOOK`: ", if one was running */
    char place[512];  /* " at FILE:LINE", of the innermost call in a module */
    char remark[64];  /* on the address, with a separator before it */
    char calls[8192]; /* the backtrace; each line starts with a newline */
} clr_crash;

/* Only in a forked child, so that a program that uses the library keeps its handlers. From then on a crash
 * fills `crash`, and then goes on to the handler that there was: a sanitizer's, or the core dump. The hooks
 * are those that `context` notes. */
void clr_catch_crashes(const clr_context *context, clr_crash *crash);
/* In the parent: one line on a child that crashed, or was killed. `status` is waitpid's. NULL if it exited.
 */
const char *clr_crash_cause(clr_context *context, const clr_crash *crash, int status);

#endif
