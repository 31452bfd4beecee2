/* Choosing among a batch's examples. */
#include "batches/feed.h"

#include <stdlib.h>
#include <string.h>

const clr_batch *clr_batch_sample(const clr_batch *batch, int rows)
{
    return rows >= batch->rows ? clr_batch_slice(batch, 0, rows)
                               : clr_batch_slice(clr_batch_shuffled(batch, 0), 0, rows);
}

const clr_batch *clr_batch_top(const clr_batch *batch, const clr_tensor *scores, int rows)
{
    CLR_REQUIRE_TENSORS(scores);
    clr_require_fit(scores->rows == batch->rows && scores->cols == 1, "clr_batch_top", scores, NULL);
    const int *order = clr_descending_order(scores);
    clr_batch *top = clr_batch_new(batch->feed, CLR_MAX(0, CLR_MIN(rows, batch->rows)));
    top->hides_labels = batch->hides_labels;
    for (int i = 0; i < top->rows; i++)
        top->examples[i] = batch->examples[order[i]];
    return top;
}

const clr_batch *clr_batch_leaders(const clr_batch *batch)
{
    if (batch->hides_labels)
        clr_fail(batch->feed->engine->context, CLR_FAILED,
                 "clr_batch_leaders: `predict` may not read the labels of test examples");
    const clr_stream *stream = batch->feed->stream;
    clr_batch *leaders = clr_batch_new(batch->feed, stream->outputs);
    for (int output = 0; output < stream->outputs; output++)
        leaders->examples[output].index = -1;
    for (int i = batch->rows - 1; i >= 0; i--) {
        clr_example example = batch->examples[i];
        leaders->examples[clr_output_of(stream, example.task, stream->data->labels[example.index])] = example;
    }
    leaders->rows = 0;
    for (int output = 0; output < stream->outputs; output++)
        if (leaders->examples[output].index >= 0)
            leaders->examples[leaders->rows++] = leaders->examples[output];
    return leaders;
}

static int compare_examples(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(clr_example));
}

const clr_batch *clr_batch_without(const clr_batch *batch, const clr_batch *excluded)
{
    size_t count = (size_t)excluded->rows;
    clr_example *sorted = CLR_HOST_SCRATCH(batch->feed->engine, clr_example, count);
    qsort(memcpy(sorted, excluded->examples, count * sizeof *sorted), count, sizeof *sorted,
          compare_examples);
    clr_batch *rest = clr_batch_new(batch->feed, batch->rows);
    rest->rows = 0;
    rest->hides_labels = batch->hides_labels;
    for (int i = 0; i < batch->rows; i++)
        if (!bsearch(&batch->examples[i], sorted, count, sizeof *sorted, compare_examples))
            rest->examples[rest->rows++] = batch->examples[i];
    return rest;
}
