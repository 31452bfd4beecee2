/* Making a learner, saving it, and hashing its weights. */
#include "learner.h"

#include "arrival.h"
#include "online.h"
#include "weights_files.h"

#include <string.h>

CLR_TABLE(clr_first_options, clr_first_settings, CLR_FIRST_FIELDS);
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
    /* A prediction that failed may have left off within a pass, and the learner goes on. */
    learner->hooked_pass = NULL;
    learner->in_site_hook = false;
}

void clr_end_hooks(clr_learner *learner, clr_mark mark)
{
    clr_enter_phase(learner, CLR_AT_STEP, 0);
    clr_stack_check_fields(&learner->stack, learner->engine->context);
    clr_rewind(learner->engine, mark);
}

/* The most rows for each example at a site that matches, or -1 if none does. */
static int rows_at(const clr_structure *structure, const char *pattern)
{
    int rows = -1;
    for (int i = 0; i < structure->site_count; i++)
        if (clr_name_matches(pattern, structure->sites[i]->name))
            rows = CLR_MAX(rows, structure->sites[i]->rows);
    return rows;
}

static void require_transformer(const clr_strategy *strategy, const clr_value *member,
                                const clr_network *network)
{
    clr_context *context = network->context;
    const char *name = strategy->component.name, *model = network->model->component.name;
    int tokens = rows_at(&network->structure, "tokens");
    if (tokens < 0)
        CLR_REJECT(context, member, "%s needs a vision transformer, such as the model vit, and not %s", name,
                   model);
    clr_names needed = clr_names_split(context, strategy->token_sites ? strategy->token_sites : "", " ,"),
              lacking = {0};
    for (int i = 0; i < needed.count; i++) {
        int rows = rows_at(&network->structure, needed.items[i]);
        if (rows < 0)
            clr_names_add(context, &lacking, needed.items[i]);
        else if (rows <= 1 && rows < tokens)
            CLR_REJECT(
                context, member,
                "%s needs every token at the site %s, as the model vit has them, and %s has pooled its "
                "tokens by then",
                name, needed.items[i], model);
    }
    if (lacking.count > 0)
        CLR_REJECT(context, member,
                   "%s needs the site%s %s, which the model vit has and %s lacks. With another strategy, "
                   "--dry-run=sites lists a model's sites",
                   name, lacking.count > 1 ? "s" : "", clr_names_join(context, lacking, " and "), model);
}

static void require_suitable_model(const clr_registry *registry, const clr_value *stack,
                                   const clr_network *network)
{
    for (int i = 0; i < clr_stack_size(stack); i++) {
        const clr_strategy *strategy = clr_strategy_of(registry, clr_stack_member(stack, i));
        if (strategy->needs_transformer)
            require_transformer(strategy, clr_stack_member(stack, i), network);
    }
}

clr_network *clr_network_for(clr_context *context, const clr_registry *registry, const clr_value *settings,
                             const clr_stream *stream)
{
    const clr_dataset *data = stream->data;
    const clr_value *model = clr_value_get(settings, "model");
    clr_shape inputs = {
        data->depth ? 3 : 2, {CLR_MAX(data->depth, 1), data->height, data->width}, data->channels};
    clr_network *network =
        clr_build_network(context, registry, model,
                          (clr_network_shape){data->channels ? inputs : clr_vector_of(data->features),
                                              stream->heads, stream->outputs, stream->preparation});
    require_suitable_model(registry, clr_value_get(settings, "strategy"), network);
    clr_fit_network(context, settings, stream, network);
    network->recomputes = clr_value_get(clr_value_get(settings, "train"), "recompute")->number != 0;
    return network;
}

/* The network gets its weights between the two hooks. */
static void set_up(clr_learner *learner)
{
    clr_stack_entry *entries = learner->stack.entries;
    clr_mark mark = clr_mark_scratch(learner->engine);
    CLR_EACH_WITH(extend, entry, &learner->stack) {
        learner->starting = entries + (entry - entries);
        CLR_CALL(learner, entry, extend, entry->hooks->extend(entry->self, &learner->task));
    }
    clr_note_first_widths(learner, 0);
    learner->weights = clr_initial_weights(learner->engine, learner->network);
    learner->optimizer = clr_optimizer_for(learner, clr_run_optimizer(&learner->task), learner->weights);
    clr_enter_phase(learner, CLR_AT_SETUP, 0);
    CLR_EACH_WITH(setup, entry, &learner->stack) {
        learner->starting = entries + (entry - entries);
        CLR_CALL(learner, entry, setup, entry->hooks->setup(entry->self, &learner->task));
    }
    learner->starting = NULL;
    clr_keep_waiting_outputs(learner);
    clr_apply_rates(learner, false); /* so that a mistake in the later tasks' rates shows now */
    clr_apply_rates(learner, true);
    clr_end_hooks(learner, mark);
}

clr_learner *clr_learner_new(clr_engine *engine, const clr_registry *registry, const clr_value *settings,
                             const clr_stream *stream, clr_observer observer)
{
    clr_context *context = engine->context;
    clr_learner *learner = CLR_NEW(context, clr_learner, 1);
    *learner = (clr_learner){.engine = engine,
                             .registry = registry,
                             .settings = settings,
                             .observer = observer,
                             .task = {learner},
                             .body_rate = 1,
                             .position.steps = 1,
                             .prepared_at = -1};
    learner->train = clr_bind(context, clr_train_options, clr_value_get(settings, "train"));
    learner->draws_by_task = clr_draws_by_task(registry, settings, stream);
    clr_read_first_task(learner);
    learner->evaluate = clr_bind(context, clr_evaluate_options, clr_value_get(settings, "evaluate"));
    learner->network = clr_network_for(context, registry, settings, stream);
    learner->journal = clr_journal_new(engine);
    learner->feed = clr_scaled_feed(
        engine, stream,
        clr_with_first_sparsity(learner, stream, clr_scaling_for(context, learner->network, stream)));
    clr_adopt_target_scales(learner);
    learner->augment = clr_augmentation_for(context, learner->train->augment, stream->data);
    learner->feed->view_augment = learner->augment;
    learner->cache = clr_feature_cache_new(learner);
    learner->stack = clr_stack_new(
        learner->feed, registry,
        clr_value_get(clr_with_fitting_buffers(context, registry, settings, stream), "strategy"),
        (clr_feature_source){features_for_selection, &learner->task});
    set_up(learner);
    learner->online = clr_online_new(learner);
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
    clr_archive_patience(learner, archive);
}

/* What only a run needs, to become a learner at its end. */
static void archive_prospects(clr_learner *learner, clr_archive *archive)
{
    const clr_feed *feed = learner->feed;
    if (clr_archive_has(archive, 2))
        CLR_ARCHIVE_WITHIN(archive, learner->has_spared_work, 0, 1);
    else
        learner->has_spared_work = feed->task == feed->stream->task_count - 1 && !learner->set;
    clr_archive_resets(learner, archive);
}

void clr_learner_archive(clr_learner *learner, clr_archive *archive)
{
    CLR_ARCHIVE_WITHIN(archive, learner->feed->task, -1, learner->feed->stream->task_count - 1);
    clr_follow_task(learner);
    clr_note_used_outputs(learner);
    clr_archive_target_scales(learner->feed, archive);
    CLR_ARCHIVE_WITHIN(archive, learner->engine->step, 0, INT64_MAX / 2);
    CLR_ARCHIVE_WITHIN(archive, learner->position.steps, 1, INT64_MAX / 2);
    CLR_ARCHIVE_WITHIN(archive, learner->position.step, 0, learner->position.steps);
    CLR_ARCHIVE_WITHIN(archive, learner->position.epoch, 0, learner->position.steps);
    archive_task_in_hand(learner, archive);
    clr_journal_archive(learner->journal, archive);
    clr_online_archive(learner, archive);
    if (!clr_archive_has(archive, 2))
        learner->flops = NAN;
    else if (!learner->feed->stream->is_open)
        CLR_ARCHIVE(archive, learner->flops);
    if (!learner->feed->stream->is_open)
        archive_prospects(learner, archive);
    clr_optimizer_archive(learner->optimizer, archive);
    clr_archive_own_weights(learner, archive);
    clr_archive_state(learner, archive);
    for (int i = 0; i < learner->stack.buffer_count; i++)
        clr_buffer_archive(learner->stack.buffers[i], archive);
}

static clr_hash hash_tensors(clr_hash hash, clr_tensors tensors)
{
    for (int i = 0; i < tensors.count; i++) {
        const clr_tensor *x = tensors.items[i];
        if (!x)
            continue;
        clr_mark mark = clr_mark_scratch(x->engine);
        hash = clr_hash_bytes(hash, clr_host_values(x), (size_t)clr_size(x) * sizeof(float));
        clr_rewind(x->engine, mark);
    }
    return hash;
}

/* In pieces, as there may be no room for a copy of a large backbone. */
static void add_finite_weights(clr_hasher *hasher, const clr_tensor *row, int count)
{
    enum { PIECE = 1 << 16 };
    clr_engine *engine = row->engine;
    clr_mark mark = clr_mark_scratch(engine);
    float *piece = CLR_HOST_SCRATCH(engine, float, CLR_MIN(count, PIECE));
    for (int64_t done = 0; done < count; done += PIECE) {
        size_t length = (size_t)CLR_MIN(count - done, PIECE);
        clr_download(engine, piece, row->data + done, length * sizeof *piece);
        for (size_t i = 0; i < length; i++)
            if (!isfinite(piece[i]))
                clr_fail(engine->context, CLR_DIVERGED,
                         "a weight is not finite after step %lld; try a lower optimizer.lr",
                         (long long)engine->step);
        clr_hasher_add(hasher, piece, length * sizeof *piece);
    }
    clr_rewind(engine, mark);
}

clr_hash clr_weights_hash(clr_learner *learner)
{
    const clr_network *network = learner->network;
    clr_hasher *hasher = clr_hasher_new(learner->engine->context);
    if (network->backbone_weights)
        add_finite_weights(hasher, network->backbone_weights, network->backbone.size);
    add_finite_weights(hasher, learner->weights, network->layout.size);
    clr_hash hash = clr_hasher_result(hasher);
    clr_free(hasher);
    CLR_EACH_FIELD(entry, field, &learner->stack)
        if (entry->hooks->step || entry->hooks->site || entry->hooks->forward)
            hash = hash_tensors(hash, clr_tensors_of(entry, field));
    for (int i = 0; (learner->hooked_sites.sites || learner->stack.forwarder) && i < learner->own_count; i++)
        hash = hash_tensors(hash, (clr_tensors){1, 1, &learner->own[i].weights});
    return hash;
}
