/* What kernels use of CUDA's language, in C. Include this first. A kernel that uses more does not compile. */
#ifndef CLR_STANDIN_LANGUAGE_H
#define CLR_STANDIN_LANGUAGE_H

#include <math.h>

#include <cuda_runtime_api.h>

// NOLINTBEGIN(clang-diagnostic-reserved-macro-identifier)
#undef __global__
#undef __device__
#undef __forceinline__
#undef __shared__
#undef __grid_constant__
#undef __launch_bounds__
#define __global__
#define __device__
#define __forceinline__ inline __attribute__((always_inline))
#define __shared__ __attribute__((weak)) /* which only the block's one extern array can be */
#define __grid_constant__
#define __launch_bounds__(threads)
#define CLR_BODY static __device__ __forceinline__

#include "standin/threads.h"

#define gridDim standin_grid_size()
#define blockDim standin_block_size()
#define blockIdx standin_block()
#define threadIdx standin_thread()

#define sinpif(turns) (float)sin(M_PI *(turns))
#define cospif(turns) (float)cos(M_PI *(turns))
#define __float_as_uint(value) \
    (union {                   \
        float given;           \
        uint32_t bits;         \
    }){value}                  \
        .bits

#define __syncthreads() standin_barrier(__LINE__)
#define __shfl_xor_sync(mask, value, apart)                          \
    __extension__({                                                  \
        union {                                                      \
            uint64_t bits;                                           \
            __typeof__(value) typed;                                 \
        } passed = {0};                                              \
        passed.typed = value;                                        \
        passed.bits = standin_shuffle_xor(mask, passed.bits, apart); \
        passed.typed;                                                \
    })
// NOLINTEND(clang-diagnostic-reserved-macro-identifier)

#endif
