/* Turns ops into commands, and commands into calls of CUDA and cuBLAS. */
#include "devices/cuda/gpu.h"

#include <string.h>

void clr_gpu_add_blocks(clr_gpu *gpu, int kernel, const void *args, clr_launch_shape shape)
{
#define SIZE_OF(name) sizeof(clr_##name##_args),
#define SIZE_OF_ARGS(name, taped) SIZE_OF(name)
    static const size_t sizes[] = {CLR_ALL_KERNELS(SIZE_OF_ARGS, SIZE_OF, SIZE_OF)[CLR_GEMM] =
                                       sizeof(clr_product_args)};
    if (gpu->command_count == CLR_MOST_COMMANDS)
        clr_gpu_submit(&gpu->device);
    clr_gpu_command *command = memset(&gpu->commands[gpu->command_count++], 0, sizeof *command);
    command->kernel = kernel;
    command->shape = shape;
    memcpy(&command->args, args, sizes[kernel]);
}

/* With no depth, the op's own body adds the bias and applies the ReLU. */
void clr_gpu_add_product(clr_gpu *gpu, clr_product_args args)
{
    clr_gpu_add(gpu, CLR_GEMM, &args);
    args.grid.depth = 0;
    args.accumulate = true;
    if (args.bias || args.relu)
        clr_gpu_add(gpu, CLR_KERNEL_product, &args);
}

void clr_gpu_launch(clr_device *device, clr_op op, const void *args)
{
    clr_gpu *gpu = (clr_gpu *)device;
    clr_grid grid = *(const clr_grid *)args;
    if (grid.rows == 0 || grid.cols == 0) /* CUDA refuses an empty grid */
        return;
    if (op == CLR_OP_product)
        clr_gpu_add_product(gpu, *(const clr_product_args *)args);
    else if (!clr_gpu_add_convolution(gpu, op, args))
        clr_gpu_add_op(gpu, op, args);
}

/* To cuBLAS, which is column-major, a row-major matrix is its own transpose. */
static cublasOperation_t orientation(clr_strided x)
{
    return x.col_step == 1 ? CUBLAS_OP_N : CUBLAS_OP_T;
}

/* A single row or column has a step that is never taken, but cuBLAS checks it all the same. */
static int leading_dimension(clr_strided x, int rows, int cols)
{
    return (int)(x.col_step == 1 ? CLR_MAX(x.row_step, cols) : CLR_MAX(x.col_step, rows));
}

/* out = x y is computed as out' = y' x'. A graph captures the two factors by value. */
static void multiply(clr_gpu *gpu, const clr_product_args *a)
{
    const float one = 1, kept = a->accumulate ? 1 : 0;
    clr_grid grid = a->grid;
    CLR_CUBLAS(gpu, cublasSgemm, gpu->blas, orientation(a->y), orientation(a->x), grid.cols, grid.rows,
               grid.depth, &one, a->y.data, leading_dimension(a->y, grid.depth, grid.cols), a->x.data,
               leading_dimension(a->x, grid.rows, grid.depth), &kept, a->out, grid.cols);
}

void clr_gpu_issue(clr_gpu *gpu, clr_gpu_command *command)
{
    if (command->kernel == CLR_GEMM) {
        multiply(gpu, &command->args.product);
        return;
    }
    clr_launch_shape shape = command->shape;
    dim3 blocks = {(unsigned)shape.blocks, (unsigned)shape.slices, 1},
         threads = {(unsigned)shape.width, (unsigned)shape.height, 1};
    size_t shared = command->kernel < CLR_FIRST_COOPERATIVE ? 0 : sizeof(clr_slot) * threads.x * threads.y;
    void *parameters[] = {&command->args};
    CLR_CUDA(gpu, cudaLaunchKernel, clr_kernel_function(command->kernel), blocks, threads, parameters, shared,
             gpu->stream);
}
