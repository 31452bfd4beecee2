/* A task from its beginning to its end. */
#include "loop/learner.h"

#include "base/clock.h"
#include "loop/weights_files.h"

CLR_TABLE(clr_train_options, clr_train_settings, CLR_TRAIN_FIELDS);
CLR_TABLE(clr_evaluate_options, clr_evaluate_settings, CLR_EVALUATE_FIELDS);

static clr_tensor *features_for_selection(void *task, const clr_batch *batch)
{
    return clr_features(task, batch);
}

void clr_enter_phase(clr_learner *learner, clr_phase phase, uint64_t index)
{
    learner->phase = phase;
    learner->engine->occasion = phase == CLR_AT_STEP ? 0 : index * (CLR_AT_PREDICT + 1) + phase;
    learner->engine->masks = 0;
}

static void end_hooks(clr_learner *learner, clr_mark mark)
{
    clr_enter_phase(learner, CLR_AT_STEP, 0);
    clr_stack_check_fields(&learner->stack, learner->engine->context);
    clr_rewind(learner->engine, mark);
}

clr_network *clr_network_for(clr_context *context, const clr_value *settings, const clr_stream *stream)
{
    const clr_dataset *data = stream->data;
    const clr_value *model = clr_value_get(settings, "model");
    clr_volume inputs = {
        data->depth ? 3 : 2, {CLR_MAX(data->depth, 1), data->height, data->width}, data->channels};
    clr_network *network =
        clr_network_new(context, model,
                        (clr_network_shape){data->channels ? inputs : clr_vector_of(data->features),
                                            stream->heads, stream->outputs});
    clr_fit_network(context, settings, stream, network);
    network->recomputes = clr_value_get(clr_value_get(settings, "train"), "recompute")->number != 0;
    return network;
}

clr_learner *clr_learner_new(clr_engine *engine, const clr_registry *registry, const clr_value *settings,
                             const clr_stream *stream, clr_observer observer)
{
    clr_context *context = engine->context;
    clr_learner *learner = CLR_NEW(context, clr_learner, 1);
    *learner = (clr_learner){
        .engine = engine, .observer = observer, .task = {learner}, .position.steps = 1, .prepared_at = -1};
    learner->train = clr_bind(context, clr_train_options, clr_value_get(settings, "train"));
    learner->evaluate = clr_bind(context, clr_evaluate_options, clr_value_get(settings, "evaluate"));
    learner->network = clr_network_for(context, settings, stream);
    learner->weights = clr_initial_weights(engine, learner->network);
    learner->optimizer = clr_optimizer_new(clr_value_get(settings, "optimizer"), learner->weights);
    learner->journal = clr_journal_new(engine);
    learner->feed = clr_scaled_feed(engine, stream, clr_scaling_for(context, learner->network, stream));
    learner->augment = clr_augmentation_for(context, learner->train->augment, stream->data);
    learner->cache = clr_feature_cache_new(learner->feed, learner->network);
    learner->stack = clr_stack_new(
        learner->feed, registry,
        clr_value_get(clr_with_fitting_buffers(context, registry, settings, stream), "strategy"),
        (clr_feature_source){features_for_selection, &learner->task});
    clr_mark mark = clr_mark_scratch(engine);
    clr_enter_phase(learner, CLR_AT_SETUP, 0);
    CLR_CALL_EACH(learner, setup, &learner->task);
    end_hooks(learner, mark);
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

/* Earlier tasks' examples in a training set count as replayed, unless all tasks are trained at once. */
static void count_examples(const clr_learner *learner, const clr_batch *examples, clr_task_cost *cost)
{
    bool may_replay = learner->stack.chooses_set && !learner->stack.trains_once;
    for (int i = 0; i < examples->rows; i++) {
        bool stored = may_replay && examples->examples[i].task < learner->feed->task;
        cost->replayed += stored;
        cost->examples += !stored;
    }
}

/* With `epochs` a pass ends with whatever is left; with `steps` batches are full, if the set can fill one. */
static void train(clr_learner *learner)
{
    clr_engine *engine = learner->engine;
    const struct clr_train_settings *train = learner->train;
    const clr_batch *set = learner->set;
    clr_position *position = &learner->position;
    int batch = CLR_MIN(train->batch, set->rows), epochs = learner->epochs ? learner->epochs : train->epochs;
    int steps_a_pass = epochs ? CLR_CEIL_DIV(set->rows, batch) : set->rows / batch;
    bool in_order = learner->feed->stream->blurred && !learner->stack.chooses_set;
    position->steps =
        epochs ? (int64_t)epochs * steps_a_pass : (int64_t)train->steps * (clr_first_task(learner) + 1);
    while (position->step < position->steps) {
        position->epoch = position->step / steps_a_pass;
        clr_mark pass = clr_mark_scratch(engine);
        const clr_batch *order = in_order ? set : clr_batch_shuffled(set, position->epoch);
        for (int i = (int)(position->step % steps_a_pass);
             i < steps_a_pass && position->step < position->steps; i++) {
            clr_mark step = clr_mark_scratch(engine);
            clr_batch *examples = clr_batch_over(learner->feed, order->examples + i * batch,
                                                 CLR_MIN(batch, set->rows - i * batch));
            count_examples(learner, examples, &learner->cost);
            engine->fullness = train->last_batch == CLR_LAST_WHOLE ? 1 : (double)examples->rows / batch;
            clr_take_step(learner, examples);
            engine->fullness = 1;
            clr_rewind(engine, step);
            learner->cost.steps = ++position->step;
            learner->cost.train_seconds = clr_seconds() - learner->started_at;
            if (position->step % train->log_every == 0)
                report_metrics(learner);
            if (learner->observer.progress)
                learner->observer.progress(learner->observer.listener,
                                           (double)position->step / (double)position->steps);
        }
        clr_rewind(engine, pass);
    }
}

static void offer_task(clr_learner *learner, int moment)
{
    for (int i = 0; i < learner->stack.buffer_count; i++) {
        if (learner->stack.buffers[i]->settings->update == moment) {
            clr_stack_offer(&learner->stack, moment,
                            clr_batch_shuffled(clr_task_examples(&learner->task), 0));
            return;
        }
    }
}

/* Leaves the training set in scratch memory, and nothing on the tape. */
static void begin_task(clr_learner *learner, int task)
{
    const clr_stack *stack = &learner->stack;
    clr_mark mark = clr_mark_scratch(learner->engine);
    learner->feed->task = task;
    learner->epochs = 0;
    learner->position = (clr_position){.steps = 1};
    learner->cost = (clr_task_cost){0};
    clr_optimizer_begin_task(learner->optimizer);
    for (int i = 0; i < learner->own_count; i++)
        clr_optimizer_begin_task(learner->own[i].optimizer);
    for (int i = 0; i < stack->buffer_count; i++)
        clr_buffer_begin_task(stack->buffers[i]);
    clr_enter_phase(learner, CLR_AT_TASK_BEGIN, (uint64_t)task);
    offer_task(learner, CLR_UPDATE_AT_START);
    CLR_CALL_EACH(learner, task_begin, &learner->task);
    end_hooks(learner, mark);

    clr_enter_phase(learner, CLR_AT_TRAINING_SET, (uint64_t)task);
    CLR_EACH_WITH(training_set, entry, stack)
        CLR_CALL(learner, entry, training_set,
                 learner->set = entry->hooks->training_set(entry->self, &learner->task));
    clr_enter_phase(learner, CLR_AT_STEP, 0);
    clr_stack_check_fields(stack, learner->engine->context);
    if (!learner->set)
        learner->set = clr_task_examples(&learner->task);
    learner->engine->tape = mark.tape;
}

/* Waits for the device, so that its work counts for the phase that asked for it. */
static double seconds_in_task(const clr_learner *learner)
{
    float weight = 0;
    clr_download(learner->engine, &weight, learner->weights->data, sizeof weight);
    return clr_seconds() - learner->started_at;
}

clr_task_cost clr_learn_task(clr_learner *learner, int task)
{
    const clr_stack *stack = &learner->stack;
    clr_mark mark = clr_mark_scratch(learner->engine);
    learner->started_at = clr_seconds() - (learner->set ? learner->cost.train_seconds : 0);
    if (!learner->set)
        begin_task(learner, task);
    if (learner->set->rows > 0)
        train(learner);
    learner->set = NULL;
    report_metrics(learner);
    clr_rewind(learner->engine, mark);
    clr_task_cost cost = learner->cost;
    cost.train_seconds = seconds_in_task(learner);

    clr_enter_phase(learner, CLR_AT_TASK_END, (uint64_t)task);
    offer_task(learner, CLR_UPDATE_AT_TASK);
    CLR_CALL_EACH(learner, task_end, &learner->task);
    report_metrics(learner);
    end_hooks(learner, mark);
    for (int i = 0; i < stack->buffer_count; i++) {
        cost.replayed += stack->buffers[i]->replayed;
        cost.buffer_bytes += clr_buffer_bytes(stack->buffers[i]);
    }
    cost.update_seconds = seconds_in_task(learner) - cost.train_seconds;
    return cost;
}

static void archive_task_in_hand(clr_learner *learner, clr_archive *archive)
{
    int rows = (int)clr_archive_number(archive, learner->set ? learner->set->rows : 0, 0,
                                       archive->loading ? (long long)(archive->size / sizeof(clr_example))
                                                        : INT32_MAX);
    if (archive->loading && rows > 0)
        learner->set = clr_batch_new(learner->feed, rows);
    if (!learner->set)
        return;
    clr_archive_examples(archive, learner->feed, learner->set->examples, rows);
    CLR_ARCHIVE_WITHIN(archive, learner->epochs, 0, INT32_MAX);
    CLR_ARCHIVE(archive, learner->cost);
}

void clr_learner_archive(clr_learner *learner, clr_archive *archive)
{
    CLR_ARCHIVE_WITHIN(archive, learner->feed->task, -1, learner->feed->stream->task_count - 1);
    CLR_ARCHIVE_WITHIN(archive, learner->engine->step, 0, INT64_MAX / 2);
    CLR_ARCHIVE_WITHIN(archive, learner->position.steps, 1, INT64_MAX / 2);
    CLR_ARCHIVE_WITHIN(archive, learner->position.step, 0, learner->position.steps);
    CLR_ARCHIVE_WITHIN(archive, learner->position.epoch, 0, learner->position.steps);
    archive_task_in_hand(learner, archive);
    clr_journal_archive(learner->journal, archive);
    clr_optimizer_archive(learner->optimizer, archive);
    clr_archive_match(archive, learner->own_count);
    for (int i = 0; i < learner->own_count; i++)
        clr_optimizer_archive(learner->own[i].optimizer, archive);
    clr_stack_archive(&learner->stack, learner->engine, archive);
}

static clr_hash hash_tensor_fields(const clr_stack_entry *entry, clr_hash hash)
{
    for (const clr_field *field = entry->hooks->component.table(); field->kind != CLR_FIELD_END; field++) {
        const clr_tensor *const *tensor = (void *)((char *)entry->self + field->offset);
        if (field->kind != CLR_FIELD_TENSOR_STATE || !*tensor)
            continue;
        clr_mark mark = clr_mark_scratch((*tensor)->engine);
        hash = clr_hash_bytes(hash, clr_host_values(*tensor), (size_t)clr_size(*tensor) * sizeof(float));
        clr_rewind((*tensor)->engine, mark);
    }
    return hash;
}

clr_hash clr_weights_hash(clr_learner *learner)
{
    clr_context *context = learner->engine->context;
    int count = learner->network->all.size;
    float *values = clr_all_weights(context, learner->network, learner->weights);
    for (int i = 0; i < count; i++)
        if (!isfinite(values[i]))
            clr_fail(context, CLR_DIVERGED,
                     "a weight is not finite after step %lld; try a lower optimizer.lr",
                     (long long)learner->engine->step);
    clr_hash hash = clr_hash_bytes((clr_hash){""}, values, (size_t)count * sizeof *values);
    clr_free(values);
    CLR_EACH_WITH(step, entry, &learner->stack)
        hash = hash_tensor_fields(entry, hash);
    return hash;
}
