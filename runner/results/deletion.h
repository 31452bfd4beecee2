/* Removing runs from a database. */
#ifndef CLR_RESULTS_DELETION_H
#define CLR_RESULTS_DELETION_H

#include "results/database.h"

typedef struct {
    int64_t id;
    const char *key;
} clr_doomed_run;

/* Planned runs that are no longer meant to be. */
typedef struct {
    const char *experiment, *method, *variant;
} clr_dropped_plan;

typedef struct {
    clr_doomed_run *runs;
    clr_dropped_plan *plans;
    int run_count, run_capacity, plan_count, plan_capacity;
} clr_deletion;

/* Removes all of the runs' rows in one transaction, and those of the plans' cells that then have no run. It
 * fails and removes nothing if one of the runs is being trained, or is gone. This process then holds the runs
 * until it closes the database. Says whether no other run is being trained. */
bool clr_delete_runs(clr_database *database, const clr_deletion *deletion);
/* Whether that function has ever removed the run with this key. */
bool clr_was_deleted(clr_database *database, const char *key);
/* Gives the file's unused space back. No run may be being trained, as this holds the lock for long. */
void clr_compact_database(clr_database *database);
_Noreturn void clr_refuse_busy_run(const clr_database *database, int64_t id);

#endif
