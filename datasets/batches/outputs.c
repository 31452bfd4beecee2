#include "batches/outputs.h"

static int outputs_seen(const clr_stream *stream, int task, int now)
{
    if (stream->setting == CLR_TASK_SETTING)
        return stream->tasks[task].seen;
    return now < 0 ? 0 : stream->tasks[now].seen;
}

int clr_outputs_allowed(const clr_stream *stream, int task, int now)
{
    return stream->all_outputs && stream->setting != CLR_TASK_SETTING ? stream->outputs
                                                                      : outputs_seen(stream, task, now);
}

int clr_outputs_trained(const clr_stream *stream, clr_output_rules rules, int task, int now)
{
    return rules.trains_all ? stream->outputs : clr_outputs_allowed(stream, task, now);
}

/* The untrained model is tested on a task among the same classes as the model that is about to learn it, so
 * that the difference between them is forward transfer. */
int clr_now_in_test(int task, int now)
{
    return now < 0 ? task - 1 : now;
}

void clr_mark_predictable(const clr_stream *stream, clr_output_rules rules, int task, int now,
                          uint8_t *allowed)
{
    int then = clr_now_in_test(task, now);
    bool is_held_to_taught = rules.predicts_only_taught && now < 0 && then >= 0;
    int leading =
        is_held_to_taught ? outputs_seen(stream, task, then) : clr_outputs_allowed(stream, task, then);
    for (int i = 0; i < stream->outputs; i++)
        allowed[i] = i < leading;
    clr_indices classes = stream->tasks[task].classes;
    for (int i = 0; !is_held_to_taught && i < classes.count; i++)
        allowed[clr_output_of(stream, task, classes.items[i])] = true;
}

void clr_mark_class_set(const clr_stream *stream, clr_class_set set, int task, int now, float *row)
{
    bool is_unseen = stream->setting == CLR_TASK_SETTING && task > now;
    int leading = set == CLR_SOFTMAX_CLASSES             ? clr_outputs_allowed(stream, task, now)
                  : set == CLR_OLD_CLASSES && !is_unseen ? outputs_seen(stream, task, now)
                                                         : 0;
    for (int output = 0; output < leading; output++)
        row[output] = 1;
    if (now < 0)
        return;
    const clr_stream_task *current = &stream->tasks[now];
    for (int c = 0; stream->tasks[task].head == current->head && c < current->classes.count; c++)
        row[clr_output_of(stream, now, current->classes.items[c])] = (float)(set != CLR_OLD_CLASSES);
}

bool clr_stream_has_old_classes(const clr_stream *stream, int now)
{
    return now >= 1 && (stream->setting == CLR_TASK_SETTING ||
                        stream->tasks[now].seen > stream->tasks[now].classes.count);
}
