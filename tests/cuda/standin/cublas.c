/* cuBLAS: a handle's rules, and a true column-major product. */
#include "standin/standin.h"

#include <stdlib.h>

struct cublasContext {
    cudaStream_t stream;
    bool has_workspace;
    cublasMath_t mode;
};

static cublasStatus_t status_of(cudaError_t status)
{
    return status == cudaSuccess               ? CUBLAS_STATUS_SUCCESS
           : status == cudaErrorIllegalAddress ? CUBLAS_STATUS_INVALID_VALUE
                                               : CUBLAS_STATUS_INTERNAL_ERROR;
}

const char *cublasGetStatusString(cublasStatus_t status)
{
    return cudaGetErrorString(status == CUBLAS_STATUS_INVALID_VALUE ? cudaErrorIllegalAddress
                                                                    : cudaErrorUnknown);
}

cublasStatus_t cublasCreate(cublasHandle_t *handle)
{
    cudaError_t status = standin_call();
    if (status == cudaSuccess) {
        *handle = calloc(1, sizeof **handle);
        standin.resources++;
    }
    return status_of(status);
}

cublasStatus_t cublasDestroy(cublasHandle_t handle)
{
    free(handle);
    standin.resources--;
    return status_of(standin_call());
}

cublasStatus_t cublasGetVersion(cublasHandle_t handle, int *version)
{
    *version = handle ? CUBLAS_VERSION : 0;
    return status_of(standin_call());
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t streamId)
{
    handle->stream = streamId;
    handle->has_workspace = false;
    return status_of(standin_call());
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void *workspace, size_t workspaceSizeInBytes)
{
    if ((uintptr_t)workspace % 256 != 0 || !standin_on_device(workspace, workspaceSizeInBytes))
        standin_violate("a workspace that is not aligned memory on the device");
    handle->has_workspace = true;
    return status_of(standin_call());
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode)
{
    handle->mode = mode;
    return status_of(standin_call());
}

static void multiply(const standin_work *work)
{
    const standin_gemm g = work->gemm;
    ptrdiff_t a_row = g.transpose_a ? g.lda : 1, a_col = g.transpose_a ? 1 : g.lda;
    ptrdiff_t b_row = g.transpose_b ? g.ldb : 1, b_col = g.transpose_b ? 1 : g.ldb;
    for (ptrdiff_t j = 0; j < g.n; j++) {
        float *restrict column = g.c + j * g.ldc;
        for (ptrdiff_t i = 0; i < g.m; i++)
            column[i] = g.beta == 0 ? 0 : g.beta * column[i]; /* with 0, C is not read */
        for (ptrdiff_t l = 0; l < g.k; l++) {
            float factor = g.alpha * g.b[l * b_row + j * b_col];
            for (ptrdiff_t i = 0; i < g.m; i++)
                column[i] += g.a[i * a_row + l * a_col] * factor;
        }
    }
}

/* `rows` x `cols` as it is stored. Returns the end of its memory. */
static const float *check_matrix(const char *name, const float *data, int rows, int cols, int leading)
{
    size_t span = (size_t)(cols - 1) * (size_t)leading + (size_t)rows;
    if (rows < 1 || cols < 1 || leading < rows)
        standin_violate("GEMM's %s is %d x %d with a leading dimension of %d", name, rows, cols, leading);
    else if (!standin_on_device(data, span * sizeof *data))
        standin_violate("GEMM's %s is not within one allocation on the device", name);
    return *standin.violation ? data : data + span;
}

cublasStatus_t cublasSgemm(cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m,
                           int n, int k, const float *alpha, const float *A, int lda, const float *B, int ldb,
                           const float *beta, float *C, int ldc)
{
    bool ta = transa != CUBLAS_OP_N, tb = transb != CUBLAS_OP_N;
    const float *a_end = check_matrix("A", A, ta ? k : m, ta ? m : k, lda);
    const float *b_end = check_matrix("B", B, tb ? n : k, tb ? k : n, ldb),
                *c_end = check_matrix("C", C, m, n, ldc);
    if ((A < c_end && C < a_end) || (B < c_end && C < b_end))
        standin_violate("GEMM's result overlaps an operand");
    if (standin_is_capturing() && !handle->has_workspace)
        standin_violate("a captured GEMM with no workspace would allocate in its graph");
    cudaError_t status = standin_call();
    if (status != cudaSuccess)
        return status_of(status);
    standin.counts.launches++;
    standin.used_tf32 |= handle->mode == CUBLAS_TF32_TENSOR_OP_MATH;
    return status_of(standin_enqueue(
        handle->stream,
        (standin_work){multiply, .gemm = {ta, tb, m, n, k, lda, ldb, ldc, *alpha, *beta, A, B, C}}));
}
