/* What strategies can ask of a task, and evaluation. */
#include "loop/learner.h"

#include <limits.h>

int clr_task_number(const clr_task *task)
{
    return task->learner->feed->task + 1;
}

bool clr_has_old_classes(const clr_task *task)
{
    return clr_feed_has_old_classes(task->learner->feed);
}

static const clr_batch *examples_from(clr_feed *feed, int first)
{
    int64_t total = 0;
    for (int t = first; t <= feed->task; t++)
        total += feed->stream->tasks[t].train.count;
    if (total > INT_MAX / 2)
        clr_fail(feed->engine->context, CLR_FAILED, "a training set has at most %d examples, not %lld",
                 INT_MAX / 2, (long long)total);
    clr_batch *batch = clr_batch_new(feed, (int)total);
    clr_example *next = batch->examples;
    for (int t = first; t <= feed->task; t++)
        for (int i = 0; i < feed->stream->tasks[t].train.count; i++)
            *next++ = (clr_example){feed->stream->tasks[t].train.items[i], t};
    return batch;
}

const clr_batch *clr_task_examples(clr_task *task)
{
    return examples_from(task->learner->feed, CLR_MAX(task->learner->feed->task, 0));
}

const clr_batch *clr_examples_so_far(clr_task *task)
{
    return examples_from(task->learner->feed, 0);
}

clr_tensor *clr_weights(const clr_task *task)
{
    return task->learner->weights;
}

void clr_log_metric(clr_task *task, const char *name, const clr_tensor *value)
{
    clr_journal_add(task->learner->journal, name, value);
}

typedef clr_tensor *forward_pass(const clr_network *network, clr_tensor *weights, const clr_batch *batch);

static clr_tensor *features_of(const clr_network *network, clr_tensor *weights, const clr_batch *batch)
{
    return clr_network_features(network, weights, clr_inputs(batch), CLR_EVALUATION);
}

static clr_tensor *logits_of(const clr_network *network, clr_tensor *weights, const clr_batch *batch)
{
    return clr_network_logits(network, weights, clr_inputs(batch), clr_batch_heads(batch), CLR_EVALUATION);
}

/* However large the batch, only one evaluation batch of inputs and activations exists at a time. */
static clr_tensor *in_pieces(const clr_learner *learner, forward_pass *forward, clr_tensor *weights,
                             const clr_batch *batch, int width)
{
    int piece = learner->evaluate->batch;
    if (batch->rows <= piece)
        return forward(learner->network, weights, batch);
    clr_tensor *all = clr_scratch_tensor(learner->engine, batch->rows, width);
    for (int first = 0; first < batch->rows; first += piece) {
        clr_mark mark = clr_mark_scratch(learner->engine);
        const clr_batch *part = clr_batch_slice(batch, first, CLR_MIN(piece, batch->rows - first));
        clr_set_rows(all, first, forward(learner->network, weights, part));
        clr_rewind(learner->engine, mark);
    }
    return all;
}

clr_tensor *clr_features(clr_task *task, const clr_batch *batch)
{
    const clr_learner *learner = task->learner;
    return in_pieces(learner, features_of, learner->weights, batch, learner->network->features);
}

clr_tensor *clr_frozen_logits(clr_task *task, clr_tensor *weights, const clr_batch *batch)
{
    return in_pieces(task->learner, logits_of, weights, batch, task->learner->network->shape.outputs);
}

static clr_tensor *scores_of(clr_learner *learner, const clr_batch *batch)
{
    clr_tensor *scores = NULL;
    CLR_EACH_WITH(predict, entry, &learner->stack)
        scores = entry->hooks->predict(entry->self, &learner->task, batch);
    if (!scores)
        return logits_of(learner->network, learner->weights, batch);
    clr_require_fit(scores->rows == batch->rows && scores->cols == learner->network->shape.outputs,
                    "predict's scores", scores, NULL);
    return scores;
}

clr_score clr_evaluate(clr_learner *learner, int task)
{
    clr_engine *engine = learner->engine;
    clr_indices test = learner->feed->stream->tasks[task].test;
    clr_mark start = clr_mark_scratch(engine);
    int32_t correct = 0, *counter = CLR_DEVICE_SCRATCH(engine, int32_t, 1);
    clr_upload(engine, counter, &correct, sizeof correct);
    for (int first = 0, rows; first < test.count; first += rows) {
        rows = CLR_MIN(learner->evaluate->batch, test.count - first);
        clr_mark mark = clr_mark_scratch(engine);
        const clr_batch *batch = clr_batch_of(learner->feed, task, (clr_indices){test.items + first, rows});
        const clr_tensor *scores = scores_of(learner, batch);
        int32_t *predictions = CLR_DEVICE_SCRATCH(engine, int32_t, rows);
        CLR_LAUNCH(engine, argmax, {rows, 1, scores->cols}, .total = clr_size(scores), .x = scores->data,
                   .allowed = clr_predictable_outputs(learner->feed, task), .out = predictions);
        CLR_LAUNCH(engine, count_correct, {1, 1, rows}, .predictions = predictions,
                   .targets = clr_batch_targets(batch), .out = counter);
        clr_rewind(engine, mark);
    }
    clr_download(engine, &correct, counter, sizeof correct);
    clr_rewind(engine, start);
    return (clr_score){correct, test.count};
}
