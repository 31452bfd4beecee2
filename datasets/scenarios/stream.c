#include "scenarios/stream.h"

#include <clr/random.h>

#include <string.h>

enum { SEEN_OUTPUTS, ALL_OUTPUTS };

#define COMMON(OPTION, STATE)                                                                      \
    OPTION(integer, examples, none, "at most this many training examples a task, drawn at random", \
           .range = "[1, inf)")                                                                    \
    OPTION(choice, outputs, seen, "the classes in the softmax and the prediction", .choices = "seen|all")
CLR_STRUCT(scenario_options, COMMON);
static CLR_TABLE(common_options, scenario_options, COMMON);

const clr_family clr_scenarios = {
    "scenario", "scenarios", common_options,
    (const clr_component *const[]){&clr_scenario_permuted.component, &clr_scenario_rotated.component,
                                   &clr_scenario_split.component, &clr_scenario_instances.component, NULL}};

void clr_stream_add_tasks(clr_context *context, clr_stream *stream, int count)
{
    stream->task_count = count;
    stream->tasks = CLR_NEW(context, clr_stream_task, count);
}

clr_indices clr_stream_cap(clr_context *context, const clr_stream *stream, int task, clr_indices pool)
{
    if (!stream->most_examples || pool.count <= stream->most_examples)
        return pool;
    clr_random random = clr_random_stream(stream->seed, "task examples", (uint64_t)task);
    clr_indices part = {CLR_NEW(context, int32_t, stream->most_examples), stream->most_examples};
    clr_random_sample(&random, pool.items, pool.count, part.count);
    memcpy(part.items, pool.items, (size_t)part.count * sizeof *part.items);
    return part;
}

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

clr_stream *clr_stream_new(clr_context *context, const clr_value *settings, const clr_dataset *data,
                           uint64_t seed)
{
    const struct scenario_options *options = clr_bind(context, common_options, settings);
    clr_stream *stream = CLR_NEW(context, clr_stream, 1);
    *stream = (clr_stream){.data = data,
                           .seed = seed,
                           .setting = (clr_setting)clr_value_get(settings, "setting")->number,
                           .all_outputs = options->outputs == ALL_OUTPUTS,
                           .most_examples = options->examples};
    ((const clr_scenario *)clr_component_of(&clr_scenarios, settings))->build(context, settings, stream);
    for (int t = 0; t < stream->task_count; t++) {
        const clr_stream_task *task = &stream->tasks[t];
        if (task->train.count == 0 || task->test.count == 0)
            CLR_REJECT(context, settings, "task %d, which has the class %s, has no %s examples in %s", t + 1,
                       data->class_names[task->classes.items[0]],
                       !task->train.count    ? "training"
                       : data->is_for_tuning ? "validation"
                                             : "test",
                       data->name);
    }
    assign_heads(stream);
    return stream;
}
