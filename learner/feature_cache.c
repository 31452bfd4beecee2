#include "feature_cache.h"

#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { GROUP = 16 };
#define LARGEST_SHARED_CACHE 8e9
#define LARGEST_OWN_CACHE 1e9

struct clr_feature_cache {
    clr_feed *feed;
    const clr_network *network;
    int file;
    bool is_shared;
    int width;
    size_t row_bytes; /* the values, and their checksum */
};

static void close_file(void *cache)
{
    close(((clr_feature_cache *)cache)->file);
}

static _Noreturn void refuse(const clr_feature_cache *cache, const char *cause)
{
    clr_fail(cache->feed->engine->context, CLR_FAILED, "cannot keep the frozen stages' features: %s", cause);
}

static void keep_in_memory(clr_feature_cache *cache)
{
    if (cache->file >= 0)
        close(cache->file);
    cache->is_shared = false;
    if ((cache->file = memfd_create("features", MFD_CLOEXEC)) < 0)
        refuse(cache, strerror(errno));
}

static size_t row_bytes_of(const clr_network *network)
{
    return (size_t)clr_backbone_width(network) * sizeof(float) + sizeof(uint64_t);
}

double clr_feature_cache_bytes(const clr_stream *stream, const clr_network *network)
{
    int views = stream->maps ? stream->task_count : 1; /* each permutation or rotation has its own rows */
    double bytes = (double)row_bytes_of(network) * views * stream->data->count;
    return network->backbone.size > 0 &&
                   bytes <= (network->weights_file ? LARGEST_SHARED_CACHE : LARGEST_OWN_CACHE)
               ? bytes
               : 0;
}

clr_feature_cache *clr_feature_cache_new(clr_feed *feed, const clr_network *network)
{
    if (clr_feature_cache_bytes(feed->stream, network) == 0 || feed->scaling->changes)
        return NULL;
    clr_feature_cache *cache = clr_alloc_resource(feed->engine->context, sizeof *cache, close_file);
    *cache =
        (clr_feature_cache){feed, network, -1, false, clr_backbone_width(network), row_bytes_of(network)};
    keep_in_memory(cache);
    return cache;
}

/* Of all that decides the rows. */
static clr_hash key_of(const clr_feature_cache *cache, const char *build)
{
    clr_engine *engine = cache->feed->engine;
    const clr_stream *stream = cache->feed->stream;
    size_t features = (size_t)stream->data->features;
    const char *const texts[] = {build, engine->device->hardware, engine->device->kernels};
    clr_hash key = stream->data->checksum;
    for (int i = 0; i < CLR_COUNT(texts); i++)
        key = clr_hash_text(key, texts[i]);
    key = clr_hash_scaling(key, cache->feed->scaling);
    if (stream->maps)
        key = clr_hash_bytes(key, stream->maps, (size_t)stream->task_count * features * sizeof *stream->maps);
    return clr_hash_backbone(key, cache->network);
}

void clr_share_feature_cache(clr_feature_cache *cache, const char *folder, const char *build)
{
    clr_context *context = cache->feed->engine->context;
    const char *path = clr_format(context, "%s/features/%s", folder, key_of(cache, build).hex);
    clr_make_parent_folders(context, path);
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (file < 0)
        return;
    close(cache->file);
    cache->file = file;
    cache->is_shared = true;
}

static off_t place_of(const clr_feature_cache *cache, clr_example example)
{
    const clr_stream *stream = cache->feed->stream;
    return ((off_t)(stream->maps ? example.task : 0) * stream->data->count + example.index) *
           (off_t)cache->row_bytes;
}

/* `values` has room for the checksum too. A row that was never written, or only in part, fails it. */
static bool read_row(const clr_feature_cache *cache, clr_example example, float *values)
{
    if (pread(cache->file, values, cache->row_bytes, place_of(cache, example)) != (ssize_t)cache->row_bytes)
        return false;
    uint64_t sum = 0;
    memcpy(&sum, values + cache->width, sizeof sum);
    return sum == clr_checksum(values, (size_t)cache->width * sizeof *values);
}

static void compute_group(clr_feature_cache *cache, clr_example first)
{
    clr_engine *engine = cache->feed->engine;
    clr_mark mark = clr_mark_scratch(engine);
    clr_batch *group =
        clr_batch_new(cache->feed, CLR_MIN(GROUP, cache->feed->stream->data->count - first.index));
    for (int i = 0; i < group->rows; i++)
        group->examples[i] = (clr_example){first.index + i, first.task};
    const float *values = clr_host_values(
        clr_run_backbone(clr_pass_new(cache->network, cache->network->weights, CLR_EVALUATION, group->rows),
                         clr_plain_inputs(group)));
    clr_require_same_files(engine->context,
                           cache->feed->stream->data); /* or other runs would read wrong rows */
    size_t bytes = (size_t)group->rows * cache->row_bytes, each = (size_t)cache->width * sizeof *values;
    char *rows = CLR_HOST_SCRATCH(engine, char, bytes);
    for (char *row = rows; row < rows + bytes; row += cache->row_bytes, values += cache->width) {
        uint64_t sum = clr_checksum(memcpy(row, values, each), each);
        memcpy(row + each, &sum, sizeof sum);
    }
    while (pwrite(cache->file, rows, bytes, place_of(cache, first)) != (ssize_t)bytes) {
        if (!cache->is_shared)
            refuse(cache, "memory is out");
        keep_in_memory(cache); /* the disk is full */
    }
    clr_rewind(engine, mark);
}

/* Locks only keep runs from doing the same work, so a file system without them does no harm. Says whether the
 * row was read: unless it `waits`, it leaves a group that another run is computing. */
static bool fetch_row(clr_feature_cache *cache, clr_example example, float *values, bool waits)
{
    if (read_row(cache, example, values))
        return true;
    clr_example first = {example.index - example.index % GROUP, example.task};
    struct flock lock = {
        .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = place_of(cache, first), .l_len = 1};
    if (fcntl(cache->file, waits ? F_OFD_SETLKW : F_OFD_SETLK, &lock) != 0 && !waits)
        return false;
    if (!read_row(cache, example, values))
        compute_group(cache, first);
    lock.l_type = F_UNLCK;
    fcntl(cache->file, F_OFD_SETLK, &lock);
    return read_row(cache, example, values);
}

clr_tensor *clr_cached_features(clr_feature_cache *cache, const clr_batch *batch)
{
    clr_engine *engine = cache->feed->engine;
    clr_note_reading(batch);
    clr_tensor *features = clr_scratch_tensor(engine, batch->rows, cache->width);
    float *values = CLR_HOST_SCRATCH(engine, float, clr_size(features)),
          *row = clr_arena_take(&engine->host_scratch, cache->row_bytes);
    bool *done = clr_host_scratch(features, (size_t)batch->rows);
    for (int round = 0, left = batch->rows; left > 0; round++) {
        if (round == 2)
            refuse(cache, "their file does not give back what it was given");
        for (ptrdiff_t i = 0; i < batch->rows; i++) {
            if (done[i] || !fetch_row(cache, batch->examples[i], row, round > 0))
                continue;
            memcpy(values + i * cache->width, row, (size_t)cache->width * sizeof *row);
            done[i] = true;
            left--;
        }
    }
    clr_set_rows(features, 0, clr_staged_tensor(engine, batch->rows, cache->width, values));
    return features;
}
