/* A run that repeats a finished one. Its rows wait in a private database, which holds no other run, so that
 * the finished run stays whole and nobody sees two. They move to the real database when it has finished. */
#ifndef CLR_RESULTS_REPLACEMENT_H
#define CLR_RESULTS_REPLACEMENT_H

#include "base/archive.h"
#include "results/database.h"

/* An id that no other run of the database will get, so that ids follow the order in which runs start. */
int64_t clr_reserve_run_id(clr_database *database);
/* Saves all rows of `waiting`, or loads them into an empty one. */
void clr_archive_replacement(clr_database *waiting, clr_archive *archive);

/* Both belong in one transaction. The first copies the run of `waiting` under the given id, and returns the
 * id of the run that had its key, or 0. The second deletes that one. Its stored weights pass to the
 * replacement if that has none and came to the same bits. */
int64_t clr_bring_in_replacement(clr_database *database, clr_database *waiting, int64_t id);
void clr_drop_replaced_run(clr_database *database, int64_t former, int64_t replacement);

#endif
