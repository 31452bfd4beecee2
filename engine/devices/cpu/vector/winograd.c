/* Winograd's convolution, forward and to the inputs. A block of patches is transformed, multiplied and
 * transformed back while it is in the cache. Each point is one chain of multiply-adds over the channels, so
 * no bit depends on the blocks or on the batch. */
#include "devices/cpu/vector/winograd.h"

enum {
    BLOCK_PATCHES = 48, /* so many uses of a weight repay its way from the last cache */
    PACKED_ROWS = 16,   /* of the weight, at a time */
    FEWEST_SHARED_VECTORS = 3,
};

typedef struct {
    const clr_convolve_args *args;
    bool backward;
    patch_grid sources, targets;
    panel_layout layout;
    int patches, tile_rows, blocks; /* a block is whole tiles of patches */
    int shares;                     /* of the panels */
    point_matrices weights;         /* [source channels, the widest panel], for each panel */
    point_matrices points, results; /* of a block, for each thread */
} job;

CLR_BODY void three_to_points(vec *v, ptrdiff_t step)
{
    vec middle = v[step], last = v[2 * step], ends = v[0] + last;
    v[step] = (ends + middle) * 0.5F;
    v[2 * step] = (ends - middle) * 0.5F;
    v[3 * step] = last;
}

/* `taps` is at the first of nine rows, which are `tap_step` apart. */
CLR_BODY void transform_filters(const float *taps, ptrdiff_t tap_step, ptrdiff_t lanes, vec *to,
                                ptrdiff_t point_step)
{
    vec v[POINTS];
    EACH(i, 3) {
        EACH(j, 3)
            v[4 * i + j] = vec_load_some(taps + (3 * i + j) * tap_step, lanes);
        three_to_points(v + 4 * i, 1);
    }
    EACH(j, 4)
        three_to_points(v + j, 4);
    EACH(point, POINTS)
        to[point * point_step] = v[point];
}

/* A unit is PACKED_ROWS source channels of one panel. Backward, the weight is transposed and its taps
 * reversed.
 */
static void pack_units(const void *opaque, int first, int last, int thread)
{
    (void)thread;
    enum { WIDEST = MOST_VECTORS * LANES };
    const job *work = opaque;
    const int depth = work->sources.channels, pieces = CLR_CEIL_DIV(depth, PACKED_ROWS);
    const ptrdiff_t filters = work->args->window.filters, size = work->args->window.channels * filters;
    float turned[9][PACKED_ROWS][WIDEST];
    for (int unit = first; unit < last; unit++) {
        const panel_place panel = panel_at(work->layout, unit / pieces);
        const int top = unit % pieces * PACKED_ROWS, rows = CLR_MIN(PACKED_ROWS, depth - top);
        const float *weight = work->args->weight;
        for (int tap = 0; work->backward && tap < 9; tap++)
            copy_block((float *)turned[8 - tap], WIDEST,
                       (clr_strided){weight + tap * size + panel.column * filters + top, 1, filters}, rows,
                       panel.width);
        const point_matrices to = copy_number(work->weights, unit / pieces);
        for (ptrdiff_t r = 0; r < rows; r++) {
            const float *row =
                work->backward ? (float *)turned + r * WIDEST : weight + (top + r) * filters + panel.column;
            for (ptrdiff_t v = 0; v * LANES < panel.width; v++)
                transform_filters(row + v * LANES, work->backward ? (ptrdiff_t)PACKED_ROWS * WIDEST : size,
                                  panel.width - v * LANES, to.data + (top + r) * panel.vectors + v,
                                  to.point_step);
        }
    }
}

CLR_BODY void points_to_two(vec *v, ptrdiff_t step)
{
    vec b = v[step], c = v[2 * step];
    v[0] = v[0] + b + c;
    v[step] = b - c - v[3 * step];
}

static void store_targets(const job *work, const panel_place *panel, int first, int count,
                          point_matrices from)
{
    const clr_convolve_args a = *work->args;
    const patch_grid grid = work->targets;
    const int vectors = panel->vectors, width = panel->width;
    vec bias[MOST_VECTORS];
    for (ptrdiff_t k = 0; k * LANES < width; k++)
        bias[k] = a.bias ? vec_load_some(a.bias + panel->column + k * LANES, width - k * LANES) : (vec){0};
    patch_place place = patch_at(&grid, first);
    for (int done = 0; done < count; done++, from.data += vectors, to_next_patch(&grid, &place)) {
        float *out = a.out + corner_of(&grid, place) + panel->column;
        for (ptrdiff_t k = 0; k * LANES < width; k++) {
            vec v[POINTS];
            EACH(point, POINTS)
                v[point] = from.data[point * from.point_step + k];
            EACH(j, 4)
                points_to_two(v + j, 4);
            EACH(i, 2) {
                points_to_two(v + 4 * i, 1);
                EACH(j, 2) {
                    vec sum = v[4 * i + j] + bias[k];
                    if (is_inside(&grid, place, i, j))
                        vec_put_some(out + (i * grid.width + j) * grid.channels + k * LANES,
                                     a.relu ? vec_relu(sum) : sum, width - k * LANES, a.accumulate);
                }
            }
        }
    }
}

static int start_of_block(const job *work, int64_t block)
{
    int64_t tile = block * CLR_CEIL_DIV(work->patches, work->tile_rows) / work->blocks;
    return (int)CLR_MIN(tile * work->tile_rows, work->patches);
}

/* A unit is one block of patches, for one share of the panels. */
static void convolve_units(const void *opaque, int first, int last, int thread)
{
    const job *work = opaque;
    const point_matrices points = copy_number(work->points, thread),
                         results = copy_number(work->results, thread);
    const int depth = work->sources.channels, panels = work->layout.panels / work->shares;
    for (int unit = first; unit < last; unit++) {
        const int share = unit / work->blocks, top = start_of_block(work, unit % work->blocks),
                  count = start_of_block(work, unit % work->blocks + 1) - top;
        FOR_ISA(clr_patches_to_points)(&work->sources, work->args->x, depth, top, count, points);
        for (int i = share * panels; i < (share + 1) * panels; i++) {
            const panel_place panel = panel_at(work->layout, i);
            const point_products products = {
                count, panel.vectors, depth, points, copy_number(work->weights, i), .out = results};
            FOR_ISA(clr_multiply_points)(&products);
            store_targets(work, &panel, top, count, results);
        }
    }
}

/* Threads divide the patches or, if the weights are the larger, the panels too. */
static void divide_work(clr_cpu *cpu, job *work, int team)
{
#define ROWS_OF(vectors, rows) rows,
    static const int tile_rows[] = { TILES(ROWS_OF) };
    panel_layout *layout = &work->layout;
    work->shares = work->patches > layout->width
                       ? 1
                       : CLR_MIN(team, CLR_CEIL_DIV(layout->vectors, FEWEST_SHARED_VECTORS));
    while (team % work->shares != 0)
        work->shares--;
    layout->panels = CLR_CEIL_DIV(layout->panels, work->shares) * work->shares;

    const int widest = CLR_CEIL_DIV(layout->vectors, layout->panels), depth = work->sources.channels;
    work->tile_rows = tile_rows[widest - 1];
    const int tiles = CLR_CEIL_DIV(work->patches, work->tile_rows),
              in_block = BLOCK_PATCHES / work->tile_rows, in_share = team / work->shares;
    work->blocks = CLR_MIN(CLR_CEIL_DIV(tiles, in_block * in_share) * in_share, tiles);
    work->weights = take_matrices(cpu, layout->panels, depth, widest);
    work->points = take_matrices(cpu, team, in_block * work->tile_rows, CLR_CEIL_DIV(depth, LANES));
    work->results = take_matrices(cpu, team, in_block * work->tile_rows, widest);
}

bool FOR_ISA(clr_convolve_winograd)(clr_cpu *cpu, const clr_convolve_args *args, bool backward)
{
    const clr_window *w = &args->window;
    if (!FOR_ISA(clr_suits_winograd)(w))
        return false;
    job work = {args, backward, patches_on(w, backward, true), patches_on(w, backward, false),
                .layout = lay_out_panels(w, args->grid.cols)};
    const patch_grid *grid = &work.targets;
    const int depth = work.sources.channels;
    const double vectors = work.layout.vectors;
    work.patches = args->grid.rows / (grid->height * grid->width) * grid->down * grid->across;
    const double cycles = work.patches * vectors * (8.0 * depth + 100);
    divide_work(cpu, &work, clr_cpu_team(cpu, cycles));
    clr_cpu_share(cpu, pack_units, &work, work.layout.panels * CLR_CEIL_DIV(depth, PACKED_ROWS),
                  vectors * depth * (backward ? 120 : 50));
    clr_cpu_deal(cpu, convolve_units, &work, work.shares * work.blocks, cycles);
    return true;
}
