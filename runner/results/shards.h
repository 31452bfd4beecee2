/* The folder beside a database in which `clrun submit` keeps its jobs' files. */
#ifndef CLR_RESULTS_SHARDS_H
#define CLR_RESULTS_SHARDS_H

#include "options/names.h"

/* That of one experiment. Its shards' databases are called shard-N.db. */
const char *clr_shards_folder(clr_context *context, const char *database, const char *experiment);
/* The paths of the shards' databases that are in it. */
clr_names clr_shard_databases(clr_context *context, const char *database, const char *experiment);
/* Whether it has been submitted to, or is itself a shard's. */
bool clr_is_used_by_jobs(clr_context *context, const char *database);

#endif
