/* Tests also compile this file as C, to run these very kernels without a GPU. */
#define CLR_BODY static __device__ __forceinline__
#include "devices/cuda/kernels.h"

#define DEFINE_KERNEL(name, taped)                                                                   \
    static __global__ void name##_kernel(const clr_kernel_args args)                                 \
    {                                                                                                \
        unsigned item = blockIdx.x * blockDim.x + threadIdx.x, cols = (unsigned)args.name.grid.cols; \
        if (item / cols < (unsigned)args.name.grid.rows)                                             \
            clr_##name##_at(&args.name, (int)(item / cols), (int)(item % cols));                     \
    }
CLR_KERNELS(DEFINE_KERNEL)

const void *clr_kernel_function(int kernel)
{
#define LIST_KERNEL(name, taped) (const void *)name##_kernel,
    static const void *const functions[] = { CLR_KERNELS(LIST_KERNEL) };
    return functions[kernel];
}
