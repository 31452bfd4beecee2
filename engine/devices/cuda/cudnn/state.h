/* A GPU's hold on cuDNN, which starts when it is first needed. */
#ifndef CLR_CUDA_CUDNN_STATE_H
#define CLR_CUDA_CUDNN_STATE_H

#include "devices/cuda/cudnn/calls.h"
#include "devices/cuda/cudnn/functions.h"

typedef struct {
    clr_convolution problem;
    cudnnBackendDescriptor_t plan; /* NULL if cuDNN has none */
    size_t workspace;
} clr_convolution_plan;

typedef struct {
    clr_batch_shape shape;
    bool is_backward;
    cudnnTensorDescriptor_t images, channels;
    bool serves;
    size_t workspace;
} clr_norm_plan;

struct clr_cudnn_state {
    cudnnHandle_t handle;
    cudnnBackendDescriptor_t *descriptors; /* a stack; one may refer to those below it */
    int descriptor_count, descriptor_capacity;
    clr_convolution_plan *convolutions;
    int convolution_count, convolution_capacity;
    clr_norm_plan *norms;
    int norm_count, norm_capacity;
};

/* Fails with CLR_UNAVAILABLE if there is no cuDNN. */
clr_cudnn_state *clr_cudnn_of(clr_gpu *gpu);

/* The first fails the context unless the call succeeds. The second is for what cuDNN may turn down. */
#define CLR_CUDNN(gpu, function, ...) clr_check_cudnn(gpu, #function, clr_cudnn.function(__VA_ARGS__))
#define CLR_CUDNN_AGREES(gpu, function, ...) clr_cudnn_agrees(gpu, #function, clr_cudnn.function(__VA_ARGS__))
void clr_check_cudnn(clr_gpu *gpu, const char *function, cudnnStatus_t status);
bool clr_cudnn_agrees(clr_gpu *gpu, const char *function, cudnnStatus_t status);

/* `engine` is its global index among those for this result. */
bool clr_has_erratum(const clr_gpu *gpu, int result, int64_t engine);

cudnnBackendDescriptor_t clr_push_descriptor(clr_gpu *gpu, cudnnBackendDescriptorType_t type);
/* Destroys the newest, until `count` are left. */
void clr_pop_descriptors(clr_gpu *gpu, int count);

#endif
