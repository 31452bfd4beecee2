/* The features under weights that will not change again. */
#include "features/store.h"

#include <string.h>

/* Passes that a `site` hook starts have no hooks. */
static bool is_hooked(const clr_learner *learner)
{
    return learner->hooked_sites.sites && !learner->in_site_hook;
}

/* Whether the weights decide the features, and the backbone's rows leave something to save. */
static bool may_cache(const clr_learner *learner, const clr_batch *batch)
{
    const clr_network *network = learner->network;
    const clr_structure *structure = &network->structure;
    if (!learner->cache || learner->stack.forwarder || clr_batch_size(batch) == 0 || clr_is_augmented(batch))
        return false;
    CLR_EACH_WITH(site, entry, &learner->stack)
        if (is_hooked(learner) && entry->hooked && !entry->hooks->site_reads_only_weights)
            return false;
    bool is_all_frozen = network->backbone_blocks == structure->block_count;
    return !is_all_frozen || is_hooked(learner);
}

static clr_hash hash_hooks(clr_hash hash, const clr_feature_cache *cache)
{
    const clr_learner *learner = cache->learner;
    const clr_value *members = clr_value_get(learner->settings, "strategy");
    for (int i = 0; is_hooked(learner) && i < learner->stack.count; i++) {
        const clr_stack_entry *entry = &learner->stack.entries[i];
        if (!entry->hooked)
            continue;
        hash = clr_hash_setting(clr_hash_component(hash, cache, &entry->hooks->component),
                                clr_stack_member(members, i));
        hash = clr_hash_bytes(hash, entry->hooked,
                              (size_t)learner->network->structure.site_count * sizeof(bool));
    }
    return hash;
}

static clr_feature_store *store_by_hash(clr_feature_cache *cache, clr_tensor *weights)
{
    const clr_learner *learner = cache->learner;
    bool hooks = is_hooked(learner);
    clr_hash hash = clr_hash_values(clr_hash_text((clr_hash){""}, hooks ? "hooked" : "plain"), weights,
                                    clr_size_before_heads(learner->network));
    for (clr_feature_store *store = cache->stores; store; store = store->next)
        if (store->is_settled && strcmp(store->weights_hash.hex, hash.hex) == 0)
            return store;
    clr_feature_store **overflow = &cache->overflow[hooks];
    if (*overflow)
        return *overflow;
    clr_feature_store *store = clr_feature_store_new(cache, true, hooks);
    store->weights_hash = hash;
    clr_open_feature_store(store, weights, hash_hooks(hash, cache));
    if (cache->store_count > CLR_MOST_FEATURE_STORES)
        *overflow = store;
    return store;
}

/* A test asks with the same weights for each of its batches. */
static clr_feature_store *store_for(clr_feature_cache *cache, clr_tensor *weights)
{
    const clr_learner *learner = cache->learner;
    if (learner->phase != CLR_AT_PREDICT || !weights->capacity)
        return store_by_hash(cache, weights);
    clr_test_moment now = {learner->engine->step, (int64_t)learner->engine->changes, learner->feed->task,
                           learner->set != NULL};
    if (memcmp(&now, &cache->known_at, sizeof now) != 0)
        cache->known_count = 0;
    cache->known_at = now;
    for (const clr_known_weights *known = cache->known; known < cache->known + cache->known_count; known++)
        if (known->values == weights->data && known->is_hooked == is_hooked(learner))
            return known->store;
    clr_feature_store *store = store_by_hash(cache, weights);
    if (cache->known_count < CLR_COUNT(cache->known))
        cache->known[cache->known_count++] = (clr_known_weights){weights->data, is_hooked(learner), store};
    return store;
}

clr_tensor *clr_settled_features(clr_task *task, clr_tensor *weights, const clr_batch *batch)
{
    CLR_REQUIRE_TENSORS(weights);
    const clr_learner *learner = task->learner;
    const clr_network *network = learner->network;
    if (!may_cache(learner, batch) ||
        clr_store_bytes(learner->cache, network->structure.block_count, network->features) == 0)
        return clr_frozen_features(task, weights, batch);
    clr_laid_out(&network->layout, weights, CLR_EVALUATION); /* which refuses another shape */
    clr_feature_store *store = store_for(learner->cache, weights);
    clr_tensor *all = clr_scratch_tensor(learner->engine, batch->rows, store->width);
    for (int first = 0, piece = clr_rows_on_host(store); first < batch->rows; first += piece) {
        clr_mark mark = clr_mark_scratch(learner->engine);
        clr_read_store(store, weights, clr_batch_slice(batch, first, piece),
                       all->data + (ptrdiff_t)first * all->cols);
        clr_rewind(learner->engine, mark);
    }
    return clr_with_rows_of(all, network->structure.features->shape);
}
