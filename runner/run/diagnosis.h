/* Telling the user that a finished run learnt nothing, and the likely cause. */
#ifndef CLR_RUN_DIAGNOSIS_H
#define CLR_RUN_DIAGNOSIS_H

#include "run/plan.h"

/* One message for each method that has such a final run in the database, on standard output. */
void clr_print_diagnoses(const clr_session *session, clr_database *database, const clr_experiment *experiment,
                         const clr_cell *cells);

#endif
