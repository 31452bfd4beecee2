/* A file that is written under a hidden name, and gets its own once it is whole. Any number of processes may
 * have drafts of one file. An int that is returned is 0, or the errno of what went wrong. */
#ifndef CLR_BASE_DRAFT_H
#define CLR_BASE_DRAFT_H

#include "base/context.h"

#include <sys/types.h>

typedef struct {
    const char *target, *path;
    int file; /* open and locked, or -1 */
} clr_draft;

/* An empty file beside `target`, in the place of any that a killed process left. The hidden name is removed
 * by clr_free, or when the context ends. */
int clr_begin_draft(clr_context *context, const char *target, mode_t mode, clr_draft **draft);
/* Returns once the bytes are on the disk. */
int clr_fill_draft(const clr_draft *draft, const void *bytes, size_t size);
/* Replaces the target in one step. */
int clr_finish_draft(const clr_draft *draft);

#endif
