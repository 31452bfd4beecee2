/* What the runs of one command share. */
#ifndef CLR_RUN_SESSION_H
#define CLR_RUN_SESSION_H

#include "config/experiment.h"
#include "dataset.h"
#include "device/choice.h"
#include "report/progress.h"
#include "results/database.h"

#include <signal.h>

typedef enum { CLR_TRAIN, CLR_CHECK_ALL, CLR_CHECK_SETTINGS } clr_run_mode;

typedef struct {
    const char *settings;    /* as JSON */
    const clr_dataset *data; /* NULL if it cannot be had */
} clr_loaded_dataset;

typedef struct {
    clr_context *context;
    clr_modules modules;
    const clr_registry *registry; /* the modules' */
    const char *database_path;
    clr_device_choice device;
    clr_integers gpus; /* which runs take in turn, if the device is CUDA */
    clr_run_mode mode;
    bool force;
    const volatile sig_atomic_t *stop; /* set by a signal */
    clr_progress progress;

    clr_loaded_dataset *datasets;
    int dataset_count, dataset_capacity;
    const char *downloading; /* the file whose progress is shown */
    clr_database *database;
    int runs_done, runs_to_do;
    bool any_failed;
} clr_session;

/* One method with one seed. */
typedef struct {
    const char *experiment, *method;
    int seed;
    const clr_value *settings; /* with the dataset that is really used */
    const clr_value *modules;  /* the paths of those that it uses */
    const clr_dataset *data;
    clr_hash key;
    int64_t id; /* in the database, once it has a row */
    bool finished;
} clr_run;

/* Loads the resolved dataset *settings, once for the session, or else its fallback, with a warning.
 * *settings becomes those of the dataset that is returned. */
const clr_dataset *clr_session_dataset(clr_session *session, const clr_value **settings);
/* The device for the next run, which has these settings. */
clr_device_choice clr_session_device(const clr_session *session, const clr_value *settings);
/* Fails with CLR_INTERRUPTED once a signal has asked for that. */
void clr_session_check_stop(const clr_session *session);

/* Checks every run, then does those that are not finished and prints the results. Says whether all finished.
 * A failure of its own means that nothing has run, as long as session->runs_done is 0. */
bool clr_run_experiment(clr_session *session, const clr_experiment *experiment);
/* Trains, evaluates and records one run, which this process has claimed. Its failure is recorded and
 * reported, and does not spread. */
void clr_perform_run(clr_session *session, clr_run *run);

/* An environment variable, unless it is unset or empty. */
const char *clr_variable(const char *name, const char *otherwise);
const char *clr_cache_folder(clr_context *context);

/* The version, the source's revision and the compiler. */
const char *clr_build_description(void);

#endif
