/* The dense product. A slab of y's panels is packed to stay in the second-level cache, and each tile of x
 * passes over all of them, so that x and the output are read from memory in order, and seldom. */
#include "devices/cpu/vector/tiles.h"

enum {
    /* Processors with 16 lanes have the larger caches. */
    SLAB_BYTES = (LANES == 16 ? 600 : 250) << 10,
    MOST_DEPTH = LANES == 16 ? 800 : 400,
    MOST_PANELS = 16,
    MOST_ROWS = 2048,  /* whose inputs and outputs stay in the last cache */
    CACHED_ROWS = 384, /* more are worth fetching ahead */
    UNIT_ROWS = 2 * TILE_ROWS,
    SMALL_SHARE = 8 * TILE_ROWS, /* of rows. So few stay in a cache, and need no wide slab. */
};

/* What a thread has packed. It lasts from one of its units to the next. */
typedef struct {
    _Alignas(CACHE_LINE) int left; /* the first column, or -1 */
    int count;
    panel_row *room;
    panel panels[MOST_PANELS];
} slab;

/* Some rows, for the part of the depth that follows `done`. */
typedef struct {
    const clr_product_args *args;
    int top, bottom, done, depth;
    int slab_width, unit_rows;
    slab *slabs; /* for each thread */
} job;

static void pack_slab(slab *s, const job *work, int left)
{
    const clr_product_args *a = work->args;
    const int end = CLR_MIN(left + work->slab_width, a->grid.cols), depth = work->depth;
    s->left = left;
    for (s->count = 0; left < end; left += PANEL_WIDTH, s->count++) {
        panel *p = &s->panels[s->count];
        *p = FOR_ISA(clr_pack_panel)(s->room + (ptrdiff_t)s->count * depth,
                                     from_corner(a->y, work->done, left), depth,
                                     CLR_MIN(PANEL_WIDTH, end - left));
        p->bias = a->bias && work->done == 0 ? a->bias + left : NULL;
        p->reads_out = work->done > 0 || a->accumulate;
        p->relu = a->relu && work->done + depth == a->grid.depth;
    }
}

static void multiply_slab(const job *work, const slab *s, int top, int rows)
{
    const clr_product_args *a = work->args;
    const ptrdiff_t cols = a->grid.cols;
    clr_strided x = from_corner(a->x, top, work->done);
    /* Each step of a transposed x would bring another cache line, for every panel anew. */
    _Alignas(CACHE_LINE) float packed[MOST_DEPTH][UNIT_ROWS];
    if (x.col_step != 1 && rows == UNIT_ROWS && s->count > 1) {
        for (int i = 0; i < work->depth; i++)
            memcpy(packed[i], x.data + i * x.col_step, sizeof *packed);
        x = (clr_strided){(const float *)packed, 1, UNIT_ROWS};
    }
    const bool is_streamed = a->x.col_step == 1 && a->grid.rows > CACHED_ROWS;
    const int lines = CLR_CEIL_DIV(work->depth, LINE_VALUES),
              share = CLR_CEIL_DIV(lines, CLR_MAX(s->count, 1));
    for (int row = 0, count; row < rows; row += count) {
        count = next_tile_rows(rows - row);
        clr_strided tile = from_corner(x, row, 0);
        float *out = a->out + (top + row) * cols + s->left;
        /* Each panel fetches a share of the next tile's inputs, and its own next outputs. */
        const bool fetches = is_streamed && top + row + count + TILE_ROWS <= work->bottom;
        for (int i = 0; i < s->count; i++, out += PANEL_WIDTH) {
            upcoming next[2];
            if (fetches) {
                int first = CLR_MIN(i * share, lines);
                next[0] = (upcoming){from_corner(tile, count, first * LINE_VALUES).data, x.row_step,
                                     CLR_MIN(share, lines - first)};
                next[1] = (upcoming){out + count * cols, cols, CLR_CEIL_DIV(s->panels[i].width, LINE_VALUES)};
            }
            FOR_ISA(clr_multiply_tile)(count, &tile, &s->panels[i], out, cols, fetches ? next : NULL);
        }
    }
}

/* A unit is a few rows of one slab. */
static void multiply_units(const void *opaque, int first, int last, int thread)
{
    const job *work = opaque;
    slab *s = &work->slabs[thread];
    const int per_slab = CLR_CEIL_DIV(work->bottom - work->top, work->unit_rows);
    for (int unit = first; unit < last; unit++) {
        int left = unit / per_slab * work->slab_width, top = work->top + unit % per_slab * work->unit_rows;
        if (s->left != left)
            pack_slab(s, work, left);
        multiply_slab(work, s, top, CLR_MIN(work->unit_rows, work->bottom - top));
    }
}

/* The size of the parts of `total` that are about equal, and at most `most`. */
static int even_part(int total, int most)
{
    return CLR_CEIL_DIV(total, CLR_CEIL_DIV(total, most));
}

/* A slab spans all columns if that leaves it fairly deep, so that each thread keeps to rows of its own. */
static job shape_slabs(const clr_product_args *args, int team)
{
    const clr_grid grid = args->grid;
    const int panels = CLR_CEIL_DIV(grid.cols, PANEL_WIDTH), room = SLAB_BYTES / sizeof(panel_row);
    const bool has_few_rows = grid.rows < team * SMALL_SHARE;
    const int spanning = CLR_MIN(room / panels, MOST_DEPTH),
              depth = even_part(grid.depth, spanning >= MOST_DEPTH / 2 ? spanning : MOST_DEPTH);
    return (job){args, .depth = depth,
                 .slab_width = has_few_rows
                                   ? PANEL_WIDTH
                                   : even_part(panels, CLR_MIN(MOST_PANELS, room / depth)) * PANEL_WIDTH,
                 .unit_rows = has_few_rows ? SMALL_SHARE : UNIT_ROWS};
}

/* A thin product takes as long as moving its examples does. A weight's gradient does not count: after a small
 * batch it should stay with the one thread that uses the weight. */
static double cycles_of(const clr_product_args *a)
{
    int moved = a->grid.depth + (a->x.col_step == 1 ? a->grid.cols : 0),
        pairs = CLR_CEIL_DIV(a->grid.cols, 2 * LANES);
    return a->grid.rows * fmax((double)pairs * a->grid.depth, 1.5 * moved);
}

void FOR_ISA(clr_dense_product)(clr_cpu *cpu, const clr_product_args *args)
{
    const clr_grid grid = args->grid;
    const double cycles = cycles_of(args);
    const int team = clr_cpu_team(cpu, cycles);
    job work = shape_slabs(args, team);
    const int rows = even_part(grid.rows, MOST_ROWS), depth = work.depth;
    const size_t room = (size_t)(work.slab_width / PANEL_WIDTH) * (size_t)depth;
    panel_row *rooms = clr_arena_take(&cpu->workspace, (size_t)team * room * sizeof(panel_row));
    work.slabs = clr_arena_take(&cpu->workspace, (size_t)team * sizeof(slab));
    for (; work.top < grid.rows; work.top = work.bottom) {
        work.bottom = CLR_MIN(work.top + rows, grid.rows);
        int units =
            CLR_CEIL_DIV(grid.cols, work.slab_width) * CLR_CEIL_DIV(work.bottom - work.top, work.unit_rows);
        for (work.done = 0; work.done < grid.depth; work.done += depth) {
            work.depth = CLR_MIN(depth, grid.depth - work.done);
            for (int thread = 0; thread < team; thread++) {
                work.slabs[thread].left = -1;
                work.slabs[thread].room = rooms + (size_t)thread * room;
            }
            clr_cpu_deal(cpu, multiply_units, &work, units, cycles);
        }
    }
}
