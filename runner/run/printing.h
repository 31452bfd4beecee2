/* What running an experiment writes to standard output. */
#ifndef CLR_RUN_PRINTING_H
#define CLR_RUN_PRINTING_H

#include "run/plan.h"

/* The first `trials` of the runs are trials. */
void clr_print_dry_run(const clr_session *session, clr_run_list runs, int trials);
/* The results table, after such details as fit a screen or were asked for. */
void clr_print_outcome(const clr_session *session, const clr_experiment *experiment, const clr_cell *cells);
/* For a part of the runs, which makes no table. */
void clr_print_count(const clr_session *session, const clr_experiment *experiment, const clr_cell *cells,
                     clr_run_list runs);

#endif
