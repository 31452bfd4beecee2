#include "scenarios/stream.h"

#include "objectives/objective.h"
#include "scaling/scaling.h"
#include "table_form.h"

enum { SEEN_OUTPUTS, ALL_OUTPUTS };

#define COMMON(OPTION, STATE)                                                                               \
    OPTION(integer, examples, none,                                                                         \
           "keep at most this many training examples in each task, drawn at random", .range = "[1, inf)")   \
    OPTION(choice, outputs, seen,                                                                           \
           "the classes that the softmax and the prediction cover: those seen so far, or all",              \
           .choices = "seen|all")                                                                           \
    OPTION(real, imbalance, none,                                                                           \
           "make the classes long-tailed: the first keeps all its training examples, and the last keeps 1 " \
           "in this many",                                                                                  \
           .range = "[1, inf)")                                                                             \
    OPTION(real, label_noise, none,                                                                         \
           "the chance that a training label is replaced by another class of its task", .range = "[0, 1]")  \
    OPTION(real, blur, none,                                                                                \
           "blur the tasks' boundaries: the share of each task's examples that is mixed with the "          \
           "neighbouring tasks",                                                                            \
           .range = "[0, 1]")
CLR_STRUCT(scenario_options, COMMON);
static CLR_TABLE(common_options, scenario_options, COMMON);

const clr_family clr_scenarios = {
    "scenario", "scenarios", common_options,
    (const clr_component *const[]){&clr_scenario_permuted.component, &clr_scenario_rotated.component,
                                   &clr_scenario_split.component, &clr_scenario_instances.component,
                                   &clr_scenario_given.component, &clr_scenario_periods.component, NULL},
    NULL};

static void assign_heads(clr_stream *stream)
{
    bool own_heads = stream->setting == CLR_TASK_SETTING;
    stream->heads = own_heads ? stream->task_count : 1;
    stream->classes_per_task |= own_heads;
    for (int t = 0; t < stream->task_count; t++) {
        clr_stream_task *task = &stream->tasks[t];
        task->head = own_heads ? t : 0;
        task->seen = own_heads || t == 0 ? 0 : task[-1].seen;
        for (int i = 0; i < task->classes.count; i++)
            task->seen = CLR_MAX(task->seen, clr_output_of(stream, t, task->classes.items[i]) + 1);
        stream->outputs = CLR_MAX(stream->outputs, task->seen);
    }
}

/* A head with one class is always right, and learns nothing. */
static void require_choices(clr_context *context, const clr_value *settings, const clr_stream *stream)
{
    bool own_heads = stream->setting == CLR_TASK_SETTING;
    for (int t = own_heads ? 0 : stream->task_count - 1; t < stream->task_count; t++) {
        const clr_stream_task *task = &stream->tasks[t];
        if (task->seen > 1)
            continue;
        const char *mend = task->name && !clr_value_get(settings, "order") ? "use the domain setting"
                           : task->name ? "use the domain setting, or leave it out with `order`"
                                        : "use fewer tasks, or the class setting";
        if (own_heads)
            CLR_REJECT(
                context, settings,
                "task %s has the one class '%s', so in the task setting its head could never be wrong; %s",
                task->name ? task->name : clr_format(context, "%d", t + 1),
                stream->data->class_names[task->classes.items[0]], mend);
        CLR_REJECT(context, settings, "the head has one output, so it could never be wrong; %s",
                   stream->task_count > 1 && !task->name ? mend : "give the stream two classes or more");
    }
}

static void require_examples(clr_context *context, const clr_value *settings, const clr_stream *stream)
{
    const clr_dataset *data = stream->data;
    for (int t = 0; t < stream->task_count; t++) {
        const clr_stream_task *task = &stream->tasks[t];
        if (task->train.count > 0 && (task->test.count > 0 || data->is_untested))
            continue;
        const char *part = !task->train.count ? "training" : data->is_for_tuning ? "validation" : "test";
        const char *mend =
            !task->train.count && stream->pool.count < data->train.count
                ? clr_format(context, "imbalance leaves it none with seed %llu, so lower that",
                             (unsigned long long)stream->seed)
                : "check the labels with `clrun data inspect`, and leave out with `order` what is too rare";
        CLR_REJECT(context, settings, "task %d, which %s %s, has no %s examples in %s; %s", t + 1,
                   task->name      ? "is called"
                   : data->targets ? "has the target"
                                   : "has the class",
                   task->name ? task->name : data->class_names[task->classes.items[0]], part, data->name,
                   mend);
    }
}

static void refuse_what_needs_classes(clr_context *context, const clr_value *settings,
                                      const clr_dataset *data)
{
    static const char *const options[] = {"imbalance", "label_noise"};
    const char *objective = clr_objective_of(data)->name;
    const clr_value *setting = clr_value_get(settings, "setting");
    if (clr_component_of(&clr_scenarios, settings) == &clr_scenario_split.component)
        CLR_REJECT(context, settings,
                   "split makes tasks of classes, and %s has none; use given, periods or instances",
                   objective);
    if (setting->number == CLR_CLASS_SETTING)
        CLR_REJECT(context, setting, "class needs classes, and %s has none; use domain or task", objective);
    for (int i = 0; i < CLR_COUNT(options); i++)
        if (clr_value_get(settings, options[i]))
            CLR_REJECT(context, clr_value_get(settings, options[i]), "needs classes, and %s has none",
                       objective);
}

void clr_stream_find_pool(clr_context *context, clr_stream *stream)
{
    stream->pool =
        stream->imbalance > 1 ? clr_long_tail(context, stream, stream->imbalance) : stream->data->train;
}

static const clr_indices *own_examples(clr_context *context, const clr_stream *stream)
{
    clr_indices *tasks = CLR_NEW(context, clr_indices, stream->task_count);
    for (int t = 0; t < stream->task_count; t++)
        tasks[t] = stream->tasks[t].own;
    return tasks;
}

clr_stream *clr_stream_new(clr_context *context, const clr_value *settings, const clr_dataset *data,
                           uint64_t seed)
{
    const struct scenario_options *options = clr_bind(context, common_options, settings);
    if (data->targets)
        refuse_what_needs_classes(context, settings, data);
    clr_stream *stream = CLR_NEW(context, clr_stream, 1);
    *stream = (clr_stream){.data = data,
                           .seed = seed,
                           .setting = (clr_setting)clr_value_get(settings, "setting")->number,
                           .all_outputs = options->outputs == ALL_OUTPUTS,
                           .most_examples = options->examples,
                           .imbalance = options->imbalance};
    clr_stream_find_pool(context, stream);
    ((const clr_scenario *)clr_component_of(&clr_scenarios, settings))->build(context, settings, stream);
    require_examples(context, settings, stream);
    assign_heads(stream);
    if (!data->targets)
        require_choices(context, settings, stream);
    for (int t = 0; t < stream->task_count; t++)
        stream->tasks[t].own = stream->tasks[t].train;
    if (!clr_is_plain_table(data->table))
        stream->data =
            clr_with_categories_of(context, stream->data, own_examples(context, stream), stream->task_count);
    if (options->label_noise > 0)
        clr_add_label_noise(context, clr_value_get(settings, "label_noise"), stream);
    if (options->blur > 0)
        clr_blur_boundaries(context, clr_value_get(settings, "blur"), stream);
    return stream;
}

bool clr_scales_by_first_task(const clr_stream *stream)
{
    const clr_dataset *data = stream->data;
    return !data->measures_all && (data->standardized || data->gaps) &&
           (stream->tasks[0].own.count < data->train.count ||
            (data->standardized && stream->task_count == 1));
}

const clr_scaling *clr_stream_scaling(clr_context *context, const clr_stream *stream)
{
    const clr_dataset *data = stream->data;
    if (stream->is_open)
        return stream->scaling;
    if (!clr_scales_by_first_task(stream))
        return data->whole_scaling ? data->whole_scaling
                                   : clr_scaling_new(context, data, (clr_evidence){&data->train, 1, true});
    return clr_scaling_new(context, data,
                           (clr_evidence){own_examples(context, stream), stream->task_count, false});
}
