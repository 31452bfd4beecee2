/* Sharing a database with other processes: waiting for SQLite's locks, and claiming runs. */
#ifndef CLR_RESULTS_LOCKS_H
#define CLR_RESULTS_LOCKS_H

#include "results/database.h"

/* SQLite's busy handler, for a clr_database. It sleeps a moment and says whether to try again. A long wait is
 * announced on standard error, and ends after a minute or at a signal to stop. */
int clr_wait_for_lock(void *argument, int attempts);
/* For a file system that refuses locks with this errno. */
_Noreturn void clr_fail_without_locks(const clr_database *database, int error);

/* Says whether this process now holds the run with that key, until it closes the database or ends. */
bool clr_claim_run(clr_database *database, const char *key);
/* The same for all runs that there are or could be. */
bool clr_claim_all_runs(clr_database *database);
/* Whether another process holds that run. */
bool clr_is_run_claimed(clr_database *database, const char *key);
/* Whether another process holds any run. */
bool clr_has_claimed_runs(clr_database *database);

#endif
