/* Each task is a random share of the training data. */
#include "scenarios/stream.h"

#include <clr/random.h>

#include <string.h>

#define FIELDS(OPTION, STATE)                                              \
    OPTION(integer, tasks, 10, "number of tasks", .range = CLR_TASK_RANGE) \
    CLR_SETTING_OPTION(OPTION, domain)
CLR_STRUCT(instances, FIELDS);
static CLR_TABLE(instances_options, instances, FIELDS);

/* Lists each task's classes, and ranks all classes by first appearance. */
static void find_classes(clr_context *context, clr_stream *stream)
{
    const clr_dataset *data = stream->data;
    int32_t *lists = CLR_NEW(context, int32_t, data->train.count);
    int *tasks_through_last = CLR_NEW(context, int, data->classes); /* that had the class; 0 for none */
    int ranked = 0;
    stream->rank = CLR_NEW(context, int32_t, data->classes);
    for (int t = 0; t < stream->task_count; t++) {
        clr_stream_task *task = &stream->tasks[t];
        task->classes.items = lists;
        for (int i = 0; i < task->train.count; i++) {
            int c = data->labels[task->train.items[i]];
            if (tasks_through_last[c] == 0)
                stream->rank[c] = ranked++;
            if (tasks_through_last[c] <= t)
                lists[task->classes.count++] = c;
            tasks_through_last[c] = t + 1;
        }
        lists += task->classes.count;
    }
    for (int c = 0; c < data->classes; c++)
        if (tasks_through_last[c] == 0)
            stream->rank[c] = ranked++;
}

static void build(clr_context *context, const clr_value *settings, clr_stream *stream)
{
    const clr_dataset *data = stream->data;
    const clr_value *setting = clr_value_get(settings, "tasks");
    int tasks = (int)setting->number, total = data->train.count;
    if (tasks > total)
        CLR_REJECT(context, setting, "%d training examples cannot make %d tasks", total, tasks);
    int32_t *order =
        memcpy(CLR_NEW(context, int32_t, total), data->train.items, (size_t)total * sizeof *order);
    clr_random random = clr_random_stream(stream->seed, "instances", 0);
    clr_random_sample(&random, order, total, total);
    clr_stream_add_tasks(context, stream, tasks);
    for (int t = 0; t < tasks; t++) {
        clr_indices share = {order, total / tasks + (t < total % tasks)};
        stream->tasks[t].train = clr_stream_cap(context, stream, t, share);
        stream->tasks[t].test = data->test;
        order += share.count;
    }
    find_classes(context, stream);
    stream->outputs = data->classes;
    stream->classes_recur = tasks > 1;
    stream->one_test_set = true;
}

const clr_scenario clr_scenario_instances = {
    {.family = "scenario",
     .name = "instances",
     .summary = "Each task is a random share of the training data; there is one test set",
     .table = instances_options},
    build,
};
