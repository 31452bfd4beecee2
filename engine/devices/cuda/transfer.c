/* Copies to and from the GPU. They pass through pinned memory, so the host goes on without waiting. A copy
 * reads that memory when its turn comes; no part is written again before the next wait. */
#include "devices/cuda/gpu.h"

#include <string.h>

void clr_gpu_send_pending(clr_gpu *gpu)
{
    size_t bytes = gpu->pending.bytes;
    gpu->pending.bytes = 0;
    if (bytes > 0)
        CLR_CUDA(gpu, cudaMemcpyAsync, gpu->pending.to, gpu->pinned + gpu->pinned_used - bytes, bytes,
                 cudaMemcpyHostToDevice, gpu->stream);
}

void clr_gpu_wait(clr_gpu *gpu)
{
    clr_gpu_submit(&gpu->device);
    CLR_CUDA(gpu, cudaStreamSynchronize, gpu->stream);
    gpu->pinned_used = 0;
}

/* `bytes` is at most CLR_PINNED_BYTES, and nothing is pending. */
static char *take_pinned(clr_gpu *gpu, size_t bytes)
{
    if (bytes > CLR_PINNED_BYTES - gpu->pinned_used)
        clr_gpu_wait(gpu);
    gpu->pinned_used += bytes;
    return gpu->pinned + gpu->pinned_used - bytes;
}

/* Leaves the last piece pending. It will overtake the commands that are held back. */
static void start_copy(clr_gpu *gpu, char *to, const char *host, size_t bytes)
{
    for (size_t done = 0, piece; done < bytes; done += piece) {
        piece = CLR_MIN(bytes - done, (size_t)CLR_PINNED_BYTES);
        clr_gpu_send_pending(gpu);
        memcpy(take_pinned(gpu, piece), host + done, piece);
        gpu->pending.to = to + done;
        gpu->pending.bytes = piece;
    }
}

void clr_gpu_upload(clr_device *device, void *to, const void *host, size_t bytes)
{
    clr_gpu_submit(device);
    start_copy((clr_gpu *)device, to, host, bytes);
    clr_gpu_send_pending((clr_gpu *)device);
}

/* No command that is held back uses this address, as it could only have been given out before a submit. */
const void *clr_gpu_stage(clr_device *device, const void *host, size_t bytes)
{
    clr_gpu *gpu = (clr_gpu *)device;
    char *to = clr_arena_take(&gpu->staged, bytes);
    if (gpu->pending.bytes > 0 && gpu->pending.block == gpu->staged.top.block) {
        size_t added =
            (size_t)(to - gpu->pending.to) + bytes - gpu->pending.bytes; /* with the gap before it */
        if (added <= CLR_PINNED_BYTES - gpu->pinned_used) {
            gpu->pinned_used += added;
            gpu->pending.bytes += added;
            memcpy(gpu->pinned + gpu->pinned_used - bytes, host, bytes);
            return to;
        }
    }
    start_copy(gpu, to, host, bytes);
    gpu->pending.block = gpu->staged.top.block;
    return to;
}

void clr_gpu_download(clr_device *device, void *host, const void *from, size_t bytes)
{
    clr_gpu *gpu = (clr_gpu *)device;
    clr_gpu_submit(device);
    for (size_t done = 0, piece; done < bytes; done += piece) {
        piece = CLR_MIN(bytes - done, (size_t)CLR_PINNED_BYTES);
        char *pinned = take_pinned(gpu, piece);
        CLR_CUDA(gpu, cudaMemcpyAsync, pinned, (const char *)from + done, piece, cudaMemcpyDeviceToHost,
                 gpu->stream);
        clr_gpu_wait(gpu);
        memcpy((char *)host + done, pinned, piece);
    }
}
