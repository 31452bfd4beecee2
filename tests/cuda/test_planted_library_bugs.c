/* The stand-in and the suite must notice misuse of cuBLAS and cuDNN. The plug-in calls both through tables,
 * in which these tests put functions that spoil the calls on the way. */
#include "support/support.h"

#include "selftest/suite.h"
#include "standin/libraries.h"

typedef enum {
    SWAPPED_OPERANDS,
    BF16_WITH_TF32,
    SHORT_BATCH_STEP,
    FLIPPED_KERNEL,
    WRONG_OUTPUT_SIZE,
    HIDDEN_NONDETERMINISM,
    HIDDEN_TENSOR_CORES,
    HIDDEN_ERRATUM,
    MISALIGNED_TENSOR,
    NO_WORKSPACE,
    NO_STREAM,
    NEGATIVE_EPSILON,
    SHORT_NORM_WORKSPACE,
    NORM_IN_PLACE,
} bug_kind;

static bug_kind bug;

static cublasStatus_t gemm(cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m,
                           int n, int k, const void *alpha, const void *a, cudaDataType a_type, int lda,
                           const void *b, cudaDataType b_type, int ldb, const void *beta, void *c,
                           cudaDataType c_type, int ldc, cublasComputeType_t compute,
                           cublasGemmAlgo_t algorithm)
{
    bool swap = bug == SWAPPED_OPERANDS;
    return cublasGemmEx(handle, transa, transb, m, n, k, alpha, swap ? b : a, a_type, lda, swap ? a : b,
                        b_type, ldb, beta, c, c_type, ldc,
                        bug == BF16_WITH_TF32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : compute, algorithm);
}

static cublasStatus_t gemms(cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m,
                            int n, int k, const void *alpha, const void *a, cudaDataType a_type, int lda,
                            long long a_step, const void *b, cudaDataType b_type, int ldb, long long b_step,
                            const void *beta, void *c, cudaDataType c_type, int ldc, long long c_step,
                            int count, cublasComputeType_t compute, cublasGemmAlgo_t algorithm)
{
    return cublasGemmStridedBatchedEx(handle, transa, transb, m, n, k, alpha, a, a_type, lda, a_step, b,
                                      b_type, ldb, b_step, beta, c, c_type, ldc,
                                      bug == SHORT_BATCH_STEP ? ldc : c_step, count, compute, algorithm);
}

static cudnnStatus_t set(cudnnBackendDescriptor_t target, cudnnBackendAttributeName_t name,
                         cudnnBackendAttributeType_t type, int64_t count, const void *values)
{
    if (bug == FLIPPED_KERNEL && name == CUDNN_ATTR_CONVOLUTION_CONV_MODE)
        return cudnnBackendSetAttribute(target, name, type, 1, &(cudnnConvolutionMode_t){CUDNN_CONVOLUTION});
    if (bug == WRONG_OUTPUT_SIZE && name == CUDNN_ATTR_CONVOLUTION_POST_PADDINGS)
        return cudnnBackendSetAttribute(target, name, type, count, (int64_t[]){9, 9, 9});
    if (bug == NO_WORKSPACE && name == CUDNN_ATTR_VARIANT_PACK_WORKSPACE)
        return cudnnBackendSetAttribute(target, name, type, 1, (void *[]){NULL});
    char *const *tensors = values;
    if (bug == MISALIGNED_TENSOR && name == CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS)
        return cudnnBackendSetAttribute(target, name, type, count,
                                        (void *[]){tensors[0] + 4, tensors[1], tensors[2]});
    return cudnnBackendSetAttribute(target, name, type, count, values);
}

/* Hiding a note is the same as forgetting to look for it. */
static cudnnStatus_t get(cudnnBackendDescriptor_t source, cudnnBackendAttributeName_t name,
                         cudnnBackendAttributeType_t type, int64_t room, int64_t *count, void *values)
{
    cudnnStatus_t status = cudnnBackendGetAttribute(source, name, type, room, count, values);
    cudnnBackendNumericalNote_t *notes = values;
    for (int i = 0; name == CUDNN_ATTR_ENGINE_NUMERICAL_NOTE && i < *count; i++)
        if ((bug == HIDDEN_NONDETERMINISM && notes[i] == CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC) ||
            (bug == HIDDEN_TENSOR_CORES && notes[i] == CUDNN_NUMERICAL_NOTE_TENSOR_CORE))
            notes[i] = CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP;
    if (bug == HIDDEN_ERRATUM && name == CUDNN_ATTR_ENGINE_GLOBAL_INDEX)
        *(int64_t *)values = 0;
    return status;
}

static cudnnStatus_t set_stream(cudnnHandle_t handle, cudaStream_t stream)
{
    return cudnnSetStream(handle, bug == NO_STREAM ? NULL : stream);
}

static cudnnStatus_t normalize(cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t ops,
                               const void *alpha, const void *beta, cudnnTensorDescriptor_t x_shape,
                               const void *x, cudnnTensorDescriptor_t z_shape, const void *z,
                               cudnnTensorDescriptor_t y_shape, void *y, cudnnTensorDescriptor_t channels,
                               const void *scale, const void *shift, double factor, void *stored_mean,
                               void *stored_variance, double epsilon, void *mean, void *inverse,
                               cudnnActivationDescriptor_t activation, void *workspace, size_t bytes,
                               void *reserve, size_t reserved)
{
    return cudnnBatchNormalizationForwardTrainingEx(
        handle, mode, ops, alpha, beta, x_shape, x, z_shape, z, y_shape, bug == NORM_IN_PLACE ? (void *)x : y,
        channels, scale, shift, factor, stored_mean, stored_variance,
        bug == NEGATIVE_EPSILON ? -epsilon : epsilon, mean, inverse, activation, workspace,
        bug == SHORT_NORM_WORKSPACE ? 16 : bytes, reserve, reserved);
}

typedef struct {
    bug_kind bug;
    clr_precision precision;
    const char *op_case, *words;
} planting;

static void run_case(void *argument)
{
    void **pair = argument;
    const planting *p = pair[1];
    clr_op_suite *suite =
        clr_op_suite_new(pair[0], clr_cuda.open(pair[0], (clr_cuda_options){.precision = p->precision}));
    for (int i = 0; clr_op_case_at(i).name; i++)
        if (strcmp(clr_op_case_at(i).name, p->op_case) == 0)
            clr_op_suite_run(suite, clr_op_case_at(i));
}

static void each_bug_is_caught(clr_context *context)
{
    static const planting plantings[] = {
        {SWAPPED_OPERANDS, CLR_SINGLE, "product", "product [1, 5] x [5, 37], form 0: 37 of [1, 37] differ"},
        {BF16_WITH_TF32, CLR_BF16, "product", "does not take this combination of types"},
        {SHORT_BATCH_STEP, CLR_SINGLE, "attention", "the matrices of GEMM's C overlap"},
        {FLIPPED_KERNEL, CLR_SINGLE, "convolution", "differ"},
        {WRONG_OUTPUT_SIZE, CLR_SINGLE, "convolution", "cudnnBackendFinalize failed: CUDNN_STATUS_BAD_PARAM"},
        {HIDDEN_NONDETERMINISM, CLR_SINGLE, "convolution", "is not deterministic"},
        {HIDDEN_TENSOR_CORES, CLR_SINGLE, "convolution", "differ"},
        {HIDDEN_ERRATUM, CLR_SINGLE, "convolution", "has a known fault"},
        {MISALIGNED_TENSOR, CLR_SINGLE, "convolution", "x is less aligned than its descriptor says"},
        {NO_WORKSPACE, CLR_SINGLE, "convolution", "workspace is not within one allocation"},
        {NO_STREAM, CLR_SINGLE, "convolution", "work on the default stream"},
        {NEGATIVE_EPSILON, CLR_SINGLE, "batch_norm", "CUDNN_BN_MIN_EPSILON"},
        {SHORT_NORM_WORKSPACE, CLR_SINGLE, "batch_norm", "workspace_bytes"},
        {NORM_IN_PLACE, CLR_SINGLE, "batch_norm", "result overlaps its x"}};
    clr_cublas.cublasGemmEx = gemm;
    clr_cublas.cublasGemmStridedBatchedEx = gemms;
    clr_cudnn.cudnnBackendSetAttribute = set;
    clr_cudnn.cudnnBackendGetAttribute = get;
    clr_cudnn.cudnnSetStream = set_stream;
    clr_cudnn.cudnnBatchNormalizationForwardTrainingEx = normalize;
    for (const planting *p = plantings; p < plantings + CLR_COUNT(plantings); p++) {
        standin_reset();
        bug = p->bug;
        clr_context *scope = clr_context_child(context);
        assert_fails_with(context, run_case, ((const void *[]){scope, p}), p->words);
        clr_context_free(scope);
        assert_int_equal(standin.resources, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {TEST(each_bug_is_caught)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
