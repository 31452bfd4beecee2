/* cuBLAS is loaded and not linked, so that the plug-in works with whichever copy a machine has. */
#ifndef CLR_CUDA_LIBRARIES_H
#define CLR_CUDA_LIBRARIES_H

#include "base/context.h"

#include <cublas_v2.h>

/* These have the same signatures from CUDA 11.8 to 13. */
#define CLR_CUBLAS_FUNCTIONS(FUNCTION)   \
    FUNCTION(cublasCreate)               \
    FUNCTION(cublasDestroy)              \
    FUNCTION(cublasGemmEx)               \
    FUNCTION(cublasGemmStridedBatchedEx) \
    FUNCTION(cublasGetStatusString)      \
    FUNCTION(cublasGetVersion)           \
    FUNCTION(cublasSetStream)            \
    FUNCTION(cublasSetWorkspace)

#define CLR_FUNCTION_POINTER(name) __typeof__(name) *name;
typedef struct {
    CLR_CUBLAS_FUNCTIONS(CLR_FUNCTION_POINTER)
} clr_cublas_functions;

extern clr_cublas_functions clr_cublas;
/* NULL if cuDNN is loaded. If not, it tells the user how to get it. */
extern const char *clr_cudnn_absence;
/* Sets those two, or fails with CLR_UNAVAILABLE if there is no cuBLAS. */
void clr_load_nvidia_libraries(clr_context *context);
/* Part of that. Returns what becomes clr_cudnn_absence. */
const char *clr_load_cudnn(clr_context *context);

#endif
