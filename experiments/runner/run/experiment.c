/* All runs of an experiment: check them, do those that are not finished, and print the results. */
#include "config/writer.h"
#include "loop/learner.h"
#include "report/comparison.h"
#include "report/table.h"
#include "results/recorder.h"
#include "run/session.h"

#include <stdlib.h>

void clr_session_check_stop(const clr_session *session)
{
    if (*session->stop)
        clr_fail(session->context, CLR_INTERRUPTED, "stopped by a signal");
}

clr_device_choice clr_session_device(const clr_session *session, const clr_value *settings)
{
    const clr_value *cuda = clr_value_get(settings, "cuda"), *cap = clr_value_get(settings, "device_memory");
    clr_device_choice device = session->device;
    if (device.plugin)
        device.cuda =
            (clr_cuda_options){.index = session->gpus.items[session->runs_done % session->gpus.count],
                               .memory = cap ? cap->number : 0,
                               .tf32 = clr_value_get(cuda, "tf32")->number != 0,
                               .no_graphs = clr_value_get(cuda, "graphs")->number == 0};
    return device;
}

/* Everything that decides a run's results, and nothing else: not threads, and not paths. */
static clr_hash key_of(const clr_session *session, clr_context *scope, const clr_run *run)
{
    clr_device_choice device = clr_session_device(session, run->settings);
    const char *const parts[] = {run->experiment,
                                 run->method,
                                 clr_to_json(scope, run->settings, false),
                                 clr_format(scope, "%d", run->seed),
                                 run->data->checksum.hex,
                                 !device.plugin     ? "cpu"
                                 : device.cuda.tf32 ? "cuda with tf32"
                                                    : "cuda"};
    clr_hash key = {""};
    for (int i = 0; i < CLR_COUNT(parts); i++)
        key = clr_hash_text(key, parts[i]);
    const clr_value *stack = clr_value_get(run->settings, "strategy");
    const clr_family *strategies = clr_registry_family(session->registry, "strategy");
    for (int i = 0; i < clr_stack_size(stack); i++)
        key = clr_hash_text(
            key, clr_format(scope, "%d", clr_component_of(strategies, clr_stack_member(stack, i))->revision));
    for (int i = 0; i < session->modules.count; i++)
        if (clr_uses_module(run->settings, &session->modules.items[i]))
            key = clr_hash_text(key, session->modules.items[i].hash.hex);
    return key;
}

/* Building the tasks and the network's layout finds whatever does not fit the data. */
static void check_against_data(const clr_session *session, clr_run *run)
{
    clr_session_check_stop(session);
    clr_context *scope = clr_context_child(session->context);
    clr_network_for(
        scope, run->settings,
        clr_stream_new(scope, clr_value_get(run->settings, "scenario"), run->data, (uint64_t)run->seed));
    run->key = key_of(session, scope, run);
    clr_context_free(scope);
}

static const clr_value *modules_of(const clr_session *session, const clr_value *settings)
{
    clr_value *paths = clr_value_new(session->context, CLR_LIST, settings->origin);
    for (const clr_module *module = session->modules.items;
         module < session->modules.items + session->modules.count; module++)
        if (clr_uses_module(settings, module))
            clr_value_add(session->context, paths, NULL,
                          clr_value_text(session->context, module->path, settings->origin));
    return paths;
}

/* [methods, seeds] */
static clr_run *plan_runs(clr_session *session, const clr_experiment *experiment)
{
    clr_context *context = session->context;
    clr_run *runs = CLR_NEW(context, clr_run, experiment->method_count * experiment->seed_count),
            *next = runs;
    for (const clr_method *method = experiment->methods;
         method < experiment->methods + experiment->method_count; method++) {
        if (method->misleading)
            clr_progress_warn(
                &session->progress,
                clr_format(context, "the method '%s' does not use that strategy; to use it, add strategy: %s",
                           method->label, method->label));
        clr_run run = {.experiment = experiment->name,
                       .method = method->label,
                       .settings = method->settings,
                       .modules = modules_of(session, method->settings)};
        if (session->mode != CLR_CHECK_SETTINGS) {
            const clr_value *dataset = clr_value_get(run.settings, "dataset");
            run.data = clr_session_dataset(session, &dataset);
            run.settings = clr_value_with(context, run.settings, "dataset", dataset);
        }
        for (int i = 0; i < experiment->seed_count; i++) {
            run.seed = experiment->seeds[i];
            if (run.data)
                check_against_data(session, &run);
            *next++ = run;
        }
    }
    return runs;
}

static const char *name_of(const clr_run *run, const char *section)
{
    return clr_value_get(clr_value_get(run->settings, section), "name")->text;
}

static void list_runs(const clr_session *session, const clr_run *runs, int count)
{
    static const char *const header[] = {"experiment", "method", "seed",     "dataset",
                                         "scenario",   "model",  "optimizer"};
    enum { FIRST_SECTION = 3 };
    clr_printer *printer = clr_printer_new(session->context, stdout, CLR_AS_TEXT, CLR_COUNT(header));
    for (int i = 0; i < CLR_COUNT(header); i++)
        clr_print_text(printer, header[i]);
    for (const clr_run *run = runs; run < runs + count; run++) {
        clr_print_text(printer, run->experiment);
        clr_print_text(printer, run->method);
        clr_print_figure(printer, clr_format(session->context, "%d", run->seed));
        for (int i = FIRST_SECTION; i < CLR_COUNT(header); i++)
            clr_print_text(printer, name_of(run, header[i]));
    }
    clr_printer_end(printer);
    printf("%d run%s; the settings%s are valid. Nothing was trained.\n", count, count == 1 ? "" : "s",
           session->mode == CLR_CHECK_ALL ? " and the data" : "");
}

static void find_finished(clr_session *session, clr_run *runs, int count)
{
    for (clr_run *run = runs; run < runs + count; run++) {
        run->id = session->force ? 0 : clr_finished_run(session->database, run->key.hex);
        run->finished = run->id != 0;
        session->runs_to_do += !run->finished;
    }
    if (session->runs_to_do < count)
        clr_progress_note(&session->progress,
                          clr_format(session->context,
                                     "skipping %d of %d runs, which are finished; --force repeats them",
                                     count - session->runs_to_do, count));
}

static void print_results(const clr_session *session, const clr_experiment *experiment, const clr_run *runs)
{
    clr_method_runs *methods = CLR_NEW(session->context, clr_method_runs, experiment->method_count);
    clr_names datasets = {0};
    const char *no_colour = getenv("NO_COLOR");
    for (int m = 0; m < experiment->method_count; m++) {
        int64_t *ids = CLR_NEW(session->context, int64_t, experiment->seed_count);
        if (clr_names_find(datasets, runs->data->name) < 0)
            clr_names_add(session->context, &datasets, runs->data->name);
        for (int i = 0; i < experiment->seed_count; i++)
            ids[i] = runs++->id;
        methods[m] = (clr_method_runs){experiment->methods[m].label, ids, experiment->seed_count,
                                       clr_value_get(experiment->methods[m].settings, "published")};
        clr_print_matrix(session->database, methods[m], clr_is_terminal(stdout) && !(no_colour && *no_colour),
                         stdout);
    }
    clr_write_plain(stdout, experiment->name);
    printf(", on %s; stored in %s\n", clr_names_join(session->context, datasets, " and "),
           session->database_path);
    clr_print_comparison(session->database, methods, experiment->method_count, stdout);
}

/* Says whether the run could be claimed. Another process may have finished it by now. */
static bool take_on(clr_session *session, clr_run *run, bool even_if_finished)
{
    if (!clr_claim_run(session->database, run->key.hex))
        return false;
    run->id = even_if_finished ? 0 : clr_finished_run(session->database, run->key.hex);
    run->finished = run->id != 0;
    if (run->finished)
        session->runs_to_do--;
    else
        clr_perform_run(session, run);
    clr_release_run(session->database, run->key.hex);
    clr_session_check_stop(session);
    return true;
}

static void wait_for(clr_session *session, clr_run *run)
{
    for (bool said = false; !take_on(session, run, false); said = true) {
        if (!said)
            clr_progress_note(&session->progress,
                              clr_format(session->context,
                                         "%s, seed %d: waiting for another process that has this run",
                                         run->method, run->seed));
        sqlite3_sleep(100);
        clr_session_check_stop(session);
    }
}

bool clr_run_experiment(clr_session *session, const clr_experiment *experiment)
{
    int count = experiment->method_count * experiment->seed_count;
    clr_run *runs = plan_runs(session, experiment);
    if (session->mode != CLR_TRAIN) {
        list_runs(session, runs, count);
        return true;
    }
    session->database = clr_database_open(session->context, session->database_path, true);
    find_finished(session, runs, count);
    clr_progress_start(&session->progress);
    /* Runs that another process has are left until the end. */
    bool *held = CLR_NEW(session->context, bool, count), all_finished = true;
    for (int i = 0; i < count; i++)
        held[i] = !runs[i].finished && !take_on(session, &runs[i], session->force);
    for (int i = 0; i < count; i++) {
        if (held[i])
            wait_for(session, &runs[i]);
        all_finished &= runs[i].finished;
    }
    print_results(session, experiment, runs);
    return all_finished;
}
