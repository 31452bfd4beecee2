/* What is cached, where, and under which key. */
#include "features/store.h"

#include "base/clock.h"

#include <string.h>

/* For all of a run's stores together. */
#define MOST_BYTES_ON_DISK 8e9
#define MOST_BYTES_IN_MEMORY 1e9
#define LONGEST_SPARSE_FILE 1e13
/* A processor does about this many multiply-adds while a disk gives a byte. Narrow rows stay in memory. */
#define WORK_PER_BYTE 250
#define NARROW_ROW_BYTES 2e4
/* Multiply-adds. A processor takes about a second for the second. */
#define WORK_OF_A_GROUP 4e9
#define WORK_TO_STORE_ALONE 4e10

enum { SMALL_GROUP = 4, LARGE_GROUP = 64, LARGEST_GROUP_ON_GPU = 256, FEWEST_GROUPS_ON_GPU = 16 };

/* One example's multiply-adds in the layers of the first so many blocks. */
static double work_of(const clr_structure *structure, int blocks)
{
    double work = 0;
    for (int i = 0; blocks > 0 && i < structure->blocks[blocks - 1].end_call; i++) {
        const clr_request *call = structure->calls.items[i];
        if (call->kind == CLR_ASKS_DENSE || call->kind == CLR_ASKS_CONV)
            work += (double)call->output->rows * clr_values_in(call->output->shape) * call->slices[0].rows;
    }
    return work;
}

static int64_t rows_of_file(const clr_stream *stream)
{
    return (int64_t)(stream->maps ? stream->task_count : 1) * stream->data->count;
}

static int64_t rows_in_tasks(const clr_stream *stream)
{
    int64_t rows = stream->is_open ? stream->data->count : 0;
    for (int t = 0; !stream->is_open && t < stream->task_count; t++)
        rows +=
            stream->tasks[t].train.count + (t > 0 && stream->one_test_set ? 0 : stream->tasks[t].test.count);
    return CLR_MIN(rows, rows_of_file(stream));
}

double clr_store_bytes(const clr_feature_cache *cache, int blocks, int width)
{
    const clr_network *network = cache->learner->network;
    const clr_stream *stream = cache->learner->feed->stream;
    double each = clr_feature_row_bytes(width), bytes = each * (double)rows_in_tasks(stream);
    bool saves_time =
        each <= NARROW_ROW_BYTES || work_of(&network->structure, blocks) >= WORK_PER_BYTE * each;
    bool fits = bytes <= (network->weights_file ? MOST_BYTES_ON_DISK : MOST_BYTES_IN_MEMORY) &&
                each * (double)rows_of_file(stream) <= LONGEST_SPARSE_FILE;
    return saves_time && fits ? bytes : 0;
}

clr_feature_cache *clr_feature_cache_new(const clr_learner *learner)
{
    if (learner->feed->scaling->changes)
        return NULL;
    const clr_network *network = learner->network;
    clr_context *context = clr_context_child(learner->engine->context);
    clr_feature_cache *cache = CLR_NEW(context, clr_feature_cache, 1);
    cache->context = context;
    cache->learner = learner;
    cache->tasks = learner->feed->stream->task_count;
    if (network->backbone.size > 0)
        cache->backbone_bytes = clr_store_bytes(cache, network->backbone_blocks, clr_backbone_width(network));
    return cache;
}

void clr_feature_cache_free(clr_feature_cache *cache)
{
    if (!cache)
        return;
    clr_release_resident_rows(cache);
    clr_context_free(cache->context);
}

void clr_share_feature_cache(clr_feature_cache *cache, clr_feature_sharing sharing)
{
    clr_release_resident_rows(cache);
    for (const clr_feature_store *store = cache->stores; store; store = store->next)
        clr_free(store->file); /* of what `setup` has asked for */
    *cache = (clr_feature_cache){.context = cache->context,
                                 .learner = cache->learner,
                                 .sharing = sharing,
                                 .tasks = cache->tasks,
                                 .backbone_bytes = cache->backbone_bytes};
}

void clr_limit_feature_cache(clr_feature_cache *cache, int tasks)
{
    cache->tasks = tasks;
}

double clr_backbone_cache_bytes(const clr_feature_cache *cache)
{
    return cache ? cache->backbone_bytes : 0;
}

static int blocks_of(const clr_feature_store *store)
{
    const clr_network *network = store->cache->learner->network;
    return store->is_settled ? network->structure.block_count : network->backbone_blocks;
}

/* As many as are evaluated in one piece. Every group is full, so small data gets small ones. */
static int group_size_on_gpu(const clr_feature_store *store)
{
    const clr_learner *learner = store->cache->learner;
    int largest = clr_count_activations(&learner->network->structure, 0, blocks_of(store)).largest;
    int most = CLR_MIN(clr_evaluated_values(learner->engine) / CLR_MAX(largest, 1), learner->evaluate->batch);
    most = CLR_MIN(most, CLR_MAX(learner->feed->stream->data->count / FEWEST_GROUPS_ON_GPU, SMALL_GROUP));
    int group = LARGEST_GROUP_ON_GPU;
    while (group > 1 && group > most)
        group /= 2;
    return group;
}

/* On the CPU it is small enough for little to be lost with it, and for jobs to divide a step's batch. */
static int group_size(const clr_feature_store *store, bool is_hooked)
{
    const clr_learner *learner = store->cache->learner;
    const clr_structure *structure = &learner->network->structure;
    double work = work_of(structure, blocks_of(store));
    int wanted = work > WORK_TO_STORE_ALONE
                     ? 1
                     : (int)fmax(SMALL_GROUP, fmin(WORK_OF_A_GROUP / (work + 1), LARGE_GROUP));
    /* A hook sees all of a pass at once. */
    int largest = is_hooked ? clr_count_activations(structure, 0, structure->block_count).largest : 1;
    return clr_evaluated_rows(learner->engine, learner->network,
                              CLR_MAX(1, CLR_MIN(wanted, CLR_EVALUATED_VALUES / CLR_MAX(largest, 1))));
}

clr_feature_store *clr_feature_store_new(clr_feature_cache *cache, bool is_settled, bool is_hooked)
{
    const clr_learner *learner = cache->learner;
    clr_feature_store *store = CLR_NEW(cache->context, clr_feature_store, 1);
    *store = (clr_feature_store){.cache = cache,
                                 .next = cache->stores,
                                 .is_settled = is_settled,
                                 .width = is_settled ? learner->network->features
                                                     : clr_backbone_width(learner->network),
                                 .reads_training = is_settled || !learner->augment};
    store->group =
        clr_is_gpu(learner->engine->device) ? group_size_on_gpu(store) : group_size(store, is_hooked);
    cache->stores = store;
    cache->store_count++;
    return store;
}

clr_hash clr_hash_component(clr_hash hash, const clr_feature_cache *cache, const clr_component *component)
{
    hash = clr_hash_bytes(clr_hash_text(hash, component->name), &component->revision,
                          sizeof component->revision);
    for (int i = 0; i < cache->sharing.source_count; i++)
        if (cache->sharing.sources[i].component == component)
            hash = clr_hash_text(hash, cache->sharing.sources[i].hash);
    return hash;
}

/* Of all that decides the backbone's rows, but for clrun's own code. */
static clr_hash key_of(const clr_feature_cache *cache)
{
    const clr_learner *learner = cache->learner;
    const clr_stream *stream = learner->feed->stream;
    const clr_device *device = learner->engine->device;
    clr_hash key = clr_hash_text(clr_hash_text(stream->data->checksum, device->hardware), device->kernels);
    key = clr_hash_scaling(key, learner->feed->scaling);
    if (device->remote) /* they decide the seats, and options can change them */
        key = clr_hash_bytes(key, stream->data->labels, (size_t)stream->data->count * sizeof(int32_t));
    if (stream->maps)
        key = clr_hash_bytes(key, stream->maps,
                             (size_t)stream->task_count * (size_t)stream->data->features *
                                 sizeof *stream->maps);
    return clr_hash_backbone(clr_hash_component(key, cache, &learner->network->model->component),
                             learner->network);
}

/* The code is known by the bits that it gives for a few fixed examples, so a build that computes the same
 * finds the same file. Their time is also the first measure of a row's. */
static clr_hash hash_probe(clr_hash hash, clr_feature_store *store, clr_tensor *weights)
{
    const clr_learner *learner = store->cache->learner;
    clr_mark mark = clr_mark_scratch(learner->engine);
    clr_batch *probe = clr_batch_new(
        learner->feed, learner->engine->device->remote ? store->group : CLR_CEIL_DIV(store->group, 2));
    for (int i = 0; i < probe->rows; i++)
        probe->examples[i] =
            (clr_example){(int32_t)((int64_t)i * learner->feed->stream->data->count / probe->rows), 0};
    double start = clr_seconds();
    hash = clr_hash_bytes(hash, clr_host_values(clr_compute_rows(store, weights, probe)),
                          (size_t)probe->rows * (size_t)store->width * sizeof(float));
    store->seconds = clr_seconds() - start;
    store->gained = probe->rows;
    clr_rewind(learner->engine, mark);
    return hash;
}

static void say(const clr_feature_cache *cache, bool *has_said, char *text)
{
    const clr_pass_watcher *watcher = &cache->learner->watcher;
    if (watcher->note && !*has_said)
        watcher->note(watcher->listener, text);
    *has_said = true;
    clr_free(text);
}

static const char *subject_of(const clr_feature_store *store)
{
    return store->is_settled ? "features under weights that have stopped training"
                             : "the frozen stages' features";
}

static void use_memory(clr_feature_store *store, double bytes)
{
    if (store->cache->memory_bytes + bytes > MOST_BYTES_IN_MEMORY)
        return;
    store->cache->memory_bytes += bytes;
    clr_allow_features_in_memory(store->file);
}

static double missing_bytes(const clr_feature_store *store)
{
    return (double)(store->needed - store->done) * clr_feature_row_bytes(store->width);
}

void clr_do_without_disk(clr_feature_store *store, const char *reason)
{
    clr_feature_cache *cache = store->cache;
    store->file->is_read_only = true;
    use_memory(store, missing_bytes(store));
    if (store->done < store->needed)
        say(cache, &cache->has_said_trouble,
            clr_format(cache->context, "%s cannot be kept in %s (%s), so they are %s", subject_of(store),
                       cache->sharing.folder, reason,
                       clr_takes_rows(store->file) ? "kept in memory" : "computed each time"));
}

static void open_shared_file(clr_feature_store *store, clr_tensor *weights, clr_hash identity)
{
    clr_feature_cache *cache = store->cache;
    clr_context *context = cache->context;
    if (!*cache->key.hex)
        cache->key = key_of(cache);
    clr_hash key = hash_probe(clr_hash_text(cache->key, identity.hex), store, weights);
    int error = clr_open_feature_file(context, store->file,
                                      clr_format(context, "%s/%s", cache->sharing.folder, key.hex));
    clr_count_rows(store);
    double bytes = (double)store->needed * clr_feature_row_bytes(store->width);
    const char *trouble = error                                            ? strerror(error)
                          : cache->disk_bytes + bytes > MOST_BYTES_ON_DISK ? "a run keeps at most 8 GB"
                          : missing_bytes(store) > clr_free_bytes_beside(store->file) / 2
                              ? "they would take over half of the free space"
                              : NULL;
    if (trouble) {
        clr_do_without_disk(store, trouble);
        return;
    }
    cache->disk_bytes += bytes;
    if (store->done < store->needed)
        say(cache, &cache->has_said_place[store->is_settled],
            clr_format(context, "%s are kept in %s: %.1f MB for %lld examples%s", subject_of(store),
                       cache->sharing.folder, fmax(bytes / 1e6, 0.1), (long long)store->needed,
                       store->is_settled ? ", for each set of such weights" : ""));
}

void clr_open_feature_store(clr_feature_store *store, clr_tensor *weights, clr_hash identity)
{
    clr_feature_cache *cache = store->cache;
    store->file =
        clr_feature_file_new(cache->context, rows_of_file(cache->learner->feed->stream), store->width);
    if (store->is_settled && cache->store_count > CLR_MOST_FEATURE_STORES)
        return;
    clr_make_resident(store, rows_in_tasks(cache->learner->feed->stream));
    if (!cache->sharing.folder) {
        use_memory(store, clr_store_bytes(cache, blocks_of(store), store->width));
        return;
    }
    clr_report_features(cache, true);
    open_shared_file(store, weights, identity);
    cache->count_due = 0;
    clr_report_features(cache, false);
}

void clr_read_store(clr_feature_store *store, clr_tensor *weights, const clr_batch *batch, float *out)
{
    const clr_learner *learner = store->cache->learner;
    clr_engine *engine = learner->engine;
    clr_note_reading(batch);
    if (!store->reads_training && learner->phase != CLR_AT_PREDICT) {
        store->reads_training = true;
        clr_count_rows(store);
    }
    if (!clr_take_resident_rows(store, weights, batch, out))
        clr_set_rows(
            clr_tensor_over(engine, out, batch->rows, store->width), 0,
            clr_staged_tensor(engine, batch->rows, store->width, clr_fetch_rows(store, weights, batch)));
    clr_report_features(store->cache, false);
    engine->flops += batch->rows * store->row_flops;
}

clr_tensor *clr_cached_features(clr_feature_cache *cache, const clr_batch *batch)
{
    const clr_learner *learner = cache->learner;
    if (!cache->backbone) {
        cache->backbone = clr_feature_store_new(cache, false, false);
        clr_open_feature_store(cache->backbone, learner->weights, (clr_hash){""});
    }
    clr_tensor *features = clr_scratch_tensor(learner->engine, batch->rows, cache->backbone->width);
    clr_read_store(cache->backbone, learner->weights, batch, features->data);
    return features;
}
