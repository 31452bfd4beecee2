/* One run: train on each task, evaluate and record, from the start or from a checkpoint. */
#include "base/clock.h"
#include "config/writer.h"
#include "host/build.h"
#include "host/signals.h"
#include "learners/kept.h"
#include "report/statistics/measures.h"
#include "run/checkpoint.h"
#include "run/measure.h"
#include "run/plan.h"

#include <math.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

/* For runs that start from a weights file, whose passes may take hours between two moments to save. */
#define SECONDS_TO_REACH_A_SAVE 3.0
#define SECONDS_WORTH_SAVING 10.0

typedef struct {
    clr_session *session;
    clr_context *context;
    clr_database *database;
    const clr_run *run;
    clr_run_report *report;
    int64_t replaced; /* the id of the finished run that this one is to replace, or 0 */
    clr_run_facts facts;
    clr_recorder *recorder;
    clr_stream *stream;
    int tasks; /* that it learns: a trial may stop early */
    clr_driver *driver;
    clr_driver_facts learning;
    clr_tester *tester;
    const char *checkpoint; /* its path */
    double saved_at, checkpoint_due;
    double stop_due; /* 0 until a signal comes in the middle of a pass */
    bool cannot_save;

    /* A task's row is written once its evaluation is done. */
    int tested; /* test sets since the latest task */
    clr_task_cost cost;
    double eval_seconds; /* the untrained model's count with the first task */

    clr_status status;
    const char *error;
    clr_hash weights_hash;
} performance;

static void record_metric(void *listener, const char *name, double mean)
{
    const performance *p = listener;
    clr_driver_position now = clr_driver_where(p->driver);
    clr_recorder_add(
        p->recorder, CLR_ROW_METRIC,
        CLR_VALUES(CLR_INTEGER(now.task), CLR_INTEGER(now.step), CLR_STRING(name), CLR_REAL(mean)));
}

static void archive_progress(performance *p, clr_archive *archive)
{
    CLR_ARCHIVE_WITHIN(archive, p->tested, 0, p->stream->task_count);
    CLR_ARCHIVE(archive, p->cost);
    CLR_ARCHIVE(archive, p->eval_seconds);
}

static void schedule_checkpoint(performance *p)
{
    p->saved_at = clr_seconds();
    p->checkpoint_due = p->saved_at + clr_value_get(p->run->settings, "checkpoint_every")->number;
}

/* The rows go first, so the database never has fewer than a checkpoint counts. */
static void save(performance *p)
{
    clr_require_same_files(p->context, p->run->data);
    clr_context *scope = clr_context_child(p->context);
    clr_archive archive = clr_checkpoint_begin(scope, p->run->key.hex);
    clr_driver_save(p->driver, &archive);
    archive_progress(p, &archive);
    clr_recorder_save(p->recorder, &archive);
    int error = clr_checkpoint_write(&archive, p->checkpoint);
    if (error && !p->cannot_save)
        clr_progress_warn(&p->session->progress, clr_format(scope, "cannot write the checkpoint %s: %s",
                                                            p->checkpoint, strerror(error)));
    p->cannot_save = error;
    clr_context_free(scope);
    schedule_checkpoint(p);
}

/* After each step and before each test set: the moments at which a run can be saved. */
static void attend(performance *p, double task_done)
{
    bool stop = clr_stop_signal();
    bool may_take_long = p->learning.starting_weights && task_done == 1;
    if (stop || clr_seconds() >= (may_take_long ? fmin(p->checkpoint_due, p->saved_at + SECONDS_WORTH_SAVING)
                                                : p->checkpoint_due))
        save(p);
    if (stop)
        clr_check_stop(p->context);
    clr_recorder_offer_commit(p->recorder);
    clr_driver_position now = clr_driver_where(p->driver);
    p->report->task = now.task;
    double done = now.task == now.first ? now.first_weight * task_done
                                        : now.first_weight + now.task - now.first - 1 + task_done;
    p->report->millionths = now.task == 0 ? 0 : (int)(1e6 * done / (now.first_weight + now.last - now.first));
}

/* Within a pass nothing can be saved, so the run will go on from its last checkpoint, with the features that
 * are cached. */
static void stop_if_overdue(void *listener)
{
    performance *p = listener;
    if (!clr_stop_signal())
        return;
    if (p->stop_due == 0)
        p->stop_due = clr_seconds() + SECONDS_TO_REACH_A_SAVE;
    if (clr_seconds() >= p->stop_due)
        clr_check_stop(p->context);
}

static void report_features(void *listener, clr_feature_progress progress)
{
    clr_run_report *report = ((const performance *)listener)->report;
    report->features_done = progress.done;
    report->features_needed = progress.needed;
    report->feature_seconds_left = llround(progress.seconds_left);
    report->is_at_features = progress.is_busy;
}

static void note_once(void *listener, const char *text)
{
    clr_session *session = ((const performance *)listener)->session;
    uint64_t sum = clr_checksum(text, strlen(text)) | 1;
    for (int i = 0; i < CLR_MOST_SAID; i++) {
        uint64_t said = 0;
        if (atomic_compare_exchange_strong(&session->said[i], &said, sum))
            clr_progress_note(&session->progress, text);
        if (said == 0 || said == sum)
            return;
    }
}

static void test_anytime(performance *p, bool with_measures)
{
    double start = clr_seconds();
    clr_test_anytime(p->tester, with_measures);
    p->eval_seconds += clr_seconds() - start;
}

/* A task's last step is tested after the task's end, which may change the predictions. */
static void after_step(void *listener, double task_done)
{
    performance *p = listener;
    int every = p->learning.evaluate->every;
    if (every && clr_driver_where(p->driver).step % every == 0 && task_done < 1)
        test_anytime(p, true);
    attend(p, task_done);
}

static void record_stream(const performance *p)
{
    const clr_stream *stream = p->stream;
    for (int t = 0; t < stream->task_count; t++) {
        const clr_stream_task *task = &stream->tasks[t];
        for (const int32_t *c = task->classes.items; c < task->classes.items + task->classes.count; c++)
            clr_recorder_add(p->recorder, CLR_ROW_CLASS,
                             CLR_VALUES(CLR_INTEGER(t + 1), CLR_INTEGER(clr_output_of(stream, t, *c)),
                                        CLR_STRING(stream->data->class_names[*c])));
        if (stream->rotated)
            clr_recorder_add(
                p->recorder, CLR_ROW_METRIC,
                CLR_VALUES(CLR_INTEGER(t + 1), CLR_INTEGER(0), CLR_STRING("angle"), CLR_REAL(task->angle)));
        clr_recorder_offer_commit(p->recorder);
    }
}

static bool is_test_due(const performance *p, int learnt)
{
    return learnt == p->tasks ||
           (p->learning.evaluate->when == CLR_AFTER_EACH_TASK && !p->learning.trains_once);
}

/* Evaluates as the settings ask now that `learnt` tasks are done, or the rest of that. */
static void evaluate(performance *p, int learnt)
{
    int tasks = p->tasks;
    clr_task_range range =
        clr_tested_tasks(p->stream, p->learning.evaluate->tasks, p->learning.trains_once, learnt, tasks);
    if (!is_test_due(p, learnt) || range.first > range.last) {
        if (learnt > 0) /* a task may have had no step to stop after */
            attend(p, 1);
        return;
    }
    for (int task = range.first + p->tested; task <= range.last; task++, p->tested++) {
        attend(p, 1);
        double start = clr_seconds();
        clr_test_task(p->tester, learnt, task, learnt == tasks);
        p->eval_seconds += clr_seconds() - start;
    }
}

static void record_task(performance *p, int task)
{
    clr_task_cost cost = p->cost;
    clr_online_score online = clr_driver_online(p->driver);
    double credit = online.examples ? online.credit / (double)online.examples : NAN;
    bool is_error = clr_objective_of(p->stream->data)->has_units;
    clr_recorder_add(p->recorder, CLR_ROW_TASK,
                     CLR_VALUES(CLR_INTEGER(task), CLR_INTEGER(cost.steps), CLR_INTEGER(cost.examples),
                                CLR_INTEGER(cost.replayed), CLR_REAL(cost.train_seconds),
                                CLR_REAL(cost.update_seconds), CLR_REAL(p->eval_seconds + online.seconds),
                                CLR_INTEGER(cost.buffer_bytes), CLR_STRING(p->stream->tasks[task - 1].name),
                                CLR_INTEGER(clr_driver_state_bytes(p->driver)),
                                CLR_REAL(is_error ? NAN : credit), CLR_INTEGER(online.examples),
                                CLR_REAL(is_error ? credit : NAN), CLR_REAL(clr_driver_flops(p->driver))));
    p->eval_seconds = 0;
    for (int b = 0; b < p->learning.buffers; b++) {
        clr_buffer_report buffer = clr_driver_buffer(p->driver, b);
        clr_recorder_add(p->recorder, CLR_ROW_BUFFER_UPDATE,
                         CLR_VALUES(CLR_STRING(buffer.name), CLR_INTEGER(task), CLR_INTEGER(buffer.updates)));
        for (int i = 0; i < buffer.resized_groups; i++) {
            clr_group_report group = clr_driver_resized_group(p->driver, b, i);
            clr_recorder_add(p->recorder, CLR_ROW_BUFFER_CHANGE,
                             CLR_VALUES(CLR_STRING(buffer.name), CLR_INTEGER(group.position),
                                        CLR_INTEGER(task), CLR_STRING(group.label), CLR_INTEGER(group.size),
                                        CLR_INTEGER(group.resizes)));
        }
    }
    clr_recorder_offer_commit(p->recorder);
}

/* The run's settings as an experiment of one seed. */
static const char *config_of(clr_context *context, const clr_run *run)
{
    clr_origin origin = run->settings->origin;
    clr_value *seed = clr_value_text(context, clr_format(context, "%d", run->seed), origin);
    clr_value *seeds = clr_value_new(context, CLR_LIST, origin),
              *config = clr_value_new(context, CLR_MAP, origin);
    seed->type = CLR_LITERAL;
    clr_value_add(context, seeds, NULL, seed);
    clr_value_add(context, config, "name", clr_value_text(context, run->experiment, origin));
    clr_value_add(context, config, "seeds", seeds);
    if (run->modules->count > 0)
        clr_value_add(context, config, "modules", run->modules);
    for (int i = 0; i < run->settings->count; i++)
        clr_value_add(context, config, run->settings->entries[i].key, run->settings->entries[i].value);
    return clr_to_json(context, clr_standalone_settings(context, run, config), true);
}

/* Sets the facts too. */
static clr_device *open_device(performance *p)
{
    const clr_run *run = p->run;
    const clr_session *session = p->session;
    clr_device *device = clr_open_device(p->context, clr_session_device(session, run->settings));
    p->facts =
        (clr_run_facts){.key = run->key.hex,
                        .experiment = run->experiment,
                        .method = run->method,
                        .seed = run->seed,
                        .dataset = run->data->name,
                        .device = device->kind,
                        .config = config_of(p->context, run),
                        .task_count = p->tasks,
                        .data_checksum = run->data->checksum.hex,
                        .build = clr_build_description(),
                        .hardware = device->hardware,
                        .kernels = device->kernels,
                        .threads = session->device.cpu.threads,
                        .variant = run->variant,
                        .tuned = run->tuned,
                        .recipe = run->recipe.hex,
                        .foreign_bytes = session->foreign_bytes,
                        .is_trial = run->is_trial,
                        .setting = clr_value_get(clr_value_get(run->settings, "scenario"), "setting")->text,
                        .is_replacement = p->replaced != 0,
                        .one_test_set = p->stream->one_test_set,
                        .objective = clr_objective_of(run->data)->name};
    return device;
}

static void make_driver(performance *p, clr_device *device)
{
    p->driver = clr_run_driver(p->context, p->session, p->run, p->stream, device,
                               (clr_observer){record_metric, after_step, p});
    p->learning = clr_driver_describe(p->driver);
    if (p->learning.train->keep_weights && !p->run->is_trial)
        clr_driver_may_go_on(p->driver);
    clr_pass_watcher watcher = {.warn = note_once, .listener = p};
    if (p->learning.starting_weights)
        watcher = (clr_pass_watcher){note_once, note_once, report_features, stop_if_overdue, p};
    clr_driver_watch_passes(p->driver, watcher);
}

static void load(void *argument)
{
    performance *p = argument;
    clr_context *scope = clr_context_child(p->context);
    clr_archive archive = clr_checkpoint_read(scope, p->checkpoint, p->run->key.hex);
    make_driver(p, open_device(p));
    clr_driver_load(p->driver, &archive);
    archive_progress(p, &archive);
    p->recorder = clr_recorder_resume(p->context, p->database, &p->facts, &archive);
    clr_archive_require(&archive, archive.at == archive.size);
    if (p->replaced && clr_recorder_has_moved(p->recorder))
        clr_fail(p->context, CLR_BAD_INPUT, "it is from another build or processor");
    clr_context_free(scope);
}

/* Says whether the run is now where its checkpoint left it. With --force only a replacement goes on. */
static bool resume(performance *p)
{
    if ((p->session->force && !p->replaced) || access(p->checkpoint, F_OK) != 0)
        return false;
    performance attempt = *p;
    p->context = clr_context_child(attempt.context);
    clr_status status = clr_try(p->context, load, p);
    if (status != CLR_OK) {
        clr_context_free(p->context);
        *p = attempt;
    }
    const char *name = p->run->name;
    if (status == CLR_OK)
        clr_progress_note(&p->session->progress, clr_format(p->context, "%s: resuming after step %lld", name,
                                                            (long long)clr_driver_where(p->driver).step));
    else if (status == CLR_INTERRUPTED)
        clr_check_stop(p->context);
    else if (status == CLR_BAD_INPUT || p->replaced)
        clr_progress_warn(&p->session->progress,
                          clr_format(p->context,
                                     "%s: starting again, as the checkpoint %s cannot be used: %s", name,
                                     p->checkpoint, clr_error(p->context)));
    else
        clr_fail(p->context, CLR_FAILED, "cannot resume from %s: %s. --force starts again", p->checkpoint,
                 clr_error(p->context));
    if (status == CLR_OK && clr_recorder_has_moved(p->recorder))
        clr_progress_warn(
            &p->session->progress,
            clr_format(
                p->context,
                "%s: began with another build or processor, so its bits may differ from an unbroken run's",
                name));
    return status == CLR_OK;
}

static void start(performance *p)
{
    clr_checkpoint_remove(p->context, p->checkpoint);
    clr_device *device = open_device(p);
    p->recorder = clr_recorder_new(p->context, p->database, &p->facts);
    p->report->has_row = true;
    record_stream(p);
    make_driver(p, device);
}

/* Between tasks, and before the first. */
static void test_and_record(performance *p)
{
    clr_driver_position now = clr_driver_where(p->driver);
    evaluate(p, now.learnt);
    if (now.learnt > 0)
        record_task(p, now.learnt);
    double start = clr_seconds();
    if (now.learnt < now.last)
        clr_measure_before(p->tester, CLR_MAX(now.learnt + 1, now.first));
    p->eval_seconds += clr_seconds() - start;
}

static void perform(void *argument)
{
    performance *p = argument;
    const clr_run *run = p->run;
    p->stream = clr_run_stream(p->context, run);
    p->replaced = p->session->force ? clr_finished_run(p->database, run->key.hex) : 0;
    p->checkpoint = clr_checkpoint_path(p->context, p->database, run->key.hex, p->replaced != 0);
    const clr_value *first_tasks = clr_value_get(clr_value_get(run->settings, "validation"), "tasks");
    p->report->tasks = p->tasks = first_tasks ? (int)first_tasks->number : p->stream->task_count;
    if (!resume(p))
        start(p);
    p->report->has_row = true;
    p->tester = clr_tester_new(p->context, p->driver, p->recorder);
    clr_driver_stop_after(p->driver, p->tasks);
    schedule_checkpoint(p);
    if (!clr_driver_where(p->driver).in_task)
        test_and_record(p);
    while (clr_driver_learn(p->driver, &p->cost)) {
        p->tested = 0;
        if (p->learning.evaluate->every) /* a test that follows at this step would give the same measures */
            test_anytime(p, !is_test_due(p, clr_driver_where(p->driver).learnt));
        test_and_record(p);
    }
    clr_require_same_files(p->context, run->data);
    p->weights_hash = clr_driver_weights_hash(p->driver);
    if (p->learning.train->keep_weights && !run->is_trial) {
        clr_safetensors file = clr_driver_weights_file(p->context, p->driver);
        clr_archive learner = clr_driver_can_open_up(p->driver) /* or else an export trains it again */
                                  ? clr_learner_of_run(p->context, p->session, run, p->driver)
                                  : (clr_archive){0};
        clr_recorder_keep_weights(p->recorder, file.bytes, file.size);
        clr_recorder_keep_learner(p->recorder, learner.bytes, learner.at);
    }
}

static const char *status_name(clr_status status)
{
    return status == CLR_OK            ? "finished"
           : status == CLR_DIVERGED    ? "diverged"
           : status == CLR_INTERRUPTED ? "interrupted"
                                       : "failed";
}

static void record_end(void *argument)
{
    const performance *p = argument;
    clr_recorder_end(p->recorder, status_name(p->status), p->error ? NULL : p->weights_hash.hex, p->error);
    if (p->status == CLR_OK || p->status == CLR_DIVERGED)
        clr_checkpoint_remove(p->context, p->checkpoint);
}

/* The first that the run has. */
static const char *final_score(const performance *p)
{
    const clr_objective *objective = clr_objective_of(p->stream->data);
    const char *const columns[] = {clr_measure_names[objective->main_measure], objective->online_measure,
                                   objective->has_targets ? "learning_score" : "learning_accuracy"};
    for (int i = 0; i < CLR_COUNT(columns); i++) {
        double value = clr_run_score(p->database, clr_recorder_run_id(p->recorder), columns[i]);
        if (!isnan(value))
            return clr_measured_text(p->context, clr_measure_for(p->context, columns[i], objective), value);
    }
    return "finished";
}

clr_status clr_perform_run(clr_session *session, clr_database *database, const clr_run *run,
                           clr_run_report *report)
{
    clr_context *context = clr_context_child(session->context);
    performance p = {
        .session = session, .context = context, .database = database, .run = run, .report = report};
    double started_at = clr_seconds();
    p.status = clr_try(p.context, perform, &p);
    p.error = p.status == CLR_OK ? NULL : clr_format(p.context, "%s", clr_error(p.context));
    clr_status recording = p.recorder ? clr_try(p.context, record_end, &p) : CLR_OK;
    if (recording != CLR_OK && !p.error) {
        p.status = recording == CLR_INTERRUPTED ? CLR_INTERRUPTED : CLR_FAILED;
        p.error = clr_error(p.context);
    }
    const char *name = run->name;
    if (p.status == CLR_OK)
        clr_progress_finished(&session->progress,
                              clr_format(p.context, "%s: %s in %.1f s (run id %lld)", name, final_score(&p),
                                         clr_seconds() - started_at,
                                         (long long)clr_recorder_run_id(p.recorder)));
    else if (p.status != CLR_INTERRUPTED)
        clr_progress_failure(&session->progress, name, status_name(p.status), p.error);
    if (p.status != CLR_OK && p.replaced) {
        char kept[64]; /* memory may be what it lacked */
        snprintf(kept, sizeof kept, "the finished run %lld stays", (long long)p.replaced);
        clr_progress_failure(&session->progress, name, "not replaced", kept);
    }
    clr_context_free(context);
    return p.status;
}
