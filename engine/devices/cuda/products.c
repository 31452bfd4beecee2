/* Products, through cuBLAS. Sums and results are floats at every precision. */
#include "devices/cuda/work.h"

/* To cuBLAS, which is column-major, a row-major matrix is its own transpose. */
static cublasOperation_t orientation(clr_matrices x)
{
    return x.col_step == 1 ? CUBLAS_OP_N : CUBLAS_OP_T;
}

/* A single row or column has a step that is never taken, but cuBLAS checks it all the same. */
static int leading_dimension(clr_matrices x, int rows, int cols)
{
    return x.col_step == 1 ? CLR_MAX(x.row_step, cols) : CLR_MAX(x.col_step, rows);
}

/* out = x y is computed as out' = y' x'. A graph captures the two factors by value. */
static void multiply(clr_gpu *gpu, const void *args)
{
    const clr_gemm *a = args;
    const float one = 1, kept = a->accumulate ? 1 : 0;
    int rows = a->grid.rows, cols = a->grid.cols, depth = a->grid.depth;
    int x_leading = leading_dimension(a->x, rows, depth), y_leading = leading_dimension(a->y, depth, cols);
    cudaDataType type = a->x.is_bf16 ? CUDA_R_16BF : CUDA_R_32F;
    cublasComputeType_t compute =
        gpu->options.precision == CLR_TF32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
    if (a->count == 1)
        CLR_CUBLAS(gpu, cublasGemmEx, gpu->blas, orientation(a->y), orientation(a->x), cols, rows, depth,
                   &one, a->y.data, type, y_leading, a->x.data, type, x_leading, &kept, a->out.data,
                   CUDA_R_32F, a->out.row_step, compute, CUBLAS_GEMM_DEFAULT);
    else
        CLR_CUBLAS(gpu, cublasGemmStridedBatchedEx, gpu->blas, orientation(a->y), orientation(a->x), cols,
                   rows, depth, &one, a->y.data, type, y_leading, a->y.matrix_step, a->x.data, type,
                   x_leading, a->x.matrix_step, &kept, a->out.data, CUDA_R_32F, a->out.row_step,
                   a->out.matrix_step, a->count, compute, CUBLAS_GEMM_DEFAULT);
}

void clr_add_gemm(clr_work *work, clr_gemm gemm)
{
    if (work->gpu)
        CLR_ADD_CALL(work->gpu, multiply, gemm);
}

/* CUBLAS_COMPUTE_32F_FAST_16BF only allows cuBLAS to round floats, and it need not. So we round them. */
static clr_matrices as_operand(clr_work *work, clr_matrices x, int rows, int cols)
{
    if (work->options.precision != CLR_BF16 || x.is_bf16)
        return x;
    bool is_by_rows = x.col_step == 1;
    clr_matrix_counts counts = {1, 1, is_by_rows ? rows : cols, is_by_rows ? cols : rows};
    clr_matrices rounded =
        clr_take_operand(work, (clr_matrix_counts){1, 1, counts.rows, clr_aligned_count(counts.cols)});
    clr_add_conversion(
        work,
        (clr_convert_args){.counts = counts, .from = is_by_rows ? x : clr_transposed(x), .to = rounded});
    return is_by_rows ? rounded : clr_transposed(rounded);
}

void clr_add_product(clr_work *work, clr_gemm gemm, const float *bias, bool relu)
{
    clr_grid grid = gemm.grid;
    gemm.x = as_operand(work, gemm.x, grid.rows, grid.depth);
    gemm.y = as_operand(work, gemm.y, grid.depth, grid.cols);
    clr_add_gemm(work, gemm);
    if (bias || relu)
        clr_add_conversion(work, (clr_convert_args){.counts = {1, 1, grid.rows, grid.cols},
                                                    .from = gemm.out,
                                                    .to = gemm.out,
                                                    .bias = bias,
                                                    .relu = relu});
}
