/* The dense product. A panel of y, two vectors wide, is packed to stay in the first-level cache while tiles
 * of x's rows pass over it in place. Each output is one chain of multiply-adds in the order of the depth,
 * however the work is tiled or shared. */
#include "devices/cpu/vector/vector.h"

enum {
    TILE_ROWS = REGISTERS == 32 ? 8 : 6,
    PANEL_WIDTH = 2 * LANES,
    PANEL_DEPTH = 256,
    FETCH_TILES = 8,
    BLOCK_ROWS = 192, /* rows of x that stay in the second-level cache */
};

typedef struct {
    const clr_product_args *args;
    int block_rows, panels;
} job;

/* One panel's part in the rows of a block. */
typedef struct {
    vec y[PANEL_DEPTH][2];
    vec start[2]; /* the bias, in the first panel of the depth */
    int depth, width;
    bool reads_out, relu;
} panel;

CLR_BODY void multiply_tile(int rows, int vectors, clr_strided x, const panel *p, float *out,
                            ptrdiff_t out_step)
{
    vec sums[TILE_ROWS][2];
    UNROLLED
    for (int r = 0; r < rows; r++) {
        UNROLLED
        for (ptrdiff_t v = 0; v < vectors; v++)
            sums[r][v] = p->reads_out ? p->start[v] + vec_load(out + r * out_step + v * LANES) : p->start[v];
    }
    const float *column = x.data;
    _Pragma("GCC unroll 2")
    for (int i = 0; i < p->depth; i++, column += x.col_step) {
        UNROLLED
        for (int r = 0; r < rows; r++) {
            vec factor = vec_splat(column[r * x.row_step]);
            UNROLLED
            for (int v = 0; v < vectors; v++)
                sums[r][v] = vec_fma(factor, p->y[i][v], sums[r][v]);
        }
    }
    bool relu = p->relu;
    UNROLLED
    for (int r = 0; r < rows; r++) {
        UNROLLED
        for (ptrdiff_t v = 0; v < vectors; v++)
            vec_store(out + r * out_step + v * LANES, relu ? vec_relu(sums[r][v]) : sums[r][v]);
    }
}

/* Constant tile shapes keep the sums in registers. */
static void multiply_rows(int rows, clr_strided x, const panel *p, float *out, ptrdiff_t out_step)
{
#define SHAPE(count)                                                          \
    if (rows == (count) && (count) <= TILE_ROWS) {                            \
        if (p->width > LANES)                                                 \
            multiply_tile(CLR_MIN(count, TILE_ROWS), 2, x, p, out, out_step); \
        else                                                                  \
            multiply_tile(CLR_MIN(count, TILE_ROWS), 1, x, p, out, out_step); \
        return;                                                               \
    }
    SHAPE(8)
    SHAPE(7)
    SHAPE(6)
    SHAPE(5)
    SHAPE(4)
    SHAPE(3)
    SHAPE(2)
    SHAPE(1)
#undef SHAPE
}

/* A panel that ends inside a vector works on a padded copy of its outputs. */
static void multiply_ragged_rows(int rows, clr_strided x, const panel *p, float *out, ptrdiff_t out_step)
{
    float padded[TILE_ROWS][PANEL_WIDTH] = {{0}};
    size_t bytes = (size_t)p->width * sizeof(float);
    for (int r = 0; r < rows && p->reads_out; r++)
        memcpy(padded[r], out + r * out_step, bytes);
    multiply_rows(rows, x, p, (float *)padded, PANEL_WIDTH);
    for (int r = 0; r < rows; r++)
        memcpy(out + r * out_step, padded[r], bytes);
}

/* `y` starts at the panel's corner. Columns past its width are zero. */
static void pack(panel *p, clr_strided y)
{
    const int depth = p->depth, width = p->width;
    if (y.col_step == 1 && width == PANEL_WIDTH) {
        for (int i = 0; i < depth; i++) {
            p->y[i][0] = vec_load(y.data + i * y.row_step);
            p->y[i][1] = vec_load(y.data + i * y.row_step + LANES);
        }
        return;
    }
    if (width < PANEL_WIDTH)
        memset(p->y, 0, (size_t)depth * sizeof p->y[0]);
    copy_block((float *)p->y, PANEL_WIDTH, y, depth, width);
}

static clr_strided from_corner(clr_strided x, int row, int col)
{
    x.data += row * x.row_step + col * x.col_step;
    return x;
}

/* The rows top .. bottom - 1 of one panel, for the part of the depth that starts at `done`. */
static void multiply_panel(const clr_product_args *a, int top, int bottom, int left, int done)
{
    panel p;
    p.depth = CLR_MIN(PANEL_DEPTH, a->grid.depth - done);
    p.width = CLR_MIN(PANEL_WIDTH, a->grid.cols - left);
    p.reads_out = done > 0 || a->accumulate;
    p.relu = a->relu && done + p.depth == a->grid.depth;
    memset(p.start, 0, sizeof p.start);
    if (a->bias && done == 0)
        memcpy(p.start, a->bias + left, (size_t)p.width * sizeof(float));
    pack(&p, from_corner(a->y, done, left));
    /* The next panel is fetched meanwhile, a part with each tile: another core may have written it. */
    bool fetch = left + 2 * PANEL_WIDTH <= a->grid.cols && a->y.col_step == 1 &&
                 bottom - top >= FETCH_TILES * TILE_ROWS;
    int fetched = fetch ? 0 : p.depth;
    for (int row = top, rows; row < bottom; row += rows) {
        for (int end = CLR_MIN(fetched + PANEL_DEPTH / FETCH_TILES, p.depth); fetched < end; fetched++)
            __builtin_prefetch(from_corner(a->y, done + fetched, left + PANEL_WIDTH).data, 0, 2);
        /* Two middling tiles hide latency better than a full one and a sliver. */
        int remaining = bottom - row;
        rows = remaining <= TILE_ROWS ? remaining : CLR_MIN(TILE_ROWS, (remaining + 1) / 2);
        (p.width % LANES ? multiply_ragged_rows : multiply_rows)(rows, from_corner(a->x, row, done), &p,
                                                                 a->out + clr_item_index(a->grid, row, left),
                                                                 a->grid.cols);
    }
}

/* A unit is one panel of one block of rows. */
static void multiply_units(const void *opaque, int first, int last, int thread)
{
    (void)thread;
    const job *work = opaque;
    const clr_product_args *a = work->args;
    for (int unit = first, end; unit < last; unit = end) {
        int block = unit / work->panels, top = block * work->block_rows;
        int bottom = CLR_MIN(top + work->block_rows, a->grid.rows);
        end = CLR_MIN(last, (block + 1) * work->panels);
        for (int done = 0; done < a->grid.depth; done += PANEL_DEPTH)
            for (int u = unit; u < end; u++)
                multiply_panel(a, top, bottom, u % work->panels * PANEL_WIDTH, done);
    }
}

void FOR_ISA(clr_dense_product)(clr_cpu *cpu, const clr_product_args *args)
{
    clr_grid grid = args->grid;
    int panels = CLR_CEIL_DIV(grid.cols, PANEL_WIDTH);
    /* A thin product takes as long as moving its examples does. A weight's gradient does not count: after a
     * small batch it should stay with the one thread that uses the weight. */
    int moved = grid.depth + (args->x.col_step == 1 ? grid.cols : 0);
    double cycles = grid.rows * fmax((double)panels * grid.depth, 1.5 * moved);
    /* Threads take whole blocks where rows are plenty, so each reads rows that it wrote itself. */
    int team = clr_cpu_team(cpu, cycles), blocks = CLR_CEIL_DIV(grid.rows, BLOCK_ROWS);
    if (grid.rows >= team * 8 * TILE_ROWS)
        blocks = CLR_CEIL_DIV(blocks, team) * team;
    job work = {args, CLR_CEIL_DIV(grid.rows, blocks), panels};
    clr_cpu_share(cpu, multiply_units, &work, CLR_CEIL_DIV(grid.rows, work.block_rows) * panels, cycles);
}
