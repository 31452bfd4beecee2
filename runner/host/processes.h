/* Work in another process, waited for. */
#ifndef CLR_HOST_PROCESSES_H
#define CLR_HOST_PROCESSES_H

#include "options/names.h"

/* Runs a program from the PATH, with no shell. If `output` is not NULL, it gets the start of the standard
 * output. Returns 0, an errno if the program could not start, or -1 if it failed. */
int clr_run_program(clr_context *context, clr_names words, char *output, size_t size);
/* The same for a question that may go unanswered: the program's complaints are not shown. */
int clr_ask_program(clr_context *context, clr_names words, char *output, size_t size);
/* Zeroed memory that later children share with this process. */
void *clr_shared_memory(clr_context *context, size_t size);
/* As clr_try, in a copy of this process. Returns NULL, or the failure in words, or the crash with its
 * backtrace. */
const char *clr_try_in_child(clr_context *context, void (*body)(void *), void *argument);

#endif
