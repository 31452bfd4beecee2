/* cuDNN's batch normalisation of floats with channels last, with no fused activation. */
#include "standin/libraries.h"

#include <stdlib.h>
#include <string.h>

enum { WORKSPACE_OF_CHANNEL = 64 };

struct cudnnTensorStruct {
    cudnnTensorFormat_t format;
    cudnnDataType_t type;
    int n, c, h, w;
};

cudnnStatus_t cudnnCreateTensorDescriptor(cudnnTensorDescriptor_t *tensorDesc)
{
    STANDIN_ENTER_CUDNN();
    *tensorDesc = calloc(1, sizeof **tensorDesc);
    standin.resources++;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroyTensorDescriptor(cudnnTensorDescriptor_t tensorDesc)
{
    free(tensorDesc);
    standin.resources--;
    return standin_cudnn_call();
}

cudnnStatus_t cudnnSetTensor4dDescriptor(cudnnTensorDescriptor_t tensorDesc, cudnnTensorFormat_t format,
                                         cudnnDataType_t dataType, int n, int c, int h, int w)
{
    STANDIN_ENTER_CUDNN();
    REQUIRE(n > 0 && c > 0 && h > 0 && w > 0, BAD_PARAM);
    *tensorDesc = (struct cudnnTensorStruct){format, dataType, n, c, h, w};
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDeriveBNTensorDescriptor(cudnnTensorDescriptor_t derivedBnDesc,
                                            cudnnTensorDescriptor_t xDesc, cudnnBatchNormMode_t mode)
{
    STANDIN_ENTER_CUDNN();
    REQUIRE(xDesc->n > 0, BAD_PARAM);
    bool is_spatial = mode != CUDNN_BATCHNORM_PER_ACTIVATION;
    *derivedBnDesc =
        (struct cudnnTensorStruct){CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT,          1,
                                   xDesc->c,          is_spatial ? 1 : xDesc->h, is_spatial ? 1 : xDesc->w};
    return CUDNN_STATUS_SUCCESS;
}

/* `like_x` and `channels` may be NULL. */
static cudnnStatus_t check_shapes(cudnnBatchNormMode_t mode, cudnnBatchNormOps_t ops,
                                  cudnnTensorDescriptor_t x, cudnnTensorDescriptor_t like_x,
                                  cudnnTensorDescriptor_t channels)
{
    STANDIN_ENTER_CUDNN();
    REQUIRE(mode != CUDNN_BATCHNORM_PER_ACTIVATION && ops == CUDNN_BATCHNORM_OPS_BN, NOT_SUPPORTED);
    REQUIRE(x && x->format == CUDNN_TENSOR_NHWC && x->type == CUDNN_DATA_FLOAT, NOT_SUPPORTED);
    REQUIRE(!like_x || memcmp(x, like_x, sizeof *x) == 0, BAD_PARAM);
    REQUIRE(!channels || (channels->c == x->c && channels->n * channels->h * channels->w == 1), BAD_PARAM);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t bnOps, cudnnTensorDescriptor_t xDesc,
    cudnnTensorDescriptor_t zDesc, cudnnTensorDescriptor_t yDesc,
    cudnnTensorDescriptor_t bnScaleBiasMeanVarDesc, cudnnActivationDescriptor_t activationDesc,
    size_t *sizeInBytes)
{
    (void)zDesc, (void)activationDesc;
    REQUIRE(handle && xDesc && yDesc && bnScaleBiasMeanVarDesc, BAD_PARAM);
    *sizeInBytes = (size_t)xDesc->c * WORKSPACE_OF_CHANNEL;
    return check_shapes(mode, bnOps, xDesc, yDesc, bnScaleBiasMeanVarDesc);
}

cudnnStatus_t cudnnGetBatchNormalizationBackwardExWorkspaceSize(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t bnOps, cudnnTensorDescriptor_t xDesc,
    cudnnTensorDescriptor_t yDesc, cudnnTensorDescriptor_t dyDesc, cudnnTensorDescriptor_t dzDesc,
    cudnnTensorDescriptor_t dxDesc, cudnnTensorDescriptor_t dBnScaleBiasDesc,
    cudnnActivationDescriptor_t activationDesc, size_t *sizeInBytes)
{
    (void)yDesc, (void)dzDesc, (void)activationDesc;
    REQUIRE(handle && xDesc && dyDesc && dxDesc && dBnScaleBiasDesc, BAD_PARAM);
    *sizeInBytes = (size_t)xDesc->c * 2 * WORKSPACE_OF_CHANNEL;
    return check_shapes(mode, bnOps, xDesc, dyDesc, dBnScaleBiasDesc);
}

cudnnStatus_t cudnnGetBatchNormalizationTrainingExReserveSpaceSize(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t bnOps,
    cudnnActivationDescriptor_t activationDesc, cudnnTensorDescriptor_t xDesc, size_t *sizeInBytes)
{
    (void)activationDesc;
    REQUIRE(handle, BAD_PARAM);
    *sizeInBytes = 0;
    return check_shapes(mode, bnOps, xDesc, NULL, NULL);
}

typedef struct {
    int pixels, channels;
    double factor, epsilon;
    const float *x, *scale, *shift, *gradient;
    float *out, *mean, *inverse;
    float *results[2]; /* the running mean and variance, or the gradients of the scale and the shift */
    void *workspace;
    size_t workspace_bytes;
} norm;

#define EACH_PIXEL(i) for (ptrdiff_t i = c; i < (ptrdiff_t)n->pixels * n->channels; i += n->channels)

static void forward(const norm *n, int c)
{
    double mean = 0, variance = 0;
    EACH_PIXEL(i) mean += (double)n->x[i] / n->pixels;
    EACH_PIXEL(i) variance += (n->x[i] - mean) * (n->x[i] - mean) / n->pixels;
    double inverse = 1 / sqrt(variance + n->epsilon), news[] = {mean, variance * n->pixels / (n->pixels - 1)};
    EACH_PIXEL(i) n->out[i] = (float)((n->x[i] - mean) * inverse * n->scale[c] + n->shift[c]);
    n->mean[c] = (float)mean;
    n->inverse[c] = (float)-inverse; /* cuDNN does not say what it saves, and nobody else may read it */
    for (int r = 0; r < 2 && n->results[r]; r++)
        n->results[r][c] = (float)((1 - n->factor) * n->results[r][c] + n->factor * news[r]);
}

static void backward(const norm *n, int c)
{
    double mean = n->mean[c], inverse = -n->inverse[c], to_scale = 0, to_shift = 0;
    EACH_PIXEL(i) to_scale += n->gradient[i] * (n->x[i] - mean) * inverse;
    EACH_PIXEL(i) to_shift += n->gradient[i];
    EACH_PIXEL(i)
    n->out[i] = (float)(n->scale[c] * inverse *
                        (n->gradient[i] - (to_shift + (n->x[i] - mean) * inverse * to_scale) / n->pixels));
    n->results[0][c] = (float)to_scale;
    n->results[1][c] = (float)to_shift;
}

static void run(const standin_work *work)
{
    norm n;
    memcpy(&n, work->call, sizeof n);
    memset(n.workspace, 0xff, n.workspace_bytes);
    for (int c = 0; c < n.channels; c++)
        (n.gradient ? backward : forward)(&n, c);
}

/* The stand-in blends nothing into a result, and needs the saved statistics. */
static cudnnStatus_t launch(cudnnHandle_t handle, norm n, const void *alpha, const void *beta)
{
    size_t row = (size_t)n.channels * sizeof(float), all = row * (size_t)n.pixels;
    bool is_forward = !n.gradient;
    REQUIRE(*(const float *)alpha == 1 && *(const float *)beta == 0 && n.mean && n.inverse, NOT_SUPPORTED);
    REQUIRE(n.epsilon >= CUDNN_BN_MIN_EPSILON && !n.results[0] == !n.results[1], BAD_PARAM);
    REQUIRE(n.workspace_bytes >= (size_t)n.channels * (is_forward ? 1 : 2) * WORKSPACE_OF_CHANNEL, BAD_PARAM);
    REQUIRE(!standin.refuses_norms[!is_forward], NOT_SUPPORTED);
    size_t results = is_forward && !n.results[0] ? 0 : row;
    const standin_region regions[] = {{"x", n.x, all, false},
                                      {"gradient", n.gradient, is_forward ? 0 : all, false},
                                      {"result", n.out, all, true},
                                      {"scale", n.scale, row, false},
                                      {"shift", n.shift, is_forward ? row : 0, false},
                                      {"mean", n.mean, row, is_forward},
                                      {"inverse", n.inverse, row, is_forward},
                                      {"first row of results", n.results[0], results, true},
                                      {"second row of results", n.results[1], results, true},
                                      {"workspace", n.workspace, n.workspace_bytes, true}};
    for (int i = 0; i < CLR_COUNT(regions); i++)
        if ((uintptr_t)regions[i].start % 16 != 0)
            standin_violate("batch normalisation's %s is misaligned", regions[i].name);
    standin_check_regions("batch normalisation", regions, CLR_COUNT(regions));
    standin.norms++;
    standin_enqueue_call(handle->stream, run, &n, sizeof n);
    return *standin.violation ? standin_refuse(CUDNN_STATUS_EXECUTION_FAILED, standin.violation)
                              : CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBatchNormalizationForwardTrainingEx(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t bnOps, const void *alpha,
    const void *beta, cudnnTensorDescriptor_t xDesc, const void *xData, cudnnTensorDescriptor_t zDesc,
    const void *zData, cudnnTensorDescriptor_t yDesc, void *yData,
    cudnnTensorDescriptor_t bnScaleBiasMeanVarDesc, const void *bnScale, const void *bnBias,
    double exponentialAverageFactor, void *resultRunningMean, void *resultRunningVariance, double epsilon,
    void *resultSaveMean, void *resultSaveInvVariance, cudnnActivationDescriptor_t activationDesc,
    void *workspace, size_t workSpaceSizeInBytes, void *reserveSpace, size_t reserveSpaceSizeInBytes)
{
    (void)zDesc, (void)zData, (void)activationDesc, (void)reserveSpace, (void)reserveSpaceSizeInBytes;
    REQUIRE(yDesc && bnScaleBiasMeanVarDesc, BAD_PARAM);
    cudnnStatus_t status = check_shapes(mode, bnOps, xDesc, yDesc, bnScaleBiasMeanVarDesc);
    return status != CUDNN_STATUS_SUCCESS ? status
                                          : launch(handle,
                                                   (norm){xDesc->n * xDesc->h * xDesc->w,
                                                          xDesc->c,
                                                          exponentialAverageFactor,
                                                          epsilon,
                                                          xData,
                                                          bnScale,
                                                          bnBias,
                                                          NULL,
                                                          yData,
                                                          resultSaveMean,
                                                          resultSaveInvVariance,
                                                          {resultRunningMean, resultRunningVariance},
                                                          workspace,
                                                          workSpaceSizeInBytes},
                                                   alpha, beta);
}

cudnnStatus_t cudnnBatchNormalizationBackwardEx(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t bnOps, const void *alphaDataDiff,
    const void *betaDataDiff, const void *alphaParamDiff, const void *betaParamDiff,
    cudnnTensorDescriptor_t xDesc, const void *xData, cudnnTensorDescriptor_t yDesc, const void *yData,
    cudnnTensorDescriptor_t dyDesc, const void *dyData, cudnnTensorDescriptor_t dzDesc, void *dzData,
    cudnnTensorDescriptor_t dxDesc, void *dxData, cudnnTensorDescriptor_t dBnScaleBiasDesc,
    const void *bnScaleData, const void *bnBiasData, void *dBnScaleData, void *dBnBiasData, double epsilon,
    const void *savedMean, const void *savedInvVariance, cudnnActivationDescriptor_t activationDesc,
    void *workSpace, size_t workSpaceSizeInBytes, void *reserveSpace, size_t reserveSpaceSizeInBytes)
{
    (void)yDesc, (void)yData, (void)dzDesc, (void)dzData, (void)bnBiasData, (void)activationDesc;
    (void)reserveSpace, (void)reserveSpaceSizeInBytes;
    REQUIRE(dyData && dyDesc && dxDesc && dBnScaleBiasDesc && memcmp(dyDesc, dxDesc, sizeof *dxDesc) == 0,
            BAD_PARAM);
    REQUIRE(*(const float *)alphaParamDiff == 1 && *(const float *)betaParamDiff == 0, NOT_SUPPORTED);
    cudnnStatus_t status = check_shapes(mode, bnOps, xDesc, dyDesc, dBnScaleBiasDesc);
    return status != CUDNN_STATUS_SUCCESS ? status
                                          : launch(handle,
                                                   (norm){xDesc->n * xDesc->h * xDesc->w,
                                                          xDesc->c,
                                                          0,
                                                          epsilon,
                                                          xData,
                                                          bnScaleData,
                                                          NULL,
                                                          dyData,
                                                          dxData,
                                                          (float *)savedMean,
                                                          (float *)savedInvVariance,
                                                          {dBnScaleData, dBnBiasData},
                                                          workSpace,
                                                          workSpaceSizeInBytes},
                                                   alphaDataDiff, betaDataDiff);
}
