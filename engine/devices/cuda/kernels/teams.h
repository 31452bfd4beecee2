/* How the threads of a block work together. The order of every sum depends on the block's shape alone.
 *
 * A team computes one item of a grid. Its lanes lie along x, and their number is a power of two. A team of
 * more than a warp is a whole block. Every lane must call a team's function, and each gets the same result.
 */
#ifndef CLR_CUDA_KERNELS_TEAMS_H
#define CLR_CUDA_KERNELS_TEAMS_H

#include "devices/cuda/kernels.h"

/* The block's shared memory: a slot for each thread. */
extern __shared__ clr_slot clr_shared[];

#define CLR_LANE ((int)threadIdx.x)
#define CLR_LANES ((int)blockDim.x)

/* Unrolling lets a thread wait for several loads at once. */
#ifdef __CUDACC__
#define CLR_IN_FOURS _Pragma("unroll 4")
#else
#define CLR_IN_FOURS
#endif

/* No load can pass a store, which might be to the same place. So a thread that must wait for four loads at
 * once makes them in one of these loops, and its stores in another. */
#define CLR_EACH_OF_FOUR(k, is_wanted) \
    CLR_IN_FOURS                       \
    for (int k = 0; k < CLR_FOUR; k++) \
        if (is_wanted)

/* This lane's share of 0 .. count - 1. */
#define CLR_EACH_OF_LANE(i, count) \
    CLR_IN_FOURS                   \
    for (int i = CLR_LANE; i < (count); i += CLR_LANES)

/* The threads of a team that is less than a warp. */
CLR_BODY unsigned clr_team_mask(void)
{
    return ((1U << blockDim.x) - 1) << (threadIdx.y * blockDim.x % CLR_WARP);
}

#define CLR_JOIN_LANES(type, join, lanes, mask)           \
    for (int apart = 1; apart < (lanes); apart *= 2) {    \
        type other = __shfl_xor_sync(mask, value, apart); \
        value = join;                                     \
    }

/* `join` combines `value` and `other`, and must not depend on which is which. */
#define CLR_TEAM_FUNCTION(name, type, member, join)                \
    CLR_BODY type name(type value)                                 \
    {                                                              \
        if (CLR_LANES < CLR_WARP) {                                \
            CLR_JOIN_LANES(type, join, CLR_LANES, clr_team_mask()) \
            return value;                                          \
        }                                                          \
        CLR_JOIN_LANES(type, join, CLR_WARP, ~0U)                  \
        if (CLR_LANES == CLR_WARP)                                 \
            return value;                                          \
        if (CLR_LANE % CLR_WARP == 0)                              \
            clr_shared[CLR_LANE / CLR_WARP].member = value;        \
        __syncthreads();                                           \
        value = clr_shared[0].member;                              \
        for (int warp = 1; warp < CLR_LANES / CLR_WARP; warp++) {  \
            type other = clr_shared[warp].member;                  \
            value = join;                                          \
        }                                                          \
        __syncthreads();                                           \
        return value;                                              \
    }
CLR_TEAM_FUNCTION(clr_team_sum, float, single, value + other)
CLR_TEAM_FUNCTION(clr_team_max, float, single, fmaxf(value, other)) /* passes over NaN */
CLR_TEAM_FUNCTION(clr_team_double_sum, double, precise, value + other)
CLR_TEAM_FUNCTION(clr_team_count, int, count, value + other)
CLR_TEAM_FUNCTION(clr_team_best, uint64_t, key, value > other ? value : other)

/* Down the columns of a matrix, neighbouring threads must take neighbouring columns. So a block has columns
 * along x, and lanes along y. */
#define CLR_DOWN ((int)threadIdx.y)
#define CLR_HEIGHT_OF_BLOCK ((int)blockDim.y)

/* A block's columns are a tile of one row of the grid. `col` may be past the last. */
typedef struct {
    int row, col;
} clr_column;

CLR_BODY clr_column clr_column_in(clr_grid grid)
{
    unsigned tiles = ((unsigned)grid.cols + blockDim.x - 1) / blockDim.x;
    clr_column column = {(int)(blockIdx.x / tiles), (int)(blockIdx.x % tiles * blockDim.x + threadIdx.x)};
    return column;
}

/* Every thread of the block must call these. Only a column's first lane gets the result. */
#define CLR_COLUMN_FUNCTION(name, join)                                          \
    CLR_BODY float name(float value)                                             \
    {                                                                            \
        clr_shared[threadIdx.y * blockDim.x + threadIdx.x].single = value;       \
        __syncthreads();                                                         \
        for (unsigned down = 1; threadIdx.y == 0 && down < blockDim.y; down++) { \
            float other = clr_shared[down * blockDim.x + threadIdx.x].single;    \
            value = join;                                                        \
        }                                                                        \
        __syncthreads();                                                         \
        return value;                                                            \
    }
CLR_COLUMN_FUNCTION(clr_column_sum, value + other)
CLR_COLUMN_FUNCTION(clr_column_max, fmaxf(value, other))

#endif
