/* Turns ops into commands, and commands into calls of CUDA and its libraries. */
#include "devices/cuda/gpu.h"

#include <string.h>

static clr_gpu_command *add_command(clr_gpu *gpu, const void *args, size_t bytes)
{
    if (gpu->command_count == CLR_MOST_COMMANDS)
        clr_gpu_submit(&gpu->device);
    clr_gpu_command *command = memset(&gpu->commands[gpu->command_count++], 0, sizeof *command);
    memcpy(&command->args, args, bytes);
    return command;
}

void clr_gpu_add_blocks(clr_gpu *gpu, int kernel, const void *args, clr_launch_shape shape)
{
#define SIZE_OF(name) sizeof(clr_##name##_args),
#define SIZE_OF_ARGS(name, taped) SIZE_OF(name)
    static const size_t sizes[] = {CLR_ALL_KERNELS(SIZE_OF_ARGS, SIZE_OF, SIZE_OF)};
    clr_gpu_command *command = add_command(gpu, args, sizes[kernel]);
    command->kernel = kernel;
    command->shape = shape;
}

void clr_gpu_add_call(clr_gpu *gpu, clr_library_call *call, const void *args, size_t bytes)
{
    add_command(gpu, args, bytes)->call = call;
}

/* A residual sum joins the kernel that has just added a layer's bias, with the same bits. */
static bool join_last_conversion(clr_gpu *gpu, const clr_copy_args *sum)
{
    clr_gpu_command *last = gpu->command_count > 0 ? &gpu->commands[gpu->command_count - 1] : NULL;
    if (!last || last->call || last->kernel != CLR_KERNEL_convert)
        return false;
    clr_convert_args *a = &last->args.convert;
    int size = sum->grid.cols;
    bool is_plain_sum = sum->accumulate && sum->scale == 1 && sum->grid.rows == 1 && sum->x.col_step == 1 &&
                        (sum->x.data + size <= sum->out || sum->out + size <= sum->x.data);
    bool has_written_it = a->to.data == sum->out && !a->to.is_bf16 && a->to.col_step == 1 &&
                          a->to.row_step == a->counts.cols && a->counts.groups * a->counts.matrices == 1 &&
                          a->counts.rows * a->counts.cols == size;
    if (!is_plain_sum || !has_written_it || a->zero_rows || a->added || a->relu)
        return false;
    a->added = sum->x.data;
    return true;
}

void clr_gpu_launch(clr_device *device, clr_op op, const void *args)
{
    clr_gpu *gpu = (clr_gpu *)device;
    clr_grid grid = *(const clr_grid *)args;
    if (grid.rows == 0 || grid.cols == 0) /* CUDA refuses an empty grid */
        return;
    if (op == CLR_OP_copy && join_last_conversion(gpu, args))
        return;
    if (!clr_gpu_add_library_op(gpu, op, args))
        clr_gpu_add_op(gpu, op, args);
}

void clr_gpu_issue(clr_gpu *gpu, clr_gpu_command *command)
{
    if (command->call) {
        command->call(gpu, &command->args);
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
