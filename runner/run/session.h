/* What the runs of one command share. */
#ifndef CLR_RUN_SESSION_H
#define CLR_RUN_SESSION_H

#include "config/experiment.h"
#include "devices/choice.h"
#include "report/progress.h"
#include "results/database.h"
#include "run/held_data.h"
#include "run/workload.h"

enum { CLR_MOST_THREADS = 1024, CLR_MOST_SAID = 16 };

typedef enum { CLR_TRAIN, CLR_CHECK_ALL, CLR_CHECK_SETTINGS } clr_run_mode;

typedef struct {
    clr_hash hash; /* of the file */
    bool has_metadata;
    bool leaves_head; /* which would fit, but has no labels */
} clr_planned_weights;

typedef struct {
    clr_context *context;
    clr_modules modules;
    const clr_registry *registry; /* the modules' */
    const char *database_path;
    const clr_database_pin *database; /* once the experiment is recorded */
    const char *known_path;           /* another database, whose finished runs count too; or NULL */
    clr_device_choice device;
    clr_integers gpus; /* which the jobs share, if the device is CUDA */
    int threads, jobs; /* 0 unless the user set them */
    int shard, shards; /* 0 and 0 for all of the runs */
    clr_run_mode mode;
    bool lists_sites; /* a dry run does, instead of layers and memory */
    bool force, trials_only, shows_matrices;
    clr_progress progress;
    _Atomic uint64_t *said; /* [CLR_MOST_SAID], shared by the jobs: checksums of the notes that come once */

    clr_held_data data;
    clr_lookup weights_numbers;   /* from 1, by the model, the scenario and the data */
    clr_lookup weights_notes;     /* how often each was due */
    clr_planned_weights *weights; /* of the files that have been checked */
    int weights_count, weights_capacity;
    int64_t foreign_bytes; /* in a run's process: the resident memory that is not that run's own */
    bool is_loading;       /* and the progress of that is shown */
    int64_t last_old_id;   /* the newest run in the database when the command began */
    int runs_done, runs_to_do;
    bool any_failed, has_noted_tasks, has_noted_periods, has_noted_tests;
} clr_session;

typedef enum { CLR_RUN_TO_DO, CLR_RUN_FINISHED, CLR_RUN_DIVERGED, CLR_RUN_FAILED } clr_run_state;

/* One combination of one method, with one seed. */
typedef struct {
    const char *experiment, *method, *variant, *tuned;
    const char *name; /* all of that, for messages */
    int seed;
    bool is_trial;
    const clr_value *settings;   /* with the dataset that is really used */
    const clr_value *modules;    /* the paths of those that it uses */
    const clr_dataset *data;     /* see clr_run_stream; a trial's has validation data for its test part */
    clr_planned_weights weights; /* if the model has a weights file */
    const char *keyed;           /* while it is planned: the settings as the key has them, in JSON */
    clr_hash key, recipe;        /* the second leaves out the seed */

    clr_workload workload; /* once it has its data */

    clr_run_state state;
    double score; /* of a finished trial, by its measure */
} clr_run;

/* How a run's process stands. Its parent reads this while it is written. */
typedef struct {
    _Atomic bool has_row;
    _Atomic int task, tasks;
    _Atomic int millionths; /* of the run that are done */
    /* As in clr_feature_progress. */
    _Atomic int64_t features_done, features_needed, feature_seconds_left;
    _Atomic bool is_at_features;
} clr_run_report;

/* Gives it a context and the built-in components, and says whether there was memory. It may not move
 * afterwards. */
bool clr_session_begin(clr_session *session);
/* The threads for a run that has that many cores. */
int clr_default_threads(int cores);

/* Where data is, and how it is downloaded, as the environment says. */
const clr_data_access *clr_session_access(clr_session *session);
/* Loads the resolved dataset *settings, once for the session, or else its fallback, with a warning.
 * *settings becomes those of the dataset that is returned. With a `validation` share above 0, that much of
 * the training part stands in for the test part. The next call may put it out of memory. `model`, which may
 * be NULL, is the one that photos are resized for. */
const clr_dataset *clr_session_dataset(clr_session *session, const clr_value **settings,
                                       const clr_value *model, double validation);
/* The data as a run with these settings divides it. */
const clr_dataset *clr_data_as_tested(clr_context *context, const clr_value *settings,
                                      const clr_dataset *data);
/* Settings of the run as they are keyed and stored. One that uses no module is the same whichever are loaded.
 */
const clr_value *clr_standalone_settings(clr_context *context, const clr_run *run, const clr_value *settings);
/* The run's settings, with the scenario that suits its data. Notes, once, if the data's tasks are not used as
 * it may seem. */
const clr_value *clr_settle_scenario(clr_context *scope, clr_session *session, const clr_value *settings,
                                     const clr_dataset *data);
/* Its threads and GPU are those that the session has. */
clr_device_choice clr_session_device(const clr_session *session, const clr_value *settings);

/* Checks every run, then does those that are not finished and prints the results. A failure of its own means
 * that nothing has run, as long as session->runs_done is 0. */
void clr_run_experiment(clr_session *session, const clr_experiment *experiment);
/* Does the runs side by side, each in a process of its own, and sets their states. No database may be open.
 */
void clr_run_jobs(clr_session *session, clr_run *const *runs, int count);
/* Trains, evaluates and records one run, which this process has claimed. Its failure is recorded and
 * reported. */
clr_status clr_perform_run(clr_session *session, clr_database *database, const clr_run *run,
                           clr_run_report *report);

#endif
