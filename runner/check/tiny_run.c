/* One tiny run, watched. */
#include "check/check.h"

#include "base/files.h"

static void archive(clr_tiny_run *r, clr_archive *state)
{
    CLR_ARCHIVE(state, r->metrics);
    clr_learner_archive(r->learner, state);
}

static void save(clr_tiny_run *r, int point)
{
    if (!r->save_to || ftell(r->save_to[point]) > 0)
        return;
    clr_archive state = {.context = r->context};
    archive(r, &state);
    if (fwrite(state.bytes, 1, state.at, r->save_to[point]) != state.at || fflush(r->save_to[point]) != 0)
        clr_fail(r->context, CLR_FAILED, "cannot write a temporary file");
}

static clr_hash hash_scores(clr_tiny_run *r, clr_hash hash)
{
    const clr_stream *stream = r->learner->feed->stream;
    for (int task = 0; task < stream->task_count; task++) {
        clr_mark mark = clr_mark_scratch(r->learner->engine);
        r->scored = clr_batch_of(r->learner->feed, task, stream->tasks[task].test);
        const clr_tensor *scores = clr_scores_of(r->learner, r->scored);
        r->scored = NULL;
        const float *values = clr_host_values(scores);
        for (int i = 0; i < clr_size(scores); i++)
            if (isnan(values[i]))
                clr_fail(r->context, CLR_FAILED,
                         "a score for task %d is not a number after step %lld; see `predict`", task + 1,
                         (long long)r->learner->engine->step);
        hash = clr_hash_bytes(hash, values, (size_t)clr_size(scores) * sizeof(float));
        clr_rewind(r->learner->engine, mark);
    }
    return hash;
}

static void note_metric(void *listener, const char *name, double mean)
{
    clr_tiny_run *r = listener;
    r->metrics = clr_hash_bytes(clr_hash_text(r->metrics, name), &mean, sizeof mean);
}

static void after_step(void *listener, double done)
{
    clr_tiny_run *r = listener;
    int task = r->learner->feed->task, last = r->learner->feed->stream->task_count - 1;
    if (r->extra_evaluation)
        hash_scores(r, r->metrics);
    if (task >= 1)
        save(r, CLR_IN_SECOND_TASK);
    if (task == last && done > 0.6)
        save(r, CLR_IN_LAST_TASK);
}

static bool is_among(const clr_example *examples, int count, clr_example example)
{
    for (int i = 0; i < count; i++)
        if (examples[i].index == example.index && examples[i].task == example.task)
            return true;
    return false;
}

static bool may_read(const clr_tiny_run *r, clr_example example)
{
    const clr_stack *stack = &r->learner->stack;
    bool allowed = example.task == r->learner->feed->task ||
                   (r->scored && is_among(r->scored->examples, r->scored->rows, example));
    const clr_feed *feed = r->learner->feed;
    const clr_stream_task *task = &feed->stream->tasks[CLR_MAX(feed->task, 0)];
    for (int i = 0; task->origins && i < task->train.count && !allowed; i++)
        allowed = task->train.items[i] == example.index && task->origins[i] == example.task;
    for (int b = 0; b < stack->buffer_count && !allowed; b++)
        allowed = is_among(stack->buffers[b]->cells, stack->buffers[b]->count, example);
    return allowed;
}

static void watch(void *watcher, const clr_batch *batch)
{
    const clr_tiny_run *r = watcher;
    for (const clr_example *e = batch->examples; e < batch->examples + batch->rows; e++)
        if (!may_read(r, *e))
            r->findings->stray_task = e->task + 1;
}

void clr_start_tiny_run(clr_tiny_run *r)
{
    clr_device_choice device = {.cpu = {.threads = r->threads ? 2 : 1, .eager = true}};
    r->learner = clr_small_learner(r->context, r->registry, r->settings, device,
                                   (clr_observer){note_metric, after_step, r});
    r->learner->feed->watch = watch;
    r->learner->feed->watcher = r;
    if (!r->start_from)
        return;
    clr_archive state = {.context = r->context, .loading = true};
    if (clr_read_file(r->context, clr_format(r->context, "/proc/self/fd/%d", fileno(r->start_from)),
                      &state.bytes, &state.size))
        clr_fail(r->context, CLR_FAILED, "cannot read a temporary file");
    archive(r, &state);
}

void clr_finish_tiny_run(void *argument)
{
    clr_tiny_run *r = argument;
    clr_start_tiny_run(r);
    clr_learner *learner = r->learner;
    int tasks = learner->feed->stream->task_count;
    for (int task = CLR_MAX(clr_first_task(learner), learner->feed->task + !learner->set); task < tasks;
         task++) {
        if (r->extra_evaluation)
            hash_scores(r, r->metrics);
        if (task == tasks - 1)
            save(r, CLR_BEFORE_LAST_TASK);
        clr_learn_task(learner, task);
    }
    clr_archive state = {.context = r->context};
    archive(r, &state);
    r->findings->outcome = hash_scores(r, clr_weights_hash(learner));
    r->findings->state = clr_hash_bytes(r->findings->outcome, state.bytes, state.at);
}
