#include "devices/cuda/cudnn/state.h"

int clr_cudnn_version(void)
{
    return (int)clr_cudnn.cudnnGetVersion();
}

void clr_check_cudnn(clr_gpu *gpu, const char *function, cudnnStatus_t status)
{
    if (status == CUDNN_STATUS_SUCCESS)
        return;
    char cause[512] = "";
    clr_cudnn.cudnnGetLastErrorString(cause, sizeof cause);
    clr_gpu_check(
        gpu, function,
        clr_format(gpu->context, "%s%s%s", clr_cudnn.cudnnGetErrorString(status), *cause ? ": " : "", cause));
}

/* A lack of memory is no refusal: taking the next algorithm then would make the bits depend on the moment.
 * Where code cannot be loaded for that lack, cuDNN tells only of a failed launch. */
bool clr_cudnn_agrees(clr_gpu *gpu, const char *function, cudnnStatus_t status)
{
    if (CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_EXECUTION_FAILED && clr_gpu_is_crowded(gpu))
        clr_gpu_check(gpu, function, "the GPU is nearly out of memory; run fewer jobs or programs on it");
    if (CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_CATEGORY(CUDNN_STATUS_NOT_INITIALIZED) ||
        status == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED ||
        status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED)
        clr_check_cudnn(gpu, function, status);
    return status == CUDNN_STATUS_SUCCESS;
}

clr_cudnn_state *clr_cudnn_of(clr_gpu *gpu)
{
    if (clr_cudnn_absence)
        clr_fail(gpu->context, CLR_UNAVAILABLE, "%s", clr_cudnn_absence);
    if (!gpu->cudnn)
        gpu->cudnn = CLR_NEW(gpu->context, clr_cudnn_state, 1);
    if (!gpu->cudnn->handle) {
        cudnnHandle_t handle = NULL;
        CLR_CUDNN(gpu, cudnnCreate, &handle);
        gpu->cudnn->handle = handle;
        CLR_CUDNN(gpu, cudnnSetStream, handle, gpu->stream);
    }
    return gpu->cudnn;
}

cudnnBackendDescriptor_t clr_push_descriptor(clr_gpu *gpu, cudnnBackendDescriptorType_t type)
{
    clr_cudnn_state *state = gpu->cudnn;
    CLR_RESERVE(gpu->context, state->descriptors, state->descriptor_capacity, state->descriptor_count + 1);
    cudnnBackendDescriptor_t descriptor = NULL;
    CLR_CUDNN(gpu, cudnnBackendCreateDescriptor, type, &descriptor);
    return state->descriptors[state->descriptor_count++] = descriptor;
}

void clr_pop_descriptors(clr_gpu *gpu, int count)
{
    clr_cudnn_state *state = gpu->cudnn;
    while (state->descriptor_count > count)
        CLR_CUDNN(gpu, cudnnBackendDestroyDescriptor, state->descriptors[--state->descriptor_count]);
}

static void keep_first(cudnnStatus_t *first, cudnnStatus_t status)
{
    *first = *first == CUDNN_STATUS_SUCCESS ? status : *first;
}

const char *clr_cudnn_close(clr_gpu *gpu)
{
    clr_cudnn_state *state = gpu->cudnn;
    cudnnStatus_t status = CUDNN_STATUS_SUCCESS;
    if (!state || !state->handle)
        return NULL;
    while (state->descriptor_count > 0)
        keep_first(&status,
                   clr_cudnn.cudnnBackendDestroyDescriptor(state->descriptors[--state->descriptor_count]));
    for (int i = 0; i < state->norm_count; i++) {
        if (state->norms[i].images)
            keep_first(&status, clr_cudnn.cudnnDestroyTensorDescriptor(state->norms[i].images));
        if (state->norms[i].channels)
            keep_first(&status, clr_cudnn.cudnnDestroyTensorDescriptor(state->norms[i].channels));
    }
    keep_first(&status, clr_cudnn.cudnnDestroy(state->handle));
    return status == CUDNN_STATUS_SUCCESS ? NULL : clr_cudnn.cudnnGetErrorString(status);
}
