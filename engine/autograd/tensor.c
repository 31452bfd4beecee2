/* Making, copying and changing tensors. */
#include "autograd/tensor.h"

#include "devices/choice.h"

#include <limits.h>
#include <string.h>

int clr_rows(const clr_tensor *x)
{
    CLR_REQUIRE_TENSORS(x);
    return x->rows;
}

int clr_cols(const clr_tensor *x)
{
    CLR_REQUIRE_TENSORS(x);
    return x->cols;
}

static size_t checked_size(clr_engine *engine, int rows, int cols)
{
    if (rows < 1 || cols < 1 || (int64_t)rows * cols > INT_MAX / 2)
        clr_fail(engine->context, CLR_FAILED, "a tensor holds 1 to %d values, not %d x %d%s", INT_MAX / 2,
                 rows, cols, rows < 1 || cols < 1 ? "" : "; reduce train.batch, evaluate.batch or the model");
    return (size_t)rows * (size_t)cols;
}

static size_t bytes_of(const clr_tensor *x)
{
    return (size_t)clr_size(x) * sizeof(float);
}

clr_tensor *clr_tensor_over(clr_engine *engine, const float *data, int rows, int cols)
{
    clr_tensor *x = CLR_HOST_SCRATCH(engine, clr_tensor, 1);
    *x = (clr_tensor){.engine = engine, .data = (float *)data, .rows = rows, .cols = cols};
    x->node.serial = ++engine->tensors;
    return x;
}

clr_tensor *clr_scratch_tensor(clr_engine *engine, int rows, int cols)
{
    return clr_tensor_over(engine, CLR_DEVICE_SCRATCH(engine, float, checked_size(engine, rows, cols)), rows,
                           cols);
}

clr_tensor *clr_staged_tensor(clr_engine *engine, int rows, int cols, const float *values)
{
    size_t bytes = checked_size(engine, rows, cols) * sizeof(float);
    return clr_tensor_over(engine, clr_stage(engine, values, bytes), rows, cols);
}

static void reshape_lasting(clr_tensor *x, int rows, int cols)
{
    size_t size = checked_size(x->engine, rows, cols);
    /* Outgrown memory stays with the device, so growth is geometric. */
    if ((int)size > x->capacity) {
        x->capacity = CLR_MAX((int)size, 2 * x->capacity);
        x->data = x->engine->device->allocate(x->engine->device, (size_t)x->capacity * sizeof(float));
    }
    x->rows = rows;
    x->cols = cols;
}

clr_tensor *clr_lasting_tensor(clr_engine *engine, int rows, int cols)
{
    clr_tensor *x = CLR_NEW(engine->context, clr_tensor, 1);
    x->engine = engine;
    reshape_lasting(x, rows, cols);
    return x;
}

clr_tensor *clr_full(const clr_tensor *peer, int rows, int cols, double value)
{
    CLR_REQUIRE_TENSORS(peer);
    clr_tensor *x = clr_scratch_tensor(peer->engine, rows, cols);
    clr_fill(x->engine, x->data, clr_size(x), (float)value);
    return x;
}

clr_tensor *clr_from_host(const clr_tensor *peer, int rows, int cols, const float *values)
{
    CLR_REQUIRE_TENSORS(peer);
    CLR_REQUIRE_GIVEN(values);
    clr_tensor *x = clr_scratch_tensor(peer->engine, rows, cols);
    clr_set_rows(x, 0, clr_staged_tensor(x->engine, rows, cols, values));
    return x;
}

void clr_to_host(const clr_tensor *x, float *values)
{
    clr_download(x->engine, values, x->data, bytes_of(x));
}

float *clr_host_values(const clr_tensor *x)
{
    CLR_REQUIRE_TENSORS(x);
    float *values = CLR_HOST_SCRATCH(x->engine, float, clr_size(x));
    clr_to_host(x, values);
    return values;
}

void *clr_host_scratch(const clr_tensor *peer, size_t bytes)
{
    CLR_REQUIRE_TENSORS(peer);
    if (bytes > PTRDIFF_MAX / 2)
        clr_fail(peer->engine->context, CLR_FAILED, "clr_host_scratch: cannot give %zu bytes", bytes);
    return memset(CLR_HOST_SCRATCH(peer->engine, char, bytes), 0, bytes);
}

struct clr_scope {
    clr_engine *engine;
    clr_mark start;
    uint64_t holds;
};

clr_scope *clr_scope_begin(const clr_tensor *peer)
{
    CLR_REQUIRE_TENSORS(peer);
    clr_scope *scope = CLR_HOST_SCRATCH(peer->engine, clr_scope, 1);
    *scope = (clr_scope){peer->engine, clr_mark_scratch(peer->engine), peer->engine->holds};
    return scope;
}

/* Giving staged memory back would cut a GPU's step into several graphs, so a little is left until its end. */
static bool keeps_staged(const clr_scope *scope)
{
    enum { MOST_BYTES = 64 << 10 };
    const clr_engine *engine = scope->engine;
    clr_arena_mark top = engine->device->staged->top;
    return !engine->occasion && clr_is_gpu(engine->device) && top.block == scope->start.staged.block &&
           top.used - scope->start.staged.used <= MOST_BYTES;
}

void clr_scope_clear(clr_scope *scope)
{
    CLR_REQUIRE_GIVEN(scope);
    if (scope->holds != scope->engine->holds)
        clr_fail(
            scope->engine->context, CLR_FAILED,
            "clr_scope_clear: the step still needs what %s was given in this scope; call that outside it",
            scope->engine->holder);
    scope->start.masks = scope->engine->masks; /* so that each round draws anew */
    clr_mark mark = scope->start;
    if (keeps_staged(scope))
        mark.staged = scope->engine->device->staged->top;
    clr_rewind(scope->engine, mark);
}

double clr_item(const clr_tensor *scalar)
{
    CLR_REQUIRE_TENSORS(scalar);
    clr_require_fit(clr_size(scalar) == 1, "clr_item", scalar, NULL);
    float value = 0;
    clr_to_host(scalar, &value);
    return value;
}

void clr_refill(clr_tensor *lasting, const clr_tensor *x)
{
    reshape_lasting(lasting, x->rows, x->cols);
    clr_set_rows(lasting, 0, x);
}

void clr_keep(clr_tensor **kept, const clr_tensor *x)
{
    CLR_REQUIRE_TENSORS(x);
    CLR_REQUIRE_GIVEN(kept);
    if (!*kept)
        *kept = clr_lasting_tensor(x->engine, x->rows, x->cols);
    if (!(*kept)->capacity)
        clr_fail(x->engine->context, CLR_FAILED, "clr_keep: the target must be NULL or an earlier copy");
    clr_require_fit(!(*kept)->flat.layout || ((*kept)->rows == x->rows && (*kept)->cols == x->cols),
                    "clr_keep", *kept, x);
    clr_refill(*kept, x);
    if (!(*kept)->flat.layout)
        (*kept)->flat.original = x->flat.original;
}

void clr_accumulate(clr_tensor **kept, const clr_tensor *x)
{
    CLR_REQUIRE_TENSORS(x);
    CLR_REQUIRE_GIVEN(kept);
    if (*kept)
        clr_add_scaled(*kept, clr_full(x, 1, 1, 1), x);
    else
        clr_keep(kept, x);
}

void clr_archive_values(clr_archive *archive, clr_tensor *x)
{
    clr_archive_match(archive, clr_size(x));
    void *span = clr_archive_span(archive, bytes_of(x));
    if (archive->loading)
        clr_upload(x->engine, x->data, span, bytes_of(x));
    else
        clr_download(x->engine, span, x->data, bytes_of(x));
}

void clr_archive_kept(clr_archive *archive, clr_engine *engine, clr_tensor **kept)
{
    int rows = (int)clr_archive_number(archive, *kept ? (*kept)->rows : 0, 0, INT_MAX);
    int cols = (int)clr_archive_number(archive, *kept ? (*kept)->cols : 0, 0, INT_MAX);
    if (archive->loading) {
        clr_archive_require(archive, (size_t)rows * (size_t)cols <= archive->size / sizeof(float));
        if (rows > 0 && *kept)
            reshape_lasting(*kept, rows, cols);
        else
            *kept = rows > 0 ? clr_lasting_tensor(engine, rows, cols) : NULL;
    }
    if (*kept)
        clr_archive_values(archive, *kept);
}

clr_tensor *clr_detach(const clr_tensor *x)
{
    CLR_REQUIRE_TENSORS(x);
    clr_tensor *detached = clr_tensor_over(x->engine, x->data, x->rows, x->cols);
    detached->image = x->image;
    detached->sparsity = x->sparsity;
    detached->flat.layout = x->flat.layout;
    detached->flat.original = x->flat.original;
    return detached;
}

clr_tensor *clr_tracked(const clr_tensor *x)
{
    CLR_REQUIRE_TENSORS(x);
    clr_tensor *leaf = clr_detach(x);
    leaf->tracked = true;
    return leaf;
}

clr_tensor *clr_weights_slice(clr_tensor *weights, int slice)
{
    const clr_slice *part = &weights->flat.layout->slices[slice];
    clr_tensor *view = clr_tensor_over(weights->engine, weights->data + part->offset, part->rows, part->cols);
    /* Derived weights may also come from what is not frozen, such as a mask. */
    view->tracked = weights->tracked && !(part->is_frozen && weights->flat.original == weights);
    view->flat.whole = weights;
    view->flat.slice = slice;
    return view;
}

void clr_note_change(const clr_tensor *x)
{
    const clr_tensor *whole = x->flat.whole ? x->flat.whole : x;
    x->engine->changes += whole->capacity || whole->flat.original;
}

void clr_add_scaled(clr_tensor *x, const clr_tensor *scalar, const clr_tensor *y)
{
    CLR_REQUIRE_TENSORS(x, scalar, y);
    clr_require_fit(x->rows == y->rows && x->cols == y->cols, "clr_add_scaled", x, y);
    clr_require_fit(clr_size(scalar) == 1, "clr_add_scaled's factor", scalar, NULL);
    clr_note_change(x);
    CLR_LAUNCH(x->engine, add_scaled, clr_flat_grid(x), .factor = scalar->data, .x = y->data, .out = x->data);
    for (int i = 0;
         x->flat.reached && y->flat.reached && x->flat.layout == y->flat.layout && i < x->flat.layout->count;
         i++)
        x->flat.reached[i] |= y->flat.reached[i];
}

void clr_set_rows(clr_tensor *x, int first, const clr_tensor *rows)
{
    CLR_REQUIRE_TENSORS(x, rows);
    clr_require_fit(x->cols == rows->cols && first >= 0 && first <= x->rows - rows->rows, "clr_set_rows", x,
                    rows);
    clr_note_change(x);
    CLR_LAUNCH(x->engine, copy, clr_flat_grid(rows), .x = {rows->data, 0, 1}, .scale = 1,
               .out = x->data + (ptrdiff_t)first * x->cols);
}

void clr_require_fit(bool fits, const char *op, const clr_tensor *x, const clr_tensor *y)
{
    if (fits)
        return;
    clr_context *context = x->engine->context;
    if (y)
        clr_fail(context, CLR_FAILED, "%s: the shapes [%d, %d] and [%d, %d] do not fit", op, x->rows, x->cols,
                 y->rows, y->cols);
    clr_fail(context, CLR_FAILED, "%s: the shape [%d, %d] does not fit", op, x->rows, x->cols);
}

void clr_require_range(const clr_tensor *x, const char *op, int first, int count, int length)
{
    if (first < 0 || count < 1 || count > length - first)
        clr_fail(x->engine->context, CLR_FAILED,
                 "%s: cannot take %d from position %d of %d, in the shape [%d, %d]", op, count, first, length,
                 x->rows, x->cols);
}

clr_grid clr_broadcast_grid(const char *op, const clr_tensor *x, const clr_tensor *y)
{
    clr_require_fit((x->rows == y->rows || x->rows == 1 || y->rows == 1) &&
                        (x->cols == y->cols || x->cols == 1 || y->cols == 1),
                    op, x, y);
    return (clr_grid){CLR_MAX(x->rows, y->rows), CLR_MAX(x->cols, y->cols), 0};
}
