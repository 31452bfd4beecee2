/* The user's variables and folders. */
#ifndef CLR_HOST_ENVIRONMENT_H
#define CLR_HOST_ENVIRONMENT_H

#include "base/context.h"

/* An environment variable, unless it is unset or empty. */
const char *clr_variable(const char *name, const char *otherwise);
const char *clr_cache_folder(clr_context *context);

/* Replaces a file that the user asked for, making its folders, or fails with CLR_BAD_INPUT. */
void clr_write_output(clr_context *context, const char *path, const void *bytes, size_t size);

#endif
