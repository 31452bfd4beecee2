/* Making batches, and gathering their inputs. */
#include "batches/feed.h"

#include <clr/random.h>

#include <string.h>

static const void *place(clr_engine *engine, const void *host, size_t count, size_t size)
{
    return host ? engine->device->share(engine->device, host, count * size) : NULL;
}

clr_feed *clr_feed_new(clr_engine *engine, const clr_stream *stream)
{
    const clr_dataset *data = stream->data;
    size_t features = (size_t)data->features, values = (size_t)data->count * features;
    clr_feed *feed = CLR_NEW(engine->context, clr_feed, 1);
    *feed = (clr_feed){.engine = engine, .stream = stream, .placed.uniform = data->uniform, .task = -1};
    feed->placed.scale = place(engine, data->scale, features, sizeof(float));
    feed->placed.shift = place(engine, data->shift, features, sizeof(float));
    feed->placed.maps = place(engine, stream->maps, (size_t)stream->task_count * features, sizeof(int32_t));
    feed->placed.bytes = place(engine, data->bytes, values, sizeof(uint8_t));
    feed->placed.floats = place(engine, data->floats, values, sizeof(float));
    return feed;
}

static clr_batch *batch_over(clr_feed *feed, clr_example *examples, int rows)
{
    clr_batch *batch = CLR_HOST_SCRATCH(feed->engine, clr_batch, 1);
    *batch = (clr_batch){.feed = feed, .rows = rows, .examples = examples};
    return batch;
}

clr_batch *clr_batch_new(clr_feed *feed, int rows)
{
    return batch_over(feed, CLR_HOST_SCRATCH(feed->engine, clr_example, rows), rows);
}

clr_batch *clr_batch_of(clr_feed *feed, int task, clr_indices examples)
{
    clr_batch *batch = clr_batch_new(feed, examples.count);
    for (int i = 0; i < examples.count; i++)
        batch->examples[i] = (clr_example){examples.items[i], task};
    return batch;
}

int clr_batch_size(const clr_batch *batch)
{
    return batch->rows;
}

clr_batch *clr_batch_slice(const clr_batch *batch, int first, int rows)
{
    return batch_over(batch->feed, batch->examples + first, rows);
}

clr_batch *clr_batch_shuffled(const clr_batch *batch, int64_t epoch)
{
    clr_feed *feed = batch->feed;
    clr_random random =
        clr_random_stream(feed->engine->seed, "example order", (uint64_t)feed->task << 32 | (uint64_t)epoch);
    clr_batch *shuffled = clr_batch_new(feed, batch->rows);
    for (int i = 0; i < batch->rows; i++) {
        int64_t j = clr_random_below(&random, i + 1);
        if (j < i)
            shuffled->examples[i] = shuffled->examples[j];
        shuffled->examples[j] = batch->examples[i];
    }
    return shuffled;
}

const clr_batch *clr_batch_mix(const clr_batch *first, const clr_batch *second, double share)
{
    clr_batch *both = (clr_batch *)clr_batch_concat(clr_batch_slice(first, 0, first->rows),
                                                    clr_batch_slice(second, 0, second->rows));
    float *shares = CLR_HOST_SCRATCH(first->feed->engine, float, both->rows);
    for (int i = 0; i < both->rows; i++) {
        const clr_batch *part = i < first->rows ? first : second;
        double within = part->shares ? part->shares[i < first->rows ? i : i - first->rows] : 1.0 / part->rows;
        shares[i] = (float)(within * (i < first->rows ? 1 - share : share));
    }
    both->shares = shares;
    return both;
}

const clr_batch *clr_batch_concat(const clr_batch *first, const clr_batch *second)
{
    if (first->shares || second->shares)
        return clr_batch_mix(first, second, (double)second->rows / (first->rows + second->rows));
    clr_batch *both = clr_batch_new(first->feed, first->rows + second->rows);
    memcpy(both->examples, first->examples, (size_t)first->rows * sizeof(clr_example));
    memcpy(both->examples + first->rows, second->examples, (size_t)second->rows * sizeof(clr_example));
    return both;
}

void clr_batch_add_column(clr_batch *batch, const char *name, clr_tensor *values)
{
    clr_batch_column *column = CLR_HOST_SCRATCH(batch->feed->engine, clr_batch_column, 1);
    *column = (clr_batch_column){name, values, batch->columns};
    batch->columns = column;
}

clr_tensor *clr_column(const clr_batch *batch, const char *name)
{
    for (const clr_batch_column *column = batch->columns; column; column = column->next)
        if (strcmp(column->name, name) == 0)
            return column->values;
    clr_fail(batch->feed->engine->context, CLR_FAILED,
             "clr_column: these examples have no column '%s'; columns need a buffer with update: step", name);
}

clr_tensor *clr_inputs(const clr_batch *batch)
{
    clr_engine *engine = batch->feed->engine;
    const clr_dataset *data = batch->feed->stream->data;
    clr_tensor *inputs = clr_scratch_tensor(engine, batch->rows, data->features);
    clr_gather_args args = batch->feed->placed;
    clr_gather_row *rows = CLR_HOST_SCRATCH(engine, clr_gather_row, batch->rows);
    for (int i = 0; i < batch->rows; i++)
        rows[i] = (clr_gather_row){batch->examples[i].index, args.maps ? batch->examples[i].task : -1};
    args.grid = (clr_grid){batch->rows, data->features, 0};
    args.rows = clr_stage(engine, rows, (size_t)batch->rows * sizeof *rows);
    args.out = inputs->data;
    engine->device->launch(engine->device, CLR_OP_gather, &args);
    inputs->sparsity = data->sparsity;
    return inputs;
}
