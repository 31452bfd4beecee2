/* The GPU's kernels, which are of three kinds. One thread computes an item with clr_<name>_at, a team of
 * threads computes one with clr_<name>_by_team, or each block finds its own work in clr_<name>_by_block.
 * kernels/teams.h has the means by which threads work together. */
#ifndef CLR_CUDA_KERNELS_H
#define CLR_CUDA_KERNELS_H

#include "devices/cuda/kernels/conversion.h"
#include "devices/cuda/kernels/weight_slices.h"
#include "kernels/ops.h"

enum { CLR_FOUR = 4, CLR_WARP = 32, CLR_MOST_THREADS = 1024 };

/* Of shared memory. */
typedef union {
    float single;
    double precise;
    int count;
    uint64_t key;
} clr_slot;

/* As the ops' arguments, these have no padding. */
#pragma pack(push, 4)

/* Attention's scores of the heads from `first` on, and what follows from them. The grid is {heads, queries, a
 * row's length}, and a row has zeros after its keys. A result may take the place of the floats that it comes
 * from. */
typedef struct {
    clr_grid grid;
    clr_attention_shape shape;
    int first;
    const float *scores; /* not yet scaled */
    float *log_sums;
    clr_matrices shares; /* the softmax */
    /* In the backward pass: the gradients of the shares, and of the scores. */
    const float *gains;
    clr_matrices slopes;
} clr_scores_args;
typedef clr_scores_args clr_share_out_args, clr_share_out_backward_args;

/* A pass of a sort. The grid is {rows, values in each, the length of the runs in `from`}, which is a power of
 * two. The last pass has no `to`, and gives the op's results. */
typedef struct {
    clr_grid grid;
    clr_top_k_args whole;
    uint64_t *from, *to;
} clr_sort_pass_args;

#pragma pack(pop)

typedef clr_sort_pass_args clr_sort_tiles_args, clr_merge_runs_args;
typedef clr_copy_args clr_transpose_args;

/* An op's kernel has the op's number. */
#define CLR_KERNELS(KERNEL)      \
    CLR_OPS(KERNEL)              \
    KERNEL(weight_slices, false) \
    KERNEL(convert, false)

/* Ops whose items go to teams if the grid is deep. */
#define CLR_OPS_BY_TEAMS(KERNEL)    \
    KERNEL(dot)                     \
    KERNEL(normalize_rows)          \
    KERNEL(normalize_rows_backward) \
    KERNEL(log_softmax)             \
    KERNEL(log_softmax_backward)    \
    KERNEL(cross_entropy)           \
    KERNEL(cross_entropy_backward)  \
    KERNEL(moments)                 \
    KERNEL(moments_backward)        \
    KERNEL(argmax)                  \
    KERNEL(count_correct)           \
    KERNEL(credit_winners)          \
    KERNEL(credit_targets)          \
    KERNEL(class_max)               \
    KERNEL(closeness)               \
    KERNEL(outflow)

#define CLR_TEAM_KERNELS(KERNEL) \
    CLR_OPS_BY_TEAMS(KERNEL)     \
    KERNEL(top_k)                \
    KERNEL(herd)                 \
    KERNEL(share_out)            \
    KERNEL(share_out_backward)   \
    KERNEL(sum)

#define CLR_BLOCK_KERNELS(KERNEL) \
    KERNEL(sum)                   \
    KERNEL(chunk_moments)         \
    KERNEL(chunk_gradients)       \
    KERNEL(normalize)             \
    KERNEL(normalize_backward)    \
    KERNEL(running_mean)          \
    KERNEL(pull)                  \
    KERNEL(perturb)               \
    KERNEL(sort_tiles)            \
    KERNEL(merge_runs)            \
    KERNEL(unary)                 \
    KERNEL(copy)                  \
    KERNEL(transpose)             \
    KERNEL(scatter_rows)          \
    KERNEL(pool)                  \
    KERNEL(pool_backward)

#define CLR_ALL_KERNELS(ITEM, TEAM, BLOCK) \
    CLR_KERNELS(ITEM)                      \
    CLR_TEAM_KERNELS(TEAM)                 \
    CLR_BLOCK_KERNELS(BLOCK)

#define CLR_KERNEL_CONSTANT(name, taped) CLR_KERNEL_##name,
#define CLR_TEAM_CONSTANT(name) CLR_TEAM_##name,
#define CLR_BLOCK_CONSTANT(name) CLR_BLOCK_##name,
enum { CLR_ALL_KERNELS(CLR_KERNEL_CONSTANT, CLR_TEAM_CONSTANT, CLR_BLOCK_CONSTANT) CLR_KERNEL_COUNT };
enum { CLR_FIRST_COOPERATIVE = CLR_TEAM_dot };

/* Every kernel's one parameter. */
#define CLR_KERNEL_MEMBER(name, taped) clr_##name##_args name;
#define CLR_TEAM_MEMBER(name) clr_##name##_args name##_team;
#define CLR_BLOCK_MEMBER(name) clr_##name##_args name##_block;
typedef union {
    clr_grid grid;
    CLR_ALL_KERNELS(CLR_KERNEL_MEMBER, CLR_TEAM_MEMBER, CLR_BLOCK_MEMBER)
} clr_kernel_args;

/* As cudaLaunchKernel takes it. */
#ifdef __cplusplus
extern "C"
#endif
    const void *
    clr_kernel_function(int kernel);

#endif
