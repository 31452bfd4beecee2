/* `clrun export --tensorboard`. */
#ifndef CLR_REPORT_TENSORBOARD_H
#define CLR_REPORT_TENSORBOARD_H

#include "results/database.h"

/* Writes what the run has recorded so far into its own folder below `root`. The database is read in one short
 * transaction, which ends before the writing. Says whether the run is still there. */
bool clr_export_to_tensorboard(clr_database *database, int64_t run_id, const char *root);

#endif
