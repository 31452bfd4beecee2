/* Passes of the run's network, with the strategies' `site` and `forward` hooks. */
#include "learner.h"

#include <string.h>

static clr_learner *learner_of(const clr_pass *pass, const char *function)
{
    if (!pass->owner)
        clr_fail(pass->engine->context, CLR_FAILED, "%s is for strategies, and not for a model's function",
                 function);
    return pass->owner;
}

/* A vector within the body may be an example's only token. */
static bool may_hold_tokens(const clr_structure *structure, const clr_site *site)
{
    bool is_within = site != structure->inputs && site != structure->features && site != structure->logits;
    return site->rows > 1 || (site->rows == 1 && !site->shape.dimensions && is_within);
}

/* Hooks may add tokens, the same number for each example. */
static void require_fitting(const clr_pass *pass, const clr_site *site, const clr_tensor *x,
                            const clr_tensor *y)
{
    clr_context *context = pass->engine->context;
    if (!y)
        clr_fail(context, CLR_FAILED,
                 "it returned NULL at %s; return the tensor that it was given to change nothing", site->name);
    if (y->cols != x->cols || (y->rows != x->rows && (!may_hold_tokens(&pass->network->structure, site) ||
                                                      y->rows % pass->examples)))
        clr_fail(context, CLR_FAILED, "it returned the shape [%d, %d] at %s, which has [%d, %d]", y->rows,
                 y->cols, site->name, x->rows, x->cols);
}

/* What a strategy had before a hook that may change nothing. */
typedef struct {
    const void *fields; /* NULL if the hook is free to */
    size_t bytes;
    uint64_t changes;
} snapshot;

/* Test examples must not reach what is learnt, and a recomputed block has had its effects already. */
static snapshot snapshot_for(const clr_pass *pass, const clr_stack_entry *entry)
{
    const clr_learner *learner = pass->owner;
    if (learner->phase < CLR_AT_PREDICT && !pass->is_replay)
        return (snapshot){0};
    const clr_field *end = entry->hooks->component.table();
    while (end->kind != CLR_FIELD_END)
        end++;
    return (snapshot){memcpy(clr_host_scratch(pass->weights, end->offset), entry->self, end->offset),
                      end->offset, pass->engine->changes};
}

static void require_unchanged(const clr_pass *pass, const clr_stack_entry *entry, snapshot before)
{
    if (before.fields &&
        (before.changes != pass->engine->changes || memcmp(before.fields, entry->self, before.bytes) != 0))
        clr_fail(pass->engine->context, CLR_FAILED, "it changed a field or the weights, %s",
                 pass->is_replay
                     ? "although the strategy says .site_is_pure"
                     : "in a test, whose examples must not be learnt from. Ask clr_is_training first");
}

static clr_tensor *call_site_hook(const clr_stack_entry *entry, clr_pass *pass, const clr_site *site,
                                  clr_tensor *x)
{
    snapshot before = snapshot_for(pass, entry);
    pass->memos_last = !entry->hooks->site_is_pure;
    uint64_t acts = pass->engine->training_acts;
    clr_tensor *y = entry->hooks->site(entry->self, pass, site, x);
    if (y == x) /* it has only looked */
        pass->engine->training_acts = acts;
    pass->memos_last = false;
    require_unchanged(pass, entry, before);
    require_fitting(pass, site, x, y);
    return clr_with_rows_of(y, site->shape);
}

static clr_tensor *call_site_hooks(clr_pass *pass, const clr_site *site, clr_tensor *x)
{
    clr_learner *learner = pass->owner;
    const clr_pass *outer = learner->hooked_pass;
    bool was_in_hook = learner->in_site_hook; /* as when a hook's clr_gradient recomputes a block */
    learner->hooked_pass = pass;
    learner->in_site_hook = true;
    CLR_EACH_WITH(site, entry, &learner->stack)
        if (entry->hooked && entry->hooked[site->index])
            CLR_CALL(learner, entry, site, x = call_site_hook(entry, pass, site, x));
    learner->in_site_hook = was_in_hook;
    learner->hooked_pass = outer;
    return x;
}

static clr_site_flags copy_of_flags(const clr_learner *learner, clr_site_flags flags)
{
    const clr_structure *structure = &learner->network->structure;
    size_t bytes = (size_t)structure->site_count + (size_t)structure->block_count;
    unsigned char *copy = clr_host_scratch(learner->weights, bytes);
    if (flags.sites)
        memcpy(copy, flags.sites, bytes);
    return (clr_site_flags){copy, copy + structure->site_count};
}

/* A step is left to end, as the run can be saved after it. */
static void pause_outside_steps(const clr_pass *pass)
{
    const clr_learner *learner = pass->owner;
    if (learner->phase != CLR_AT_STEP)
        clr_pause(learner);
}

clr_pass *clr_begin_pass(const clr_learner *learner, clr_tensor *weights, int examples, clr_mode mode,
                         clr_sites kept)
{
    clr_pass *pass = clr_pass_new(learner->network, weights, mode, examples);
    pass->owner = learner->task.learner;
    pass->hook = call_site_hooks;
    pass->pause = pause_outside_steps;
    pass->is_replay = clr_is_replaying(learner);
    if (!learner->in_site_hook)
        pass->flags = learner->hooked_sites;
    if (!learner->in_site_hook && learner->hooked_pass) /* whose `forward` hook starts this one */
        pass->lasting_memos = learner->hooked_pass->lasting_memos;
    if (kept.count > 0) {
        const clr_structure *structure = &learner->network->structure;
        clr_require_sites(learner, kept);
        pass->flags = copy_of_flags(learner, pass->flags);
        pass->kept = clr_host_scratch(weights, (size_t)structure->site_count * sizeof(clr_tensor *));
        clr_flag_sites(structure, pass->flags, kept, CLR_KEPT);
    }
    return pass;
}

/* A network that sets the images' size takes the resized crops itself, so that they are sampled only once. */
static clr_tensor *inputs_for(clr_pass *pass)
{
    return clr_inputs_with_boxes(pass->batch,
                                 clr_sets_size(&pass->network->preparation) ? &pass->boxes : NULL);
}

static clr_tensor *run_body(clr_pass *pass)
{
    const clr_learner *learner = pass->owner;
    bool is_cached = clr_backbone_cache_bytes(learner->cache) > 0 && !clr_is_augmented(pass->batch) &&
                     !clr_enters_backbone(pass);
    return clr_run_trained_stages(pass, is_cached ? clr_cached_features(learner->cache, pass->batch)
                                                  : clr_run_backbone(pass, inputs_for(pass)));
}

/* The traits alone cannot be relied on, as a module may leave out `replaces_heads`. */
static void note_own_outputs(clr_learner *learner, clr_outputs out)
{
    clr_stack *stack = &learner->stack;
    stack->has_own_features |= out.features != stack->plain_features;
    stack->has_own_logits |= out.logits != NULL;
    for (const clr_stack_entry *other = stack->entries; other < stack->entries + stack->count; other++)
        if (out.logits && other != stack->forwarder && other->hooks->needs_heads)
            clr_fail(learner->engine->context, CLR_BAD_INPUT,
                     "%s and %s cannot be stacked: this hook gives its own logits, and the other acts on the "
                     "network's heads. With .replaces_heads = true, that is refused before any run",
                     stack->forwarder->hooks->component.name, other->hooks->component.name);
}

static clr_outputs own_outputs(const clr_stack_entry *entry, clr_pass *pass)
{
    snapshot before = snapshot_for(pass, entry);
    clr_learner *learner = pass->owner;
    learner->stack.plain_features = NULL;
    clr_outputs out = entry->hooks->forward(entry->self, pass);
    require_unchanged(pass, entry, before);
    clr_context *context = pass->engine->context;
    const clr_network *network = pass->network;
    if (!out.features)
        clr_fail(context, CLR_FAILED, "it returned no features; clr_pass_body gives the network's own");
    if (out.features->rows != pass->examples || (!out.logits && out.features->cols != network->features))
        clr_fail(context, CLR_FAILED,
                 "its features are [%d, %d], for %d examples and heads that read %d columns",
                 out.features->rows, out.features->cols, pass->examples, network->features);
    if (out.logits && (out.logits->rows != pass->examples || out.logits->cols != network->shape.outputs))
        clr_fail(context, CLR_FAILED, "its logits are [%d, %d], and must be [%d, %d]", out.logits->rows,
                 out.logits->cols, pass->examples, network->shape.outputs);
    note_own_outputs(learner, out);
    if (!pass->is_recorded)
        return (clr_outputs){clr_detach(out.features), out.logits ? clr_detach(out.logits) : NULL};
    return out;
}

/* A pass that a hook starts has no `forward` hook, which would call itself for ever. */
static clr_outputs outputs_of(clr_pass *pass)
{
    clr_learner *learner = pass->owner;
    const clr_stack_entry *entry = learner->stack.forwarder;
    if (!entry || learner->hooked_pass || learner->in_site_hook)
        return (clr_outputs){run_body(pass), NULL};
    clr_outputs out;
    learner->hooked_pass = pass;
    CLR_CALL(learner, entry, forward, out = own_outputs(entry, pass));
    learner->hooked_pass = NULL;
    return out;
}

static clr_pass *pass_of(const clr_learner *learner, clr_tensor *weights, const clr_batch *batch,
                         clr_mode mode, clr_sites kept)
{
    clr_require_examples(batch, "a forward pass");
    clr_pass *pass = clr_begin_pass(learner, weights, batch->rows, mode, kept);
    pass->batch = batch;
    return pass;
}

clr_pass *clr_whole_pass(const clr_learner *learner, clr_tensor *weights, const clr_batch *batch,
                         clr_mode mode, clr_sites kept)
{
    clr_pass *pass = pass_of(learner, weights, batch, mode, kept);
    clr_outputs out = outputs_of(pass);
    pass->features = out.features;
    pass->logits = out.logits ? clr_visit(pass, learner->network->structure.logits, out.logits)
                              : clr_run_heads(pass, out.features, clr_batch_heads(batch), false);
    return pass;
}

clr_tensor *clr_features_in(const clr_learner *learner, clr_tensor *weights, const clr_batch *batch,
                            clr_mode mode)
{
    return outputs_of(pass_of(learner, weights, batch, mode, CLR_NO_SITES)).features;
}

clr_tensor *clr_uncached_features(const clr_learner *learner, clr_tensor *weights, const clr_batch *batch)
{
    clr_batch *unlabelled = clr_batch_over(learner->feed, batch->examples, batch->rows);
    unlabelled->hides_labels = true;
    clr_pass *pass = pass_of(learner, weights, unlabelled, CLR_EVALUATION, CLR_NO_SITES);
    return clr_run_trained_stages(pass, clr_run_backbone(pass, clr_plain_inputs(batch)));
}

clr_tensor *clr_logits_in(const clr_learner *learner, clr_tensor *weights, const clr_batch *batch,
                          clr_mode mode)
{
    return clr_whole_pass(learner, weights, batch, mode, CLR_NO_SITES)->logits;
}

clr_mode clr_mode_for(const clr_learner *learner, const clr_tensor *weights)
{
    return !weights->tracked                  ? CLR_EVALUATION
           : learner->hooked_pass             ? learner->hooked_pass->mode
           : learner->phase >= CLR_AT_PREDICT ? CLR_PROBING
                                              : learner->training_mode;
}

int clr_tested_rows(const clr_learner *learner)
{
    const clr_structure *structure = &learner->network->structure;
    int rows = clr_evaluated_rows(learner->engine, learner->network, learner->evaluate->batch);
    if (!learner->hooked_sites.sites)
        return rows;
    /* A hook sees all of a pass at once, so the network cannot take it in pieces. */
    int largest = clr_count_activations(structure, 0, structure->block_count).largest;
    return CLR_MAX(1, CLR_MIN(rows, clr_evaluated_values(learner->engine) / CLR_MAX(largest, 1)));
}

clr_pass *clr_forward(clr_task *task, clr_tensor *weights, const clr_batch *batch, clr_sites sites)
{
    CLR_REQUIRE_TENSORS(weights);
    return clr_whole_pass(task->learner, weights, batch, clr_mode_for(task->learner, weights), sites);
}

clr_pass *clr_probe(clr_task *task, const clr_batch *batch, clr_sites sites)
{
    return clr_whole_pass(task->learner, clr_weights(task), batch, CLR_PROBING, sites);
}

clr_tensor *clr_value_at(const clr_pass *pass, const clr_site *site)
{
    clr_require_sites(learner_of(pass, __func__), (clr_sites){1, &site});
    if (!pass->kept || !pass->kept[site->index])
        clr_fail(pass->engine->context, CLR_FAILED,
                 "clr_value_at: the pass has not kept %s; name it to clr_forward, or to clr_keep_sites",
                 site->name);
    return pass->kept[site->index];
}

static const clr_pass *finished(const clr_pass *pass, const char *function)
{
    if (!pass->logits)
        clr_fail(pass->engine->context, CLR_FAILED, "%s: the pass is not over", function);
    return pass;
}

clr_tensor *clr_pass_features(const clr_pass *pass)
{
    return finished(pass, __func__)->features;
}

clr_tensor *clr_pass_logits(const clr_pass *pass)
{
    return finished(pass, __func__)->logits;
}

clr_task *clr_pass_task(const clr_pass *pass)
{
    return &learner_of(pass, __func__)->task;
}

clr_tensor *clr_pass_weights(const clr_pass *pass)
{
    learner_of(pass, __func__);
    return pass->weights;
}

const clr_batch *clr_pass_batch(const clr_pass *pass)
{
    learner_of(pass, __func__);
    if (!pass->batch)
        clr_fail(pass->engine->context, CLR_FAILED,
                 "clr_pass_batch: clr_body or clr_head began this pass, on values that are no examples");
    return pass->batch;
}

clr_tensor *clr_pass_body(clr_pass *pass)
{
    const clr_learner *learner = learner_of(pass, __func__);
    if (learner->hooked_pass != pass || learner->in_site_hook)
        clr_fail(pass->engine->context, CLR_FAILED,
                 "clr_pass_body works only in the `forward` hook, on its pass");
    clr_stack *stack = &learner->task.learner->stack;
    bool is_steered = pass->lasting_memos && stack->forwarder->hooks->site; /* by what the hook remembered */
    clr_tensor *features = run_body(pass);
    stack->plain_features = is_steered ? NULL : features;
    return features;
}
