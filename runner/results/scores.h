/* A finished run's measures, from the counts in its rows. docs/measures.md defines them. */
#ifndef CLR_RESULTS_SCORES_H
#define CLR_RESULTS_SCORES_H

#include "results/database.h"

/* Each writes rows of `scores`, within the caller's transaction. */
void clr_score_run(clr_database *database, int64_t run_id);
void clr_score_finished_runs(clr_database *database);

#endif
