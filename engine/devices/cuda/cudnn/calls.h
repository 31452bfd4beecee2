/* What the device asks of cuDNN. This needs none of cuDNN's headers, and absent.c serves a build without
 * them.
 */
#ifndef CLR_CUDA_CUDNN_CALLS_H
#define CLR_CUDA_CUDNN_CALLS_H

#include "devices/cuda/gpu.h"

/* cuDNN may have this much workspace for any call, and more for large tensors. The limit depends on shapes
 * alone, so that neither device_memory nor another program can change the algorithm, and so the bits. */
enum { CLR_CUDNN_BASE_WORKSPACE = 32 << 20 };

enum { CLR_INPUTS, CLR_WEIGHT, CLR_OUTPUTS, CLR_TENSORS };

/* Two of a convolution's tensors, or their gradients, give the third. */
typedef struct {
    int result;
    int examples;
    clr_window window;
} clr_convolution;

int clr_cudnn_version(void);
/* Adds a command, or says that cuDNN has no fitting algorithm. The tensors are aligned, have the precision's
 * type and have channels last. Fails with CLR_UNAVAILABLE if there is no cuDNN. */
bool clr_cudnn_convolve(clr_gpu *gpu, const clr_convolution *problem, void *const *tensors,
                        size_t most_workspace);
/* The members of clr_device. */
bool clr_cudnn_normalize(clr_device *device, const clr_batch_norm_args *norm);
bool clr_cudnn_normalize_backward(clr_device *device, const clr_batch_norm_backward_args *norm);
/* Returns the first problem, or NULL. */
const char *clr_cudnn_close(clr_gpu *gpu);

#endif
