/* Whole files and folders. An int that is returned is 0, or the errno of what went wrong. */
#ifndef CLR_BASE_FILES_H
#define CLR_BASE_FILES_H

#include "base/context.h"

#include <stdint.h>

/* The folders that lead to `path`, up to its last slash. */
int clr_make_parent_folders(clr_context *context, const char *path);
/* A zero byte follows the contents. */
int clr_read_file(clr_context *context, const char *path, char **bytes, size_t *size);
/* Read-only, until the context ends. An empty file gives EINVAL. */
int clr_map_file(clr_context *context, const char *path, const void **bytes, size_t *size);
/* The names that do not start with a dot, with numbers in their order. */
int clr_list_folder(clr_context *context, const char *path, const char ***names, int *count);
/* After a crash, `path` holds all of the old contents or all of the new. There must be one writer at a time.
 */
int clr_replace_file(clr_context *context, const char *path, const void *bytes, size_t size);

/* For the first bytes of a file that is not of the format wanted: what a download gave in its place, and the
 * mend; or `otherwise`. */
const char *clr_wrong_download(const void *bytes, size_t size, const char *otherwise);

/* How a file stood at one moment. */
typedef struct {
    const char *path; /* NULL for no file */
    uint64_t device, inode, size, modified;
} clr_file_stamp;

clr_file_stamp clr_stamp_file(const char *path);
/* Whether the same file has been written to since, which changes what a mapping of it shows. Deleting it, or
 * renaming another over it, does not. */
bool clr_was_rewritten(clr_file_stamp stamp);
/* Fails with CLR_FAILED. */
_Noreturn void clr_fail_as_changed(clr_context *context, const char *path);

#endif
