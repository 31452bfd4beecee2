/* Runs side by side, each in a child process. The children share the parent's data, which nobody writes, and
 * a crash ends one run only. The parent has started no threads and no GPU, and has no database open: none of
 * those survives a fork. */
#include "host/crashes.h"
#include "host/memory.h"
#include "host/processes.h"
#include "host/signals.h"
#include "results/locks.h"
#include "results/recorder.h"
#include "run/plan.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    pid_t process; /* 0 if the job is idle */
    clr_run *run;
    bool patient; /* waits for a run that another process has */
    int company;  /* the most runs that there have been at a time, with this one */
    /* From the child. */
    clr_run_report report;
    bool is_held, has_ended;
    clr_status status;
    double score; /* of a finished trial, which may be deleted before the others end */
    int signal;
    clr_crash crash;
} job;

typedef struct {
    clr_session *session;
    clr_run **queue; /* the runs, then those of them that another process had */
    int first_count, count, next;
    job *jobs; /* shared with the children */
    int job_count, cores;
    int most_busy; /* `job_count`, or fewer once memory has run out */
    job *killed;   /* to start again, before the queue's next */
    int killed_count;
    sigset_t mask;
} pool;

typedef struct {
    clr_session *session;
    job *job;
} errand;

static void claim_and_perform(void *argument)
{
    clr_session *session = ((errand *)argument)->session;
    job *j = ((errand *)argument)->job;
    const char *key = j->run->key.hex;
    session->context = clr_context_child(session->context);
    clr_database *database = clr_database_reopen(session->context, session->database);
    for (bool said = false; (j->is_held = !clr_claim_run(database, key)); said = true) {
        if (!j->patient)
            return;
        if (!said)
            clr_progress_note(&session->progress,
                              clr_format(session->context,
                                         "%s: waiting for another process that has this run", j->run->name));
        j->report.has_row = true;
        sqlite3_sleep(100);
        clr_check_stop(session->context);
    }
    /* What another process has done since this command began stands, even with --force. */
    const char *sql =
        "SELECT 1 + (status = 'diverged') FROM runs WHERE key = ?1 AND status IN ('finished', 'diverged')"
        " AND (id > ?2 OR (status = 'finished' AND NOT ?3))";
    int64_t done = clr_execute(database, sql,
                               CLR_VALUES(CLR_STRING(key), CLR_INTEGER(session->last_old_id),
                                          CLR_INTEGER(session->force && !j->patient)));
    j->status = done == 0   ? clr_perform_run(session, database, j->run, &j->report)
                : done == 1 ? CLR_OK
                            : CLR_DIVERGED;
    if (j->status == CLR_OK && j->run->is_trial)
        j->score = clr_run_score(database, clr_finished_run(database, key), clr_tuning_metric(j->run));
}

static _Noreturn void work(const pool *p, job *j, pid_t parent, int threads)
{
    clr_session *session = p->session;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
        _exit(EXIT_FAILURE);
    /* Of all that it has inherited, only its data is its own. */
    session->foreign_bytes = clr_peak_resident_bytes() - clr_dataset_bytes(j->run->data);
    clr_catch_signals(false); /* a terminal sends the signal to all, and the parent passes it on too */
    clr_catch_crashes(session->context, &j->crash);
    sigprocmask(SIG_SETMASK, &p->mask, NULL);
    session->progress.is_shared = true;
    session->device.cpu.threads = threads;
    if (session->device.plugin) {
        int turn = (int)(j - p->jobs) % session->gpus.count;
        session->device.cuda.index = session->gpus.items[turn];
        session->device.cuda.neighbours = (p->job_count - 1 - turn) / session->gpus.count;
    }
    clr_context *whole = session->context;
    /* No failure may get past this: the outer handlers are the parent's. */
    clr_status status = clr_try(whole, claim_and_perform, &(errand){session, j});
    if (status != CLR_OK && status != CLR_INTERRUPTED)
        clr_progress_failure(&session->progress, j->run->name, "failed", clr_error(whole));
    j->status = status == CLR_OK ? j->status : status;
    if (session->context != whole)
        clr_context_free(session->context);
    j->signal = clr_stop_signal();
    j->has_ended = true;
    exit(EXIT_SUCCESS);
}

static int busy_jobs(const pool *p)
{
    int busy = 0;
    for (int i = 0; i < p->job_count; i++)
        busy += p->jobs[i].process != 0;
    return busy;
}

static int waiting_runs(const pool *p)
{
    return p->killed_count + p->count - p->next;
}

/* One at a time, until it has its row, so that ids follow the order of the runs. */
static job *job_to_start(const pool *p)
{
    job *idle = NULL;
    for (job *j = p->jobs + p->job_count - 1; j >= p->jobs; j--) {
        if (j->process && !j->report.has_row)
            return NULL;
        idle = j->process ? idle : j;
    }
    bool has_room = idle && busy_jobs(p) < p->most_busy;
    return has_room && waiting_runs(p) > 0 && !clr_stop_signal() &&
                   !clr_database_is_gone(p->session->database)
               ? idle
               : NULL;
}

static void recall_data(void *run)
{
    clr_recall_dataset(((clr_run *)run)->data);
    clr_release_freed_memory();
}

static void start(pool *p, job *j)
{
    int side_by_side = CLR_MIN(p->most_busy, busy_jobs(p) + waiting_runs(p));
    int threads = p->session->threads ? p->session->threads : clr_default_threads(p->cores / side_by_side);
    if (p->killed_count > 0) {
        *j = p->killed[--p->killed_count];
    } else {
        *j = (job){.run = p->queue[p->next], .patient = p->next >= p->first_count};
        p->next++;
    }
    if (!clr_is_in_memory(j->run->data)) /* if this fails, the child fails alike and reports it */
        clr_try(p->session->context, recall_data, j->run);
    fflush(NULL);
    pid_t parent = getpid(), child = fork();
    if (child == 0)
        work(p, j, parent, threads);
    if (child < 0)
        clr_fail(p->session->context, CLR_FAILED, "cannot start a process: %s; use fewer --jobs",
                 strerror(errno));
    j->process = child;
    int busy = busy_jobs(p);
    for (job *other = p->jobs; other < p->jobs + p->job_count; other++)
        other->company = CLR_MAX(other->company, busy);
}

static void record_crash(const pool *p, const job *j, int status)
{
    clr_session *session = p->session;
    const clr_run *run = j->run;
    clr_context *scope = clr_context_child(session->context);
    const char *error = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL
                            ? "its process was killed; if memory ran out, use fewer --jobs"
                            : clr_crash_cause(scope, &j->crash, status);
    if (!error)
        error = clr_format(scope, "its process exited with status %d", WEXITSTATUS(status));
    clr_progress_failure(&session->progress, run->name, "failed",
                         clr_format(scope, "%s%s", error, j->crash.calls));
    clr_database *database = clr_database_reopen(scope, session->database);
    if (clr_claim_run(database, run->key.hex))
        clr_record_crash(database, run->key.hex, error);
    clr_context_free(scope);
}

/* SIGKILL is how Linux answers a lack of memory. Unless the user chose how many runs go side by side, the run
 * gets another try with half as many. Says whether it does. */
static bool try_with_fewer(pool *p, const job *j, int status)
{
    clr_session *session = p->session;
    if (!WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL || session->jobs || j->company < 2 ||
        clr_stop_signal())
        return false;
    p->most_busy = CLR_MIN(p->most_busy, j->company / 2);
    p->killed[p->killed_count++] = (job){.run = j->run, .patient = j->patient};
    clr_progress_warn(&session->progress,
                      clr_format(session->context,
                                 "%s: was killed, as when memory runs out; going on with %d at a time",
                                 j->run->name, p->most_busy));
    return true;
}

static void conclude(pool *p, job *j, int status)
{
    bool crashed = status != 0 || !j->has_ended;
    j->process = 0;
    if (j->signal)
        clr_request_stop(j->signal);
    if (try_with_fewer(p, j, status))
        return;
    if (j->is_held && !j->patient && !crashed) {
        p->queue[p->count++] = j->run;
        return;
    }
    p->session->runs_done++;
    j->run->state = crashed                     ? CLR_RUN_FAILED
                    : j->status == CLR_OK       ? CLR_RUN_FINISHED
                    : j->status == CLR_DIVERGED ? CLR_RUN_DIVERGED
                                                : CLR_RUN_FAILED;
    j->run->score = j->score;
    p->session->any_failed |= j->run->state != CLR_RUN_FINISHED;
    if (crashed)
        record_crash(p, j, status);
}

/* Cached features are computed once, so their time says nothing of the rest. Returns the job that is furthest
 * from having its own, or NULL if none lacks any. */
static const job *account_for_features(const pool *p)
{
    const job *furthest = NULL;
    double at_features = 0;
    for (const job *j = p->jobs; j < p->jobs + p->job_count; j++) {
        if (!j->process)
            continue;
        at_features += j->report.is_at_features;
        if (j->report.features_done < j->report.features_needed &&
            (!furthest || j->report.feature_seconds_left > furthest->report.feature_seconds_left))
            furthest = j;
    }
    clr_progress_set_aside(&p->session->progress, at_features / CLR_MAX(busy_jobs(p), 1),
                           furthest ? (double)furthest->report.feature_seconds_left : 0);
    return furthest;
}

static void show_progress(const pool *p)
{
    clr_session *session = p->session;
    const job *shown = account_for_features(p);
    double done = session->runs_done;
    for (const job *j = p->jobs; j < p->jobs + p->job_count; j++) {
        done += j->process ? j->report.millionths / 1e6 : 0;
        shown = j->process && !shown ? j : shown;
    }
    if (!shown || !clr_progress_is_due(&session->progress))
        return;
    char label[256], others[32] = "", task[48] = "", features[64] = "";
    if (busy_jobs(p) > 1)
        snprintf(others, sizeof others, " and %d more", busy_jobs(p) - 1);
    if (shown->report.task > 0)
        snprintf(task, sizeof task, ", task %d/%d", shown->report.task, shown->report.tasks);
    if (shown->report.features_done < shown->report.features_needed)
        snprintf(features, sizeof features, ", features %lld/%lld", (long long)shown->report.features_done,
                 (long long)shown->report.features_needed);
    snprintf(label, sizeof label, "run %d/%d%s%s%s: %s", session->runs_done + 1, session->runs_to_do, others,
             task, features, shown->run->name);
    clr_progress_show(&session->progress, label, done / session->runs_to_do);
}

/* Returns when a child has ended, a signal has come, or it is time to look again. */
static void watch(pool *p, const sigset_t *child_ended)
{
    show_progress(p);
    bool starting = waiting_runs(p) > 0 && busy_jobs(p) < p->most_busy;
    sigtimedwait(child_ended, NULL, &(struct timespec){0, starting ? 500000 : 50000000});
    for (job *j = p->jobs; j < p->jobs + p->job_count; j++) {
        int status = 0;
        if (j->process && waitpid(j->process, &status, WNOHANG) == j->process)
            conclude(p, j, status);
        if (j->process && clr_stop_signal())
            kill(j->process, clr_stop_signal());
    }
}

static void end_pool(void *resource)
{
    pool *p = resource;
    sigprocmask(SIG_SETMASK, &p->mask, NULL);
}

void clr_run_jobs(clr_session *session, clr_run *const *runs, int count)
{
    if (count == 0)
        return;
    sigset_t child_ended;
    sigemptyset(&child_ended);
    sigaddset(&child_ended, SIGCHLD);
    pool *p = clr_alloc_resource(session->context, sizeof *p, end_pool);
    *p = (pool){.session = session, .first_count = count, .count = count, .cores = clr_cpu_cores()};
    sigprocmask(SIG_BLOCK, &child_ended, &p->mask);
    p->queue =
        memcpy(CLR_NEW(session->context, clr_run *, 2 * count), runs, (size_t)count * sizeof(clr_run *));
    int usual =
        session->device.plugin ? session->gpus.count : CLR_MAX(1, p->cores / CLR_MAX(session->threads, 1));
    p->most_busy = p->job_count = CLR_MIN(count, session->jobs ? session->jobs : usual);
    p->jobs = clr_shared_memory(session->context, (size_t)p->job_count * sizeof(job));
    p->killed = CLR_NEW(session->context, job, p->job_count);
    if (!session->said)
        session->said = clr_shared_memory(session->context, CLR_MOST_SAID * sizeof *session->said);
    clr_release_freed_memory();
    for (job *j; (j = job_to_start(p)) || busy_jobs(p) > 0;) {
        if (j)
            start(p, j);
        else
            watch(p, &child_ended);
    }
    clr_free(p);
    clr_progress_clear(&session->progress);
    clr_check_stop(session->context);
}
