/* cuBLAS: a handle's rules, and true column-major products whose operands are rounded as a GPU rounds them.
 */
#include "standin/libraries.h"

#include <stdlib.h>
#include <string.h>

struct cublasContext {
    cudaStream_t stream;
    bool has_workspace;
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

typedef struct {
    const void *data;
    bool is_transposed;
    int leading;
    long long step; /* between the batch's matrices */
} matrix;

typedef struct {
    int m, n, k, count;
    matrix a, b, c;
    float alpha, beta;
    bool is_bf16;
    clr_precision precision;
} gemm;

/* op(x), as dense columns. */
static void unpack(const gemm *g, matrix x, int index, int rows, int cols, float *out)
{
    ptrdiff_t row_step = x.is_transposed ? x.leading : 1, col_step = x.is_transposed ? 1 : x.leading;
    for (ptrdiff_t j = 0; j < cols; j++) {
        for (ptrdiff_t i = 0; i < rows; i++) {
            ptrdiff_t at = index * x.step + i * row_step + j * col_step;
            *out++ = g->precision == CLR_SINGLE ? ((const float *)x.data)[at]
                                                : standin_operand(x.data, at, g->is_bf16, g->precision);
        }
    }
}

static void multiply(const standin_work *work)
{
    gemm g;
    memcpy(&g, work->call, sizeof g);
    float *a = calloc(((size_t)g.m + (size_t)g.n) * (size_t)g.k, sizeof *a), *b = a + (ptrdiff_t)g.m * g.k;
    for (int index = 0; index < g.count; index++) {
        unpack(&g, g.a, index, g.m, g.k, a);
        unpack(&g, g.b, index, g.k, g.n, b);
        for (ptrdiff_t j = 0; j < g.n; j++) {
            float *restrict column = (float *)g.c.data + index * g.c.step + j * g.c.leading;
            for (ptrdiff_t i = 0; i < g.m; i++)
                column[i] = g.beta == 0 ? 0 : g.beta * column[i]; /* with 0, C is not read */
            for (ptrdiff_t l = g.k - 1; l >= 0; l--) {            /* not in the order of the CPU */
                float factor = g.alpha * b[l + j * g.k];
                for (ptrdiff_t i = 0; i < g.m; i++)
                    column[i] += a[i + l * g.m] * factor;
            }
        }
    }
    free(a);
}

/* op(x) is `rows` x `cols`. */
static standin_region check_matrix(const gemm *g, const char *name, const matrix *x, int rows, int cols)
{
    bool is_result = x == &g->c;
    size_t size = g->is_bf16 && !is_result ? sizeof(uint16_t) : sizeof(float);
    int height = x->is_transposed ? cols : rows, width = x->is_transposed ? rows : cols;
    size_t span = (size_t)(width - 1) * (size_t)x->leading + (size_t)height;
    if (height < 1 || width < 1 || x->leading < height)
        standin_violate("GEMM's %s is %d x %d with a leading dimension of %d", name, height, width,
                        x->leading);
    if ((uintptr_t)x->data % size != 0)
        standin_violate("GEMM's %s is misaligned", name);
    if (g->count > 1 && (x->step < 0 || (is_result && (size_t)x->step < span)))
        standin_violate("the matrices of GEMM's %s overlap", name);
    if (g->is_bf16 && !is_result &&
        ((uintptr_t)x->data | (size_t)x->leading * size | (size_t)x->step * size) % 16)
        standin.unaligned_operands++;
    return (standin_region){name, x->data, ((size_t)(g->count - 1) * (size_t)x->step + span) * size,
                            is_result};
}

/* Of cuBLAS's combinations of types, those whose results are floats. CUBLAS_COMPUTE_32F_FAST_16BF only allows
 * rounding, so here it does none. */
static bool has_types(cudaDataType a, cudaDataType b, cudaDataType c, cublasComputeType_t compute)
{
    bool is_fast = compute == CUBLAS_COMPUTE_32F_FAST_TF32 || compute == CUBLAS_COMPUTE_32F_FAST_16BF;
    return a == b && c == CUDA_R_32F &&
           (compute == CUBLAS_COMPUTE_32F ? a == CUDA_R_32F || a == CUDA_R_16BF : is_fast && a == CUDA_R_32F);
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t transa,
                                          cublasOperation_t transb, int m, int n, int k, const void *alpha,
                                          const void *A, cudaDataType Atype, int lda, long long strideA,
                                          const void *B, cudaDataType Btype, int ldb, long long strideB,
                                          const void *beta, void *C, cudaDataType Ctype, int ldc,
                                          long long strideC, int batchCount, cublasComputeType_t computeType,
                                          cublasGemmAlgo_t algo)
{
    gemm g = {m,
              n,
              k,
              batchCount,
              {A, transa != CUBLAS_OP_N, lda, strideA},
              {B, transb != CUBLAS_OP_N, ldb, strideB},
              {C, false, ldc, strideC},
              *(const float *)alpha,
              *(const float *)beta,
              Atype == CUDA_R_16BF,
              computeType == CUBLAS_COMPUTE_32F_FAST_TF32 ? CLR_TF32 : CLR_SINGLE};
    g.precision = g.is_bf16 ? CLR_BF16 : g.precision;
    if (!has_types(Atype, Btype, Ctype, computeType) || algo != CUBLAS_GEMM_DEFAULT || batchCount < 1)
        standin_violate("GEMM does not take this combination of types, algorithm and count");
    const standin_region regions[] = {check_matrix(&g, "A", &g.a, m, k), check_matrix(&g, "B", &g.b, k, n),
                                      check_matrix(&g, "C", &g.c, m, n)};
    standin_check_regions("GEMM", regions, CLR_COUNT(regions));
    if (standin_is_capturing() && !handle->has_workspace)
        standin_violate("a captured GEMM with no workspace would allocate in its graph");
    cudaError_t status = standin_call();
    if (status != cudaSuccess)
        return status_of(status);
    standin.products[g.precision]++;
    return status_of(standin_enqueue_call(handle->stream, multiply, &g, sizeof g));
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m,
                            int n, int k, const void *alpha, const void *A, cudaDataType Atype, int lda,
                            const void *B, cudaDataType Btype, int ldb, const void *beta, void *C,
                            cudaDataType Ctype, int ldc, cublasComputeType_t computeType,
                            cublasGemmAlgo_t algo)
{
    return cublasGemmStridedBatchedEx(handle, transa, transb, m, n, k, alpha, A, Atype, lda, 0, B, Btype, ldb,
                                      0, beta, C, Ctype, ldc, 0, 1, computeType, algo);
}
