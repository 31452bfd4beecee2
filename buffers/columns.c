/* The values that are stored with examples: how they arrive, are read, and are rewritten. */
#include "buffer.h"

#include "devices/choice.h"

#include <string.h>

/* Pairs of rows to copy between. */
typedef struct {
    int32_t *from, *to;
    int count;
} moves;

static moves no_moves(clr_engine *engine, int room)
{
    return (moves){CLR_HOST_SCRATCH(engine, int32_t, room), CLR_HOST_SCRATCH(engine, int32_t, room), 0};
}

static void add_move(moves *m, int from, int to)
{
    m->from[m->count] = from;
    m->to[m->count++] = to;
}

/* No two rows have the same place in `to`. With no `from`, they are the leading rows of `x`. */
static void copy_rows(const clr_tensor *x, const int32_t *from, clr_tensor *out, const int32_t *to, int count)
{
    if (count == 0)
        return;
    size_t bytes = (size_t)count * sizeof *to;
    const int32_t *sources = from ? clr_stage(x->engine, from, bytes) : NULL;
    CLR_LAUNCH(x->engine, move_rows, {count, x->cols, 0}, .x = x->data, .from = sources,
               .to = clr_stage(x->engine, to, bytes), .out = out->data);
}

static clr_stored_column *find_column(const clr_buffer *buffer, const char *name)
{
    clr_stored_column *column = buffer->columns;
    while (column && strcmp(column->name, name) != 0)
        column = column->next;
    return column;
}

/* The column that is to take these values. A new one holds zeros. */
static clr_stored_column *column_for(clr_buffer *buffer, const char *function, const char *name,
                                     const clr_tensor *values)
{
    clr_stored_column *column = find_column(buffer, name);
    if (column && column->values->cols != values->cols)
        clr_fail(buffer->context, CLR_FAILED,
                 "%s: the shape [%d, %d] does not fit the column '%s' of %s, which is %d wide", function,
                 values->rows, values->cols, name, buffer->name, column->values->cols);
    if (column)
        return column;
    column = CLR_NEW(buffer->context, clr_stored_column, 1);
    column->name = clr_format(buffer->context, "%s", name);
    column->values = clr_lasting_tensor(values->engine, buffer->cell_capacity, values->cols);
    clr_fill(values->engine, column->values->data, clr_size(column->values), 0);
    column->next = buffer->columns;
    return buffer->columns = column;
}

static _Noreturn void refuse_gap(const clr_buffer *buffer, const char *name)
{
    clr_fail(buffer->context, CLR_FAILED,
             "%s would hold examples without a value; store the column '%s' in every step", buffer->name,
             name);
}

void clr_receive_columns(clr_buffer *buffer, const clr_batch *offer)
{
    buffer->offered = offer->rows;
    for (clr_stored_column *column = buffer->columns; column; column = column->next) {
        column->arriving = NULL;
        if (column->is_offered && buffer->count > 0 && !clr_find_column(offer, column->name))
            refuse_gap(buffer, column->name);
    }
    for (const clr_batch_column *new = offer->columns; new && buffer->settings->size > 0; new = new->next) {
        if (buffer->count > 0 && !find_column(buffer, new->name))
            refuse_gap(buffer, new->name);
        clr_stored_column *column = column_for(buffer, "clr_store_column", new->name, new->values);
        column->is_offered = true;
        column->arriving = new->values;
    }
}

/* The number of examples that enter differs from step to step. Sent apart, their copies leave the rest of a
 * GPU's step a graph. */
static void set_copies_apart(const clr_buffer *buffer)
{
    clr_device *device = buffer->feed->engine->device;
    if (buffer->columns && clr_is_gpu(device))
        device->submit(device);
}

void clr_commit_columns(const clr_buffer *buffer, const int32_t *rows, const int32_t *cells, int count)
{
    set_copies_apart(buffer);
    for (const clr_stored_column *column = buffer->columns; column && count > 0; column = column->next) {
        clr_tensor *values = column->values;
        if (column->arriving)
            copy_rows(column->arriving, rows, values, cells, count);
        else
            copy_rows(clr_full(values, count, values->cols, 0), NULL, values, cells, count);
    }
    set_copies_apart(buffer);
}

void clr_attach_columns(const clr_buffer *buffer, clr_batch *batch, const int32_t *members)
{
    if (!buffer->columns || batch->rows == 0)
        return;
    moves stored = no_moves(buffer->feed->engine, batch->rows),
          arriving = no_moves(buffer->feed->engine, batch->rows);
    for (int i = 0; i < batch->rows; i++)
        add_move(members[i] < 0 ? &arriving : &stored, members[i] < 0 ? ~members[i] : members[i], i);
    for (const clr_stored_column *column = buffer->columns; column; column = column->next) {
        if (arriving.count == 0) {
            clr_batch_add_column(batch, column->name, clr_take_rows(column->values, members, batch->rows));
            continue;
        }
        clr_tensor *values = clr_full(column->values, batch->rows, column->values->cols, 0);
        copy_rows(column->values, stored.from, values, stored.to, stored.count);
        if (column->arriving)
            copy_rows(column->arriving, arriving.from, values, arriving.to, arriving.count);
        clr_batch_add_column(batch, column->name, values);
    }
}

static clr_buffer *buffer_of(const clr_batch *batch)
{
    clr_context *context = batch->feed->engine->context;
    for (int i = 0; i < batch->rows; i++) {
        if (!batch->storage || !batch->storage[i].buffer)
            clr_fail(
                context, CLR_FAILED,
                "clr_write_column: the example in row %d was not drawn from a buffer; a step's new examples "
                "take clr_store_column",
                i);
        if (batch->storage[i].buffer != batch->storage[0].buffer)
            clr_fail(context, CLR_FAILED, "clr_write_column: the examples come from both %s and %s",
                     batch->storage[0].buffer->name, batch->storage[i].buffer->name);
    }
    return batch->storage[0].buffer;
}

/* The last row of each example that is still in its cell. */
static moves moves_to_cells(clr_buffer *buffer, const clr_batch *batch)
{
    moves m = no_moves(buffer->feed->engine, batch->rows);
    for (int i = batch->rows - 1; i >= 0; i--) {
        int32_t cell = batch->storage[i].cell;
        if (cell < 0 || buffer->cell_drawn[cell] || buffer->cell_versions[cell] != batch->storage[i].version)
            continue;
        buffer->cell_drawn[cell] = true;
        add_move(&m, i, cell);
    }
    for (int i = 0; i < m.count; i++)
        buffer->cell_drawn[m.to[i]] = false;
    return m;
}

/* A selector's new candidates have no cells yet, so their values wait in memory that outlasts its call. */
static void write_arriving(const clr_buffer *buffer, clr_stored_column *column, const clr_batch *batch,
                           const clr_tensor *values)
{
    moves m = no_moves(values->engine, batch->rows);
    bool *written = NULL;
    for (int i = batch->rows - 1; i >= 0; i--) {
        int32_t row = ~batch->storage[i].cell;
        if (row < 0)
            continue;
        written = written ? written : clr_host_scratch(values, (size_t)buffer->offered);
        if (!written[row])
            add_move(&m, i, row);
        written[row] = true;
    }
    if (m.count == 0)
        return;
    if (!column->arriving || column->arriving != column->written)
        clr_keep(&column->written,
                 column->arriving ? column->arriving : clr_full(values, buffer->offered, values->cols, 0));
    column->arriving = column->written;
    copy_rows(values, m.from, column->written, m.to, m.count);
}

void clr_write_column(const clr_batch *batch, const char *name, const clr_tensor *values)
{
    clr_require_examples(batch, "clr_write_column");
    CLR_REQUIRE_GIVEN(name);
    CLR_REQUIRE_TENSORS(values);
    clr_buffer *buffer = buffer_of(batch);
    if (values->rows != batch->rows)
        clr_fail(buffer->context, CLR_FAILED, "clr_write_column: the shape [%d, %d] does not fit %d examples",
                 values->rows, values->cols, batch->rows);
    clr_stored_column *column = column_for(buffer, "clr_write_column", name, values);
    moves stored = moves_to_cells(buffer, batch);
    copy_rows(values, stored.from, column->values, stored.to, stored.count);
    write_arriving(buffer, column, batch, values);
}
