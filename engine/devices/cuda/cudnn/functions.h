/* cuDNN is loaded and not linked, as cuBLAS is. */
#ifndef CLR_CUDA_CUDNN_FUNCTIONS_H
#define CLR_CUDA_CUDNN_FUNCTIONS_H

#include "devices/cuda/libraries.h"

#include <cudnn.h>

/* Every cuDNN 9 has these. */
#define CLR_CUDNN_FUNCTIONS(FUNCTION)                                  \
    FUNCTION(cudnnBackendCreateDescriptor)                             \
    FUNCTION(cudnnBackendDestroyDescriptor)                            \
    FUNCTION(cudnnBackendExecute)                                      \
    FUNCTION(cudnnBackendFinalize)                                     \
    FUNCTION(cudnnBackendGetAttribute)                                 \
    FUNCTION(cudnnBackendSetAttribute)                                 \
    FUNCTION(cudnnBatchNormalizationBackwardEx)                        \
    FUNCTION(cudnnBatchNormalizationForwardTrainingEx)                 \
    FUNCTION(cudnnCreate)                                              \
    FUNCTION(cudnnCreateTensorDescriptor)                              \
    FUNCTION(cudnnDeriveBNTensorDescriptor)                            \
    FUNCTION(cudnnDestroy)                                             \
    FUNCTION(cudnnDestroyTensorDescriptor)                             \
    FUNCTION(cudnnGetBatchNormalizationBackwardExWorkspaceSize)        \
    FUNCTION(cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize) \
    FUNCTION(cudnnGetBatchNormalizationTrainingExReserveSpaceSize)     \
    FUNCTION(cudnnGetCudartVersion)                                    \
    FUNCTION(cudnnGetErrorString)                                      \
    FUNCTION(cudnnGetLastErrorString)                                  \
    FUNCTION(cudnnGetVersion)                                          \
    FUNCTION(cudnnSetStream)                                           \
    FUNCTION(cudnnSetTensor4dDescriptor)

typedef struct {
    CLR_CUDNN_FUNCTIONS(CLR_FUNCTION_POINTER)
} clr_cudnn_functions;

extern clr_cudnn_functions clr_cudnn;

#endif
