/* Keeping a store's rows in a GPU's memory, so that a step sends only their places.
 *
 * The rows come a whole training or test set at a time. Where there is no room, or the run comes to need it,
 * each batch brings its own from the host. */
#include "features/store.h"

#include "devices/counting.h"

#define MOST_BYTES_ON_DEVICE 8e9 /* for all of a run's stores together */

void clr_make_resident(clr_feature_store *store, int64_t rows)
{
    clr_feature_cache *cache = store->cache;
    clr_device *device = cache->learner->engine->device;
    double bytes = (double)rows * store->width * sizeof(float);
    bool is_sparse = store->file->rows > rows * store->width; /* the places would outweigh the rows */
    if (!device->remote || clr_only_counts(device) || is_sparse ||
        cache->device_bytes + bytes > MOST_BYTES_ON_DEVICE)
        return;
    clr_resident_rows *resident = &store->resident;
    device->cache(device, NULL, (size_t)bytes, &resident->values);
    if (!resident->values)
        return;
    cache->device_bytes += bytes;
    resident->capacity = (int)rows;
    resident->examples = CLR_NEW(cache->context, clr_example, rows);
    resident->places = CLR_NEW(cache->context, int32_t, store->file->rows);
}

void clr_release_resident_rows(clr_feature_cache *cache)
{
    clr_device *device = cache->learner->engine->device;
    for (clr_feature_store *store = cache->stores; store; store = store->next)
        if (store->resident.values)
            device->cache(device, NULL, 0, &store->resident.values);
}

/* The example's place among the first so many, or -1. */
static int place_of(const clr_feature_store *store, clr_example example, int count)
{
    const clr_stream *stream = store->cache->learner->feed->stream;
    int64_t row = clr_row_of(stream, example);
    int place = store->resident.places[row];
    return place < count && clr_row_of(stream, store->resident.examples[place]) == row ? place : -1;
}

/* Gives the example a place after the first so many, if it needs one and there is one. Returns the count. */
static int enlist(clr_feature_store *store, clr_example example, int count)
{
    clr_resident_rows *resident = &store->resident;
    if (count == resident->capacity || place_of(store, example, count) >= 0)
        return count;
    resident->places[clr_row_of(store->cache->learner->feed->stream, example)] = count;
    resident->examples[count] = example;
    return count + 1;
}

/* Of the batch, and of the set that `missing` is in. */
static void bring_rows(clr_feature_store *store, clr_tensor *weights, const clr_batch *batch,
                       clr_example missing)
{
    const clr_learner *learner = store->cache->learner;
    clr_resident_rows *resident = &store->resident;
    int count = resident->count;
    for (int i = 0; i < batch->rows; i++)
        count = enlist(store, batch->examples[i], count);
    clr_indices set = clr_set_in_hand(learner, missing);
    for (int i = 0; i < set.count; i++)
        count = enlist(store, (clr_example){set.items[i], missing.task}, count);
    size_t each = (size_t)store->width * sizeof(float);
    while (resident->count < count && resident->values) {
        clr_mark mark = clr_mark_scratch(learner->engine);
        int rows = CLR_MIN(count - resident->count, clr_rows_on_host(store));
        const float *values = clr_fetch_rows(
            store, weights, clr_batch_over(learner->feed, resident->examples + resident->count, rows));
        if (resident->values) /* computing them may have needed the room */
            clr_upload(learner->engine, (char *)resident->values + (size_t)resident->count * each, values,
                       (size_t)rows * each);
        resident->count += rows;
        clr_rewind(learner->engine, mark);
    }
}

/* Returns the first row that has no place, or the number of rows. */
static int find_places(const clr_feature_store *store, const clr_batch *batch, int32_t *places)
{
    int row = 0;
    while (row < batch->rows &&
           (places[row] = place_of(store, batch->examples[row], store->resident.count)) >= 0)
        row++;
    return row;
}

bool clr_take_resident_rows(clr_feature_store *store, clr_tensor *weights, const clr_batch *batch, float *out)
{
    clr_engine *engine = store->cache->learner->engine;
    const clr_resident_rows *resident = &store->resident;
    if (!resident->values)
        return false;
    int32_t *places = CLR_HOST_SCRATCH(engine, int32_t, batch->rows);
    int found = find_places(store, batch, places);
    if (found < batch->rows && resident->count < resident->capacity) {
        bring_rows(store, weights, batch, batch->examples[found]);
        found = find_places(store, batch, places);
    }
    if (found < batch->rows)
        return false;
    const int32_t *from = clr_stage(engine, places, (size_t)batch->rows * sizeof *places);
    if (!resident->values) /* read only now: staging may have evicted them */
        return false;
    CLR_LAUNCH(engine, move_rows, {batch->rows, store->width, 0}, .x = resident->values, .from = from,
               .out = out);
    return true;
}
