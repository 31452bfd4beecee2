/* The product for an x that is mostly one background value c, as standardised digits are:
 *
 *     x y = (x - c) y + c (the sum of y's rows)
 *
 * A word of bits marks the terms of x - c that are not zero, and each of those adds one row of y. The rows of
 * y that a word covers are packed to stay in the first-level cache while all rows of x pass. A small batch
 * reads them where they lie, if their sum is known. The identity holds for any x, so a wrong hint costs time
 * only. */
#include "devices/cpu/vector/halves.h"

enum {
    WORD = 64,
    MOST_VECTORS = LANES == 16 ? 10 : 13, /* columns of y that are summed in registers */
    BLOCK_ROWS = 8 * WORD,
};

/* Some rows of x. Each thread marks its own. */
typedef struct {
    const clr_product_args *args;
    const float *totals; /* of y's rows, or NULL */
    int top, rows;
    uint64_t (*marks)[BLOCK_ROWS]; /* for each word of the depth */
    vec *sums;                     /* [rows, vectors], between two words */
} block;

typedef struct {
    halves halves;
    size_t thread_bytes;
    char *workspace; /* for each thread, sums and then marks */
} job;

CLR_BODY uint64_t foreground_bits(const float *x, int count, float background)
{
    uint64_t bits = 0;
    int i = 0;
    UNROLLED
    for (; i + LANES <= count; i += LANES)
        bits |= (uint64_t)vec_differences(vec_load(x + i), vec_splat(background)) << i;
    for (; i < count; i++)
        bits |= (uint64_t)(x[i] != background) << i;
    return bits;
}

static void mark_rows(const block *b)
{
    const clr_product_args a = *b->args;
    for (int row = 0; row < b->rows; row++) {
        const float *x = a.x.data + (b->top + row) * a.x.row_step;
        int word = 0;
        for (; word < a.grid.depth / WORD; word++, x += WORD)
            b->marks[word][row] = foreground_bits(x, WORD, a.x_sparsity.background);
        if (a.grid.depth % WORD)
            b->marks[word][row] = foreground_bits(x, a.grid.depth % WORD, a.x_sparsity.background);
    }
}

/* Swaps the corners of ever smaller squares. */
static void transpose_bits(uint64_t *words)
{
    uint64_t mask = UINT32_MAX;
    UNROLLED
    for (int half = WORD / 2; half > 0; half /= 2, mask ^= mask << half) {
        for (int square = 0; square < WORD; square += 2 * half) {
            for (int i = square; i < square + half; i++) {
                uint64_t swapped = (words[i] >> half ^ words[i + half]) & mask;
                words[i] ^= swapped << half;
                words[i + half] ^= swapped;
            }
        }
    }
}

/* The same marks when x is stored transposed. */
static void mark_transposed_rows(const block *b)
{
    const clr_product_args a = *b->args;
    for (int word = 0; word * WORD < a.grid.depth; word++) {
        uint64_t *marks =
            memset(b->marks[word], 0, (size_t)CLR_CEIL_DIV(b->rows, WORD) * WORD * sizeof *marks);
        for (int i = 0; i < CLR_MIN(WORD, a.grid.depth - word * WORD); i++) {
            const float *x = a.x.data + (word * WORD + i) * a.x.col_step + b->top;
            /* A coming row, which another core may have written. */
            for (int at = 0; at < b->rows; at += CACHE_LINE / (int)sizeof *x)
                __builtin_prefetch(x + 2 * a.x.col_step + at);
            int row = 0;
            for (; row + WORD <= b->rows; row += WORD)
                marks[row + i] = foreground_bits(x + row, WORD, a.x_sparsity.background);
            if (row < b->rows)
                marks[row + i] = foreground_bits(x + row, b->rows - row, a.x_sparsity.background);
        }
        for (int row = 0; row < b->rows; row += WORD)
            transpose_bits(marks + row);
    }
}

/* Packs the rows of y from `done`, and adds them to `totals`. */
CLR_BODY void pack_word(int vectors, const clr_product_args *a, int left, int last, ptrdiff_t done,
                        vec *packed, vec *totals)
{
    for (ptrdiff_t i = 0; i < CLR_MIN(WORD, a->grid.depth - done); i++)
        EACH_VECTOR(v) {
            packed[i * vectors + v] =
                vec_load(a->y.data + (done + i) * a->y.row_step + left + column_of(v, vectors, last));
            totals[v] += packed[i * vectors + v];
        }
}

/* Turns the sum of y's rows into the part that every row shares: bias + c (that sum). */
CLR_BODY void share_totals(int vectors, const clr_product_args *a, int left, int last, vec *totals)
{
    EACH_VECTOR(v) {
        vec bias = a->bias ? vec_load(a->bias + left + column_of(v, vectors, last)) : vec_splat(0);
        totals[v] = a->x_sparsity.background == 0
                        ? bias
                        : vec_fma(vec_splat(a->x_sparsity.background), totals[v], bias);
    }
}

/* Half a row of the next word of y goes with each row of x, as the cache takes more only by stalling. */
CLR_BODY void fetch_ahead(int vectors, const clr_product_args *a, int left, ptrdiff_t done, int row)
{
    const int line = CACHE_LINE / sizeof(float), lines = CLR_CEIL_DIV(vectors * LANES, 2 * line);
    const ptrdiff_t next = done + WORD + (row >> 1);
    if (row >= 2 * WORD || next >= a->grid.depth)
        return;
    UNROLLED
    for (ptrdiff_t i = 0; i < lines; i++)
        __builtin_prefetch(
            a->y.data + next * a->y.row_step + left + ((ptrdiff_t)(row & 1) * lines + i) * line, 0, 2);
}

CLR_BODY void multiply_panel(int vectors, const block *b, int left, int width)
{
    const clr_product_args a = *b->args;
    const int last = width - LANES;
    vec shared[MOST_VECTORS] = {{0}}, packed[WORD * MOST_VECTORS], sums[MOST_VECTORS];
    const bool packs = b->rows > CLR_MOST_FACTOR_ROWS || (a.x_sparsity.background != 0 && !b->totals);
    const ptrdiff_t step = packs ? vectors * LANES : a.y.row_step;
    const int last_term = packs ? (vectors - 1) * LANES : last;
    if (!packs && b->totals) {
        EACH_VECTOR(v)
            shared[v] = vec_load(b->totals + left + column_of(v, vectors, last));
    }
    for (ptrdiff_t done = 0; done < a.grid.depth; done += WORD) {
        bool ends = done + WORD >= a.grid.depth;
        const float *y = packs ? (const float *)packed : a.y.data + done * step + left;
        if (packs)
            pack_word(vectors, &a, left, last, done, packed, shared);
        if (ends)
            share_totals(vectors, &a, left, last, shared);
        const uint64_t *marks = b->marks[done / WORD];
        const float *x = a.x.data + b->top * a.x.row_step + done * a.x.col_step;
        float *out = a.out + clr_item_index(a.grid, b->top, left);
        vec *kept = b->sums;
        for (int row = 0, rows = b->rows; row < rows;
             row++, x += a.x.row_step, out += a.grid.cols, kept += vectors) {
            if (packs)
                fetch_ahead(vectors, &a, left, done, row);
            if (done > 0) {
                EACH_VECTOR(v)
                    sums[v] = kept[v];
            } else {
                EACH_VECTOR(v)
                    sums[v] = vec_splat(0);
            }
            for (uint64_t bits = marks[row]; bits; bits &= bits - 1) {
                ptrdiff_t i = (unsigned)__builtin_ctzll(bits);
                const float *terms = y + i * step;
                __asm__("" : "+r"(terms)); /* or GCC works the address out again for each vector */
                vec factor = vec_fetch_splat(x + i * a.x.col_step) - a.x_sparsity.background;
                EACH_VECTOR(v)
                    sums[v] = vec_fma(factor, vec_load(terms + column_of(v, vectors, last_term)), sums[v]);
            }
            if (!ends) {
                EACH_VECTOR(v)
                    kept[v] = sums[v];
                continue;
            }
            EACH_VECTOR(v)
                sums[v] += shared[v];
            if (a.accumulate) {
                EACH_VECTOR(v)
                    sums[v] += vec_load(out + column_of(v, vectors, last));
            }
            EACH_VECTOR(v)
                vec_store(out + column_of(v, vectors, last), a.relu ? vec_relu(sums[v]) : sums[v]);
        }
    }
}

/* Panels are about equally wide, so each has at least two vectors. */
static void multiply_block(const block *b)
{
    int cols = b->args->grid.cols;
    int64_t all = CLR_CEIL_DIV(cols, LANES), panels = CLR_CEIL_DIV(all, MOST_VECTORS);
    for (int panel = 0, left = 0, width; panel < panels; panel++, left += width) {
        width = (int)CLR_MIN(cols, (panel + 1) * all / panels * LANES) - left;
        /* Constant widths keep the sums in registers. */
#define SHAPE(vectors)                                                        \
    if (CLR_CEIL_DIV(width, LANES) == (vectors) && (vectors) <= MOST_VECTORS) \
        multiply_panel(CLR_MIN(vectors, MOST_VECTORS), b, left, width);
        SHAPE(2)
        SHAPE(3)
        SHAPE(4)
        SHAPE(5)
        SHAPE(6)
        SHAPE(7)
        SHAPE(8)
        SHAPE(9)
        SHAPE(10)
        SHAPE(11)
        SHAPE(12)
        SHAPE(13)
#undef SHAPE
    }
}

static void multiply_half(const job *work, int half, int first, int last, int thread)
{
    vec *sums = (void *)(work->workspace + (size_t)thread * work->thread_bytes);
    int blocks = CLR_CEIL_DIV(last - first, BLOCK_ROWS), block_rows = CLR_CEIL_DIV(last - first, blocks);
    block b = {&work->halves.parts[half],
               work->halves.totals[half],
               first,
               0,
               (void *)(sums + (ptrdiff_t)BLOCK_ROWS * MOST_VECTORS),
               sums};
    for (; b.top < last; b.top += b.rows) {
        b.rows = CLR_MIN(block_rows, last - b.top);
        (b.args->x.col_step == 1 ? mark_rows : mark_transposed_rows)(&b);
        multiply_block(&b);
    }
}

static void multiply_range(const void *opaque, int first, int last, int thread)
{
    const job *work = opaque;
    for (int half = 0; half < work->halves.count; half++)
        multiply_half(work, half, first, last, thread);
}

static void multiply_halves(const void *opaque, int first, int last, int thread)
{
    const job *work = opaque;
    for (int half = first; half < last; half++)
        multiply_half(work, half, 0, work->halves.parts[half].grid.rows, thread);
}

bool FOR_ISA(clr_sparse_product)(clr_cpu *cpu, const clr_product_args *args)
{
    clr_grid grid = args->grid;
    if (!splits_background(args))
        return false;
    double cycles = (double)grid.rows * grid.depth * (1 - (double)args->x_sparsity.share) * grid.cols / LANES;
    job work = {.thread_bytes = BLOCK_ROWS * (MOST_VECTORS * sizeof(vec) +
                                              (size_t)CLR_CEIL_DIV(grid.depth, WORD) * sizeof(uint64_t))};
    cut_in_halves(cpu, args, &work.halves);
    int team = work.halves.is_shared ? 2 : clr_cpu_team(cpu, cycles);
    work.workspace = clr_arena_take(&cpu->workspace, (size_t)team * work.thread_bytes);
    if (work.halves.is_shared)
        share_halves(cpu, multiply_halves, &work, &work.halves);
    else
        clr_cpu_share(cpu, multiply_range, &work, grid.rows, cycles);
    return true;
}
