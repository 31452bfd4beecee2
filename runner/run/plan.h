/* An experiment's runs. A cell of its table has a final run for each seed, and trials if it is tuned. */
#ifndef CLR_RUN_PLAN_H
#define CLR_RUN_PLAN_H

#include "driver.h"
#include "run/session.h"

typedef struct {
    const clr_method *method;
    clr_run *trials;   /* [candidates, trial seeds] */
    clr_run *finals;   /* [seeds]; with the first candidate's settings until one has won */
    clr_hash *recipes; /* [candidates]: of the final runs, if that one wins */
    int winner;        /* a candidate, or -1 */
    double score;      /* the winner's mean accuracy on the validation data */
} clr_cell;

typedef struct {
    clr_run **items;
    int count, capacity;
} clr_run_list;

/* [methods]. Unless only the settings are to be checked, every run is checked against its data and has its
 * key. */
clr_cell *clr_plan_cells(clr_session *session, const clr_experiment *experiment);
/* Notes in the database which runs the experiment should have. */
void clr_record_experiment(clr_session *session, const clr_experiment *experiment, const clr_cell *cells);
/* Once every trial has finished or diverged, gives the final runs the best candidate's settings: the first of
 * equals, and never one that diverged. Says whether there is a winner. */
bool clr_choose_winner(clr_session *session, const clr_experiment *experiment, clr_cell *cell);

/* A planned run's tasks, and a driver that has learnt none of them. Of the run's data, only the name and the
 * checksum may be read before the first. */
clr_stream *clr_run_stream(clr_context *context, const clr_run *run);
clr_driver *clr_run_driver(clr_context *context, const clr_session *session, const clr_run *run,
                           const clr_stream *stream, clr_device *device, clr_observer observer);
/* The column of `scores` that a trial is judged by. */
const char *clr_tuning_metric(const clr_run *trial);
/* Whether it is a trial, and is judged by its predictions of what it is about to learn. */
bool clr_is_online_trial(const clr_run *run);
/* What a trial is judged on, as in "on the validation data". */
const char *clr_tuning_basis(clr_context *context, const clr_run *trial);

#endif
