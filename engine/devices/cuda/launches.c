/* Chooses each op's kernel, and the shape of its launch. The choice depends on the op's shapes alone, and
 * never on the GPU, so that sums keep their order. */
#include "devices/cuda/gpu.h"

#include <string.h>

enum {
    BLOCK_THREADS = 256,
    SHORT_LOOP = 4,       /* one thread is as quick as a team for so many terms */
    TERMS_OF_A_LANE = 32, /* a team grows past a warp, and needs barriers, only to keep within this */
    ENOUGH_BLOCKS = 512,  /* of the largest size, to fill a GPU twice */
    MANY_ITEMS = 1 << 16, /* from here on, a thread may take several and still leave enough threads */
    TERMS_OF_A_SLICE = 256,
};

static int items_in(const void *args)
{
    const clr_grid *grid = args;
    return grid->rows * grid->cols;
}

/* Up to `most`, which is a power of two as well. */
static int power_of_two_from(int count, int most)
{
    int power = 1;
    while (power < count && power < most)
        power *= 2;
    return power;
}

void clr_gpu_add(clr_gpu *gpu, int kernel, const void *args)
{
    clr_gpu_add_blocks(gpu, kernel, args,
                       (clr_launch_shape){(items_in(args) - 1) / BLOCK_THREADS + 1, 1, BLOCK_THREADS, 1});
}

void clr_gpu_add_teams(clr_gpu *gpu, int kernel, const void *args, int terms)
{
    int lanes = CLR_MAX(power_of_two_from(terms / 2, CLR_WARP),
                        power_of_two_from(terms / TERMS_OF_A_LANE, CLR_MOST_THREADS));
    int items = items_in(args), teams = lanes > CLR_WARP ? 1 : CLR_MIN(BLOCK_THREADS / lanes, items);
    clr_gpu_add_blocks(gpu, kernel, args, (clr_launch_shape){(items - 1) / teams + 1, 1, lanes, teams});
}

/* A block has several of the grid's rows, with so many threads for each. */
static clr_launch_shape rows_of(clr_grid grid, int lanes)
{
    return (clr_launch_shape){CLR_CEIL_DIV(grid.rows, BLOCK_THREADS / lanes), 1, lanes,
                              BLOCK_THREADS / lanes};
}

/* Tiles of equal width, so that few threads are past the last column. Short columns get wider tiles. */
static clr_launch_shape columns_of(clr_grid grid, int most_lanes)
{
    int lanes = power_of_two_from(grid.depth / SHORT_LOOP, most_lanes);
    int tiles = CLR_CEIL_DIV(grid.cols, CLR_MAX(CLR_WARP, BLOCK_THREADS / lanes));
    int width = CLR_CEIL_DIV(grid.cols, tiles);
    return (clr_launch_shape){grid.rows * CLR_CEIL_DIV(grid.cols, width), 1, width, lanes};
}

/* Too few blocks for long columns are multiplied by slices, whose results a second launch adds up. */
static void add_sum(clr_gpu *gpu, clr_sum_args args)
{
    if (args.x.row_step == 1) {
        clr_gpu_add_teams(gpu, CLR_TEAM_sum, &args, args.grid.depth);
        return;
    }
    clr_launch_shape shape = columns_of(args.grid, CLR_WARP);
    int slices = CLR_MIN(ENOUGH_BLOCKS / shape.blocks, args.grid.depth / TERMS_OF_A_SLICE);
    if (slices > 2) {
        _Static_assert(ENOUGH_BLOCKS * CLR_WARP <= CLR_LANE_SUMS, "the slices' results must fit");
        shape.slices = slices;
        clr_gpu_add_blocks(gpu, CLR_BLOCK_sum, &(clr_sum_args){args.grid, args.x, 1, false, gpu->lane_sums},
                           shape);
        args.grid = (clr_grid){1, items_in(&args), slices};
        args.x = (clr_strided){gpu->lane_sums, args.grid.cols, 1};
        shape = columns_of(args.grid, CLR_WARP);
    }
    clr_gpu_add_blocks(gpu, CLR_BLOCK_sum, &args, shape);
}

/* Each lane gets about four pixels of a chunk, and more if the chunk is large. */
static void add_chunks(clr_gpu *gpu, int kernel, const void *args, int set_size)
{
    clr_grid grid = *(const clr_grid *)args;
    grid.depth = CLR_MIN(grid.depth, set_size);
    clr_gpu_add_blocks(gpu, kernel, args, columns_of(grid, CLR_WARP / 2));
}

static void add_top_k(clr_gpu *gpu, const clr_top_k_args *a)
{
    int rows = a->grid.rows, count = a->grid.depth, tile = power_of_two_from(count, BLOCK_THREADS);
    if (a->k <= CLR_FEW_PICKS) {
        clr_gpu_add_teams(gpu, CLR_TEAM_top_k, a, count);
        return;
    }
    clr_launch_shape shape = {rows * CLR_CEIL_DIV(count, tile), 1, tile, 1};
    uint64_t *runs = a->room, *spare = runs + (ptrdiff_t)rows * count;
    clr_gpu_add_blocks(gpu, CLR_BLOCK_sort_tiles,
                       &(clr_sort_tiles_args){{rows, count, 0}, *a, NULL, tile < count ? runs : NULL}, shape);
    for (int64_t run = tile; run < count; run *= 2) {
        clr_merge_runs_args pass = {{rows, count, (int)run}, *a, runs, 2 * run < count ? spare : NULL};
        clr_gpu_add_blocks(gpu, CLR_BLOCK_merge_runs, &pass, shape);
        runs = spare;
        spare = pass.from;
    }
}

/* The functions below say whether they have added anything. */

static bool add_in_fours(clr_gpu *gpu, int kernel, const void *args)
{
    if (items_in(args) < MANY_ITEMS)
        return false;
    clr_gpu_add_blocks(
        gpu, kernel, args,
        (clr_launch_shape){(items_in(args) - 1) / (CLR_FOUR * BLOCK_THREADS) + 1, 1, BLOCK_THREADS, 1});
    return true;
}

static bool add_transpose(clr_gpu *gpu, const clr_copy_args *a)
{
    clr_grid grid = a->grid;
    if (a->x.row_step != 1 || a->x.col_step <= 1 || grid.rows < CLR_WARP || grid.cols < CLR_WARP)
        return false;
    int tiles = CLR_CEIL_DIV(grid.rows, CLR_WARP) * CLR_CEIL_DIV(grid.cols, CLR_WARP);
    clr_gpu_add_blocks(gpu, CLR_BLOCK_transpose, a, (clr_launch_shape){tiles, 1, CLR_WARP, CLR_WARP});
    return true;
}

/* A pixel's lanes cover at least one sector of memory. */
static bool add_by_pixels(clr_gpu *gpu, int kernel, const void *args)
{
    const clr_grid *grid = args;
    if (items_in(args) < MANY_ITEMS || grid->cols < CLR_WARP)
        return false;
    clr_gpu_add_blocks(gpu, kernel, args,
                       rows_of(*grid, power_of_two_from(grid->cols / CLR_FOUR, BLOCK_THREADS)));
    return true;
}

static bool covers_the_image(const clr_window *window)
{
    bool covers = clr_output_pixels(window) == 1;
    for (int i = 0; i < CLR_AXES; i++)
        covers &= window->axes[i].kernel == window->axes[i].in && window->axes[i].padding == 0;
    return covers;
}

/* The mean of a whole image is a sum over a run of rows, and its gradient is spread over them. */
static bool add_pool(clr_gpu *gpu, const clr_pool_args *a)
{
    if (a->maximum || !covers_the_image(&a->window))
        return add_by_pixels(gpu, CLR_BLOCK_pool, a);
    add_sum(gpu, (clr_sum_args){a->grid, {a->x, a->grid.cols, 1}, 1 / (float)a->grid.depth, false, a->out});
    return true;
}

static bool add_pool_backward(clr_gpu *gpu, const clr_pool_backward_args *a)
{
    if (a->winners || !covers_the_image(&a->window))
        return add_by_pixels(gpu, CLR_BLOCK_pool_backward, a);
    int taps = clr_taps(&a->window);
    clr_gpu_add(gpu, CLR_KERNEL_spread,
                &(clr_spread_args){a->grid, taps, a->gradient, 1 / (float)taps, a->accumulate, a->out});
    return true;
}

/* For ops in which an item is a loop, and that loop is long. */
static bool add_shared_loops(clr_gpu *gpu, clr_op op, const clr_kernel_args *a)
{
    switch (op) {
#define BY_TEAMS(name)                                             \
    case CLR_OP_##name:                                            \
        clr_gpu_add_teams(gpu, CLR_TEAM_##name, a, a->grid.depth); \
        return true;
        CLR_OPS_BY_TEAMS(BY_TEAMS)
#define BY_CHUNKS(name)                                         \
    case CLR_OP_##name:                                         \
        add_chunks(gpu, CLR_BLOCK_##name, a, a->name.set_size); \
        return true;
        BY_CHUNKS(chunk_moments)
        BY_CHUNKS(chunk_gradients)
        BY_CHUNKS(normalize)
        BY_CHUNKS(normalize_backward)
    case CLR_OP_sum:
        add_sum(gpu, a->sum);
        return true;
    case CLR_OP_sum_runs:
        add_sum(gpu,
                (clr_sum_args){
                    a->grid, {a->sum_runs.x, a->grid.cols, 1}, a->sum_runs.scale, false, a->sum_runs.out});
        return true;
    case CLR_OP_scatter_rows:
        clr_gpu_add_blocks(gpu, CLR_BLOCK_scatter_rows, a, columns_of(a->grid, CLR_WARP));
        return true;
    case CLR_OP_running_mean:
    case CLR_OP_pull:
        clr_gpu_add_blocks(gpu, op == CLR_OP_pull ? CLR_BLOCK_pull : CLR_BLOCK_running_mean, a,
                           columns_of(a->grid, CLR_MOST_THREADS / CLR_SPAN));
        return true;
    case CLR_OP_perturb:
        clr_gpu_add_blocks(gpu, CLR_BLOCK_perturb, a, rows_of(a->grid, CLR_NOISE_LANES));
        return true;
    case CLR_OP_top_k:
        add_top_k(gpu, &a->top_k);
        return true;
    default:
        return false;
    }
}

static bool add_special(clr_gpu *gpu, clr_op op, const clr_kernel_args *a)
{
    switch (op) {
    case CLR_OP_unary:
        return add_in_fours(gpu, CLR_BLOCK_unary, a);
    case CLR_OP_copy:
        return add_transpose(gpu, &a->copy) || add_in_fours(gpu, CLR_BLOCK_copy, a);
    case CLR_OP_pool:
        return add_pool(gpu, &a->pool);
    case CLR_OP_pool_backward:
        return add_pool_backward(gpu, &a->pool_backward);
    case CLR_OP_herd:
        clr_gpu_add_teams(gpu, CLR_TEAM_herd, a, CLR_MAX(a->grid.depth, a->herd.width));
        return true;
    default:
        return a->grid.depth > SHORT_LOOP && add_shared_loops(gpu, op, a);
    }
}

void clr_gpu_add_op(clr_gpu *gpu, clr_op op, const void *args)
{
#define SIZE_OF_ARGS(name, taped) sizeof(clr_##name##_args),
    static const size_t sizes[] = { CLR_OPS(SIZE_OF_ARGS) };
    clr_kernel_args any;
    if (!add_special(gpu, op, memcpy(&any, args, sizes[op])))
        clr_gpu_add(gpu, (int)op, args);
}
