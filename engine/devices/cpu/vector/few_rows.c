/* The product for an x of a few rows, where packing y would cost more than using it. A zero in x skips a row
 * of y. The sums are made in the order of dense.c, or of sparse.c where that applies, and so have their bits.
 */
#include "devices/cpu/vector/halves.h"
#include "devices/cpu/vector/strips.h"

/* Of one strip, between two turns. */
typedef struct {
    vec sums[STRIP_VECTORS];
    vec totals[STRIP_VECTORS]; /* of y's rows */
} strip_sums;

/* For one row of the product. */
typedef struct {
    const clr_product_args *args;
    const float *x;
    float *out;
    bool splits; /* as sparse.c does */
    float background;
    const float *totals; /* of y's rows, if they are known */
    bool adds_totals;    /* so every row of y is listed */
    int32_t *list;
    int count;
    strip_sums *kept; /* for each strip */
} job;

CLR_BODY void finish_strip(int vectors, const job *work, strip s, vec *sums, const vec *totals)
{
    const clr_product_args *a = work->args;
    const bool relu = a->relu;
    float *out = work->out + s.left;
    if (work->splits) {
        EACH_VECTOR(v) {
            vec bias = a->bias ? load_in_strip(a->bias + s.left, v, vectors, s.width) : vec_splat(0);
            vec total = work->totals ? load_in_strip(work->totals + s.left, v, vectors, s.width) : totals[v];
            sums[v] += work->background == 0 ? bias : vec_fma(vec_splat(work->background), total, bias);
            if (a->accumulate)
                sums[v] += load_in_strip(out, v, vectors, s.width);
        }
    }
    EACH_VECTOR(v)
        store_in_strip(out, v, vectors, s.width, relu ? vec_relu(sums[v]) : sums[v]);
}

CLR_BODY void add_rows(int vectors, const job *work, strip s, strip_sums *kept, int first, int end)
{
    const clr_product_args *a = work->args;
    const float *y = a->y.data + s.left, *x = work->x, background = work->background;
    const ptrdiff_t step = a->y.row_step;
    const int32_t *list = work->list;
    float *out = work->out + s.left;
    vec sums[STRIP_VECTORS], totals[STRIP_VECTORS];
    EACH_VECTOR(v) {
        sums[v] = first > 0                        ? kept->sums[v]
                  : a->accumulate && !work->splits ? load_in_strip(out, v, vectors, s.width)
                                                   : vec_splat(0);
        if (first == 0 && a->bias && !work->splits)
            sums[v] += load_in_strip(a->bias + s.left, v, vectors, s.width);
        totals[v] = first > 0 ? kept->totals[v] : vec_splat(0);
    }
    for (int i = first; i < end && !work->adds_totals; i++) {
        fetch_strip(y + list[i + FETCHED_AHEAD] * step, vectors);
        vec factor = vec_fetch_splat(x + list[i]) - background;
        EACH_VECTOR(v)
            sums[v] = vec_fma(factor, load_in_strip(y + list[i] * step, v, vectors, s.width), sums[v]);
    }
    for (int i = first; i < end && work->adds_totals; i++) {
        fetch_strip(y + list[i + FETCHED_AHEAD] * step, vectors);
        vec factor = vec_fetch_splat(x + i) - background;
        EACH_VECTOR(v) {
            vec terms = load_in_strip(y + i * step, v, vectors, s.width);
            KEEP_IN_REGISTER(terms);
            sums[v] = vec_fma(factor, terms, sums[v]);
            totals[v] += terms;
        }
    }
    if (end == work->count) {
        finish_strip(vectors, work, s, sums, totals);
        return;
    }
    EACH_VECTOR(v) {
        kept->sums[v] = sums[v];
        kept->totals[v] = totals[v];
    }
}

static void multiply_strips(const void *opaque, int first, int last, int thread)
{
    (void)thread;
    const job *work = opaque;
    int done = 0;
    do {
        int end = last - first == 1 ? work->count : CLR_MIN(done + ROWS_IN_TURN, work->count);
        for (int number = first; number < last; number++) {
            strip s = strip_of(work->args->grid.cols, STRIP_VECTORS, number);
            FOR_STRIP_WIDTH(s.width, add_rows, work, s, &work->kept[number], done, end)
        }
        done = end;
    } while (done < work->count);
}

/* Where y is stored transposed, each listed output is a dot product. A term's lane depends on its place
 * alone, so zeros at the end of x change no bit. */
static void multiply_columns(const void *opaque, int first, int last, int thread)
{
    (void)thread;
    const job *work = opaque;
    const clr_product_args a = *work->args;
    const int whole = a.grid.depth / LANES * LANES, rest = a.grid.depth - whole;
    const float *x = work->x;
    const vec x_rest = vec_load_part(x + whole, rest);
    for (int i = first; i < last; i += 4) {
        const float *columns[4];
        vec sums[4] = {{0}};
        UNROLLED
        for (int c = 0; c < 4; c++)
            columns[c] = a.y.data + work->list[i + c] * a.y.col_step;
        for (int at = 0; at < whole; at += LANES) {
            UNROLLED
            for (int c = 0; c < 4; c++)
                sums[c] = vec_fma(vec_load(x + at), vec_load(columns[c] + at), sums[c]);
        }
        UNROLLED
        for (int c = 0; c < 4 && rest > 0; c++)
            sums[c] = vec_fma(x_rest, vec_load_part(columns[c] + whole, rest), sums[c]);
        quad totals = quad_totals(sums);
        UNROLLED
        for (int c = 0; c < 4; c++)
            if (i + c < last)
                work->out[work->list[i + c]] += totals[c];
    }
}

static void take_row(job *work, int row)
{
    const clr_product_args *a = work->args;
    work->x = a->x.data + row * a->x.row_step;
    work->out = a->out + clr_item_index(a->grid, row, 0);
}

static void list_terms(job *work)
{
    work->count = list_places(work->adds_totals ? NULL : work->x, work->background, 0, work->args->grid.depth,
                              work->list);
}

static int32_t *take_list(clr_cpu *cpu, int places)
{
    return clr_arena_take(&cpu->workspace, ((size_t)places + LIST_SLACK) * sizeof(int32_t));
}

static void multiply_by_columns(clr_cpu *cpu, const clr_product_args *args)
{
    _Static_assert(FETCHED_AHEAD >= 3, "the last four columns may reach past their list");
    const clr_grid grid = args->grid;
    job work = {.args = args, .list = take_list(cpu, grid.cols)};
    for (int row = 0; row < grid.rows; row++) {
        take_row(&work, row);
        if (!args->accumulate)
            memset(work.out, 0, (size_t)grid.cols * sizeof *work.out);
        work.count = list_places(args->wanted ? args->wanted + clr_item_index(grid, row, 0) : NULL, 0, 0,
                                 grid.cols, work.list);
        clr_cpu_share(cpu, multiply_columns, &work, work.count, 0.15 * work.count * grid.depth);
    }
}

static void multiply_halves(const void *jobs, int first, int last, int thread)
{
    int32_t list[MOST_SPLIT_DEPTH + LIST_SLACK]; /* the workspace would pass from one cache to the other */
    for (int half = first; half < last; half++) {
        job work = ((const job *)jobs)[half];
        work.list = list;
        for (int row = 0; row < work.args->grid.rows; row++) {
            take_row(&work, row);
            list_terms(&work);
            multiply_strips(&work, 0, count_strips(work.args->grid.cols, STRIP_VECTORS), thread);
        }
    }
}

/* `common` is what the halves' jobs share. */
static void multiply_by_strips(clr_cpu *cpu, const clr_product_args *args, const job *common)
{
    const int strips = count_strips(args->grid.cols, STRIP_VECTORS);
    halves h;
    cut_in_halves(cpu, args, &h);
    job jobs[2];
    for (int half = 0; half < h.count; half++) {
        job *work = &jobs[half];
        *work = *common;
        work->args = &h.parts[half];
        work->totals = h.totals[half];
        work->list = h.is_shared ? NULL : take_list(cpu, work->args->grid.depth);
        work->kept = clr_arena_take(&cpu->workspace, (size_t)strips * sizeof *work->kept);
        for (int row = 0; !h.is_shared && row < args->grid.rows; row++) {
            take_row(work, row);
            list_terms(work);
            clr_cpu_share(cpu, multiply_strips, work, strips, 0.15 * work->count * args->grid.cols);
        }
    }
    if (h.is_shared)
        share_halves(cpu, multiply_halves, jobs, &h);
}

bool FOR_ISA(clr_few_rows_product)(clr_cpu *cpu, const clr_product_args *args)
{
    job common = {.splits = splits_background(args)};
    common.background = common.splits ? args->x_sparsity.background : 0;
    common.adds_totals = common.background != 0 && !knows_totals(cpu, args);
    if (args->grid.rows > (common.adds_totals ? 1 : FEW_ROWS) || args->x.col_step != 1)
        return false;
    if (args->is_gradient && args->y.row_step == 1 && !args->bias && !args->relu)
        multiply_by_columns(cpu, args);
    else if (args->y.col_step == 1)
        multiply_by_strips(cpu, args, &common);
    else
        return false;
    return true;
}
