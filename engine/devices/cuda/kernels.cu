/* Tests also compile this file as C, to run these very kernels without a GPU. */
#define CLR_BODY static __device__ __forceinline__
/* sinf and cosf would need a stack, for angles far larger than ours. */
#define CLR_SIN(angle) sinpif((angle)*0.318309886F)
#define CLR_COS(angle) cospif((angle)*0.318309886F)
#include "devices/cuda/kernels.h"
#include "devices/cuda/kernels/normalization.h"
#include "devices/cuda/kernels/plasticity.h"
#include "devices/cuda/kernels/row_norm.h"
#include "devices/cuda/kernels/scores.h"
#include "devices/cuda/kernels/selection.h"
#include "devices/cuda/kernels/softmax.h"
#include "devices/cuda/kernels/streaming.h"
#include "devices/cuda/kernels/sums.h"

/* A constant parameter is never copied to a thread's stack, even where it is indexed. */
#define PARAMETER const __grid_constant__ clr_kernel_args args

#define DEFINE_KERNEL(name, taped)                                                                   \
    static __global__ void name##_kernel(PARAMETER)                                                  \
    {                                                                                                \
        unsigned item = blockIdx.x * blockDim.x + threadIdx.x, cols = (unsigned)args.name.grid.cols; \
        if (item / cols < (unsigned)args.name.grid.rows)                                             \
            clr_##name##_at(&args.name, (int)(item / cols), (int)(item % cols));                     \
    }
CLR_KERNELS(DEFINE_KERNEL)

/* The bounds keep a kernel within the registers that the largest block can have. */
#define DEFINE_TEAM_KERNEL(name)                                                                \
    static __global__ void __launch_bounds__(CLR_MOST_THREADS) name##_team_kernel(PARAMETER)    \
    {                                                                                           \
        unsigned item = blockIdx.x * blockDim.y + threadIdx.y, cols = (unsigned)args.grid.cols; \
        if (item / cols < (unsigned)args.grid.rows)                                             \
            clr_##name##_by_team(&args.name##_team, (int)(item / cols), (int)(item % cols));    \
    }
CLR_TEAM_KERNELS(DEFINE_TEAM_KERNEL)

#define DEFINE_BLOCK_KERNEL(name)                                                             \
    static __global__ void __launch_bounds__(CLR_MOST_THREADS) name##_block_kernel(PARAMETER) \
    {                                                                                         \
        clr_##name##_by_block(&args.name##_block);                                            \
    }
CLR_BLOCK_KERNELS(DEFINE_BLOCK_KERNEL)

const void *clr_kernel_function(int kernel)
{
#define LIST_KERNEL(name, taped) (const void *)name##_kernel,
#define LIST_TEAM_KERNEL(name) (const void *)name##_team_kernel,
#define LIST_BLOCK_KERNEL(name) (const void *)name##_block_kernel,
    static const void *const functions[] = {
        CLR_ALL_KERNELS(LIST_KERNEL, LIST_TEAM_KERNEL, LIST_BLOCK_KERNEL)};
    return functions[kernel];
}
