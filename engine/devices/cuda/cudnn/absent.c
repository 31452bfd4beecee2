/* Takes the place of this folder's other files where cuDNN's headers are missing. */
#include "devices/cuda/cudnn/calls.h"

const char *clr_load_cudnn(clr_context *context)
{
    (void)context;
    return "convolutions on a GPU need cuDNN 9, and the CUDA plug-in was built without its headers; build "
           "clrun "
           "again with -DCUDNN_INCLUDE_DIR=FOLDER, or use --device cpu";
}

int clr_cudnn_version(void)
{
    return 0;
}

bool clr_cudnn_convolve(clr_gpu *gpu, const clr_convolution *problem, void *const *tensors,
                        size_t most_workspace)
{
    (void)problem, (void)tensors, (void)most_workspace;
    clr_fail(gpu->context, CLR_UNAVAILABLE, "%s", clr_cudnn_absence);
}

bool clr_cudnn_normalize(clr_device *device, const clr_batch_norm_args *norm)
{
    (void)device, (void)norm;
    return false;
}

bool clr_cudnn_normalize_backward(clr_device *device, const clr_batch_norm_backward_args *norm)
{
    (void)device, (void)norm;
    return false;
}

const char *clr_cudnn_close(clr_gpu *gpu)
{
    (void)gpu;
    return NULL;
}
