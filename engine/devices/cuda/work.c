#include "devices/cuda/work.h"

#include "devices/cuda/cudnn/calls.h"

enum { OPERAND_ALIGNMENT = 256 }; /* as an arena's */

static clr_matrices take(clr_work *work, clr_matrix_counts counts, bool is_bf16)
{
    static _Alignas(CLR_ALIGNMENT) char nowhere;
    size_t bytes = (size_t)counts.groups * (size_t)counts.matrices * (size_t)counts.rows *
                   (size_t)counts.cols * (is_bf16 ? sizeof(uint16_t) : sizeof(float));
    char *memory = work->gpu ? work->gpu->operands.memory + work->needs.operands : &nowhere;
    work->needs.operands += CLR_CEIL_DIV(bytes, OPERAND_ALIGNMENT) * OPERAND_ALIGNMENT;
    int64_t size = (int64_t)counts.rows * counts.cols; /* a step that is never taken may not fit an int */
    return (clr_matrices){memory,
                          is_bf16,
                          counts.cols,
                          1,
                          counts.groups * counts.matrices > 1 ? (int)size : 0,
                          counts.groups > 1 ? (int)(size * counts.matrices) : 0};
}

clr_matrices clr_take_floats(clr_work *work, clr_matrix_counts counts)
{
    return take(work, counts, false);
}

clr_matrices clr_take_operand(clr_work *work, clr_matrix_counts counts)
{
    return take(work, counts, work->options.precision == CLR_BF16);
}

void clr_add_conversion(clr_work *work, clr_convert_args args)
{
    args.grid = (clr_grid){args.counts.groups * args.counts.matrices * clr_strips_in_matrix(&args),
                           args.counts.cols, 0};
    if (work->gpu)
        clr_gpu_add(work->gpu, CLR_KERNEL_convert, &args);
}

static clr_matrices from_strided(clr_strided x)
{
    return (clr_matrices){(void *)x.data, false, (int)x.row_step, (int)x.col_step, 0, 0};
}

static void add_plain_product(clr_work *work, const clr_product_args *a)
{
    clr_gemm gemm = {
        a->grid, 1, from_strided(a->x), from_strided(a->y), clr_rows_at(a->out, a->grid.cols), a->accumulate};
    clr_add_product(work, gemm, a->bias, a->relu);
}

static bool go_through(clr_work *work, clr_op op, const void *args)
{
    if (op == CLR_OP_product)
        add_plain_product(work, args);
    else if (op == CLR_OP_attend)
        clr_add_attend(work, args);
    else if (op == CLR_OP_attend_backward)
        clr_add_attend_backward(work, args);
    else if (op == CLR_OP_convolve)
        clr_add_convolve(work, args);
    else if (op == CLR_OP_convolve_to_inputs)
        clr_add_convolve_to_inputs(work, args);
    else if (op == CLR_OP_convolve_to_weights)
        clr_add_convolve_to_weights(work, args);
    else
        return false;
    return true;
}

bool clr_gpu_add_library_op(clr_gpu *gpu, clr_op op, const void *args)
{
    clr_work measured = {.options = gpu->options};
    if (!go_through(&measured, op, args))
        return false;
    clr_gpu_reserve(gpu, &gpu->operands, measured.needs.operands);
    return go_through(&(clr_work){.gpu = gpu, .options = gpu->options}, op, args);
}

clr_workspace_bytes clr_gpu_most_workspace(clr_cuda_options options, clr_op op, const void *args)
{
    clr_work measured = {.options = options};
    const clr_grid *grid = args;
    if (grid->rows > 0 && grid->cols > 0)
        go_through(&measured, op, args);
    if (op == CLR_OP_chunk_moments && !clr_cudnn_absence) /* it may stand for cuDNN's batch normalisation */
        measured.needs.library = CLR_CUDNN_BASE_WORKSPACE;
    return (clr_workspace_bytes){clr_workspace_size(measured.needs.operands),
                                 clr_workspace_size(measured.needs.library)};
}
