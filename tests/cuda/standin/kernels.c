/* The plug-in's kernels, as C functions. */
#include <math.h>

#include <cuda_runtime_api.h>

// NOLINTBEGIN(clang-diagnostic-reserved-macro-identifier)
#undef __global__
#undef __device__
#undef __forceinline__
#define __global__
#define __device__
#define __forceinline__ inline
// NOLINTEND(clang-diagnostic-reserved-macro-identifier)
#define CLR_BODY static __device__ __forceinline__

#include "standin/standin.h"

#define blockIdx standin_here().block
#define blockDim standin_here().size
#define threadIdx standin_here().thread

#include "devices/cuda/kernels.cu" // NOLINT(bugprone-suspicious-include)
