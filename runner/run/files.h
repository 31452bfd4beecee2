/* The files that a run reads for itself, after its key was made from them. */
#ifndef CLR_RUN_FILES_H
#define CLR_RUN_FILES_H

#include "run/session.h"

/* Checks the run's weights file, if it has one, says once what is taken from it, and sets run->weights. */
void clr_plan_weights(clr_context *scope, clr_session *session, clr_run *run);
/* Fails with CLR_FAILED unless the file has the planned contents. `found` is its hash, or NULL to read it. */
void clr_require_planned_weights(clr_context *context, const clr_run *run, const clr_hash *found);

#endif
