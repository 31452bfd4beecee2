/* A run's checkpoint: one file, beside the database, named by the run's key. docs/database.md gives its
 * format. */
#ifndef CLR_RUN_CHECKPOINT_H
#define CLR_RUN_CHECKPOINT_H

#include "base/archive.h"
#include "results/database.h"

const char *clr_checkpoint_path(clr_context *context, const clr_database *database, const char *key,
                                bool is_replacement);

/* An archive to save the state in, and then its writing, which returns 0 or an errno. */
clr_archive clr_checkpoint_begin(clr_context *context, const char *key);
int clr_checkpoint_write(clr_archive *archive, const char *path);

/* An archive to load the state from. Fails with CLR_UNAVAILABLE if the file may be of use to another process
 * or version, and with CLR_BAD_INPUT if it is damaged. */
clr_archive clr_checkpoint_read(clr_context *context, const char *path, const char *key);
/* And its folder, if that is then empty. */
void clr_checkpoint_remove(clr_context *context, const char *path);

#endif
