/* Batch normalisation of images through cuDNN, in single precision. The mode is its quick one for channels
 * last, which is deterministic too. */
#include "devices/cuda/cudnn/state.h"
#include "devices/cuda/work.h"

#include <string.h>

#define MODE CUDNN_BATCHNORM_SPATIAL_PERSISTENT, CUDNN_BATCHNORM_OPS_BN

enum { MOST_EXAMPLES = 65535 }; /* the lower of the limits that PyTorch keeps to */

static const float one = 1, zero = 0;

/* cuDNN may ask to keep memory from one pass to the other. It does so only for fused activations. */
static void ask_about(clr_gpu *gpu, clr_norm_plan *plan)
{
    cudnnHandle_t handle = gpu->cudnn->handle;
    CLR_CUDNN(gpu, cudnnCreateTensorDescriptor, &plan->images);
    CLR_CUDNN(gpu, cudnnCreateTensorDescriptor, &plan->channels);
    cudnnTensorDescriptor_t images = plan->images;
    CLR_CUDNN(gpu, cudnnSetTensor4dDescriptor, images, CUDNN_TENSOR_NHWC, CUDNN_DATA_FLOAT,
              plan->shape.examples, plan->shape.channels, plan->shape.pixels, 1);
    CLR_CUDNN(gpu, cudnnDeriveBNTensorDescriptor, plan->channels, images, CUDNN_BATCHNORM_SPATIAL_PERSISTENT);
    size_t forward = 0, backward = 0, kept = 0;
    bool agrees = CLR_CUDNN_AGREES(gpu, cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize, handle,
                                   MODE, images, images, images, plan->channels, NULL, &forward) &&
                  CLR_CUDNN_AGREES(gpu, cudnnGetBatchNormalizationBackwardExWorkspaceSize, handle, MODE,
                                   images, images, images, NULL, images, plan->channels, NULL, &backward) &&
                  CLR_CUDNN_AGREES(gpu, cudnnGetBatchNormalizationTrainingExReserveSpaceSize, handle, MODE,
                                   NULL, images, &kept);
    plan->workspace = CLR_MAX(forward, backward);
    plan->serves = agrees && kept == 0 && plan->workspace <= CLR_CUDNN_BASE_WORKSPACE;
}

#pragma pack(push, 4)
typedef struct {
    int plan;
    void *workspace;
    union {
        clr_batch_norm_args forward;
        clr_batch_norm_backward_args backward;
    };
} execution;
#pragma pack(pop)

static cudnnStatus_t run_forward(clr_gpu *gpu, const execution *e, bool is_trial)
{
    const clr_batch_norm_args *a = &e->forward;
    const clr_norm_plan *plan = &gpu->cudnn->norms[e->plan];
    bool updates = a->momentum != 0 && !is_trial;
    return clr_cudnn.cudnnBatchNormalizationForwardTrainingEx(
        gpu->cudnn->handle, MODE, &one, &zero, plan->images, a->x, NULL, NULL, plan->images, a->out,
        plan->channels, a->scale, a->shift, a->momentum, updates ? a->stored_mean : NULL,
        updates ? a->stored_variance : NULL, a->epsilon, a->mean, a->inverse, NULL, e->workspace,
        plan->workspace, NULL, 0);
}

static cudnnStatus_t run_backward(clr_gpu *gpu, const execution *e)
{
    const clr_batch_norm_backward_args *a = &e->backward;
    const clr_norm_plan *plan = &gpu->cudnn->norms[e->plan];
    return clr_cudnn.cudnnBatchNormalizationBackwardEx(
        gpu->cudnn->handle, MODE, &one, &zero, &one, &zero, plan->images, a->x, NULL, NULL, plan->images,
        a->gradient, NULL, NULL, plan->images, a->to_x, plan->channels, a->scale, NULL, a->to_scale,
        a->to_shift, a->epsilon, a->mean, a->inverse, NULL, e->workspace, plan->workspace, NULL, 0);
}

/* Only a trial may be turned down. It writes nothing but what the command will write again. */
static bool execute(clr_gpu *gpu, const execution *e, bool is_trial)
{
    bool is_backward = gpu->cudnn->norms[e->plan].is_backward;
    cudnnStatus_t status = is_backward ? run_backward(gpu, e) : run_forward(gpu, e, is_trial);
    if (is_trial && CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED)
        return false;
    clr_check_cudnn(
        gpu, is_backward ? "cudnnBatchNormalizationBackwardEx" : "cudnnBatchNormalizationForwardTrainingEx",
        status);
    return true;
}

static void issue(clr_gpu *gpu, const void *args)
{
    execute(gpu, args, false);
}

/* Says whether cuDNN takes this pass at these addresses, and completes `e`. Some shapes are refused only when
 * they are launched, so each has a trial. */
static bool prepare(clr_gpu *gpu, clr_batch_shape shape, bool is_backward, const void *const *addresses,
                    int count, execution *e)
{
    bool fits = !clr_cudnn_absence && shape.pixels > 1 && shape.examples <= MOST_EXAMPLES &&
                shape.channels % CLR_QUAD == 0;
    for (int i = 0; i < count; i++)
        fits &= clr_is_aligned(addresses[i]);
    if (!fits)
        return false;
    clr_cudnn_state *state = clr_cudnn_of(gpu);
    while (e->plan < state->norm_count && (state->norms[e->plan].is_backward != is_backward ||
                                           memcmp(&state->norms[e->plan].shape, &shape, sizeof shape) != 0))
        e->plan++;
    bool is_new = e->plan == state->norm_count;
    if (is_new) {
        CLR_RESERVE(gpu->context, state->norms, state->norm_capacity, e->plan + 1);
        state->norms[state->norm_count++] = (clr_norm_plan){.shape = shape, .is_backward = is_backward};
        ask_about(gpu, &state->norms[e->plan]);
    }
    clr_norm_plan *plan = &state->norms[e->plan];
    if (plan->serves && plan->workspace) {
        clr_gpu_reserve(gpu, &gpu->library_workspace, plan->workspace);
        e->workspace = gpu->library_workspace.memory;
    }
    if (plan->serves && is_new) {
        clr_gpu_submit(&gpu->device); /* a trial comes after all earlier commands */
        plan->serves = execute(gpu, e, true);
    }
    return plan->serves;
}

bool clr_cudnn_normalize(clr_device *device, const clr_batch_norm_args *norm)
{
    clr_gpu *gpu = (clr_gpu *)device;
    const void *addresses[] = {
        norm->x,    norm->scale,   norm->shift, norm->stored_mean, norm->stored_variance,
        norm->mean, norm->inverse, norm->out};
    execution e;
    memset(&e, 0, sizeof e);
    e.forward = *norm;
    if (!prepare(gpu, norm->shape, false, addresses, CLR_COUNT(addresses), &e))
        return false;
    CLR_ADD_CALL(gpu, issue, e);
    clr_matrices out = clr_rows_at(norm->out, norm->shape.channels);
    if (norm->residual || norm->relu)
        clr_add_conversion(&(clr_work){.gpu = gpu},
                           (clr_convert_args){.counts = {1, 1, norm->shape.examples * norm->shape.pixels,
                                                         norm->shape.channels},
                                              .from = out,
                                              .to = out,
                                              .added = norm->residual,
                                              .relu = norm->relu});
    return true;
}

bool clr_cudnn_normalize_backward(clr_device *device, const clr_batch_norm_backward_args *norm)
{
    clr_gpu *gpu = (clr_gpu *)device;
    const void *addresses[] = {norm->x,        norm->scale, norm->mean,     norm->inverse,
                               norm->gradient, norm->to_x,  norm->to_scale, norm->to_shift};
    clr_batch_shape shape = norm->shape;
    execution e;
    memset(&e, 0, sizeof e);
    e.backward = *norm;
    if (!norm->mean || !prepare(gpu, shape, true, addresses, CLR_COUNT(addresses), &e))
        return false;
    if (norm->rectified)
        clr_gpu_add_op(
            gpu, CLR_OP_relu_backward,
            &(clr_relu_backward_args){.grid = {1, shape.examples * shape.pixels * shape.channels, 0},
                                      .y = norm->rectified,
                                      .gradient = norm->gradient});
    CLR_ADD_CALL(gpu, issue, e);
    return true;
}
