/* The product for an x that is mostly one background value c, as standardised digits are:
 *
 *     x y = (x - c) y + c (the sum of y's rows)
 *
 * Each row of x - c becomes a list of its non-zero terms, and each term adds one row of y. The identity
 * holds for any x, so a wrong hint costs time only. */
#include "cpu/vector/vector.h"

#define LEAST_BACKGROUND_SHARE 0.7F

enum {
    WORD = 64,           /* elements compared at a time */
    PANEL_VECTORS = 8,   /* columns of y that are summed in registers */
    WIDEST_PANEL = 13,   /* the last panel takes a small remainder with it */
    ROWS_WORTH_PACKING = 32,
    MOST_ROWS_OF_Y = 4096, /* beyond this a panel leaves the second-level cache */
};

typedef struct {
    int32_t index;
    float value;
} term;

typedef struct {
    const clr_product_args *args;
    term *terms; /* [rows, list_step] */
    int *counts;
    ptrdiff_t list_step;
    int panels, blocks, block_rows;
    vec *packed; /* [threads, depth, WIDEST_PANEL], or NULL */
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

static void list_rows(const void *opaque, int first, int last, int thread)
{
    (void)thread;
    const job *work = opaque;
    const clr_product_args *a = work->args;
    const float background = a->x_sparsity.background;
    for (int row = first; row < last; row++) {
        const float *x = a->x.data + row * a->x.row_step;
        term *start = work->terms + row * work->list_step, *end = start;
        for (int left = 0; left < a->grid.depth; left += WORD) {
            uint64_t bits = foreground_bits(x + left, CLR_MIN(WORD, a->grid.depth - left), background);
            for (; bits; bits &= bits - 1) {
                int i = left + __builtin_ctzll(bits);
                *end++ = (term){i, x[i] - background};
            }
        }
        work->counts[row] = (int)(end - start);
    }
}

/* The same lists when x is stored transposed. A unit is WORD rows. */
static void list_transposed_rows(const void *opaque, int first, int last, int thread)
{
    (void)thread;
    const job *work = opaque;
    const clr_product_args *a = work->args;
    const float background = a->x_sparsity.background;
    for (int top = first * WORD; top < last * WORD; top += WORD) {
        int rows = CLR_MIN(WORD, a->grid.rows - top);
        term *ends[WORD] = {0};
        for (int r = 0; r < rows; r++)
            ends[r] = work->terms + (top + r) * work->list_step;
        for (int i = 0; i < a->grid.depth; i++) {
            const float *x = a->x.data + i * a->x.col_step + top;
            for (uint64_t bits = foreground_bits(x, rows, background); bits; bits &= bits - 1) {
                int r = __builtin_ctzll(bits);
                *ends[r]++ = (term){i, x[r] - background}; // NOLINT(clang-analyzer-core.NullDereference): r < rows
            }
        }
        for (int r = 0; r < rows; r++)
            work->counts[top + r] = (int)(ends[r] - (work->terms + (top + r) * work->list_step));
    }
}

/* Where a panel's vector starts. The last one ends at the panel's edge, and so may overlap the one before;
 * both then compute the same values. */
CLR_BODY ptrdiff_t vector_start(int v, int vectors, int width)
{
    return v == vectors - 1 ? width - LANES : v * LANES;
}

/* The part that every row of the panel shares: bias + c (the sum of y's rows). Packs y on the way. */
CLR_BODY void start_panel(int vectors, const clr_product_args *a, int left, int width, float *packed, vec *start)
{
    vec sums[WIDEST_PANEL] = {{0}};
    const float background = a->x_sparsity.background;
    for (ptrdiff_t i = 0; i < a->grid.depth && (packed || background != 0); i++) {
        const float *y = a->y.data + i * a->y.row_step + left;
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

CLR_BODY void multiply_panel(int vectors, const job *work, int top, int bottom, int left, int width, float *packed)
{
    const clr_product_args a = *work->args;
    vec start[WIDEST_PANEL], sums[WIDEST_PANEL];
    start_panel(vectors, &a, left, width, packed, start);
    const float *y = packed ? packed : a.y.data + left;
    const ptrdiff_t y_step = packed ? (ptrdiff_t)vectors * LANES : a.y.row_step;
    for (int row = top; row < bottom; row++) {
        float *out = a.out + clr_item_index(a.grid, row, left);
        UNROLLED
        for (int v = 0; v < vectors; v++)
            sums[v] = a.accumulate ? start[v] + vec_load(out + vector_start(v, vectors, width)) : start[v];
        const term *next = work->terms + row * work->list_step;
        for (const term *end = next + work->counts[row]; next < end; next++) {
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

/* A unit is one block of rows of one panel. */
static void multiply_units(const void *opaque, int first, int last, int thread)
{
    const job *work = opaque;
    clr_grid grid = work->args->grid;
    float *packed = work->packed ? (float *)(work->packed + (ptrdiff_t)thread * grid.depth * WIDEST_PANEL) : NULL;
    for (int unit = first; unit < last; unit++) {
        int panel = unit / work->blocks, left = panel * PANEL_VECTORS * LANES;
        int width = panel == work->panels - 1 ? grid.cols - left : PANEL_VECTORS * LANES;
        int top = unit % work->blocks * work->block_rows, bottom = CLR_MIN(top + work->block_rows, grid.rows);
        /* Constant widths keep the sums in registers. */
#define SHAPE(vectors)                             \
    if (CLR_CEIL_DIV(width, LANES) == (vectors)) { \
        multiply_panel(vectors, work, top, bottom, left, width, packed); \
    }
        SHAPE(1) SHAPE(2) SHAPE(3) SHAPE(4) SHAPE(5) SHAPE(6) SHAPE(7) SHAPE(8) SHAPE(9) SHAPE(10) SHAPE(11) SHAPE(12) SHAPE(13)
#undef SHAPE
    }
}

bool FOR_ISA(clr_sparse_product)(clr_cpu *cpu, const clr_product_args *args)
{
    clr_grid grid = args->grid;
    if (args->x_sparsity.share < LEAST_BACKGROUND_SHARE || args->y.col_step != 1 || grid.cols < 2 * LANES ||
        grid.depth > MOST_ROWS_OF_Y)
        return false;
    /* An odd number of cache lines between lists spreads them over the cache's sets. */
    job work = {.args = args, .list_step = (ptrdiff_t)(CLR_CEIL_DIV(grid.depth, 8) | 1) * 8};
    work.terms = clr_arena_take(&cpu->workspace, (size_t)(grid.rows * work.list_step) * sizeof(term));
    work.counts = clr_arena_take(&cpu->workspace, (size_t)grid.rows * sizeof(int));
    double elements = (double)grid.rows * grid.depth;
    if (args->x.col_step == 1)
        clr_cpu_share(cpu, list_rows, &work, grid.rows, elements);
    else
        clr_cpu_share(cpu, list_transposed_rows, &work, CLR_CEIL_DIV(grid.rows, WORD), elements);

    int vectors = CLR_CEIL_DIV(grid.cols, LANES);
    double cycles = elements * (1 - (double)args->x_sparsity.share) * vectors;
    int team = clr_cpu_team(cpu, cycles);
    work.panels = 1 + CLR_CEIL_DIV(CLR_MAX(vectors - WIDEST_PANEL, 0), PANEL_VECTORS);
    work.block_rows = work.panels % team ? CLR_CEIL_DIV(grid.rows, team) : grid.rows;
    work.blocks = CLR_CEIL_DIV(grid.rows, work.block_rows);
    if (work.block_rows >= ROWS_WORTH_PACKING)
        work.packed = clr_arena_take(&cpu->workspace, (size_t)team * (size_t)grid.depth * WIDEST_PANEL * sizeof(vec));
    clr_cpu_share(cpu, multiply_units, &work, work.panels * work.blocks, cycles);
    return true;
}
