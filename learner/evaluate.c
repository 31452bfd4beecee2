/* Predictions on a test set. */
#include "learner.h"

/* In the middle of a task, once after each step that is tested. */
static void prepare_for_test(clr_learner *learner)
{
    if (!learner->set || learner->prepared_at == learner->engine->step)
        return;
    learner->prepared_at = learner->engine->step;
    clr_mark mark = clr_mark_scratch(learner->engine);
    clr_enter_phase(learner, CLR_AT_TASK_END, (uint64_t)learner->feed->task);
    CLR_CALL_EACH(learner, before_test, &learner->task);
    CLR_EACH_WITH(task_end, entry, &learner->stack)
        if (entry->hooks->task_free && entry->hooks->predict && !entry->hooks->before_test)
            CLR_CALL(learner, entry, task_end, entry->hooks->task_end(entry->self, &learner->task));
    clr_enter_phase(learner, CLR_AT_STEP, 0);
    clr_stack_check_fields(&learner->stack, learner->engine->context);
    clr_rewind(learner->engine, mark);
}

static clr_tensor *own_scores(clr_learner *learner, const clr_stack_entry *entry, const clr_batch *batch)
{
    clr_tensor *scores = entry->hooks->predict(entry->self, &learner->task, batch);
    const clr_tensor wanted = {.rows = batch->rows, .cols = learner->network->shape.outputs};
    if (scores)
        clr_require_fit(scores->rows == wanted.rows && scores->cols == wanted.cols,
                        "its scores, and the examples by the outputs", scores, &wanted);
    return scores;
}

clr_tensor *clr_scores_of(clr_learner *learner, const clr_batch *batch)
{
    prepare_for_test(learner);
    clr_batch *tested = clr_batch_over(learner->feed, batch->examples, batch->rows);
    tested->hides_labels = true;
    clr_example first = batch->rows > 0 ? batch->examples[0] : (clr_example){0};
    clr_enter_phase(learner, CLR_AT_PREDICT, (uint64_t)first.task << 32 | (uint64_t)first.index);
    clr_tensor *scores = NULL;
    CLR_EACH_WITH(predict, entry, &learner->stack)
        CLR_CALL(learner, entry, predict, scores = own_scores(learner, entry, tested));
    if (!scores)
        scores = clr_logits_in(learner, learner->weights, tested, CLR_EVALUATION);
    clr_enter_phase(learner, CLR_AT_STEP, 0);
    return scores;
}

/* Minus infinity rules a class out. NaN and infinity, which the sum of the positive scores keeps, do not
 * rank. */
static void require_numbers(const clr_learner *learner, const clr_tensor *positive_sum, int task)
{
    if (!isfinite(clr_item(positive_sum)))
        clr_fail(learner->engine->context, CLR_DIVERGED,
                 "a score for task %d is not a finite number after step %lld; try a lower optimizer.lr",
                 task + 1, (long long)learner->engine->step);
}

static const uint8_t *predictable_outputs(const clr_learner *learner, int task)
{
    const clr_feed *feed = learner->feed;
    uint8_t *allowed = CLR_HOST_SCRATCH(learner->engine, uint8_t, feed->stream->outputs);
    clr_mark_predictable(feed->stream, feed->outputs, task, feed->task, allowed);
    return allowed;
}

clr_score clr_evaluate_into(clr_learner *learner, int task, int32_t *predicted, clr_tensor *all_scores)
{
    clr_engine *engine = learner->engine;
    clr_indices test = learner->feed->stream->tasks[task].test;
    clr_mark start = clr_mark_scratch(engine);
    int32_t correct = 0, *counter = CLR_DEVICE_SCRATCH(engine, int32_t, 1);
    int32_t *all = CLR_DEVICE_SCRATCH(engine, int32_t, test.count);
    clr_upload(engine, counter, &correct, sizeof correct);
    const uint8_t *allowed = predictable_outputs(learner, task);
    clr_tensor *positive_sum = clr_full(learner->weights, 1, 1, 0);
    for (int first = 0, rows; first < test.count; first += rows) {
        rows = CLR_MIN(clr_tested_rows(learner), test.count - first);
        clr_mark mark = clr_mark_scratch(engine);
        const clr_batch *batch = clr_batch_of(learner->feed, task, (clr_indices){test.items + first, rows});
        const clr_tensor *scores = clr_scores_of(learner, batch);
        clr_accumulate(&positive_sum, clr_sum(clr_at_least(clr_detach(scores), 0)));
        if (all_scores)
            clr_set_rows(all_scores, first, scores);
        int32_t *predictions = all + first;
        CLR_LAUNCH(engine, argmax, {rows, 1, scores->cols}, .total = clr_size(scores), .x = scores->data,
                   .allowed = clr_stage(engine, allowed, (size_t)scores->cols), .out = predictions);
        CLR_LAUNCH(engine, count_correct, {1, 1, rows}, .predictions = predictions,
                   .targets = clr_batch_targets(batch), .out = counter);
        clr_rewind(engine, mark);
    }
    require_numbers(learner, positive_sum, task);
    clr_download(engine, &correct, counter, sizeof correct);
    if (predicted)
        clr_download(engine, predicted, all, (size_t)test.count * sizeof *all);
    clr_rewind(engine, start);
    return (clr_score){correct, test.count};
}

clr_score clr_evaluate(clr_learner *learner, int task)
{
    return clr_evaluate_into(learner, task, NULL, NULL);
}
