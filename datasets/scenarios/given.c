/* The data names each example's task. */
#include "scenarios/stream.h"
#include "words.h"

#include <string.h>

#define FIELDS(OPTION, STATE)                                                                          \
    OPTION(choice_or_labels, order, natural,                                                           \
           "the order of the tasks, or a list of them, which may leave some out; natural goes by the " \
           "numbers or dates in their names",                                                          \
           .choices = "natural|shuffled")                                                              \
    CLR_SETTING_OPTION(OPTION, domain)
CLR_STRUCT(given, FIELDS);
static CLR_TABLE(given_options, given, FIELDS);

static int find_task(clr_context *context, const clr_dataset *data, const clr_value *name)
{
    int found = clr_find_name(context, data->task_names, name->text);
    if (found < 0)
        CLR_REJECT(context, name, "%s has no task '%s'; %s", data->name, name->text,
                   clr_names_advice(context, data->task_names, name->text));
    return found;
}

static clr_indices order_tasks(clr_context *context, const clr_value *setting, const clr_stream *stream)
{
    enum { MOST_SHOWN = 12 };
    const clr_dataset *data = stream->data;
    if (!clr_is_natural_order(setting))
        return clr_stream_order(context, stream, setting, data->task_names.count, "task", find_task);
    clr_names shown = {.items = data->task_names.items, .count = CLR_MIN(data->task_names.count, MOST_SHOWN)};
    if (data->order_doubt)
        CLR_REJECT(context, setting,
                   "the tasks' names do not show %s; list them in order in scenario.order, or name them as "
                   "2024-01-31 "
                   "or 1, 2, 3. The tasks are: %s%s",
                   data->order_doubt, clr_names_join(context, shown, ", "),
                   shown.count < data->task_names.count ? ", ..." : "");
    return data->task_order;
}

/* Where a task has no test examples, all tasks are tested on those that the others have. */
static void pool_tests_if_few(clr_context *context, clr_stream *stream, const int32_t *place)
{
    const clr_dataset *data = stream->data;
    int untested = 0;
    while (untested < stream->task_count && stream->tasks[untested].test.count > 0)
        untested++;
    if (untested == stream->task_count || stream->one_test_set || stream->own_outputs || data->is_untested)
        return;
    clr_indices pooled = {CLR_NEW(context, int32_t, data->test.count), 0};
    for (int i = 0; i < data->test.count; i++)
        if (place[data->tasks[data->test.items[i]]] >= 0)
            pooled.items[pooled.count++] = data->test.items[i];
    for (int t = 0; t < stream->task_count; t++)
        stream->tasks[t].test = pooled;
    stream->one_test_set = true;
    stream->untested_task = stream->tasks[untested].name;
}

static void build(clr_context *context, const clr_value *settings, clr_stream *stream)
{
    const clr_dataset *data = stream->data;
    if (!data->tasks)
        CLR_REJECT(context, settings,
                   "given needs data that names each example's task, and this %s does not; "
                   "csv and npz have the option `task`",
                   data->name);
    stream->one_test_set = data->tasks[data->test.count ? data->test.items[0] : 0] < 0;
    if (stream->one_test_set && stream->setting == CLR_TASK_SETTING && !data->is_untested)
        CLR_REJECT(context, settings,
                   "the task setting needs each test example's task, which the data lacks");
    clr_indices order = order_tasks(context, clr_value_get(settings, "order"), stream);
    clr_stream_add_tasks(context, stream, order.count);
    int32_t *place = CLR_NEW(context, int32_t, data->task_names.count);
    memset(place, -1, (size_t)data->task_names.count * sizeof *place);
    for (int t = 0; t < order.count; t++)
        place[order.items[t]] = t;
    for (int t = 0; t < order.count; t++)
        stream->tasks[t].name = data->task_names.items[order.items[t]];
    clr_stream_follow_time(context, stream, data->tasks, place);
    clr_stream_fill_tasks(context, settings, stream, data->tasks, place);
    pool_tests_if_few(context, stream, place);
}

#define SCENARIO_ALONE(OPTION, STATE) OPTION(component, scenario, split, "", .family = "scenario")
CLR_STRUCT(scenario_alone, SCENARIO_ALONE);
static CLR_TABLE(scenario_alone_options, scenario_alone, SCENARIO_ALONE);

/* Resolves what the user wrote as the options of another scenario. */
static const clr_value *resolved_as(clr_context *context, const clr_value *settings,
                                    const clr_scenario *scenario)
{
    clr_origin origin = settings->origin;
    clr_value *written = clr_value_new(context, CLR_MAP, origin),
              *layers = clr_value_new(context, CLR_LIST, origin);
    clr_value_add(context, written, "name", clr_value_text(context, scenario->component.name, origin));
    for (const clr_entry *entry = settings->entries; entry < settings->entries + settings->count; entry++)
        if (!entry->value->is_default)
            clr_value_add(context, written, entry->key, entry->value)->origin = entry->value->origin;
    clr_value_add(context, layers, NULL,
                  clr_value_with(context, clr_value_new(context, CLR_MAP, origin), "scenario", written));
    const clr_registry registry = {(const clr_family *const[]){&clr_scenarios, NULL}};
    return clr_value_get(clr_resolve(context, &registry, scenario_alone_options, layers, ""), "scenario");
}

/* With no name, the settings were resolved as those of `split`, which has all of the options of `given`. One
 * of its own asks for it. */
const clr_value *clr_scenario_for(clr_context *context, const clr_value *settings, const clr_dataset *data)
{
    static const char *const of_split[] = {"tasks", "classes", "order_seed", "recur"};
    const clr_value *name = clr_value_get(settings, "name"), *setting = clr_value_get(settings, "setting");
    if (data->targets && name->is_default)
        return resolved_as(context, settings,
                           clr_value_get(settings, "tasks") ? &clr_scenario_instances
                           : data->tasks                    ? &clr_scenario_given
                           : data->times                    ? &clr_scenario_periods
                                                            : &clr_scenario_instances);
    if (!data->tasks || !name->is_default)
        return settings;
    for (int i = 0; i < CLR_COUNT(of_split); i++)
        if (clr_value_get(settings, of_split[i]))
            return settings;
    clr_value *given = memcpy(CLR_NEW(context, clr_value, 1), name, sizeof *name);
    given->text = clr_scenario_given.component.name;
    settings = clr_value_with(context, settings, "name", given);
    if (!setting->is_default)
        return settings;
    clr_value *domain = memcpy(CLR_NEW(context, clr_value, 1), setting, sizeof *setting);
    domain->text = "domain";
    domain->number = CLR_DOMAIN_SETTING;
    return clr_value_with(context, settings, "setting", domain);
}

const clr_scenario clr_scenario_given = {
    {.family = "scenario",
     .name = "given",
     .summary = "A column of the data names each example's task; the default for such data",
     .table = given_options},
    build,
};
