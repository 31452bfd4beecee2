/* Normalisation, and other sums over each channel. */
#include "autograd/images.h"
#include "autograd/tracing.h"

/* Pixels in a chunk that is summed, and in one that is only mapped. */
enum { SUMMED = 128, MAPPED = 16 };

typedef struct {
    clr_norm norm;
    clr_moments moments;
    bool is_by_device; /* then only the device may read the moments */
} normalization;

/* `x` cut into `sets`, and those into chunks. */
static clr_grid chunks_of(const clr_tensor *x, int channels, int sets, int depth)
{
    return (clr_grid){sets * clr_chunks_in_set(clr_size(x) / channels / sets, depth), channels, depth};
}

static float *rows_of_pairs(clr_engine *engine, int rows, int channels)
{
    return CLR_DEVICE_SCRATCH(engine, float, (size_t)rows * 2 * (size_t)channels);
}

/* Each set's share of the gradient of `x`, which is [1, channels], is in `rows` rows of pairs from `first`
 * on. */
static void sum_sets(const clr_tensor *y, clr_tensor *x, const float *first, int sets, int rows)
{
    clr_engine *engine = x->engine;
    int channels = x->cols;
    clr_strided terms = {first, 2 * (ptrdiff_t)channels, 1};
    clr_gradient_slot slot = clr_slot_of(x);
    if (clr_wants_example_sizes(x)) { /* then a set is a row of y */
        sets /= y->node.rows_per_example;
        rows *= y->node.rows_per_example;
        clr_tensor *each = clr_scratch_tensor(engine, sets, channels);
        for (ptrdiff_t i = 0; i < sets; i++)
            CLR_LAUNCH(engine, sum, {1, channels, rows},
                       .x = {first + i * rows * terms.row_step, terms.row_step, 1}, .scale = 1,
                       .out = each->data + i * channels);
        terms = (clr_strided){clr_example_size(each)->data, channels, 1};
        rows = 1;
    }
    CLR_LAUNCH(engine, sum, {1, channels, sets * rows}, .x = terms, .scale = 1, .accumulate = slot.accumulate,
               .out = slot.data);
}

static clr_chunk_gradients_args sum_gradients(clr_tensor *y, int channels, int sets, bool rectified,
                                              const float *x, clr_moments moments)
{
    clr_grid grid = chunks_of(y, channels, sets, SUMMED);
    clr_chunk_gradients_args args = {grid,
                                     clr_size(y) / channels / sets,
                                     x,
                                     moments,
                                     rectified ? y->data : NULL,
                                     y->node.gradient,
                                     rows_of_pairs(y->engine, grid.rows, channels)};
    y->engine->device->launch(y->engine->device, CLR_OP_chunk_gradients, &args);
    return args;
}

void clr_bias_backward(clr_tensor *y, clr_tensor *bias, bool rectified)
{
    int sets = clr_wants_example_sizes(bias) ? y->rows : 1;
    clr_chunk_gradients_args chunks = sum_gradients(y, bias->cols, sets, rectified, NULL, (clr_moments){0});
    sum_sets(y, bias, chunks.out, sets, chunks.grid.rows / sets);
}

static clr_moments room_for_moments(clr_engine *engine, const clr_norm *norm, int sets)
{
    int channels = norm->scale->cols;
    float *table = rows_of_pairs(engine, sets, channels);
    return (clr_moments){table, table + (ptrdiff_t)sets * channels, norm->groups ? channels : 0};
}

static void find_moments(const clr_tensor *x, const clr_norm *norm, int sets, float momentum,
                         clr_moments moments)
{
    clr_engine *engine = x->engine;
    int channels = norm->scale->cols, groups = norm->groups ? norm->groups : channels;
    clr_chunk_moments_args chunks = {.grid = {0, channels, SUMMED}};
    if (!norm->uses_stored) {
        chunks = (clr_chunk_moments_args){chunks_of(x, channels, sets, SUMMED), clr_size(x) / channels / sets,
                                          x->data, NULL};
        chunks.out = rows_of_pairs(engine, chunks.grid.rows, channels);
        engine->device->launch(engine->device, CLR_OP_chunk_moments, &chunks);
    }
    CLR_LAUNCH(engine, moments, {sets, groups, 4 * (chunks.grid.rows / sets) * (channels / groups)},
               .chunks = chunks, .epsilon = CLR_NORM_EPSILON, .momentum = momentum,
               .stored_mean = norm->stored_mean, .stored_variance = norm->stored_variance, .out = moments);
}

static bool measures_batch(const clr_norm *norm)
{
    return !norm->groups && !norm->uses_stored;
}

static clr_batch_shape batch_shape(const clr_tensor *x, const clr_norm *norm)
{
    return (clr_batch_shape){x->rows, x->cols / norm->scale->cols, norm->scale->cols};
}

static void sum_to_parameters(const clr_tensor *y, const clr_norm *norm, const float *totals, int sets)
{
    if (norm->shift->tracked)
        sum_sets(y, norm->shift, totals, sets, 1);
    if (norm->scale->tracked)
        sum_sets(y, norm->scale, totals + norm->scale->cols, sets, 1);
}

/* Where a parameter's gradient belongs, if it can be written there as it is; otherwise NULL. */
static float *vacant_gradient(const clr_tensor *x)
{
    const clr_tensor *whole = x->flat.whole;
    bool is_vacant = x->tracked && whole && whole->node.pass == x->engine->pass &&
                     !whole->flat.written[x->flat.slice] && !clr_wants_example_sizes(x);
    return is_vacant ? whole->node.gradient + whole->flat.layout->slices[x->flat.slice].offset : NULL;
}

/* Says whether the device has done all of the backward rule in a way of its own. */
static bool leave_backward_to_device(clr_tensor *y)
{
    clr_device *device = y->engine->device;
    const normalization *forward = y->node.saved;
    const clr_norm *norm = &forward->norm;
    clr_tensor *x = y->node.inputs[0];
    if (!device->normalize_batch_backward || !measures_batch(norm))
        return false;
    float *totals = rows_of_pairs(y->engine, 1, norm->scale->cols), *to_x = clr_room_for_gradient(y, x);
    float *to_scale = vacant_gradient(norm->scale), *to_shift = vacant_gradient(norm->shift);
    bool is_direct = to_scale && to_shift;
    clr_moments own = forward->is_by_device ? forward->moments : (clr_moments){0};
    if (!device->normalize_batch_backward(
            device, &(clr_batch_norm_backward_args){
                        batch_shape(x, norm), CLR_NORM_EPSILON, x->data, norm->scale->data, own.mean,
                        own.inverse, norm->relu ? y->data : NULL, y->node.gradient, to_x,
                        is_direct ? to_scale : totals + norm->scale->cols, is_direct ? to_shift : totals}))
        return false;
    if (is_direct) { /* which marks them as written */
        clr_slot_of(norm->scale);
        clr_slot_of(norm->shift);
    } else {
        sum_to_parameters(y, norm, totals, 1);
    }
    if (x->tracked)
        clr_hand_gradient(x, to_x);
    if (norm->residual && norm->residual->tracked)
        clr_hand_gradient(norm->residual, y->node.gradient);
    return true;
}

static void normalize_backward(clr_tensor *y)
{
    if (leave_backward_to_device(y))
        return;
    clr_engine *engine = y->engine;
    const normalization *forward = y->node.saved;
    const clr_norm *norm = &forward->norm;
    clr_tensor *x = y->node.inputs[0];
    bool by_example = engine->pass == engine->example_pass && norm->uses_stored;
    int channels = norm->scale->cols, sets = norm->groups || by_example ? y->rows : 1,
        groups = norm->groups ? norm->groups : channels;
    clr_moments moments = forward->moments;
    if (forward->is_by_device) {
        moments = room_for_moments(engine, norm, sets);
        find_moments(x, norm, sets, 0, moments);
    }
    clr_chunk_gradients_args chunks = sum_gradients(y, channels, sets, norm->relu, x->data, moments);
    float *totals = rows_of_pairs(engine, sets, channels),
          *corrections = rows_of_pairs(engine, sets, channels);
    CLR_LAUNCH(engine, moments_backward, {sets, groups, chunks.grid.rows / sets * (channels / groups)},
               .chunks = chunks, .scale = norm->scale->data, .stored = norm->uses_stored, .totals = totals,
               .corrections = corrections);
    sum_to_parameters(y, norm, totals, sets);

    /* One input takes over the memory of y's gradient. */
    clr_tensor *heir = norm->residual && norm->residual->tracked ? norm->residual : x;
    if (x->tracked) {
        clr_gradient_slot slot = heir == x && heir != norm->residual
                                     ? (clr_gradient_slot){y->node.gradient, false}
                                     : clr_slot_of(x);
        CLR_LAUNCH(engine, normalize_backward, chunks_of(y, channels, sets, MAPPED),
                   .set_size = chunks.set_size, .x = x->data, .gradient = y->node.gradient,
                   .scale = norm->scale->data, .corrections = corrections, .moments = moments,
                   .accumulate = slot.accumulate, .out = slot.data);
    }
    if (heir->tracked)
        clr_hand_gradient(heir, y->node.gradient);
}

static void trace_normalization(clr_trace *trace, clr_tensor *y)
{
    const clr_norm *norm = &((const normalization *)y->node.saved)->norm;
    if (measures_batch(norm))
        clr_trace_mixing(trace);
    clr_trace_groups(trace, y, y->node.inputs[0], y->rows);
    clr_trace_groups(trace, y, norm->residual, y->rows);
    clr_trace_weight(trace, y, norm->scale, 1);
    clr_trace_weight(trace, y, norm->shift, 1);
}

static float momentum_of(const clr_engine *engine, const clr_norm *norm)
{
    return norm->updates_stored && !norm->uses_stored ? CLR_NORM_MOMENTUM * (float)engine->fullness : 0;
}

static bool leave_to_device(const clr_tensor *x, const clr_norm *norm, clr_moments moments, clr_tensor *y)
{
    clr_device *device = x->engine->device;
    return device->normalize_batch && measures_batch(norm) &&
           device->normalize_batch(
               device, &(clr_batch_norm_args){batch_shape(x, norm), CLR_NORM_EPSILON,
                                              momentum_of(x->engine, norm), x->data, norm->scale->data,
                                              norm->shift->data, norm->residual ? norm->residual->data : NULL,
                                              norm->relu, norm->stored_mean, norm->stored_variance,
                                              moments.mean, moments.inverse, y->data});
}

clr_tensor *clr_normalize(clr_tensor *x, clr_norm norm)
{
    int channels = norm.scale->cols, sets = norm.groups ? x->rows : 1;
    clr_require_fit(x->cols % channels == 0, "normalisation", x, norm.scale);
    norm.uses_stored = !norm.groups && (norm.uses_stored || clr_size(x) == channels);
    norm.updates_stored &= !norm.groups;
    clr_tensor *y = clr_shaped_like(clr_scratch_tensor(x->engine, x->rows, x->cols), x);
    clr_moments moments = room_for_moments(x->engine, &norm, sets);
    bool is_by_device = leave_to_device(x, &norm, moments, y);
    if (!is_by_device) {
        find_moments(x, &norm, sets, momentum_of(x->engine, &norm), moments);
        CLR_LAUNCH(x->engine, normalize, chunks_of(x, channels, sets, MAPPED),
                   .set_size = clr_size(x) / channels / sets, .x = x->data, .scale = norm.scale->data,
                   .shift = norm.shift->data, .residual = norm.residual ? norm.residual->data : NULL,
                   .moments = moments, .relu = norm.relu, .out = y->data);
    }
    clr_save(y, &(normalization){norm, moments, is_by_device}, sizeof(normalization));
    return clr_record_traced(y, normalize_backward, trace_normalization, x,
                             norm.scale->tracked ? norm.scale : norm.shift, norm.residual);
}
