/* The GPU's memory: blocks that last as long as the device, workspaces, and cached arrays that give way
 * to them. */
#include "devices/cuda/gpu.h"

#include <string.h>

/* Cached arrays leave this much for what CUDA and its libraries allocate themselves: code that is loaded
 * late, and graphs. */
enum { LIBRARY_HEADROOM = 256 << 20 };
enum { CONTEXT_BYTES = 1 << 30 }; /* allowed for all that they take in a process */
enum { SMALLEST_WORKSPACE = 64 << 10 };

static size_t free_on_gpu(clr_gpu *gpu)
{
    size_t available = 0, total = 0;
    CLR_CUDA(gpu, cudaMemGetInfo, &available, &total);
    return available;
}

bool clr_gpu_is_crowded(clr_gpu *gpu)
{
    return free_on_gpu(gpu) < LIBRARY_HEADROOM;
}

static double free_under_cap(const clr_gpu *gpu)
{
    return gpu->options.memory > 0 ? gpu->options.memory - (double)gpu->used : INFINITY;
}

/* NULL if there is no room. */
static void *try_allocate(clr_gpu *gpu, size_t bytes)
{
    void *memory = NULL;
    cudaError_t status = cudaMalloc(&memory, bytes);
    if (status == cudaErrorMemoryAllocation)
        return NULL;
    clr_check_cuda(gpu, "cudaMalloc", status);
    return memory;
}

static _Noreturn void out_of_memory(clr_gpu *gpu, size_t bytes, const char *advice)
{
    double available = (double)free_on_gpu(gpu), allowed = free_under_cap(gpu);
    clr_fail(gpu->context, CLR_FAILED, "GPU %d is out of memory: %zu bytes wanted, %.0f bytes free%s; %s",
             gpu->options.index, bytes, fmin(available, allowed),
             allowed < available ? " under device_memory" : "", advice);
}

void clr_gpu_allocate_fixed(clr_gpu *gpu, void **memory, size_t bytes)
{
    *memory = try_allocate(gpu, bytes);
    if (!*memory)
        out_of_memory(gpu, bytes, "run fewer programs on it");
}

/* A run cannot evict its neighbours' arrays, so each keeps its own only within an equal share of the GPU. */
static bool fits_with_cache(clr_gpu *gpu, size_t bytes)
{
    size_t available = 0, total = 0;
    CLR_CUDA(gpu, cudaMemGetInfo, &available, &total);
    size_t share = total / (size_t)(gpu->options.neighbours + 1);
    bool is_fair = !gpu->options.neighbours || gpu->used + bytes + CONTEXT_BYTES <= share;
    return is_fair && (double)bytes <= free_under_cap(gpu) && bytes + LIBRARY_HEADROOM <= available;
}

static void evict(clr_gpu *gpu, int index)
{
    clr_gpu_wait(gpu);
    clr_cached_array *place = &gpu->cached[index], array = *place;
    memmove(place, place + 1, (size_t)(--gpu->cached_count - index) * sizeof *place);
    *array.user = NULL;
    gpu->used -= array.bytes;
    CLR_CUDA(gpu, cudaFree, array.memory);
}

static void *allocate_under_cap(clr_gpu *gpu, size_t bytes)
{
    while (gpu->cached_count > 0 && !fits_with_cache(gpu, bytes))
        evict(gpu, 0);
    void *memory = (double)bytes <= free_under_cap(gpu) ? try_allocate(gpu, bytes) : NULL;
    if (!memory)
        out_of_memory(gpu, bytes, "reduce train.batch, evaluate.batch, the strategy's batch or the model");
    gpu->used += bytes;
    return memory;
}

void *clr_gpu_allocate(clr_device *device, size_t bytes)
{
    clr_gpu *gpu = (clr_gpu *)device;
    CLR_RESERVE(gpu->context, gpu->blocks, gpu->block_capacity, gpu->block_count + 1);
    void *memory = allocate_under_cap(gpu, bytes);
    return gpu->blocks[gpu->block_count++] = memory;
}

/* Up to a quarter more, so that needs that grow slowly seldom move a workspace. */
size_t clr_workspace_size(size_t bytes)
{
    size_t unit = SMALLEST_WORKSPACE;
    while (8 * unit <= bytes)
        unit *= 2;
    return CLR_CEIL_DIV(bytes, unit) * unit;
}

/* Commands hold a workspace's address, so no later list is taken for a graph that uses the old memory. */
void clr_gpu_reserve(clr_gpu *gpu, clr_gpu_workspace *workspace, size_t bytes)
{
    if (bytes <= workspace->bytes)
        return;
    if (workspace->memory) {
        clr_gpu_wait(gpu);
        clr_gpu_workspace old = *workspace;
        *workspace = (clr_gpu_workspace){0};
        gpu->used -= old.bytes;
        CLR_CUDA(gpu, cudaFree, old.memory);
    }
    workspace->memory = allocate_under_cap(gpu, clr_workspace_size(bytes));
    workspace->bytes = clr_workspace_size(bytes);
}

const void *clr_gpu_share(clr_device *device, const void *host, size_t bytes)
{
    void *copy = clr_gpu_allocate(device, bytes);
    clr_gpu_upload(device, copy, host, bytes);
    return copy;
}

void clr_gpu_cache(clr_device *device, const void *host, size_t bytes, const void **copy)
{
    clr_gpu *gpu = (clr_gpu *)device;
    for (int i = gpu->cached_count - 1; i >= 0; i--)
        if (gpu->cached[i].user == copy || (host && gpu->cached[i].is_data))
            evict(gpu, i);
    CLR_RESERVE(gpu->context, gpu->cached, gpu->cached_capacity, gpu->cached_count + 1);
    void *memory = bytes > 0 && fits_with_cache(gpu, bytes) ? try_allocate(gpu, bytes) : NULL;
    *copy = memory;
    if (!memory)
        return;
    gpu->cached[gpu->cached_count++] = (clr_cached_array){memory, bytes, copy, host != NULL};
    gpu->used += bytes;
    if (host)
        clr_gpu_upload(device, memory, host, bytes);
}
