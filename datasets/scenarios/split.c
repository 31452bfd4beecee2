/* Each task brings its own classes. */
#include "scenarios/stream.h"

#include <clr/random.h>

#include <string.h>

#define FIELDS(OPTION, STATE)                                                                                \
    OPTION(integer, tasks, none,                                                                             \
           "number of tasks, the first ones taking any classes left over; if not set 5, or one for each of " \
           "fewer classes",                                                                                  \
           .range = CLR_TASK_RANGE)                                                                          \
    OPTION(integers, classes, none, "or how many classes each task has", .range = "[1, inf)",                \
           .replaces = "tasks")                                                                              \
    OPTION(choice_or_labels, order, natural, "the order of the classes; a list may leave some out",          \
           .choices = "natural|shuffled")                                                                    \
    CLR_SETTING_OPTION(OPTION, class)
CLR_STRUCT(split, FIELDS);
static CLR_TABLE(split_options, split, FIELDS);

enum { USUAL_TASKS = 5 };

static clr_indices listed_order(clr_context *context, const clr_value *list, const clr_dataset *data)
{
    clr_indices order = {CLR_NEW(context, int32_t, list->count), list->count};
    bool *listed = CLR_NEW(context, bool, data->classes);
    if (list->count == 0)
        CLR_REJECT(context, list, "lists no classes");
    for (int i = 0; i < list->count; i++) {
        const clr_value *label = list->entries[i].value;
        int found = clr_find_class(context, data, label);
        if (listed[found])
            CLR_REJECT(context, label, "the class %s is listed twice", label->text);
        listed[found] = true;
        order.items[i] = found;
    }
    return order;
}

static clr_indices class_order(clr_context *context, const clr_value *setting, const clr_stream *stream)
{
    if (setting->type == CLR_LIST)
        return listed_order(context, setting, stream->data);
    clr_indices order = clr_index_range(context, 0, stream->data->classes);
    clr_random random = clr_random_stream(stream->seed, "class order", 0);
    if (strcmp(setting->text, "shuffled") == 0)
        clr_random_sample(&random, order.items, order.count, order.count);
    return order;
}

static clr_integers task_sizes(clr_context *context, const clr_value *settings, const struct split *options,
                               int classes)
{
    const clr_value *listed = clr_value_get(settings, "classes");
    if (listed) {
        long long total = 0;
        for (int t = 0; t < options->classes.count; t++)
            total += options->classes.items[t];
        if (total == 0 || total > classes)
            CLR_REJECT(context, listed, "adds up to %lld classes, and there are %d", total, classes);
        return options->classes;
    }
    int tasks = options->tasks ? options->tasks : CLR_MIN(USUAL_TASKS, classes);
    if (tasks > classes)
        CLR_REJECT(context, clr_value_get(settings, "tasks"), "%d classes cannot make %d tasks", classes,
                   tasks);
    int *sizes = CLR_NEW(context, int, tasks);
    for (int t = 0; t < tasks; t++)
        sizes[t] = classes / tasks + (t < classes % tasks);
    return (clr_integers){tasks, sizes};
}

/* One list for each task. task_of[class] is -1 for a class that is left out. */
static clr_indices *deal(clr_context *context, const clr_stream *stream, clr_indices part, const int *task_of)
{
    clr_indices *lists = CLR_NEW(context, clr_indices, stream->task_count);
    for (int pass = 0; pass < 2; pass++) { /* count, then fill */
        for (int t = 0; pass == 1 && t < stream->task_count; t++)
            lists[t] = (clr_indices){CLR_NEW(context, int32_t, lists[t].count), 0};
        for (int i = 0; i < part.count; i++) {
            int task = task_of[stream->data->labels[part.items[i]]];
            if (task < 0)
                continue;
            if (lists[task].items)
                lists[task].items[lists[task].count] = part.items[i];
            lists[task].count++;
        }
    }
    return lists;
}

static void build(clr_context *context, const clr_value *settings, clr_stream *stream)
{
    const clr_dataset *data = stream->data;
    const struct split *options = clr_bind(context, split_options, settings);
    clr_indices order = class_order(context, options->order, stream);
    clr_integers sizes = task_sizes(context, settings, options, order.count);
    clr_stream_add_tasks(context, stream, sizes.count);
    stream->rank = CLR_NEW(context, int32_t, data->classes);
    int *task_of = CLR_NEW(context, int, data->classes);
    for (int c = 0; c < data->classes; c++)
        task_of[c] = -1;
    for (int t = 0, first = 0; t < sizes.count; first += sizes.items[t++]) {
        stream->tasks[t].classes = (clr_indices){order.items + first, sizes.items[t]};
        stream->tasks[t].output_offset = stream->setting == CLR_CLASS_SETTING ? 0 : -first;
        for (int rank = first; rank < first + sizes.items[t]; rank++) {
            stream->rank[order.items[rank]] = rank;
            task_of[order.items[rank]] = t;
        }
    }
    const clr_indices *train = deal(context, stream, data->train, task_of);
    const clr_indices *test = deal(context, stream, data->test, task_of);
    for (int t = 0; t < sizes.count; t++) {
        stream->tasks[t].train = clr_stream_cap(context, stream, t, train[t]);
        stream->tasks[t].test = test[t];
    }
}

const clr_scenario clr_scenario_split = {
    {.family = "scenario",
     .name = "split",
     .summary = "Each task brings new classes",
     .table = split_options},
    build,
};
