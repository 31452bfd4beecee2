/* What strategies can ask of a task. */
#include "base/random.h"
#include "learner.h"
#include "ownership.h"

#include <limits.h>

int clr_task_number(const clr_task *task)
{
    clr_require_boundaries(task->learner->feed, "clr_task_number");
    return task->learner->feed->task + 1;
}

bool clr_tasks_have_ends(const clr_task *task)
{
    return !task->learner->feed->stream->blurred;
}

bool clr_has_old_classes(const clr_task *task)
{
    clr_require_boundaries(task->learner->feed, "clr_has_old_classes");
    return clr_stream_has_old_classes(task->learner->feed->stream, task->learner->feed->task);
}

bool clr_task_is_learnt(const clr_task *task)
{
    clr_require_boundaries(task->learner->feed, "clr_task_is_learnt");
    return !task->learner->set && task->learner->phase >= CLR_AT_TASK_END;
}

static void require_known_stream(const clr_task *task, const char *function, const char *need)
{
    if (task->learner->feed->stream->is_open)
        clr_fail(task->learner->engine->context, CLR_FAILED,
                 "%s needs %s, which a stream that is given one task at a time lacks", function, need);
}

int clr_task_count(const clr_task *task)
{
    const clr_stream *stream = task->learner->feed->stream;
    if (stream->task_count > stream->known_tasks)
        require_known_stream(task, "clr_task_count", "the number of tasks");
    return stream->task_count;
}

bool clr_task_is_last(const clr_task *task)
{
    const clr_feed *feed = task->learner->feed;
    clr_require_boundaries(feed, "clr_task_is_last");
    const clr_stream *stream = feed->stream;
    bool is_last = !stream->is_open && !stream->may_go_on && feed->task == stream->task_count - 1;
    task->learner->has_spared_work |= is_last;
    return is_last;
}

void clr_warn(const clr_task *task, const char *text)
{
    const clr_pass_watcher *watcher = &task->learner->watcher;
    if (watcher->warn && text)
        watcher->warn(watcher->listener, text);
}

int clr_task_setting(const clr_task *task)
{
    return 1 << task->learner->feed->stream->setting;
}

const clr_stream_task *clr_numbered_task(const clr_task *task, const char *function, int number)
{
    int count = task->learner->feed->stream->task_count;
    if (number < 1 || number > count)
        clr_fail(task->learner->engine->context, CLR_FAILED,
                 "%s: there is no task %d; they count from 1 to %d", function, number, count);
    return &task->learner->feed->stream->tasks[number - 1];
}

void clr_require_scalar(const clr_task *task, const char *function, const char *argument, const clr_tensor *x)
{
    if (!x)
        clr_fail(task->learner->engine->context, CLR_FAILED,
                 "%s: '%s' is NULL. A STATE tensor is NULL until clr_keep sets it", function, argument);
    if (clr_size(x) != 1)
        clr_fail(task->learner->engine->context, CLR_FAILED,
                 "%s: '%s' is %d x %d and must be 1 x 1; reduce it with clr_mean or clr_sum", function,
                 argument, x->rows, x->cols);
}

int clr_seen_outputs(const clr_task *task, int number)
{
    return number == 0 ? 0 : clr_numbered_task(task, "clr_seen_outputs", number)->seen;
}

int clr_softmax_outputs(const clr_task *task, int number)
{
    clr_numbered_task(task, "clr_softmax_outputs", number);
    return clr_outputs_allowed(task->learner->feed->stream, number - 1, task->learner->feed->task);
}

bool clr_inputs_are_fractions(const clr_task *task)
{
    const clr_dataset *data = task->learner->feed->stream->data;
    return data->bytes && !data->standardized;
}

void clr_set_epochs(clr_task *task, int epochs)
{
    if (task->learner->phase != CLR_AT_TRAINING_SET && task->learner->phase != CLR_AT_TASK_BEGIN)
        clr_fail(task->learner->engine->context, CLR_FAILED,
                 "clr_set_epochs works only before a task's first step");
    task->learner->epochs = CLR_MAX(epochs, 1);
}

clr_random clr_random_now(const clr_task *task, const char *name)
{
    CLR_REQUIRE_GIVEN(name);
    const clr_engine *engine = task->learner->engine;
    return clr_random_stream(engine->seed, name, (uint64_t)engine->step);
}

clr_random clr_random_for(const clr_task *task, const char *name, int index)
{
    CLR_REQUIRE_GIVEN(name);
    /* Above every step, so that it is never a stream of clr_random_now. */
    return clr_random_stream(task->learner->engine->seed, name, (uint32_t)index | 1ULL << 63);
}

const clr_batch *clr_examples_of_tasks(clr_feed *feed, int first, int last)
{
    int64_t total = 0;
    for (int t = first; t <= last; t++)
        total += feed->stream->tasks[t].train.count;
    if (total > INT_MAX / 2)
        clr_fail(feed->engine->context, CLR_FAILED, "a training set has at most %d examples, not %lld",
                 INT_MAX / 2, (long long)total);
    clr_batch *batch = clr_batch_new(feed, (int)total);
    clr_example *next = batch->examples;
    for (int t = first; t <= last; t++) {
        const clr_stream_task *task = &feed->stream->tasks[t];
        for (int i = 0; i < task->train.count; i++)
            *next++ = (clr_example){task->train.items[i], task->origins ? task->origins[i] : t};
    }
    return batch;
}

const clr_batch *clr_task_examples(clr_task *task)
{
    clr_feed *feed = task->learner->feed;
    if (feed->task >= 0 && !feed->stream->tasks[feed->task].train.items)
        require_known_stream(task, "clr_task_examples, after `task_end`,",
                             "the examples of a task that is over");
    return clr_examples_of_tasks(feed, CLR_MAX(feed->task, 0), feed->task);
}

const clr_batch *clr_examples_so_far(clr_task *task)
{
    require_known_stream(task, "clr_examples_so_far", "all earlier data");
    return clr_examples_of_tasks(task->learner->feed, 0, task->learner->feed->task);
}

double clr_examples_met(const clr_task *task)
{
    const clr_learner *learner = task->learner;
    const clr_feed *feed = learner->feed;
    double met = 0;
    for (int t = 0; t <= feed->task; t++) {
        const struct clr_train_settings *train = clr_training_of(learner, t);
        double steps = t == feed->task ? ceil((double)learner->position.step / clr_repeats(train))
                       : train->steps  ? (double)train->steps
                                       : INFINITY;
        met += fmin(feed->stream->tasks[t].train.count, steps * train->batch);
    }
    return met;
}

void clr_pad_column(clr_task *task, const char *name, int cols, clr_padding padding)
{
    const clr_learner *learner = task->learner;
    CLR_REQUIRE_GIVEN(name);
    if (learner->phase != CLR_AT_TASK_BEGIN)
        clr_fail(learner->engine->context, CLR_FAILED,
                 "clr_pad_column works only in `grow` and `task_begin`");
    for (int i = 0; i < learner->stack.buffer_count; i++)
        clr_pad_stored_column(learner->stack.buffers[i], name, cols, padding);
}

void clr_log_metric(clr_task *task, const char *name, const clr_tensor *value)
{
    CLR_REQUIRE_GIVEN(name);
    clr_require_scalar(task, "clr_log_metric", name, value);
    const clr_pass *pass = task->learner->hooked_pass;
    if (pass && (pass->is_replay || task->learner->phase >= CLR_AT_PREDICT))
        return; /* metrics are of training, and count each pass once */
    clr_journal_add(task->learner->journal, name, value);
}
