#include <clr/check.h>

#include "autograd/tensor.h"
#include "base/random.h"

enum { MOST_CHUNKS = 256, SMALLEST_CHUNK = 256 };

bool clr_allclose(const clr_tensor *actual, const clr_tensor *expected, clr_tolerance tolerance,
                  clr_mismatch *mismatch)
{
    CLR_REQUIRE_TENSORS(actual, expected);
    clr_engine *engine = actual->engine;
    clr_grid shape = clr_broadcast_grid("clr_allclose", actual, expected);
    clr_require_fit((int64_t)shape.rows * shape.cols <= INT32_MAX / 2, "clr_allclose", actual, expected);
    int total = shape.rows * shape.cols;
    int chunk = CLR_MAX(SMALLEST_CHUNK, CLR_CEIL_DIV(total, MOST_CHUNKS)),
        chunks = CLR_CEIL_DIV(total, chunk);
    clr_mark mark = clr_mark_scratch(engine);
    clr_verdict verdicts[MOST_CHUNKS], *on_device = CLR_DEVICE_SCRATCH(engine, clr_verdict, chunks);
    CLR_LAUNCH(engine, compare, {chunks, 1, chunk}, .total = total, .width = shape.cols,
               .actual = clr_broadcast(actual->data, actual),
               .expected = clr_broadcast(expected->data, expected), .rtol = (float)tolerance.rtol,
               .atol = (float)tolerance.atol, .equal_nan = tolerance.equal_nan, .out = on_device);
    clr_download(engine, verdicts, on_device, (size_t)chunks * sizeof *verdicts);
    clr_rewind(engine, mark);

    clr_verdict worst = {0};
    int count = 0;
    for (int i = 0; i < chunks; i++) {
        if (verdicts[i].mismatches && (count == 0 || verdicts[i].excess > worst.excess))
            worst = verdicts[i];
        count += verdicts[i].mismatches;
    }
    if (mismatch)
        *mismatch = (clr_mismatch){count, worst.worst / shape.cols, worst.worst % shape.cols, worst.actual,
                                   worst.expected};
    return count == 0;
}

/* Sizes from 0.5 to 1.5 with random signs, so that no output's error hides or cancels another's. */
static clr_tensor *random_weighting(const clr_tensor *y)
{
    clr_random random = clr_random_stream(y->engine->seed, "gradient check", 0);
    float *values = CLR_HOST_SCRATCH(y->engine, float, clr_size(y));
    for (int i = 0; i < clr_size(y); i++) {
        double size = 0.5 + clr_random_uniform(&random);
        values[i] = (float)(clr_random_below(&random, 2) ? size : -size);
    }
    return clr_staged_tensor(y->engine, y->rows, y->cols, values);
}

/* Elements that are perturbed together: `count` of them, from `first`, `step` apart. */
typedef struct {
    int first, count, step;
} comb;

static clr_tensor *evaluate_at(clr_tensor *point, clr_gradient_check check, int masks)
{
    point->engine->masks = masks;
    return clr_detach(check.function(point, check.argument));
}

static void differentiate(const clr_tensor *x, clr_gradient_check check, comb teeth, clr_tensor *weighting,
                          int masks, clr_tensor *slopes)
{
    clr_engine *engine = x->engine;
    clr_mark mark = clr_mark_scratch(engine);
    clr_tensor *nudge = clr_full(x, x->rows, x->cols, 0);
    CLR_LAUNCH(engine, fill, {teeth.count, 1, 0}, .value = (float)check.step,
               .out = nudge->data + teeth.first, .out_step = teeth.step);
    clr_tensor *above = clr_add(clr_detach(x), nudge), *below = clr_sub(clr_detach(x), nudge);
    above->flat.layout = below->flat.layout = x->flat.layout;
    clr_tensor *y_above = evaluate_at(above, check, masks), *y_below = evaluate_at(below, check, masks);
    clr_tensor *change = clr_mul(clr_sub(y_above, y_below), weighting);
    if (check.reach != CLR_REACHES_ELEMENT)
        change = check.reach == CLR_REACHES_ROW ? clr_row_sums(change) : clr_sum(change);
    CLR_LAUNCH(engine, copy, {teeth.count, 1, 0}, .x = {change->data, 1, 0},
               .scale = (float)(0.5 / check.step), .out = slopes->data + teeth.first, .out_step = teeth.step);
    clr_rewind(engine, mark);
}

bool clr_check_gradient(const clr_tensor *x, clr_gradient_check check, clr_mismatch *mismatch)
{
    CLR_REQUIRE_TENSORS(x);
    CLR_REQUIRE_GIVEN(check.function);
    clr_engine *engine = x->engine;
    if (check.step == 0)
        check.step = 0.01;
    if (check.tolerance.rtol == 0 && check.tolerance.atol == 0)
        check.tolerance = (clr_tolerance){.rtol = 0.01, .atol = 0.001};
    clr_mark mark = clr_mark_scratch(engine);
    clr_tensor *point = clr_tracked(x);
    clr_tensor *y = check.function(point, check.argument);
    clr_require_fit(check.reach == CLR_REACHES_ALL ||
                        (y->rows == x->rows && (check.reach == CLR_REACHES_ROW || y->cols == x->cols)),
                    "clr_check_gradient's reach", x, y);
    clr_tensor *weighting = random_weighting(y);
    clr_tensor *recorded = clr_gradient(clr_dot(y, weighting), point);

    int combs = check.reach == CLR_REACHES_ELEMENT ? 1
                : check.reach == CLR_REACHES_ROW   ? x->cols
                                                   : clr_size(x);
    clr_tensor *slopes = clr_scratch_tensor(engine, x->rows, x->cols);
    for (int i = 0; i < combs; i++)
        differentiate(x, check, (comb){i, clr_size(x) / combs, combs}, weighting, mark.masks, slopes);
    bool close = clr_allclose(recorded, slopes, check.tolerance, mismatch);
    clr_rewind(engine, mark);
    return close;
}
