#include "run/printing.h"

#include "config/writer.h"
#include "host/environment.h"
#include "report/statistics/summary.h"
#include "report/tables/table.h"
#include "report/terminal/comparison.h"
#include "report/terminal/memory.h"
#include "report/terminal/model.h"
#include "results/recorder.h"
#include "run/diagnosis.h"

#include <limits.h>
#include <string.h>

enum { MOST_ESTIMATES = 50, LINES_OF_A_SCREEN = 30, LINES_AROUND_THE_TABLE = 5 };

/* Says whether no earlier run had this data and these settings, each of which is KEY or SECTION.KEY. */
static bool is_new(clr_lookup *seen, const clr_run *run, const char *settings)
{
    clr_context *scope = clr_context_child(seen->context);
    clr_hash hash = run->data->checksum;
    clr_names paths = clr_names_split(scope, settings, " ");
    for (int i = 0; i < paths.count; i++)
        hash = clr_hash_text(hash,
                             clr_to_json(scope, clr_setting_at(scope, run->settings, paths.items[i]), true));
    clr_context_free(scope);
    return (*clr_number_for(seen, hash.hex))++ == 0;
}

static void show_models(const clr_session *session, clr_run_list runs)
{
    clr_context *context = session->context;
    clr_lookup networks = {.context = context}, needs = {.context = context};
    for (int r = 0, shown = 0; r < runs.count; r++) {
        const clr_run *run = runs.items[r];
        bool repeats = r > 0 && run->settings == runs.items[r - 1]->settings;
        if (repeats ||
            !is_new(&needs, run,
                    "model scenario optimizer.name train.batch train.recompute evaluate.batch strategy"))
            continue;
        if (shown++ == MOST_ESTIMATES) {
            printf("\nMemory is estimated for the first %d settings only; --only chooses others.\n",
                   MOST_ESTIMATES);
            break;
        }
        bool has_new_layers = is_new(&networks, run, "model scenario");
        clr_context *scope = clr_context_child(context);
        const clr_stream *stream = clr_run_stream(scope, run);
        clr_write_plain_lines(
            stdout, clr_format(scope, "\n%s %s:\n", has_new_layers ? "The network of" : "For", run->name));
        if (has_new_layers)
            (session->lists_sites ? clr_print_sites : clr_print_layers)(
                scope, clr_network_for(scope, session->registry, run->settings, stream), stream->data,
                stdout);
        if (!session->lists_sites)
            clr_print_memory(scope, run->name, session->registry, run->settings, stream,
                             clr_session_device(session, run->settings), stdout);
        clr_context_free(scope);
    }
    putchar('\n');
}

void clr_print_dry_run(const clr_session *session, clr_run_list runs, int trials)
{
    static const char *const header[] = {"experiment", "method", "seed",     "dataset",
                                         "scenario",   "model",  "optimizer"};
    enum { FIRST_SECTION = 3 };
    clr_context *context = session->context;
    clr_printer *printer = clr_printer_new(context, stdout, CLR_AS_TEXT, CLR_COUNT(header));
    for (int i = 0; i < CLR_COUNT(header); i++)
        clr_print_text(printer, header[i]);
    for (int r = 0; r < runs.count; r++) {
        const clr_run *run = runs.items[r];
        clr_print_text(printer, run->experiment);
        clr_print_text(printer,
                       clr_format(context, "%.*s", (int)(strrchr(run->name, ',') - run->name), run->name));
        clr_print_figure(printer, clr_format(context, "%d", run->seed));
        for (int i = FIRST_SECTION; i < CLR_COUNT(header); i++)
            clr_print_text(printer, clr_value_get(clr_value_get(run->settings, header[i]), "name")->text);
    }
    clr_printer_end(printer);
    if (session->mode == CLR_CHECK_ALL)
        show_models(session, runs);
    printf("%d run%s; the settings%s are valid.%s Nothing was trained.\n", runs.count,
           runs.count == 1 ? "" : "s", session->mode == CLR_CHECK_ALL ? " and the data" : "",
           trials ? clr_format(context, " Trials are %d of the runs.", trials) : "");
}

static bool has_winner(const clr_cell *cell)
{
    return cell->method->trial_seeds && cell->winner >= 0;
}

static void print_winners(const clr_session *session, const clr_experiment *experiment, const clr_cell *cells)
{
    bool any = false;
    for (const clr_cell *cell = cells; cell < cells + experiment->method_count; cell++) {
        if (!has_winner(cell))
            continue;
        const char *metric = clr_tuning_metric(cell->trials);
        const char *score =
            strcmp(metric, "accuracy") == 0
                ? clr_format(session->context, "%.2f%%", 100 * cell->score)
                : clr_measured_text(session->context,
                                    clr_measure_for(session->context, metric, &clr_objective_class),
                                    cell->score);
        clr_write_plain(stdout, clr_format(session->context, "%s: tuning chose %s (%s %s)",
                                           cell->method->title, cell->finals->tuned, score,
                                           clr_tuning_basis(session->context, cell->trials)));
        putchar('\n');
        any = true;
    }
    fputs(any ? "\n" : "", stdout);
}

static const char *departure_of(clr_context *context, const clr_cell *cell)
{
    if (cell->method->leaves_protocol)
        return "the command line changes the settings that the published figure is for";
    const clr_value *asked = cell->method->candidates[CLR_MAX(cell->winner, 0)].settings;
    return strcmp(clr_setting_at(context, asked, "dataset.name")->text, cell->finals->data->name) != 0
               ? "a fallback stands in for the dataset that the published figure is for"
               : NULL;
}

static clr_method_runs method_runs(clr_database *database, const clr_cell *cell, const int64_t *ids,
                                   int seeds)
{
    const clr_run *runs = cell->finals;
    const struct clr_evaluate_settings *evaluate =
        clr_bind(database->context, clr_evaluate_options, clr_value_get(runs->settings, "evaluate"));
    bool is_long = runs->workload.tasks > CLR_MOST_TASKS_IN_A_MATRIX,
         tests_little = evaluate->tasks >= CLR_CURRENT_TASK;
    return (clr_method_runs){cell->method->title,
                             ids,
                             seeds,
                             clr_value_get(runs->settings, "published"),
                             departure_of(database->context, cell),
                             .tuned = has_winner(cell) ? runs->tuned : NULL,
                             .has_matrix = !tests_little && !(is_long && runs->workload.has_one_test_set),
                             .shows_online = is_long || tests_little || evaluate->online,
                             .may_lack_online = (is_long || tests_little) &&
                                                !clr_allows_further_passes(evaluate) &&
                                                !runs->workload.trains_once};
}

/* What comes before the table: all of it on request, and otherwise what fits a screen with the table. */
static void print_details(const clr_session *session, clr_database *database,
                          const clr_experiment *experiment, const clr_cell *cells,
                          const clr_method_runs *methods)
{
    int count = experiment->method_count, winners = 0;
    int room = session->shows_matrices   ? INT_MAX
               : session->progress.quiet ? 0
                                         : LINES_OF_A_SCREEN - LINES_AROUND_THE_TABLE - count;
    for (int m = 0; m < count; m++) {
        winners += has_winner(&cells[m]);
        if (session->shows_matrices && methods[m].has_matrix)
            clr_print_matrix(database, methods[m], clr_is_terminal(stdout) && !clr_variable("NO_COLOR", NULL),
                             stdout);
    }
    room -= clr_print_curves(database, methods, count, room, stdout);
    if (winners < room)
        print_winners(session, experiment, cells);
}

void clr_print_outcome(const clr_session *session, const clr_experiment *experiment, const clr_cell *cells)
{
    clr_context *context = session->context;
    clr_database *database = clr_database_reopen(context, session->database);
    int count = experiment->method_count, seeds = experiment->seed_count;
    clr_method_runs *methods = CLR_NEW(context, clr_method_runs, count);
    clr_names datasets = {0};
    bool has_matrices = false;
    for (int m = 0; m < count; m++) {
        const clr_run *runs = cells[m].finals;
        int64_t *ids = CLR_NEW(context, int64_t, seeds);
        if (clr_names_find(datasets, runs->data->name) < 0)
            clr_names_add(context, &datasets, runs->data->name);
        for (int i = 0; i < seeds; i++)
            ids[i] = runs[i].state == CLR_RUN_FINISHED ? clr_finished_run(database, runs[i].key.hex) : 0;
        methods[m] = method_runs(database, &cells[m], ids, seeds);
        has_matrices |= methods[m].has_matrix;
    }
    print_details(session, database, experiment, cells, methods);
    bool quiet = session->progress.quiet;
    if (!quiet) {
        clr_write_plain(stdout, experiment->name);
        printf(", on %s; stored in %s\n", clr_names_join(context, datasets, " and "), session->database_path);
    }
    clr_print_comparison(database, methods, count, !quiet, stdout);
    if (!quiet && !session->shows_matrices && !session->force)
        puts(has_matrices ? "Add --matrices to see each task. Finished runs are not trained again."
                          : "`clrun table --by task` shows more of the stream.");
    clr_print_diagnoses(session, database, experiment, cells);
}

void clr_print_count(const clr_session *session, const clr_experiment *experiment, const clr_cell *cells,
                     clr_run_list runs)
{
    int finished = 0;
    for (int i = 0; i < runs.count; i++)
        finished += runs.items[i]->state == CLR_RUN_FINISHED;
    if (!session->progress.quiet)
        print_winners(session, experiment, cells);
    clr_write_plain(stdout, experiment->name);
    if (session->shards)
        printf(", shard %d/%d", session->shard, session->shards);
    printf(": %d of %d %s are finished; stored in %s\n", finished, runs.count,
           session->trials_only ? "trials" : "runs", session->database_path);
    clr_print_diagnoses(session, clr_database_reopen(session->context, session->database), experiment, cells);
}
