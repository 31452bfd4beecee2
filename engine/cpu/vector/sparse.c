/* The product for an x that is mostly one background value c, as standardised digits are:
 *
 *     x y = (x - c) y + c (the sum of y's rows)
 *
 * Each row of x - c becomes a list of its non-zero terms, and each term adds one row of y. The identity
 * holds for any x, so a wrong hint costs time only. */
#include "cpu/vector/vector.h"

#define LEAST_BACKGROUND_SHARE 0.7F

enum {
    WORD = 64,         /* elements compared at a time */
    PANEL_VECTORS = 8, /* columns of y that are summed in registers */
    WIDEST_PANEL = 13, /* the last panel takes a small remainder with it */
    ROWS_WORTH_PACKING = 32,
    BLOCK_ROWS = 512,
    ROWS_AHEAD = 16,       /* of y, fetched early: another core may have written them */
    MOST_ROWS_OF_Y = 4096, /* beyond this a panel leaves the cache */
};

typedef struct {
    int32_t index;
    float value;
} term;

/* A block of x's rows as lists. Each thread makes and reads its own, as passing many short lists between
 * cores costs more than making them. */
typedef struct {
    const clr_product_args *args;
    int top, rows;
    term *terms; /* [rows, list_step] */
    ptrdiff_t list_step;
    term *ends[BLOCK_ROWS];
    float *packed; /* [depth, WIDEST_PANEL vectors], or NULL */
} block;

typedef struct {
    const clr_product_args *args;
    ptrdiff_t list_step;
    size_t packed_bytes, thread_bytes;
    char *workspace; /* for each thread, a packed panel and then lists */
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

static void list_rows(block *b)
{
    const clr_product_args *a = b->args;
    const float background = a->x_sparsity.background;
    for (int row = 0; row < b->rows; row++) {
        const float *x = a->x.data + (b->top + row) * a->x.row_step;
        term *end = b->terms + row * b->list_step;
        for (int left = 0; left < a->grid.depth; left += WORD) {
            uint64_t bits = foreground_bits(x + left, CLR_MIN(WORD, a->grid.depth - left), background);
            for (; bits; bits &= bits - 1) {
                int i = left + __builtin_ctzll(bits);
                *end++ = (term){i, x[i] - background};
            }
        }
        b->ends[row] = end;
    }
}

/* The same lists when x is stored transposed. */
static void list_transposed_rows(block *b)
{
    const clr_product_args *a = b->args;
    const float background = a->x_sparsity.background;
    for (int row = 0; row < b->rows; row++)
        b->ends[row] = b->terms + row * b->list_step;
    for (int i = 0; i < a->grid.depth; i++) {
        const float *x = a->x.data + i * a->x.col_step + b->top;
        const float *ahead = x + (i + 2 < a->grid.depth ? 2 * a->x.col_step : 0);
        for (int row = 0; row < b->rows; row += CACHE_LINE / (int)sizeof(float))
            __builtin_prefetch(ahead + row);
        for (int first = 0; first < b->rows; first += WORD) {
            uint64_t bits = foreground_bits(x + first, CLR_MIN(WORD, b->rows - first), background);
            for (; bits; bits &= bits - 1) {
                int row = first + __builtin_ctzll(bits);
                *b->ends[row]++ = (term){i, x[row] - background};
            }
        }
    }
}

/* Where a panel's vector starts. The last one ends at the panel's edge, and so may overlap the one before;
 * both then compute the same values. */
CLR_BODY ptrdiff_t vector_start(int v, int vectors, int width)
{
    return v == vectors - 1 ? width - LANES : v * LANES;
}

/* The part that every row of the panel shares: bias + c (the sum of y's rows). Packs y on the way. */
CLR_BODY void start_panel(int vectors, const clr_product_args *a, int left, int width, float *packed,
                          vec *start)
{
    vec sums[WIDEST_PANEL] = {{0}};
    const float background = a->x_sparsity.background;
    for (ptrdiff_t i = 0; i < a->grid.depth && (packed || background != 0); i++) {
        const float *y = a->y.data + i * a->y.row_step + left;
        const float *ahead = y + (i + ROWS_AHEAD < a->grid.depth ? ROWS_AHEAD * a->y.row_step : 0);
        for (int col = 0; packed && col < width; col += CACHE_LINE / (int)sizeof(float))
            __builtin_prefetch(ahead + col);
        UNROLLED
        for (int v = 0; v < vectors; v++) {
            vec part = vec_load(y + vector_start(v, vectors, width));
            sums[v] += part;
            if (packed)
                vec_store(packed + i * vectors * LANES + vector_start(v, vectors, width), part);
        }
    }
    UNROLLED
    for (int v = 0; v < vectors; v++) {
        start[v] = a->bias ? vec_load(a->bias + left + vector_start(v, vectors, width)) : vec_splat(0);
        if (background != 0)
            start[v] = vec_fma(vec_splat(background), sums[v], start[v]);
    }
}

CLR_BODY void multiply_panel(int vectors, const block *b, int left, int width)
{
    const clr_product_args a = *b->args;
    vec start[WIDEST_PANEL], sums[WIDEST_PANEL];
    start_panel(vectors, &a, left, width, b->packed, start);
    const float *y = b->packed ? b->packed : a.y.data + left;
    const ptrdiff_t y_step = b->packed ? (ptrdiff_t)vectors * LANES : a.y.row_step;
    for (int row = 0; row < b->rows; row++) {
        float *out = a.out + clr_item_index(a.grid, b->top + row, left);
        UNROLLED
        for (int v = 0; v < vectors; v++)
            sums[v] = a.accumulate ? start[v] + vec_load(out + vector_start(v, vectors, width)) : start[v];
        for (const term *next = b->terms + row * b->list_step, *end = b->ends[row]; next < end; next++) {
            const float *y_row = y + next->index * y_step;
            vec factor = vec_splat(next->value);
            UNROLLED
            for (int v = 0; v < vectors; v++)
                sums[v] = vec_fma(factor, vec_load(y_row + vector_start(v, vectors, width)), sums[v]);
        }
        UNROLLED
        for (int v = 0; v < vectors; v++)
            vec_store(out + vector_start(v, vectors, width), a.relu ? vec_relu(sums[v]) : sums[v]);
    }
}

static void multiply_block(const block *b)
{
    int cols = b->args->grid.cols;
    for (int left = 0, width; left < cols; left += width) {
        width = cols - left <= WIDEST_PANEL * LANES ? cols - left : PANEL_VECTORS * LANES;
        /* Constant widths keep the sums in registers. */
#define SHAPE(vectors)                           \
    if (CLR_CEIL_DIV(width, LANES) == (vectors)) \
        multiply_panel(vectors, b, left, width);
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

static void multiply_range(const void *opaque, int first, int last, int thread)
{
    const job *work = opaque;
    char *memory = work->workspace + (size_t)thread * work->thread_bytes;
    int blocks = CLR_CEIL_DIV(last - first, BLOCK_ROWS), block_rows = CLR_CEIL_DIV(last - first, blocks);
    block b;
    b.args = work->args;
    b.terms = (term *)(memory + work->packed_bytes);
    b.list_step = work->list_step;
    b.packed = block_rows >= ROWS_WORTH_PACKING ? (float *)memory : NULL;
    for (b.top = first; b.top < last; b.top += b.rows) {
        b.rows = CLR_MIN(block_rows, last - b.top);
        (b.args->x.col_step == 1 ? list_rows : list_transposed_rows)(&b);
        multiply_block(&b);
    }
}

bool FOR_ISA(clr_sparse_product)(clr_cpu *cpu, const clr_product_args *args)
{
    clr_grid grid = args->grid;
    if (args->x_sparsity.share < LEAST_BACKGROUND_SHARE || args->y.col_step != 1 || grid.cols < 2 * LANES ||
        grid.depth > MOST_ROWS_OF_Y)
        return false;
    double cycles = (double)grid.rows * grid.depth * (1 - (double)args->x_sparsity.share) * grid.cols / LANES;
    int team = clr_cpu_team(cpu, cycles), block_rows = CLR_MIN(BLOCK_ROWS, grid.rows);
    /* An odd number of cache lines between lists spreads them over the cache's sets. */
    job work = {.args = args, .list_step = (ptrdiff_t)(CLR_CEIL_DIV(grid.depth, 8) | 1) * 8};
    work.packed_bytes = (size_t)grid.depth * WIDEST_PANEL * CACHE_LINE;
    work.thread_bytes = work.packed_bytes + (size_t)(block_rows * work.list_step) * sizeof(term);
    work.workspace = clr_arena_take(&cpu->workspace, (size_t)team * work.thread_bytes);
    clr_cpu_share(cpu, multiply_range, &work, grid.rows, cycles);
    return true;
}
