/* Each task brings its own classes. */
#include "base/random.h"
#include "order/numpy_order.h"
#include "scenarios/stream.h"

#define FIELDS(OPTION, STATE)                                                                             \
    OPTION(integer, tasks, none,                                                                          \
           "number of tasks, of which the first take any classes left over; if not set 5, or fewer so "   \
           "that each has a class, or two classes outside the class setting",                             \
           .range = CLR_TASK_RANGE)                                                                       \
    OPTION(integers, classes, none, "classes in each task, instead of `tasks`", .range = "[1, inf)",      \
           .replaces = "tasks")                                                                           \
    OPTION(choice_or_labels, order, natural,                                                              \
           "the order of the classes, or a list of them, which may leave some out",                       \
           .choices = "natural|shuffled")                                                                 \
    OPTION(integer, order_seed, none,                                                                     \
           "order the classes as NumPy's permutation does with this seed, in every run, instead of "      \
           "`order`",                                                                                     \
           .range = "[0, inf)", .replaces = "order")                                                      \
    OPTION(real, recur, none, "the chance that a class comes back in each later task", .range = "[0, 1]") \
    CLR_SETTING_OPTION(OPTION, class)
CLR_STRUCT(split, FIELDS);
static CLR_TABLE(split_options, split, FIELDS);

enum { USUAL_TASKS = 5, MOST_CHANCES = 1 << 28 };

static clr_indices class_order(clr_context *context, const clr_value *settings, const struct split *options,
                               const clr_stream *stream)
{
    if (!clr_value_get(settings, "order_seed"))
        return clr_stream_order(context, stream, options->order, stream->data->classes, "class",
                                clr_find_class);
    clr_indices order = clr_index_range(context, 0, stream->data->classes);
    clr_shuffle_as_numpy((uint32_t)options->order_seed, order.items, order.count);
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
    int most = options->setting == CLR_CLASS_SETTING ? classes : CLR_MAX(classes / 2, 1);
    int tasks = options->tasks ? options->tasks : CLR_MIN(USUAL_TASKS, most);
    if (tasks > classes)
        CLR_REJECT(context, clr_value_get(settings, "tasks"), "%d classes cannot make %d tasks", classes,
                   tasks);
    int *sizes = CLR_NEW(context, int, tasks);
    for (int t = 0; t < tasks; t++)
        sizes[t] = classes / tasks + (t < classes % tasks);
    return (clr_integers){tasks, sizes};
}

/* Adds the classes that come back to the tasks, and shares each one's examples evenly among its visits. A
 * class comes back only while it has an example for each. Returns each example's task. */
static const int32_t *bring_back(clr_context *context, const clr_value *setting, clr_stream *stream,
                                 const int32_t *order, const int32_t *first_task)
{
    const clr_dataset *data = stream->data;
    if (stream->setting != CLR_CLASS_SETTING)
        CLR_REJECT(context, setting, "needs the class setting, where a class keeps its output");
    if ((int64_t)stream->task_count * data->classes > MOST_CHANCES)
        CLR_REJECT(context, setting, "tasks times classes is past the limit of %d", MOST_CHANCES);
    struct {
        int examples, dealt, count, capacity;
        int32_t *tasks;
    } *visits = clr_alloc(context, (size_t)data->classes, sizeof *visits);
    clr_indices pool = clr_copy_indices(context, stream->pool);
    for (int i = 0; i < pool.count; i++)
        visits[data->labels[pool.items[i]]].examples++;
    clr_random random = clr_random_stream(stream->seed, "recurrence", 0);
    int32_t *taught = CLR_NEW(context, int32_t, data->classes);
    for (int t = 0, known = 0; t < stream->task_count; t++) {
        int count = 0;
        known += stream->tasks[t].classes.count;
        for (const int32_t *c = order; c < order + known; c++) {
            bool is_old = first_task[*c] < t;
            if (is_old &&
                (clr_random_uniform(&random) >= setting->number || visits[*c].count >= visits[*c].examples))
                continue;
            CLR_RESERVE(context, visits[*c].tasks, visits[*c].capacity, visits[*c].count + 1);
            visits[*c].tasks[visits[*c].count++] = t;
            taught[count++] = *c;
            stream->classes_recur |= is_old;
        }
        stream->tasks[t].classes = clr_copy_indices(context, (clr_indices){taught, count});
    }
    int32_t *task_of = CLR_NEW(context, int32_t, data->count);
    clr_random_sample(&random, pool.items, pool.count, pool.count);
    for (const int32_t *example = pool.items; example < pool.items + pool.count; example++) {
        int c = data->labels[*example];
        task_of[*example] = visits[c].count ? visits[c].tasks[visits[c].dealt++ % visits[c].count] : -1;
    }
    return task_of;
}

static void build(clr_context *context, const clr_value *settings, clr_stream *stream)
{
    const clr_dataset *data = stream->data;
    const struct split *options = clr_bind(context, split_options, settings);
    clr_indices order = class_order(context, settings, options, stream);
    clr_integers sizes = task_sizes(context, settings, options, order.count);
    clr_stream_add_tasks(context, stream, sizes.count);
    stream->rank = CLR_NEW(context, int32_t, data->classes);
    int32_t *task_of = CLR_NEW(context, int32_t, data->classes);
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
    clr_stream_follow_time(context, stream, data->labels, task_of);
    const clr_indices *train = options->recur > 0
                                   ? clr_stream_deal(context, stream, stream->pool, NULL,
                                                     bring_back(context, clr_value_get(settings, "recur"),
                                                                stream, order.items, task_of))
                                   : clr_stream_deal(context, stream, stream->pool, data->labels, task_of);
    const clr_indices *test = clr_stream_deal(context, stream, stream->data->test, data->labels, task_of);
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
