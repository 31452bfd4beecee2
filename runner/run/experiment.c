/* An experiment in stages: the trials, the choice of winners, the final runs, and the results. */
#include "results/deletion.h"
#include "results/recorder.h"
#include "run/checkpoint.h"
#include "run/printing.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    clr_session *session;
    const clr_experiment *experiment;
    clr_cell *cells;
    bool has_known, has_advised;
} sweep;

static bool is_ours(const clr_session *session, int index)
{
    return !session->shards || index % session->shards == session->shard;
}

static void add_run(const sweep *s, clr_run_list *list, clr_run *run)
{
    CLR_RESERVE(s->session->context, list->items, list->capacity, list->count + 1);
    list->items[list->count++] = run;
}

/* Of the cells that have their settings, or of all. */
static clr_run_list our_finals(const sweep *s, bool of_all)
{
    clr_run_list finals = {0};
    int seeds = s->experiment->seed_count;
    for (int i = 0; !s->session->trials_only && i < s->experiment->method_count * seeds; i++)
        if (is_ours(s->session, i) && (of_all || s->cells[i / seeds].winner >= 0))
            add_run(s, &finals, &s->cells[i / seeds].finals[i % seeds]);
    return finals;
}

static bool has_our_final(const sweep *s, int cell)
{
    bool found = false;
    for (int i = 0; i < s->experiment->seed_count; i++)
        found |= is_ours(s->session, cell * s->experiment->seed_count + i);
    return found;
}

/* A winner needs all of its cell's trials. Only a stage of trials alone can share them out. */
static clr_run_list our_trials(const sweep *s)
{
    clr_run_list trials = {0};
    for (int m = 0, index = 0; m < s->experiment->method_count; m++) {
        const clr_method *method = s->cells[m].method;
        bool needed = has_our_final(s, m);
        for (int i = 0; i < method->candidate_count * method->trial_seeds; i++)
            if (s->session->trials_only ? is_ours(s->session, index++) : needed)
                add_run(s, &trials, &s->cells[m].trials[i]);
    }
    return trials;
}

/* A tuned method's recipe is known only once it has a winner. */
static clr_names known_recipes(clr_context *context, const clr_cell *cells, int count, bool of_tuned)
{
    clr_names recipes = {0};
    for (const clr_cell *cell = cells; cell < cells + count; cell++)
        if (cell->winner >= 0 && (cell->method->trial_seeds > 0) == of_tuned)
            clr_names_add(context, &recipes, cell->finals->recipe.hex);
    return recipes;
}

void clr_record_experiment(clr_session *session, const clr_experiment *experiment, const clr_cell *cells)
{
    clr_context *scope = clr_context_child(session->context);
    clr_planned_cell *planned = CLR_NEW(scope, clr_planned_cell, experiment->method_count);
    for (int m = 0; m < experiment->method_count; m++) {
        const clr_method *method = &experiment->methods[m];
        planned[m] = (clr_planned_cell){method->label, method->candidates->variant, method->position};
    }
    clr_database *database = clr_database_open(scope, session->database_path, true);
    session->database = clr_pin_database(session->context, database);
    session->last_old_id = clr_execute(database, "SELECT max(id) FROM runs", NULL);
    clr_record_plan(database, (clr_plan){experiment->name, planned, experiment->method_count,
                                         experiment->seeds, experiment->seed_count, experiment->is_whole,
                                         known_recipes(scope, cells, experiment->method_count, false)});
    for (int m = 0; m < experiment->method_count; m++) {
        const clr_method *method = &experiment->methods[m];
        for (int c = 0; c < method->candidate_count; c++) {
            clr_rename_variant(database, cells[m].recipes[c].hex, method->candidates[c].variant);
            if (method->trial_seeds > 0)
                clr_rename_variant(database, cells[m].trials[c * method->trial_seeds].recipe.hex,
                                   method->candidates[c].variant);
        }
    }
    clr_context_free(scope);
}

/* A trial that diverged has its answer: it would do so again, in every shard that needs it. */
static clr_run_state stored_state(clr_database *database, clr_run *run)
{
    int64_t id = clr_finished_run(database, run->key.hex);
    if (id && run->is_trial)
        run->score = clr_run_score(database, id, clr_tuning_metric(run));
    if (id)
        return CLR_RUN_FINISHED;
    const char *sql = "SELECT 1 FROM runs WHERE key = ? AND status = 'diverged'";
    bool lost = run->is_trial && clr_execute(database, sql, CLR_VALUES(CLR_STRING(run->key.hex)));
    return lost ? CLR_RUN_DIVERGED : CLR_RUN_TO_DO;
}

/* For a run that this command has finished, and that the database lacks. */
static void require_deleted(clr_database *database, const clr_run *run)
{
    if (!clr_was_deleted(database, run->key.hex))
        clr_fail(database->context, CLR_FAILED,
                 "%s: has lost the run %s, which finished a while ago. The file was overwritten, or another "
                 "program deleted the run; the same command does it again",
                 database->path, run->name);
}

/* A kill may have come between the run's last commit and the removal. */
static void remove_spent_checkpoint(clr_context *context, const clr_database *database, const clr_run *run)
{
    clr_context *scope = clr_context_child(context);
    const char *path = clr_checkpoint_path(scope, database, run->key.hex, false);
    if (access(path, F_OK) == 0)
        clr_checkpoint_remove(scope, path);
    clr_context_free(scope);
}

/* Sets the score of each finished trial, and returns those that are still to do. */
static clr_run_list find_unfinished(const sweep *s, clr_run_list runs)
{
    clr_session *session = s->session;
    clr_context *scope = clr_context_child(session->context);
    session->any_failed |= clr_database_is_gone(session->database);
    clr_database *own = clr_database_reopen(scope, session->database);
    clr_database *known =
        s->has_known && runs.count > 0 ? clr_database_open(scope, session->known_path, false) : NULL;
    clr_run_list unfinished = {0};
    int deleted = 0;
    for (int i = 0; i < runs.count; i++) {
        clr_run *run = runs.items[i];
        clr_run_state state = stored_state(own, run);
        if (state != CLR_RUN_TO_DO)
            remove_spent_checkpoint(scope, own, run);
        else if (known)
            state = stored_state(known, run);
        if (state == CLR_RUN_TO_DO && run->state == CLR_RUN_FINISHED) {
            require_deleted(own, run);
            deleted++;
        } else if (state == CLR_RUN_TO_DO) {
            add_run(s, &unfinished, run);
        } else if (run->state == CLR_RUN_TO_DO || state == CLR_RUN_FINISHED) {
            run->state = state; /* a finished run stands, though its replacement failed */
        }
        session->any_failed |= state == CLR_RUN_DIVERGED;
    }
    if (deleted > 0)
        clr_progress_note(
            &session->progress,
            clr_format(scope, "`clrun delete` has removed %d of the runs that had finished", deleted));
    clr_context_free(scope);
    return unfinished;
}

/* Nothing may have been merged into it yet, but a file that is there must be a database. */
static bool check_known(clr_session *session)
{
    if (access(session->known_path, F_OK) != 0) {
        clr_progress_warn(&session->progress,
                          clr_format(session->context, "--known %s: %s; no run is skipped on its account",
                                     session->known_path, strerror(errno)));
        return false;
    }
    clr_context *scope = clr_context_child(session->context);
    clr_database_open(scope, session->known_path, false);
    clr_context_free(scope);
    return true;
}

/* The first run that needs it speaks for all. */
static void advise_on_testing(clr_session *session, clr_run_list runs)
{
    for (int i = 0; i < runs.count; i++) {
        const clr_run *run = runs.items[i];
        const char *advice = clr_advice_on_testing(session->context, run->workload);
        if (advice) {
            clr_progress_warn(&session->progress, clr_format(session->context, "%s: %s", run->name, advice));
            return;
        }
    }
}

/* `later` runs of another stage count towards the progress. */
static void do_stage(sweep *s, clr_run_list runs, const char *kind, int later)
{
    clr_session *session = s->session;
    clr_run_list to_do = session->force ? runs : find_unfinished(s, runs);
    if (to_do.count < runs.count)
        clr_progress_note(&session->progress,
                          clr_format(session->context,
                                     "skipping %d of %d %s, which are finished; --force repeats them",
                                     runs.count - to_do.count, runs.count, kind));
    if (!s->has_advised)
        advise_on_testing(session, to_do);
    session->runs_to_do = session->runs_done + to_do.count + later;
    clr_run_jobs(session, to_do.items, to_do.count);
    find_unfinished(s, to_do);
}

/* A long table leaves no room for the winners, which say this too. */
static void note_online_tuning(clr_session *session, clr_run_list trials)
{
    for (int i = 0; i < trials.count; i++) {
        if (clr_is_online_trial(trials.items[i])) {
            clr_progress_note(&session->progress,
                              clr_format(session->context, "trials are judged online, %s",
                                         clr_tuning_basis(session->context, trials.items[i])));
            return;
        }
    }
}

static void choose_winners(const sweep *s)
{
    for (int m = 0; !s->session->trials_only && m < s->experiment->method_count; m++) {
        clr_cell *cell = &s->cells[m];
        if (cell->winner < 0 && has_our_final(s, m) && !clr_choose_winner(s->session, s->experiment, cell))
            clr_progress_warn(&s->session->progress,
                              clr_format(s->session->context,
                                         "%s: not run, as tuning has no winner: a trial failed, or all "
                                         "diverged or lack the measure",
                                         cell->method->title));
    }
    clr_context *scope = clr_context_child(s->session->context);
    clr_names winners = known_recipes(scope, s->cells, s->experiment->method_count, true);
    clr_record_plan(clr_database_reopen(scope, s->session->database), (clr_plan){.recipes = winners});
    clr_context_free(scope);
}

void clr_run_experiment(clr_session *session, const clr_experiment *experiment)
{
    for (int i = 0; i < experiment->warnings.count; i++)
        clr_progress_warn(&session->progress, experiment->warnings.items[i]);
    sweep s = {.session = session, .experiment = experiment, .cells = clr_plan_cells(session, experiment)};
    s.has_known = session->known_path && check_known(session);
    clr_run_list trials = our_trials(&s), finals = our_finals(&s, true);
    if (session->mode != CLR_CHECK_SETTINGS)
        note_online_tuning(session, trials);
    s.has_advised = session->mode != CLR_TRAIN || trials.count > 0; /* as the trials may take long */
    if (s.has_advised)
        advise_on_testing(session, finals);
    if (session->mode != CLR_TRAIN) {
        clr_run_list all = trials;
        for (int i = 0; i < finals.count; i++)
            add_run(&s, &all, finals.items[i]);
        clr_print_dry_run(session, all, trials.count);
        return;
    }
    clr_record_experiment(session, experiment, s.cells);
    clr_progress_start(&session->progress);
    do_stage(&s, trials, "trials", finals.count);
    choose_winners(&s);
    clr_run_list settled = our_finals(&s, false);
    do_stage(&s, settled, "runs", 0);
    for (int i = 0; i < settled.count; i++)
        clr_progress_tell(&session->progress, "run", settled.items[i]->key.hex);
    if (session->shards || session->trials_only || session->known_path)
        clr_print_count(session, experiment, s.cells, session->trials_only ? trials : finals);
    else
        clr_print_outcome(session, experiment, s.cells);
}
