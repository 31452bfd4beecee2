/* Sums of outer products, a row at a time, so that a row or a term that is not needed costs nothing. */
#include "devices/cpu/vector/outer.h"

CLR_BODY void load_totals(int vectors, const outer_rows *rows, strip s, vec *totals)
{
    EACH_VECTOR(v)
        totals[v] = rows->totals ? load_in_strip(rows->totals + s.left, v, vectors, s.width) : vec_splat(0);
}

CLR_BODY void store_totals(int vectors, const outer_rows *rows, strip s, const vec *totals)
{
    if (!rows->totals)
        return;
    EACH_VECTOR(v)
        store_in_strip(rows->totals + s.left, v, vectors, s.width, totals[v]);
}

CLR_BODY void add_marked(int vectors, const outer_sum *sum, const vec *packed, uint32_t marks, const float *x,
                         vec *sums)
{
    __asm__("" : "+r"(x));
    for (; marks; marks &= marks - 1) {
        size_t i = (unsigned)__builtin_ctz(marks);
        const vec *terms = packed + i * MARKED_VECTORS;
        __asm__("" : "+r"(terms)); /* or GCC works the address out again for each vector */
        vec factor = vec_fetch_splat(x + (ptrdiff_t)i * sum->x_step) - sum->background;
        EACH_VECTOR(v)
            sums[v] = vec_fma(factor, terms[v], sums[v]);
    }
}

/* The copies tell the compiler that no store changes them. */
CLR_BODY void sum_rows(int vectors, const outer_sum sum, const outer_rows rows, strip s, const vec *packed)
{
    const ptrdiff_t cols = sum.grid.cols;
    float *out = rows.out + s.left;
    vec totals[MARKED_VECTORS], shared[MARKED_VECTORS], sums[MARKED_VECTORS];
    load_totals(vectors, &rows, s, totals);
    EACH_VECTOR(v)
        shared[v] = packed[sum.grid.depth * MARKED_VECTORS + v];
    /* Each row's loop ends in a branch that is hard to predict. With its marks at hand, that costs less. */
    uint32_t coming = rows.marks[*rows.list - rows.marked];
    for (const int32_t *row = rows.list; row < rows.list + rows.count; row++) {
        const uint32_t marks = coming;
        coming = rows.marks[row[1] - rows.marked];
        __asm__ volatile("" : "+r"(coming));
        if (rows.fetches)
            fetch_strip(out + row[FETCHED_AHEAD] * cols, vectors);
        EACH_VECTOR(v)
            sums[v] = shared[v];
        add_marked(vectors, &sum, packed, marks, sum.x + *row, sums);
        use_row(vectors, &sum, out + (*row - rows.top) * cols, s.width, sums);
        if (rows.totals) {
            EACH_VECTOR(v)
                totals[v] += sums[v];
        }
    }
    store_totals(vectors, &rows, s, totals);
}

void FOR_ISA(clr_outer_by_marks)(const outer_sum *sum, const outer_rows *rows)
{
    const vec *packed = sum->packed;
    for (int number = 0; number < count_strips(sum->grid.cols, MARKED_VECTORS); number++) {
        strip s = strip_of(sum->grid.cols, MARKED_VECTORS, number);
        FOR_WIDTH_UP_TO(MARKED_VECTORS, s.width, sum_rows, *sum, *rows, s, packed)
        packed += (ptrdiff_t)(sum->grid.depth + 1) * MARKED_VECTORS;
    }
}

/* The row of y stays in registers. A row's last vector is loaded before the row before is stored: it overlaps
 * another of its own, or that row if it is only a part. */
CLR_BODY void descend_rows(int vectors, const outer_sum sum, const outer_rows rows, strip s, bool decays)
{
    const ptrdiff_t cols = sum.grid.cols;
    float *weights = rows.out + s.left;
    vec y[STRIP_VECTORS], totals[STRIP_VECTORS];
    EACH_VECTOR(v)
        y[v] = load_in_strip(sum.y + s.left, v, vectors, s.width);
    load_totals(vectors, &rows, s, totals);
    vec coming = load_in_strip(weights + *rows.list * cols, vectors - 1, vectors, s.width);
    for (const int32_t *at = rows.list; at < rows.list + rows.count; at++) {
        fetch_strip(weights + at[FETCHED_AHEAD] * cols, vectors);
        float *row = weights + *at * cols;
        const vec factor = vec_splat(sum.x[*at]), last = coming;
        coming = load_in_strip(weights + at[1] * cols, vectors - 1, vectors, s.width);
        EACH_VECTOR(v) {
            vec moved = descended(v == vectors - 1 ? last : load_in_strip(row, v, vectors, s.width),
                                  vec_fma(factor, y[v], vec_splat(0)), sum.rate, sum.decay, decays);
            store_in_strip(row, v, vectors, s.width, moved);
            totals[v] += moved;
        }
    }
    store_totals(vectors, &rows, s, totals);
}

#if LANES == 16 && defined(__AVX512F__)
/* The same for whole rows that are neighbours. Most of their vectors straddle two cache lines, which doubles
 * the cost of a store, so the results are shifted into whole lines. */
CLR_BODY void descend_lines(int vectors, const outer_sum sum, const outer_rows rows, strip s, bool decays)
{
    const int rest = s.width - (vectors - 1) * LANES;
    const vec_mask lanes = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    float *row = rows.out + (ptrdiff_t)*rows.list * s.width;
    int filled =
        (int)((uintptr_t)row / sizeof(float) % LANES); /* lanes of the line that come before the row */
    __mmask16 own = (__mmask16)(-1U << filled);
    vec y[STRIP_VECTORS], totals[STRIP_VECTORS], line = {0};
    EACH_VECTOR(v) {
        int count = v == vectors - 1 ? rest : LANES;
        y[v] = vec_load_some(sum.y + (ptrdiff_t)v * LANES, count);
        totals[v] = rows.totals ? vec_load_some(rows.totals + (ptrdiff_t)v * LANES, count) : vec_splat(0);
    }
    for (const float *x = sum.x + *rows.list, *end = x + rows.count; x < end; x++, row += s.width) {
        fetch_strip(row + (ptrdiff_t)FETCHED_AHEAD * s.width, vectors);
        vec moved[STRIP_VECTORS];
        EACH_VECTOR(v) {
            const float *at = row + (ptrdiff_t)v * LANES;
            moved[v] = descended(v == vectors - 1 ? vec_load_part(at, rest) : vec_load(at),
                                 vec_fma(vec_splat(*x), y[v], vec_splat(0)), sum.rate, sum.decay, decays);
            totals[v] += moved[v];
        }
        const __m512i shift = (__m512i)(lanes + (LANES - filled));
        float *to = row - filled;
        line = _mm512_mask_permutexvar_ps(line, (__mmask16)(-1U << filled), shift, moved[0]);
        EACH_VECTOR(v) {
            if (v < vectors - 1 || filled + rest >= LANES) {
                _mm512_mask_store_ps(to + (ptrdiff_t)v * LANES, v ? UINT16_MAX : own, line);
                line = _mm512_permutex2var_ps(moved[v], shift, moved[CLR_MIN(v + 1, vectors - 1)]);
            }
        }
        own = UINT16_MAX;
        filled = (filled + rest) % LANES;
    }
    vec_store_part(row - filled, line, filled);
    if (!rows.totals)
        return;
    EACH_VECTOR(v)
        vec_store_some(rows.totals + (ptrdiff_t)v * LANES, totals[v], v == vectors - 1 ? rest : LANES);
}

static bool descend_in_lines(const outer_sum *sum, const outer_rows *rows)
{
    const strip s = {0, sum->grid.cols};
    if (sum->use == STORE || s.width <= LANES || count_strips(s.width, STRIP_VECTORS) > 1 ||
        rows->list[rows->count - 1] - *rows->list >= rows->count)
        return false;
    if (sum->use == DESCEND)
        FOR_STRIP_WIDTH(s.width, descend_lines, *sum, *rows, s, false)
    else
        FOR_STRIP_WIDTH(s.width, descend_lines, *sum, *rows, s, true)
    return true;
}
#else
#define descend_in_lines(sum, rows) false
#endif

CLR_BODY void store_rows(int vectors, const outer_sum sum, const outer_rows rows, strip s)
{
    vec y[STRIP_VECTORS];
    EACH_VECTOR(v)
        y[v] = load_in_strip(sum.y + s.left, v, vectors, s.width);
    for (const int32_t *at = rows.list; at < rows.list + rows.count; at++) {
        float *row = rows.out + (ptrdiff_t)(*at - rows.top) * sum.grid.cols + s.left;
        const vec factor = vec_splat(sum.x[*at]);
        EACH_VECTOR(v)
            store_in_strip(row, v, vectors, s.width, vec_fma(factor, y[v], vec_splat(0)));
    }
}

void FOR_ISA(clr_outer_of_one)(const outer_sum *sum, const outer_rows *rows)
{
    if (descend_in_lines(sum, rows))
        return;
    for (int number = 0; number < count_strips(sum->grid.cols, STRIP_VECTORS); number++) {
        strip s = strip_of(sum->grid.cols, STRIP_VECTORS, number);
        if (sum->use == STORE)
            FOR_STRIP_WIDTH(s.width, store_rows, *sum, *rows, s)
        else if (sum->use == DESCEND)
            FOR_STRIP_WIDTH(s.width, descend_rows, *sum, *rows, s, false)
        else
            FOR_STRIP_WIDTH(s.width, descend_rows, *sum, *rows, s, true)
    }
}
