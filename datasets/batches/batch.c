/* Making, joining and saving batches. */
#include "base/random.h"
#include "batches/feed.h"

#include <string.h>

clr_batch *clr_batch_over(clr_feed *feed, clr_example *examples, int rows)
{
    clr_batch *batch = CLR_HOST_SCRATCH(feed->engine, clr_batch, 1);
    *batch = (clr_batch){.feed = feed, .rows = rows, .examples = examples};
    return batch;
}

clr_batch *clr_batch_new(clr_feed *feed, int rows)
{
    return clr_batch_over(feed, CLR_HOST_SCRATCH(feed->engine, clr_example, rows), rows);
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

static void require_row(const clr_batch *batch, const char *function, int row, int last)
{
    if (row < 0 || row > last)
        clr_fail(batch->feed->engine->context, CLR_FAILED, "%s: there is no row %d among %d", function, row,
                 batch->rows);
}

void clr_require_examples(const clr_batch *batch, const char *function)
{
    if (batch->rows == 0)
        clr_fail(batch->feed->engine->context, CLR_FAILED,
                 "%s: the batch is empty; test clr_buffer_count first, or clr_batch_size", function);
}

void clr_require_boundaries(const clr_feed *feed, const char *function)
{
    if (feed->stream->blurred)
        clr_fail(feed->engine->context, CLR_FAILED, "%s tells where tasks end, which scenario.blur hides",
                 function);
}

int clr_example_task(const clr_batch *batch, int row)
{
    require_row(batch, "clr_example_task", row, batch->rows - 1);
    clr_require_boundaries(batch->feed, "clr_example_task");
    if (batch->hides_labels && batch->feed->stream->setting != CLR_TASK_SETTING)
        clr_fail(batch->feed->engine->context, CLR_FAILED,
                 "clr_example_task: `predict` may know a test example's task only in the task setting");
    return batch->examples[row].task + 1;
}

const clr_batch *clr_batch_slice(const clr_batch *batch, int first, int rows)
{
    require_row(batch, "clr_batch_slice", first, batch->rows);
    clr_batch *slice =
        clr_batch_over(batch->feed, batch->examples + first, CLR_MAX(0, CLR_MIN(rows, batch->rows - first)));
    slice->hides_labels = batch->hides_labels;
    return slice;
}

void clr_archive_examples(clr_archive *archive, const clr_feed *feed, clr_example *examples, int count)
{
    const clr_stream *stream = feed->stream;
    clr_archive_bytes(archive, examples, (size_t)count * sizeof *examples);
    for (const clr_example *e = examples; e < examples + count; e++) {
        clr_archive_require(archive, e->index >= 0 && e->index < stream->data->count && e->task >= 0 &&
                                         e->task < stream->task_count &&
                                         e->task <= feed->task + stream->blurred);
        int output = clr_output_of(stream, e->task, stream->data->labels[e->index]);
        clr_archive_require(archive, output >= 0 && output < stream->outputs);
    }
}

clr_batch *clr_batch_shuffled(const clr_batch *batch, int64_t epoch)
{
    clr_feed *feed = batch->feed;
    clr_random random =
        clr_random_stream(feed->engine->seed, "example order", (uint64_t)feed->task << 32 | (uint64_t)epoch);
    clr_batch *shuffled = clr_batch_new(feed, batch->rows);
    shuffled->hides_labels = batch->hides_labels;
    for (int i = 0; i < batch->rows; i++) {
        int64_t j = clr_random_below(&random, i + 1);
        if (j < i)
            shuffled->examples[i] = shuffled->examples[j];
        shuffled->examples[j] = batch->examples[i];
    }
    return shuffled;
}

const clr_batch *clr_batch_weigh(const clr_batch *first, double first_weight, const clr_batch *second,
                                 double second_weight)
{
    clr_batch *both = (clr_batch *)clr_batch_concat(clr_batch_slice(first, 0, first->rows),
                                                    clr_batch_slice(second, 0, second->rows));
    float *shares = CLR_HOST_SCRATCH(first->feed->engine, float, both->rows);
    for (int i = 0; i < both->rows; i++) {
        const clr_batch *part = i < first->rows ? first : second;
        double within = part->shares ? part->shares[i < first->rows ? i : i - first->rows] : 1.0 / part->rows;
        shares[i] = (float)(within * (i < first->rows ? first_weight : second_weight));
    }
    both->shares = shares;
    return both;
}

const clr_batch *clr_batch_concat(const clr_batch *first, const clr_batch *second)
{
    if (first->shares || second->shares) {
        double share = (double)second->rows / (first->rows + second->rows);
        return clr_batch_weigh(first, 1 - share, second, share);
    }
    clr_batch *both = clr_batch_new(first->feed, first->rows + second->rows);
    both->hides_labels = first->hides_labels || second->hides_labels;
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
    clr_require_examples(batch, "clr_column");
    for (const clr_batch_column *column = batch->columns; column; column = column->next)
        if (strcmp(column->name, name) == 0)
            return column->values;
    clr_fail(batch->feed->engine->context, CLR_FAILED,
             "clr_column: these examples have no column '%s'; columns come straight from a buffer with "
             "update: step, and clr_batch_slice, clr_batch_concat and the like drop them",
             name);
}
