#include "run/plan.h"

#include "config/sections.h"
#include "config/writer.h"
#include "host/caches.h"
#include "host/signals.h"
#include "report/statistics/summary.h"
#include "run/files.h"
#include "run/key.h"
#include "stack.h"
#include "weights_files.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_SPARE_SEED = 1000000 };

clr_device_choice clr_session_device(const clr_session *session, const clr_value *settings)
{
    const clr_value *cuda = clr_value_get(settings, "cuda"), *cap = clr_value_get(settings, "device_memory");
    clr_device_choice device = session->device;
    device.cuda.memory = cap ? cap->number : 0;
    device.cuda.precision = clr_value_get(cuda, "bf16")->number != 0   ? CLR_BF16
                            : clr_value_get(cuda, "tf32")->number != 0 ? CLR_TF32
                                                                       : CLR_SINGLE;
    device.cuda.no_graphs = clr_value_get(cuda, "graphs")->number == 0;
    return device;
}

clr_stream *clr_run_stream(clr_context *context, const clr_run *run)
{
    clr_recall_dataset(run->data);
    return clr_stream_new(context, clr_value_get(run->settings, "scenario"),
                          clr_data_as_tested(context, run->settings, run->data), (uint64_t)run->seed);
}

static clr_feature_sharing feature_sharing(clr_context *context, const clr_modules *modules)
{
    clr_component_source *sources = CLR_NEW(context, clr_component_source, 2 * modules->count);
    int count = 0;
    for (const clr_module *module = modules->items; module < modules->items + modules->count; module++) {
        sources[count++] = (clr_component_source){module->model, module->hash.hex};
        sources[count++] = (clr_component_source){module->strategy, module->hash.hex};
    }
    return (clr_feature_sharing){clr_cache_place(context, CLR_FEATURE_CACHE), sources, count};
}

clr_driver *clr_run_driver(clr_context *context, const clr_session *session, const clr_run *run,
                           const clr_stream *stream, clr_device *device, clr_observer observer)
{
    clr_require_same_files(context, run->data);
    clr_require_planned_weights(context, run, NULL);
    clr_stream drawn = *stream; /* only now, as planning needs none of the values */
    drawn.data = clr_dataset_for_seed(context, stream->data, (uint64_t)run->seed);
    clr_driver *driver = clr_driver_new(clr_engine_new(context, device, (uint64_t)run->seed),
                                        session->registry, run->settings, &drawn, observer);
    clr_driver_facts facts = clr_driver_describe(driver);
    if (facts.starting_weights) /* whose file may have changed just now */
        clr_require_planned_weights(context, run, facts.starting_weights);
    if (facts.can_share_features)
        clr_driver_share_features(driver, feature_sharing(context, &session->modules));
    return driver;
}

static void require_libraries(clr_context *scope, const clr_cuda_plugin *gpu, const clr_network *network)
{
    const clr_requests *layers = &network->structure.layers;
    for (int i = 0; gpu && i < layers->count; i++) {
        const char *refusal =
            layers->items[i]->kind == CLR_ASKS_CONV ? gpu->refusal(&layers->items[i]->window) : NULL;
        if (refusal)
            clr_fail(scope, CLR_BAD_INPUT, "the model's layer %s: %s", layers->items[i]->name, refusal);
    }
}

/* Building the tasks and the network's layout finds whatever does not fit the data. */
static void check_against_data(clr_session *session, clr_run *run)
{
    clr_check_stop(session->context);
    clr_context *scope = clr_context_child(session->context);
    const clr_stream *stream = clr_run_stream(scope, run);
    require_libraries(scope, session->device.plugin,
                      clr_network_for(scope, session->registry, run->settings, stream));
    clr_augmentation_for(scope, clr_value_get(clr_value_get(run->settings, "train"), "augment"), run->data);
    const clr_value *tasks = clr_value_get(clr_value_get(run->settings, "validation"), "tasks");
    if (tasks && tasks->number > stream->task_count)
        CLR_REJECT(scope, tasks, "there are only %d tasks", stream->task_count);
    if (stream->untested_task && !run->is_trial && !session->has_noted_tests) {
        clr_progress_note(
            &session->progress,
            clr_format(scope, "%s: the task '%s' has no test examples, so all tasks share one test set",
                       run->data->name, stream->untested_task));
        session->has_noted_tests = true;
    }
    run->key = clr_run_key(scope, session, run);
    run->workload = clr_workload_of(scope, session->registry, run->settings, stream);
    clr_context_free(scope);
}

/* In the order of their hashes, so that the order of loading does not matter. */
static int by_hash(const void *a, const void *b)
{
    return strcmp(((const clr_module *)a)->hash.hex, ((const clr_module *)b)->hash.hex);
}

static const clr_value *modules_of(clr_context *scope, const clr_session *session, const clr_value *settings)
{
    clr_value *paths = clr_value_new(scope, CLR_LIST, settings->origin);
    for (const clr_module *module = session->modules.items;
         module < session->modules.items + session->modules.count; module++)
        if (clr_uses_module(settings, module))
            clr_value_add(scope, paths, NULL, clr_value_text(scope, module->path, settings->origin));
    return paths;
}

static const clr_value *built_in_setting(clr_context *context, const char *section, const char *options)
{
    const char *yaml = clr_format(context, "%s: {%s}", section, options);
    return clr_value_get(clr_settings_with(context, &clr_built_ins, yaml, (clr_names){0}), section);
}

static const clr_value *with_default_metric(clr_context *context, const clr_value *settings, const char *name)
{
    const clr_value *validation = clr_value_get(settings, "validation");
    if (clr_value_get(validation, "metric"))
        return settings;
    const clr_value *metric = clr_value_get(
        built_in_setting(context, "validation", clr_format(context, "metric: %s", name)), "metric");
    return clr_value_with(context, settings, "validation",
                          clr_value_with(context, validation, "metric", metric));
}

/* Whether the run's main measure is its online one. */
static bool is_judged_online(const clr_registry *registry, const clr_value *settings)
{
    const clr_value *stack = clr_value_get(settings, "strategy");
    for (int i = 0; i < clr_stack_size(stack); i++)
        if (clr_strategy_of(registry, clr_stack_member(stack, i))->trains_once)
            return false;
    double tasks = clr_value_get(clr_value_get(settings, "evaluate"), "tasks")->number;
    return tasks == CLR_CURRENT_TASK || tasks == CLR_NO_TASKS;
}

/* A trial keeps `validation`, less its seeds, and is tested once, at its end, unless it is judged online. A
 * final run has no use for `validation`. */
static const clr_value *settings_for(clr_context *context, const clr_registry *registry,
                                     const clr_value *settings, bool is_trial)
{
    if (!is_trial)
        return clr_value_with(context, settings, "validation", NULL);
    const char *online = clr_objectives[clr_objective_in(clr_value_get(settings, "dataset"))]->online_measure;
    if (is_judged_online(registry, settings))
        settings = with_default_metric(context, settings, online);
    const clr_value *validation =
        clr_value_with(context, clr_value_get(settings, "validation"), "seeds", NULL);
    const clr_value *metric = clr_value_get(validation, "metric");
    const clr_value *once = built_in_setting(
        context, "evaluate",
        metric && strcmp(metric->text, online) == 0 ? "tasks: none" : "tasks: seen, when: final");
    const clr_value *evaluate = clr_value_get(settings, "evaluate");
    once = clr_value_with(context, once, "batch", clr_value_get(evaluate, "batch"));
    once = clr_value_with(context, once, "online", clr_value_get(evaluate, "online"));
    return clr_value_with(context, clr_value_with(context, settings, "validation", validation), "evaluate",
                          once);
}

static const clr_objective *objective_of(const clr_run *run)
{
    return clr_objectives[clr_objective_in(clr_value_get(run->settings, "dataset"))];
}

const char *clr_tuning_metric(const clr_run *trial)
{
    const clr_value *metric = clr_value_get(clr_value_get(trial->settings, "validation"), "metric");
    return metric ? metric->text : clr_measure_names[objective_of(trial)->main_measure];
}

static void check_metric(clr_context *scope, const clr_run *trial)
{
    const clr_value *metric = clr_value_get(clr_value_get(trial->settings, "validation"), "metric");
    clr_names own = clr_names_split(scope, objective_of(trial)->metrics, " ");
    if (metric && clr_names_find(own, metric->text) < 0)
        CLR_REJECT(scope, metric, "the objective %s has no %s; choose from %s", objective_of(trial)->name,
                   metric->text, clr_names_join(scope, own, ", "));
    if (metric && trial->data && !trial->data->targets && strcmp(metric->text, "auc") == 0 &&
        clr_run_stream(scope, trial)->outputs != 2)
        CLR_REJECT(scope, metric,
                   "with classes, auc needs heads of two outputs; use macro_f1 or balanced_accuracy");
}

bool clr_is_online_trial(const clr_run *run)
{
    return run->is_trial && strcmp(clr_tuning_metric(run), objective_of(run)->online_measure) == 0;
}

/* An online measure is taken on the training examples. Unless each seed has a stream of its own, a trial
 * therefore keeps to the first fifth of the tasks: at least two, if that leaves any. */
static const clr_value *with_beginning_only(clr_context *scope, const clr_run *trial)
{
    const clr_value *validation = clr_value_get(trial->settings, "validation"),
                    *metric = clr_value_get(validation, "metric");
    if (clr_value_get(validation, "tasks") || clr_dataset_differs_by_seed(trial->data) ||
        clr_component_of(&clr_scenarios, clr_value_get(trial->settings, "scenario")) ==
            &clr_scenario_permuted.component)
        return trial->settings;
    int all = clr_run_stream(scope, trial)->task_count,
        tasks = all <= 2 ? 1 : CLR_MAX(CLR_CEIL_DIV(all, 5), 2);
    const clr_value *first = built_in_setting(scope, "validation", clr_format(scope, "tasks: %d", tasks));
    validation = clr_value_with(scope, clr_value_with(scope, validation, "metric", NULL), "tasks",
                                clr_value_get(first, "tasks"));
    return clr_value_with(scope, trial->settings, "validation",
                          clr_value_with(scope, validation, "metric", metric));
}

const char *clr_tuning_basis(clr_context *context, const clr_run *trial)
{
    const clr_value *tasks = clr_value_get(clr_value_get(trial->settings, "validation"), "tasks");
    if (!clr_is_online_trial(trial))
        return "on the validation data";
    return tasks ? clr_format(context, "on the first %s of %d tasks, with other seeds", tasks->text,
                              trial->workload.tasks)
                 : "on the streams of other seeds";
}

/* What a candidate's trials, or its final runs, have in common: all but the seed, the name and the key. */
static clr_run candidate_run(clr_context *scope, clr_session *session, const clr_experiment *experiment,
                             const clr_method *method, int candidate, bool is_trial)
{
    const clr_combination *combination = &method->candidates[candidate];
    clr_run run = {.experiment = experiment->name,
                   .method = method->label,
                   .variant = combination->variant,
                   .tuned = combination->tuned,
                   .is_trial = is_trial,
                   .settings = settings_for(scope, session->registry, combination->settings, is_trial),
                   .modules = modules_of(scope, session, combination->settings)};
    if (session->mode != CLR_CHECK_SETTINGS) {
        const clr_value *dataset = clr_value_get(run.settings, "dataset");
        const clr_value *fraction = clr_value_get(clr_value_get(run.settings, "validation"), "fraction");
        run.data = clr_session_dataset(session, &dataset, clr_value_get(run.settings, "model"),
                                       fraction ? fraction->number : 0);
        run.settings = clr_value_with(scope, run.settings, "dataset", dataset);
        run.settings = clr_settle_scenario(scope, session, run.settings, run.data);
        if (is_trial && run.data->has_unequal_targets)
            run.settings = with_default_metric(scope, run.settings, clr_measure_names[CLR_R2]);
        if (clr_is_online_trial(&run))
            run.settings = with_beginning_only(scope, &run);
        clr_plan_weights(scope, session, &run);
        clr_set_recipe(scope, session, &run);
    }
    check_metric(scope, &run);
    return run;
}

/* The first from `seed` on that no final run has. */
static int spare_seed(const clr_experiment *experiment, int seed)
{
    for (int i = 0; i < experiment->seed_count; i++)
        if (experiment->seeds[i] == seed)
            return spare_seed(experiment, seed + 1);
    return seed;
}

/* `seeds` is NULL for trials. They count theirs from 0, or from far above the usual ones if they are judged
 * online. */
static void make_runs(clr_session *session, const clr_experiment *experiment, const clr_method *method,
                      int candidate, const int *seeds, int count, clr_run *runs)
{
    clr_context *scope = clr_context_child(session->context);
    clr_run run = candidate_run(scope, session, experiment, method, candidate, !seeds);
    run.settings = clr_store_value(experiment->store, run.settings);
    run.modules = clr_store_value(experiment->store, run.modules);
    for (int i = 0; i < count; i++) {
        run.seed = seeds                       ? seeds[i]
                   : clr_is_online_trial(&run) ? spare_seed(experiment, i ? run.seed + 1 : FIRST_SPARE_SEED)
                                               : i;
        run.name = clr_store_text(experiment->store,
                                  clr_format(scope, "%s%s%s, seed %d", method->title,
                                             seeds ? "" : ", trial of ", seeds ? "" : run.tuned, run.seed));
        if (run.data)
            check_against_data(session, &run);
        runs[i] = run;
        runs[i].keyed = NULL;
    }
    clr_context_free(scope);
}

static clr_cell plan_cell(clr_session *session, const clr_experiment *experiment, const clr_method *method)
{
    clr_store *store = experiment->store;
    size_t candidates = (size_t)method->candidate_count;
    int seeds = method->trial_seeds;
    clr_cell cell = {.method = method,
                     .trials = clr_store_alloc(store, candidates * (size_t)seeds * sizeof(clr_run)),
                     .finals = clr_store_alloc(store, (size_t)experiment->seed_count * sizeof(clr_run)),
                     .recipes = clr_store_alloc(store, candidates * sizeof(clr_hash)),
                     .winner = seeds ? -1 : 0};
    for (int c = 0; seeds && c < method->candidate_count; c++) {
        make_runs(session, experiment, method, c, NULL, seeds, cell.trials + c * seeds);
        clr_context *scope = clr_context_child(session->context);
        cell.recipes[c] = candidate_run(scope, session, experiment, method, c, false).recipe;
        clr_context_free(scope);
    }
    make_runs(session, experiment, method, 0, experiment->seeds, experiment->seed_count, cell.finals);
    cell.recipes[0] = cell.finals->recipe;
    return cell;
}

static int by_recipe(const void *a, const void *b)
{
    return strcmp(((const clr_cell *)a)->finals->recipe.hex, ((const clr_cell *)b)->finals->recipe.hex);
}

/* Their runs would share a key, and one would be taken for the other. */
static void refuse_twins(clr_context *context, const clr_cell *cells, int count)
{
    clr_cell *sorted = memcpy(CLR_NEW(context, clr_cell, count), cells, (size_t)count * sizeof *cells);
    qsort(sorted, (size_t)count, sizeof *sorted, by_recipe);
    for (int i = 1; i < count; i++)
        if (by_recipe(&sorted[i - 1], &sorted[i]) == 0)
            clr_reject(context, sorted[i].finals->settings->origin, "grid",
                       "%s and %s differ in nothing that changes a result", sorted[i - 1].method->title,
                       sorted[i].method->title);
    clr_free(sorted);
}

clr_cell *clr_plan_cells(clr_session *session, const clr_experiment *experiment)
{
    clr_context *context = session->context;
    if (session->modules.count > 1)
        qsort(session->modules.items, (size_t)session->modules.count, sizeof(clr_module), by_hash);
    clr_cell *cells = CLR_NEW(context, clr_cell, experiment->method_count);
    for (int m = 0; m < experiment->method_count; m++)
        cells[m] = plan_cell(session, experiment, &experiment->methods[m]);
    if (session->mode != CLR_CHECK_SETTINGS)
        refuse_twins(context, cells, experiment->method_count);
    return cells;
}

bool clr_choose_winner(clr_session *session, const clr_experiment *experiment, clr_cell *cell)
{
    int winner = -1, seeds = cell->method->trial_seeds;
    double sign =
        clr_measure_for(session->context, clr_tuning_metric(cell->trials), objective_of(cell->trials))
                .lower_is_better
            ? -1
            : 1;
    for (int c = 0; c < cell->method->candidate_count; c++) {
        double mean = 0;
        for (const clr_run *trial = cell->trials + c * seeds; trial < cell->trials + (c + 1) * seeds;
             trial++) {
            if (trial->state != CLR_RUN_FINISHED && trial->state != CLR_RUN_DIVERGED)
                return false;
            mean += trial->state == CLR_RUN_FINISHED ? trial->score / seeds : NAN;
        }
        if (!isnan(mean) && (winner < 0 || sign * mean > sign * cell->score)) {
            winner = c;
            cell->score = mean;
        }
    }
    if (winner >= 0)
        make_runs(session, experiment, cell->method, cell->winner = winner, experiment->seeds,
                  experiment->seed_count, cell->finals);
    return winner >= 0;
}
