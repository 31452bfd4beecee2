/* Saving and loading a stream that is not known ahead. */
#include "scenarios/open_stream.h"

/* How many things follow, each of at least that many bytes. */
static int archive_count(clr_archive *archive, int count, int most, size_t each)
{
    size_t room = archive->loading ? (archive->size - archive->at) / each : (size_t)most;
    return (int)clr_archive_number(archive, count, 0, (long long)CLR_MIN(room, (size_t)most));
}

static void archive_labels(clr_open_stream *open, clr_archive *archive)
{
    int classes = archive_count(archive, open->data.classes, CLR_MOST_CLASSES, sizeof(int64_t));
    clr_reserve_task(open, classes);
    for (int c = 0; c < classes; c++) {
        const char *label =
            clr_archive_text(archive, open->context, archive->loading ? NULL : open->data.class_names[c]);
        if (archive->loading) {
            clr_add_class(open, label);
            clr_free((void *)label);
        }
    }
}

static void save_task(const clr_stream_task *task, clr_archive *archive)
{
    clr_archive_match(archive, task->train.count);
    clr_archive_match(archive, task->classes.count);
    for (int i = 0; i < task->classes.count; i++)
        clr_archive_match(archive, task->classes.items[i]);
}

/* `known` classes came before it, and its new ones are the next. Returns how many there are with those. */
static int load_task(clr_open_stream *open, clr_archive *archive, int known)
{
    int examples = (int)clr_archive_number(archive, 0, 1, CLR_MOST_EXAMPLES), total = known;
    int count = (int)clr_archive_number(archive, 0, 1 + open->stream.own_outputs, open->data.classes);
    clr_indices classes = {CLR_NEW(open->context, int32_t, count), count};
    for (int i = 0; i < count; i++) {
        CLR_ARCHIVE_WITHIN(archive, classes.items[i], i ? classes.items[i - 1] + 1 : 0,
                           CLR_MIN(total, open->data.classes - 1));
        total += classes.items[i] == total;
    }
    clr_reserve_task(open, open->data.classes);
    clr_append_task(&open->stream, clr_lasting_classes(open, classes), known, examples);
    clr_free(classes.items);
    open->met += examples;
    return total;
}

static void archive_tasks(clr_open_stream *open, clr_archive *archive)
{
    const clr_stream *stream = &open->stream;
    int tasks = archive_count(archive, stream->task_count, CLR_MOST_TASKS, 3 * sizeof(int64_t)), known = 0;
    for (int t = 0; t < tasks; t++) {
        if (archive->loading)
            known = load_task(open, archive, known);
        else
            save_task(&stream->tasks[t], archive);
    }
    if (archive->loading) /* which must go on to hold a weight for each output */
        clr_archive_require(archive, known == open->data.classes &&
                                         (size_t)stream->heads * (size_t)stream->outputs <= archive->size);
}

static void archive_examples(clr_open_stream *open, clr_archive *archive)
{
    clr_dataset *data = &open->data;
    int count = archive_count(archive, data->count, CLR_MOST_EXAMPLES, clr_example_bytes(data));
    clr_reserve_examples(open, count - data->count);
    data->count = count;
    clr_archive_bytes(archive, (void *)clr_example_at(data, 0), (size_t)count * clr_example_bytes(data));
    for (int i = 0; i < count; i++) {
        CLR_ARCHIVE_WITHIN(archive, data->labels[i], 0, data->classes - 1);
        CLR_ARCHIVE_WITHIN(archive, open->stream.serials[i], 0, CLR_SERIALS - 1);
    }
    int in_hand = (int)clr_archive_number(archive, open->in_hand, 0, count);
    if (!archive->loading)
        return;
    clr_require_finite_inputs(open, clr_example_at(data, 0), count);
    const clr_stream_task *task = &open->stream.tasks[open->stream.task_count - 1];
    clr_archive_require(archive, in_hand == 0 || in_hand == task->train.count);
    for (int i = count - in_hand; i < count; i++)
        clr_archive_require(archive,
                            bsearch(&data->labels[i], task->classes.items, (size_t)task->classes.count,
                                    sizeof(int32_t), clr_compare_indices));
    if (in_hand > 0)
        clr_take_in_hand(open, in_hand);
}

void clr_open_stream_archive(clr_open_stream *open, clr_archive *archive)
{
    clr_input_form form = open->form;
    const int given[] = {form.depth,
                         form.height,
                         form.width,
                         form.channels,
                         form.features,
                         form.are_bytes,
                         (int)open->stream.setting,
                         open->data.standardized};
    for (int i = 0; i < CLR_COUNT(given); i++)
        clr_archive_match(archive, given[i]);
    archive_labels(open, archive);
    archive_tasks(open, archive);
    if (open->stream.task_count == 0)
        return;
    open->scaling.values = &open->data;
    clr_scaling_archive(open->context, &open->scaling, archive);
    archive_examples(open, archive);
}
