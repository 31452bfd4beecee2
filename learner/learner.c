/* Making a learner, saving it, and hashing its weights. */
#include "learner.h"

#include "weights_files.h"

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

void clr_end_hooks(clr_learner *learner, clr_mark mark)
{
    clr_enter_phase(learner, CLR_AT_STEP, 0);
    clr_stack_check_fields(&learner->stack, learner->engine->context);
    clr_rewind(learner->engine, mark);
}

clr_network *clr_network_for(clr_context *context, const clr_value *settings, const clr_stream *stream)
{
    const clr_dataset *data = stream->data;
    const clr_value *model = clr_value_get(settings, "model");
    clr_shape inputs = {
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
    learner->feed->view_augment = learner->augment;
    learner->cache = clr_feature_cache_new(learner->feed, learner->network);
    learner->stack = clr_stack_new(
        learner->feed, registry,
        clr_value_get(clr_with_fitting_buffers(context, registry, settings, stream), "strategy"),
        (clr_feature_source){features_for_selection, &learner->task});
    clr_mark mark = clr_mark_scratch(engine);
    clr_enter_phase(learner, CLR_AT_SETUP, 0);
    CLR_CALL_EACH(learner, setup, &learner->task);
    clr_end_hooks(learner, mark);
    return learner;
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
