/* cuDNN's handle and errors. */
#include "standin/libraries.h"

#include <stdio.h>
#include <stdlib.h>

static const char *last_cause = "";

cudnnStatus_t standin_refuse(cudnnStatus_t status, const char *cause)
{
    last_cause = cause;
    return status;
}

cudnnStatus_t standin_cudnn_call(void)
{
    cudaError_t status = standin_call();
    return status == cudaSuccess ? CUDNN_STATUS_SUCCESS
                                 : standin_refuse(status == cudaErrorIllegalAddress
                                                      ? CUDNN_STATUS_EXECUTION_FAILED
                                                      : CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED,
                                                  cudaGetErrorString(status));
}

const char *cudnnGetErrorString(cudnnStatus_t status)
{
    static const char *const categories[] = {"CUDNN_STATUS_SUCCESS",        "CUDNN_STATUS_NOT_INITIALIZED",
                                             "CUDNN_STATUS_BAD_PARAM",      "CUDNN_STATUS_NOT_SUPPORTED",
                                             "CUDNN_STATUS_INTERNAL_ERROR", "CUDNN_STATUS_EXECUTION_FAILED"};
    return categories[status / 1000];
}

void cudnnGetLastErrorString(char *message, size_t max_size)
{
    snprintf(message, max_size, "%s", last_cause);
    last_cause = "";
}

size_t cudnnGetVersion(void)
{
    return standin.cudnn_version ? (size_t)standin.cudnn_version : CUDNN_VERSION;
}

size_t cudnnGetCudartVersion(void)
{
    return CUDART_VERSION;
}

cudnnStatus_t cudnnCreate(cudnnHandle_t *handle)
{
    if (standin_is_capturing())
        standin_violate("cudnnCreate during a capture");
    STANDIN_ENTER_CUDNN();
    *handle = calloc(1, sizeof **handle);
    standin.resources++;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle)
{
    free(handle);
    standin.resources--;
    return standin_cudnn_call();
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t streamId)
{
    handle->stream = streamId;
    return standin_cudnn_call();
}
