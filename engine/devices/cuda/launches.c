/* Chooses each op's kernel, and the shape of its launch. The choice depends on the op's shapes alone, and
 * never on the GPU, so that sums keep their order. */
#include "devices/cuda/gpu.h"

enum {
    BLOCK_THREADS = 256,
    SHORT_LOOP = 4,      /* one thread is as quick as a team for so many terms */
    TERMS_OF_A_LANE = 8, /* about so many, where there are enough for several warps */
    ENOUGH_BLOCKS = 512, /* of the largest size, to fill a GPU twice */
    TERMS_OF_A_SLICE = TERMS_OF_A_LANE * CLR_WARP,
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

/* Tiles of equal width, so that few threads are past the last column. */
static clr_launch_shape columns_of(clr_grid grid, int most_lanes)
{
    int width = CLR_CEIL_DIV(grid.cols, CLR_CEIL_DIV(grid.cols, CLR_WARP));
    return (clr_launch_shape){grid.rows * CLR_CEIL_DIV(grid.cols, width), 1, width,
                              power_of_two_from(grid.depth / SHORT_LOOP, most_lanes)};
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

/* Whether the op's items each loop over many terms, and a kernel has been added that shares those out. */
static bool add_cooperative(clr_gpu *gpu, clr_op op, const void *args)
{
    clr_grid grid = *(const clr_grid *)args;
    if (grid.depth <= SHORT_LOOP)
        return false;
    switch (op) {
#define BY_TEAMS(name)                                             \
    case CLR_OP_##name:                                            \
        clr_gpu_add_teams(gpu, CLR_TEAM_##name, args, grid.depth); \
        return true;
        CLR_OPS_BY_TEAMS(BY_TEAMS)
    case CLR_OP_sum:
        add_sum(gpu, *(const clr_sum_args *)args);
        return true;
    case CLR_OP_sum_runs: {
        const clr_sum_runs_args *a = args;
        add_sum(gpu, (clr_sum_args){grid, {a->x, grid.cols, 1}, a->scale, false, a->out});
        return true;
    }
    default:
        return false;
    }
}

void clr_gpu_add_op(clr_gpu *gpu, clr_op op, const void *args)
{
    if (!add_cooperative(gpu, op, args))
        clr_gpu_add(gpu, (int)op, args);
}
