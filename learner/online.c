#include "online.h"

#include "base/clock.h"

#include <string.h>

typedef enum {
    NOT_MEASURED, /* it would need a further pass, or the task began in an older release */
    BY_STEPS,
    AHEAD /* the strategies take the task whole, so all of it was tested before it began */
} timing;

struct clr_online {
    /* On the device: what each row of the batches has added to the credit. No step waits for them. */
    double *credits;
    int rows;

    timing timing;
    clr_online_score score; /* without `credits` */
    bool logits_served;     /* in the latest step, so they are expected to in the next */
    bool is_due;            /* the step in hand has new examples that are not tested yet */
};

clr_online *clr_online_new(clr_learner *learner)
{
    const clr_stream *stream = learner->feed->stream;
    if (stream->is_open || learner->stack.trains_once)
        return NULL;
    int largest = 1;
    for (int t = 0; t < stream->task_count; t++)
        largest = CLR_MAX(largest, stream->tasks[t].train.count);
    clr_online *online = CLR_NEW(learner->engine->context, clr_online, 1);
    online->rows = CLR_MIN(CLR_MAX(learner->train->batch, learner->first_train.batch), largest);
    clr_device *device = learner->engine->device;
    online->credits = device->allocate(device, (size_t)online->rows * sizeof(double));
    clr_fill(learner->engine, (float *)online->credits, 2 * online->rows, 0);
    return online;
}

static void restart(const clr_learner *learner, timing next)
{
    clr_online *online = learner->online;
    clr_fill(learner->engine, (float *)online->credits, 2 * online->rows, 0);
    online->score = (clr_online_score){.seconds = online->score.seconds};
    online->timing = next;
}

/* A chosen training set has earlier tasks' examples too. */
static bool is_new(const clr_learner *learner, clr_example example, int task)
{
    return !learner->stack.chooses_set || learner->feed->stream->blurred || example.task == task;
}

/* An example's credit is 1 if its class scores highest among those that can be predicted in `task`. */
static void credit_classes(const clr_learner *learner, const clr_batch *batch, const clr_tensor *scores,
                           int task)
{
    clr_engine *engine = learner->engine;
    clr_online *online = learner->online;
    const clr_stream *stream = learner->feed->stream;
    clr_target *targets = CLR_HOST_SCRATCH(engine, clr_target, batch->rows);
    for (int i = 0; i < batch->rows; i++) {
        clr_example example = batch->examples[i];
        bool counts = is_new(learner, example, task);
        targets[i] = (clr_target){clr_output_of(stream, example.task, stream->data->labels[example.index]),
                                  counts ? clr_outputs_allowed(stream, example.task, task) : 0};
        online->score.examples += counts;
    }
    const clr_target *staged = clr_stage(engine, targets, (size_t)batch->rows * sizeof *targets);
    for (int first = 0; first < batch->rows; first += online->rows)
        CLR_LAUNCH(engine, credit_winners, {CLR_MIN(online->rows, batch->rows - first), 1, scores->cols},
                   .x = scores->data + (ptrdiff_t)first * scores->cols, .targets = staged + first,
                   .out = online->credits);
}

/* It is the squared error in the targets' own units or, for labels, 1 if all are right. */
static void credit_targets(const clr_learner *learner, const clr_batch *batch, const clr_tensor *outputs,
                           int task)
{
    clr_engine *engine = learner->engine;
    clr_online *online = learner->online;
    const clr_dataset *data = learner->feed->stream->data;
    const clr_target_scale *scales = learner->feed->target_scales;
    size_t width = (size_t)data->target_count, count = (size_t)batch->rows * width;
    float *values = CLR_HOST_SCRATCH(engine, float, count + width), *next = values;
    for (const clr_example *e = batch->examples; e < batch->examples + batch->rows; e++) {
        bool counts = is_new(learner, *e, task);
        for (size_t k = 0; k < width; k++)
            *next++ = counts ? (float)(clr_targets_at(data, e->index)[k] - scales[k].mean) : NAN;
        online->score.examples += counts;
    }
    for (size_t k = 0; k < width; k++)
        *next++ = (float)scales[k].deviation;
    const float *staged = clr_stage(engine, values, (count + width) * sizeof *values);
    for (size_t first = 0; first < (size_t)batch->rows; first += (size_t)online->rows)
        CLR_LAUNCH(
            engine, credit_targets, {CLR_MIN(online->rows, batch->rows - (int)first), 1, outputs->cols},
            .x = outputs->data + first * width, .targets = staged + first * width,
            .scales = clr_objective_of(data)->has_units ? staged + count : NULL, .out = online->credits);
}

/* The first rows of `scores` are those of `batch`. */
static void add_credit(const clr_learner *learner, const clr_batch *batch, const clr_tensor *scores, int task)
{
    (learner->feed->stream->data->target_count ? credit_targets : credit_classes)(learner, batch, scores,
                                                                                  task);
}

/* As a test does, so it changes no later result and is not counted as training. */
static void take_further_pass(clr_learner *learner, const clr_batch *examples, int task)
{
    clr_engine *engine = learner->engine;
    double start = clr_seconds(), flops = engine->flops;
    const clr_augmentation *augment = learner->feed->augment;
    learner->feed->augment = NULL;
    for (int next = 0; next < examples->rows;) {
        clr_mark mark = clr_mark_scratch(engine);
        int most = CLR_MIN(clr_tested_rows(learner), examples->rows - next);
        clr_batch *batch = clr_batch_new(learner->feed, most);
        for (batch->rows = 0; batch->rows < most && next < examples->rows; next++)
            if (is_new(learner, examples->examples[next], task))
                batch->examples[batch->rows++] = examples->examples[next];
        if (batch->rows > 0)
            add_credit(learner, batch, clr_scores_of(learner, batch), task);
        clr_rewind(engine, mark);
    }
    learner->feed->augment = augment;
    engine->flops = flops;
    double seconds = clr_seconds() - start;
    learner->online->score.seconds += seconds;
    learner->started_at += seconds;
}

/* Whether later examples of a task can reach a prediction before their own step. */
static bool takes_tasks_whole(const clr_learner *learner)
{
    const clr_stack *stack = &learner->stack;
    for (int i = 0; i < stack->buffer_count; i++)
        if (stack->buffers[i]->settings->update == CLR_UPDATE_AT_START)
            return true;
    CLR_EACH_WITH(before_test, entry, stack)
        if (!entry->hooks->task_free)
            return true;
    return stack->chooses_set && learner->feed->stream->blurred;
}

void clr_online_before_task(clr_learner *learner, int task)
{
    clr_online *online = learner->online;
    if (!online)
        return;
    online->score.seconds = 0;
    online->logits_served = false;
    bool is_ahead = clr_allows_further_passes(learner->evaluate) &&
                    (takes_tasks_whole(learner) || learner->stack.chooses_set);
    restart(learner, is_ahead ? AHEAD : NOT_MEASURED);
    if (!is_ahead)
        return;
    clr_mark mark = clr_mark_scratch(learner->engine);
    take_further_pass(learner, clr_examples_of_tasks(learner->feed, task, task), task);
    clr_rewind(learner->engine, mark);
}

static bool has_each_new_example_once(const clr_learner *learner)
{
    const clr_batch *set = learner->set;
    clr_indices own = learner->feed->stream->tasks[learner->feed->task].train;
    clr_mark mark = clr_mark_scratch(learner->engine);
    int32_t *chosen = CLR_HOST_SCRATCH(learner->engine, int32_t, set->rows + own.count);
    size_t count = 0, bytes = (size_t)own.count * sizeof *chosen;
    for (const clr_example *e = set->examples; e < set->examples + set->rows; e++)
        if (e->task == learner->feed->task)
            chosen[count++] = e->index;
    int32_t *all = memcpy(chosen + count, own.items, bytes);
    qsort(chosen, count, sizeof *chosen, clr_compare_indices);
    qsort(all, (size_t)own.count, sizeof *all, clr_compare_indices);
    bool is_same = count == (size_t)own.count && memcmp(chosen, all, bytes) == 0;
    clr_rewind(learner->engine, mark);
    return is_same;
}

void clr_online_after_choice(clr_learner *learner)
{
    if (learner->online && !takes_tasks_whole(learner) &&
        (!learner->stack.chooses_set || has_each_new_example_once(learner)))
        restart(learner, BY_STEPS);
}

static void test_by_further_pass(clr_learner *learner, const clr_batch *examples)
{
    learner->online->is_due = false;
    if (!clr_allows_further_passes(learner->evaluate)) {
        learner->online->timing = NOT_MEASURED;
        return;
    }
    if (learner->position.step == 0) /* nothing has been learnt since `task_end` */
        learner->prepared_at = learner->engine->step;
    take_further_pass(learner, examples, learner->feed->task);
}

static bool has_other_predictions(const clr_stack *stack)
{
    for (const clr_stack_entry *entry = stack->entries; entry < stack->entries + stack->count; entry++)
        if (entry->hooks->predict || entry->hooks->step)
            return true;
    return false;
}

/* A training pass moves the batch statistics, so a further pass comes first unless it is likely to be idle.
 */
void clr_online_before_step(clr_learner *learner, const clr_batch *examples)
{
    clr_online *online = learner->online;
    if (!online)
        return;
    online->is_due = online->timing == BY_STEPS && learner->position.epoch == 0 &&
                     learner->position.step % clr_repeats(learner->train) == 0;
    if (online->is_due && !online->logits_served &&
        (clr_allows_further_passes(learner->evaluate) || has_other_predictions(&learner->stack)))
        test_by_further_pass(learner, examples);
}

void clr_online_after_forward(const clr_step *step, bool is_as_in_tests)
{
    clr_learner *learner = step->learner;
    clr_online *online = learner->online;
    if (!online)
        return;
    online->logits_served =
        is_as_in_tests && (online->logits_served || !has_other_predictions(&learner->stack));
    if (!online->is_due)
        return;
    online->is_due = false;
    if (online->logits_served) {
        add_credit(learner, step->own, step->logits, learner->feed->task);
        return;
    }
    int masks = learner->engine->masks;
    test_by_further_pass(learner, step->own);
    learner->engine->masks = masks;
}

clr_online_score clr_online_result(const clr_learner *learner)
{
    const clr_online *online = learner->online;
    if (!online || online->timing == NOT_MEASURED)
        return (clr_online_score){0};
    clr_online_score score = online->score;
    clr_mark mark = clr_mark_scratch(learner->engine);
    double *credits = CLR_HOST_SCRATCH(learner->engine, double, online->rows);
    clr_download(learner->engine, credits, online->credits, (size_t)online->rows * sizeof *credits);
    for (int i = 0; i < online->rows; i++)
        score.credit += credits[i];
    clr_rewind(learner->engine, mark);
    return score;
}

void clr_online_archive(clr_learner *learner, clr_archive *archive)
{
    clr_online *online = learner->online;
    if (!online || learner->feed->stream->is_open || !clr_archive_has(archive, 2))
        return;
    CLR_ARCHIVE(archive, online->score);
    CLR_ARCHIVE_WITHIN(archive, online->timing, NOT_MEASURED, AHEAD);
    CLR_ARCHIVE_WITHIN(archive, online->logits_served, 0, 1);
    clr_archive_require(archive, online->score.examples >= 0 && online->score.examples <= INT32_MAX);
    /* Row by row, as a sum taken now would round differently. */
    clr_mark mark = clr_mark_scratch(learner->engine);
    clr_archive_values(archive,
                       clr_tensor_over(learner->engine, (float *)online->credits, 1, 2 * online->rows));
    clr_rewind(learner->engine, mark);
}
