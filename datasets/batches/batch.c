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
    CLR_REQUIRE_GIVEN(batch);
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
    if (!batch)
        clr_refuse_null(function, "batch");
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
    CLR_REQUIRE_GIVEN(batch);
    require_row(batch, "clr_example_task", row, batch->rows - 1);
    clr_require_boundaries(batch->feed, "clr_example_task");
    if (batch->hides_labels && batch->feed->stream->setting != CLR_TASK_SETTING)
        clr_fail(batch->feed->engine->context, CLR_FAILED,
                 "clr_example_task: `predict` may know a test example's task only in the task setting");
    return batch->examples[row].task + 1;
}

static clr_tensor *shared_rows(const clr_tensor *x, int first, int count)
{
    return clr_tensor_over(x->engine, x->data + (ptrdiff_t)first * x->cols, count, x->cols);
}

const clr_batch *clr_batch_slice(const clr_batch *batch, int first, int rows)
{
    CLR_REQUIRE_GIVEN(batch);
    require_row(batch, "clr_batch_slice", first, batch->rows);
    clr_batch *slice =
        clr_batch_over(batch->feed, batch->examples + first, CLR_MAX(0, CLR_MIN(rows, batch->rows - first)));
    slice->hides_labels = batch->hides_labels;
    slice->views = batch->views ? batch->views + first : NULL;
    slice->storage = batch->storage ? batch->storage + first : NULL;
    for (const clr_batch_column *column = batch->columns; column && slice->rows > 0; column = column->next)
        clr_batch_add_column(slice, column->name, shared_rows(column->values, first, slice->rows));
    return slice;
}

/* NULL if `items` is. */
static void *taken(clr_engine *engine, const void *items, size_t size, const int *rows, int count)
{
    char *copy = items ? CLR_HOST_SCRATCH(engine, char, (size_t)count *size) : NULL;
    for (int i = 0; items && i < count; i++)
        memcpy(copy + (size_t)i * size, (const char *)items + (size_t)rows[i] * size, size);
    return copy;
}

const clr_batch *clr_batch_take(const clr_batch *batch, const int *rows, int count)
{
    CLR_REQUIRE_GIVEN(batch);
    if (count <= 0)
        return clr_batch_slice(batch, 0, 0);
    CLR_REQUIRE_GIVEN(rows);
    for (int i = 0; i < count; i++)
        require_row(batch, "clr_batch_take", rows[i], batch->rows - 1);
    clr_engine *engine = batch->feed->engine;
    clr_batch *some = clr_batch_over(
        batch->feed, taken(engine, batch->examples, sizeof *batch->examples, rows, count), count);
    some->hides_labels = batch->hides_labels;
    some->views = taken(engine, batch->views, sizeof *batch->views, rows, count);
    some->storage = taken(engine, batch->storage, sizeof *batch->storage, rows, count);
    for (const clr_batch_column *column = batch->columns; column; column = column->next)
        clr_batch_add_column(some, column->name, clr_take_rows(column->values, rows, count));
    return some;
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

const int *clr_shuffled_rows(const clr_feed *feed, int rows, int64_t epoch)
{
    clr_random random =
        clr_random_stream(feed->engine->seed, "example order", (uint64_t)feed->task << 32 | (uint64_t)epoch);
    int *order = CLR_HOST_SCRATCH(feed->engine, int, rows);
    for (int i = 0; i < rows; i++) {
        int64_t j = clr_random_below(&random, i + 1);
        if (j < i)
            order[i] = order[j];
        order[j] = i;
    }
    return order;
}

clr_batch *clr_batch_shuffled(const clr_batch *batch, int64_t epoch)
{
    clr_batch *shuffled = clr_batch_new(batch->feed, batch->rows);
    shuffled->hides_labels = batch->hides_labels;
    clr_mark mark = clr_mark_scratch(batch->feed->engine);
    const int *order = clr_shuffled_rows(batch->feed, batch->rows, epoch);
    for (int i = 0; i < batch->rows; i++)
        shuffled->examples[i] = batch->examples[order[i]];
    clr_rewind(batch->feed->engine, mark);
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

static void join_views_and_storage(clr_batch *both, const clr_batch *first, const clr_batch *second)
{
    clr_engine *engine = both->feed->engine;
    int32_t *views = first->views || second->views ? CLR_HOST_SCRATCH(engine, int32_t, both->rows) : NULL;
    clr_storage *storage =
        first->storage || second->storage ? CLR_HOST_SCRATCH(engine, clr_storage, both->rows) : NULL;
    for (int i = 0; (views || storage) && i < both->rows; i++) {
        const clr_batch *part = i < first->rows ? first : second;
        int row = i < first->rows ? i : i - first->rows;
        if (views)
            views[i] = part->views ? part->views[row] : CLR_USUAL_VIEW;
        if (storage)
            storage[i] = part->storage ? part->storage[row] : (clr_storage){0};
    }
    both->views = views;
    both->storage = storage;
}

static void join_columns(clr_batch *both, const clr_batch *first, const clr_batch *second)
{
    if (first->rows == 0 || second->rows == 0) {
        both->columns = (first->rows ? first : second)->columns;
        return;
    }
    for (const clr_batch_column *column = first->columns; column; column = column->next) {
        const clr_tensor *upper = column->values, *lower = clr_find_column(second, column->name);
        if (!lower || lower->cols != upper->cols)
            continue;
        clr_tensor *parts[] = {shared_rows(upper, 0, first->rows), shared_rows(lower, 0, second->rows)};
        clr_batch_add_column(both, column->name, clr_concat_rows(parts, 2));
    }
}

const clr_batch *clr_batch_concat(const clr_batch *first, const clr_batch *second)
{
    CLR_REQUIRE_GIVEN(first);
    CLR_REQUIRE_GIVEN(second);
    if (first->shares || second->shares) {
        double share = (double)second->rows / (first->rows + second->rows);
        return clr_batch_weigh(first, 1 - share, second, share);
    }
    clr_batch *both = clr_batch_new(first->feed, first->rows + second->rows);
    both->hides_labels = first->hides_labels || second->hides_labels;
    memcpy(both->examples, first->examples, (size_t)first->rows * sizeof(clr_example));
    memcpy(both->examples + first->rows, second->examples, (size_t)second->rows * sizeof(clr_example));
    join_views_and_storage(both, first, second);
    join_columns(both, first, second);
    return both;
}

void clr_batch_add_column(clr_batch *batch, const char *name, clr_tensor *values)
{
    clr_batch_column *column = CLR_HOST_SCRATCH(batch->feed->engine, clr_batch_column, 1);
    *column = (clr_batch_column){name, values, batch->columns};
    batch->columns = column;
}

clr_tensor *clr_find_column(const clr_batch *batch, const char *name)
{
    const clr_batch_column *column = batch->columns;
    while (column && strcmp(column->name, name) != 0)
        column = column->next;
    return column ? column->values : NULL;
}

bool clr_has_column(const clr_batch *batch, const char *name)
{
    CLR_REQUIRE_GIVEN(batch);
    CLR_REQUIRE_GIVEN(name);
    return clr_find_column(batch, name);
}

clr_tensor *clr_column(const clr_batch *batch, const char *name)
{
    CLR_REQUIRE_GIVEN(name);
    clr_require_examples(batch, "clr_column");
    clr_tensor *values = clr_find_column(batch, name);
    if (!values)
        clr_fail(
            batch->feed->engine->context, CLR_FAILED,
            "clr_column: these examples have no column '%s'. A buffer's have one after clr_write_column, or "
            "after clr_store_column with update: step; joined batches have those that both parts have",
            name);
    return values;
}
