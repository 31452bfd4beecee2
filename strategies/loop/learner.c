/* A task from its beginning to its end. */
#include "loop/learner.h"

#include "base/clock.h"

static clr_tensor *features_for_selection(void *task, const clr_batch *batch)
{
    return clr_features(task, batch);
}

clr_network *clr_network_for(clr_context *context, const clr_value *settings, const clr_stream *stream)
{
    return clr_network_new(context, clr_value_get(settings, "model"),
                           (clr_network_shape){stream->data->features, stream->heads, stream->outputs});
}

clr_learner *clr_learner_new(clr_engine *engine, const clr_registry *registry, const clr_value *settings,
                             const clr_stream *stream, clr_observer observer)
{
    clr_context *context = engine->context;
    clr_learner *learner = CLR_NEW(context, clr_learner, 1);
    *learner = (clr_learner){.engine = engine, .observer = observer, .task = {learner}};
    learner->train = clr_bind(context, clr_train_options, clr_value_get(settings, "train"));
    learner->evaluate = clr_bind(context, clr_evaluate_options, clr_value_get(settings, "evaluate"));
    learner->network = clr_network_for(context, settings, stream);
    learner->weights = clr_initial_weights(engine, learner->network);
    learner->optimizer = clr_optimizer_new(clr_value_get(settings, "optimizer"), learner->weights);
    learner->journal = clr_journal_new(engine);
    learner->feed = clr_feed_new(engine, stream);
    learner->stack = clr_stack_new(learner->feed, registry, clr_value_get(settings, "strategy"),
                                   (clr_feature_source){features_for_selection, &learner->task});
    return learner;
}

int clr_first_task(const clr_learner *learner)
{
    return learner->stack.trains_once ? learner->feed->stream->task_count - 1 : 0;
}

static void report_metrics(clr_learner *learner)
{
    clr_journal_report(learner->journal, learner->observer.metric, learner->observer.listener);
}

/* Earlier tasks' examples in a training set count as replayed, unless the strategy keeps all data anyway. */
static void count_examples(const clr_learner *learner, const clr_batch *examples, clr_task_cost *cost)
{
    for (int i = 0; i < examples->rows; i++) {
        bool stored = examples->examples[i].task != learner->feed->task && !learner->stack.trains_once;
        cost->replayed += stored;
        cost->examples += !stored;
    }
}

/* With `epochs` a pass ends with whatever is left; with `steps` batches are full, if the set can fill one. */
static void train_on(clr_learner *learner, const clr_batch *set, clr_task_cost *cost)
{
    clr_engine *engine = learner->engine;
    const struct clr_train_settings *train = learner->train;
    int batch = CLR_MIN(train->batch, set->rows);
    int steps_a_pass = train->steps ? set->rows / batch : CLR_CEIL_DIV(set->rows, batch);
    clr_position position = {.steps = train->steps ? (int64_t)train->steps * (clr_first_task(learner) + 1)
                                                   : (int64_t)train->epochs * steps_a_pass};
    for (; position.step < position.steps; position.epoch++) {
        clr_mark pass = clr_mark_scratch(engine);
        const clr_batch *order = clr_batch_shuffled(set, position.epoch);
        for (int i = 0; i < steps_a_pass && position.step < position.steps; i++) {
            clr_mark step = clr_mark_scratch(engine);
            clr_batch *examples = clr_batch_slice(order, i * batch, CLR_MIN(batch, set->rows - i * batch));
            count_examples(learner, examples, cost);
            clr_take_step(learner, examples, position);
            clr_rewind(engine, step);
            if (++position.step % train->log_every == 0)
                report_metrics(learner);
            learner->observer.progress(learner->observer.listener,
                                       (double)position.step / (double)position.steps);
        }
        clr_rewind(engine, pass);
    }
    cost->steps = position.steps;
}

clr_task_cost clr_learn_task(clr_learner *learner, int task)
{
    const clr_stack *stack = &learner->stack;
    clr_task *handle = &learner->task;
    clr_task_cost cost = {0};
    clr_mark mark = clr_mark_scratch(learner->engine);
    double start = clr_seconds();
    learner->feed->task = task;
    clr_optimizer_begin_task(learner->optimizer);
    for (int i = 0; i < stack->buffer_count; i++)
        clr_buffer_begin_task(stack->buffers[i]);
    CLR_EACH_WITH(task_begin, entry, stack)
        entry->hooks->task_begin(entry->self, handle);
    clr_rewind(learner->engine, mark);

    const clr_batch *set = clr_task_examples(handle);
    CLR_EACH_WITH(training_set, entry, stack)
        set = entry->hooks->training_set(entry->self, handle);
    if (set->rows > 0)
        train_on(learner, set, &cost);
    report_metrics(learner);
    clr_rewind(learner->engine, mark);
    cost.train_seconds = clr_seconds() - start;

    if (stack->buffer_count > 0)
        clr_stack_offer(stack, CLR_UPDATE_AT_TASK, clr_batch_shuffled(clr_task_examples(handle), 0));
    CLR_EACH_WITH(task_end, entry, stack)
        entry->hooks->task_end(entry->self, handle);
    report_metrics(learner);
    clr_rewind(learner->engine, mark);
    for (int i = 0; i < stack->buffer_count; i++) {
        cost.replayed += stack->buffers[i]->replayed;
        cost.buffer_bytes += clr_buffer_bytes(stack->buffers[i]);
    }
    cost.update_seconds = clr_seconds() - start - cost.train_seconds;
    return cost;
}

clr_hash clr_weights_hash(clr_learner *learner)
{
    clr_context *context = learner->engine->context;
    int count = clr_size(learner->weights);
    float *values = CLR_NEW(context, float, count);
    clr_to_host(learner->weights, values);
    for (int i = 0; i < count; i++)
        if (!isfinite(values[i]))
            clr_fail(context, CLR_DIVERGED,
                     "a weight is not finite after step %lld; try a lower optimizer.lr",
                     (long long)learner->engine->step);
    clr_hash hash = clr_hash_bytes((clr_hash){""}, values, (size_t)count * sizeof *values);
    clr_free(values);
    return hash;
}
