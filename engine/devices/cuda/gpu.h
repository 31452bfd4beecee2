/* The CUDA device's inside.
 *
 * Launches gather in a list of commands, and staged values in pinned memory. A submit sends the values in
 * one copy and then the list, as a graph if it has come up before. Everything goes through one stream. */
#ifndef CLR_CUDA_GPU_H
#define CLR_CUDA_GPU_H

#include "base/hash.h"
#include "devices/choice.h"
#include "devices/cuda/kernels.h"
#include "devices/cuda/libraries.h"

#include <cuda_runtime_api.h>

enum {
    CLR_MOST_COMMANDS = 1024,
    CLR_MOST_GRAPHS = 64,
    CLR_PINNED_BYTES = 16 << 20,
    CLR_LANE_SUMS = 1 << 18,
};

/* A launch has `slices` rows of `blocks` blocks, and a block `height` rows of `width` threads. */
typedef struct {
    int blocks, slices, width, height;
} clr_launch_shape;

typedef struct clr_gpu clr_gpu;
typedef struct clr_cudnn_state clr_cudnn_state;
typedef void clr_library_call(clr_gpu *gpu, const void *args);

/* A launch of one of our kernels or, if there is a `call`, that with arguments of its own kind. */
typedef struct {
    clr_library_call *call;
    int32_t kernel;
    clr_launch_shape shape;
    clr_kernel_args args;
} clr_gpu_command;

/* A list of commands that was submitted lately. */
typedef struct {
    clr_hash list;
    int sightings;
    int64_t last_submit;
    cudaGraphExec_t graph;
} clr_known_list;

/* Memory that each command may overwrite. */
typedef struct {
    char *memory;
    size_t bytes;
} clr_gpu_workspace;

/* Memory that gives way when the run needs the room. */
typedef struct {
    void *memory;
    size_t bytes;
    const void **user;
    bool is_data;
} clr_cached_array;

struct clr_gpu {
    clr_device device;
    clr_context *context;
    clr_cuda_options options;
    int architecture; /* 90 for sm_90 */
    bool failed;
    cudaStream_t stream;
    cublasHandle_t blas;
    clr_cudnn_state *cudnn; /* NULL until it is needed */
    void *blas_workspace, *lane_sums;

    /* memory.c */
    void **blocks;
    int block_count, block_capacity;
    size_t used; /* by the blocks, the workspaces and the cached arrays, which is what the cap limits */
    clr_gpu_workspace operands, library_workspace;
    clr_cached_array *cached; /* the oldest first */
    int cached_count, cached_capacity;

    /* transfer.c. Pinned memory is used once between two waits. */
    clr_arena staged;
    char *pinned;
    size_t pinned_used;
    struct {
        char *to;
        size_t bytes; /* the last that were put in pinned memory */
        int block;    /* of `staged` */
    } pending;

    /* commands.c and submit.c */
    clr_gpu_command commands[CLR_MOST_COMMANDS];
    int command_count;
    clr_known_list known[CLR_MOST_GRAPHS];
    int64_t submits;
    bool capturing;
    cudaGraph_t captured;
};

extern __attribute__((visibility("default"))) const clr_cuda_plugin clr_cuda;

/* Each fails the context unless the call succeeds, naming the function. */
#define CLR_CUDA(gpu, function, ...) clr_check_cuda(gpu, #function, function(__VA_ARGS__))
#define CLR_CUBLAS(gpu, function, ...) clr_check_cublas(gpu, #function, clr_cublas.function(__VA_ARGS__))
void clr_check_cuda(clr_gpu *gpu, const char *function, cudaError_t status);
void clr_check_cublas(clr_gpu *gpu, const char *function, cublasStatus_t status);
/* The same, unless `problem` is NULL. */
void clr_gpu_check(clr_gpu *gpu, const char *function, const char *problem);

/* Memory that every run needs, outside the cap. */
void clr_gpu_allocate_fixed(clr_gpu *gpu, void **memory, size_t bytes);
/* Whether so little is free that a library may be unable to load its code. */
bool clr_gpu_is_crowded(clr_gpu *gpu);
/* Makes a workspace hold `bytes`. If it is too small, it moves after a wait, and takes clr_workspace_size. */
void clr_gpu_reserve(clr_gpu *gpu, clr_gpu_workspace *workspace, size_t bytes);
size_t clr_workspace_size(size_t bytes);
/* Sends the staged values that are still in pinned memory. */
void clr_gpu_send_pending(clr_gpu *gpu);
/* Submits, and returns once the GPU is idle. */
void clr_gpu_wait(clr_gpu *gpu);
/* Add to the list of commands. The second says whether `op` is one for NVIDIA's libraries. */
void clr_gpu_add(clr_gpu *gpu, int kernel, const void *args);
bool clr_gpu_add_library_op(clr_gpu *gpu, clr_op op, const void *args);
void clr_gpu_add_call(clr_gpu *gpu, clr_library_call *call, const void *args, size_t bytes);
#define CLR_ADD_CALL(gpu, call, args)                                                                 \
    do {                                                                                              \
        _Static_assert(sizeof(args) <= sizeof(clr_kernel_args), "a command must hold the arguments"); \
        clr_gpu_add_call(gpu, call, &(args), sizeof(args));                                           \
    } while (0)
/* clr_gpu_add gives each item a thread. The first of these gives it a team for `terms` terms, the second
 * takes any shape, and the third chooses for an op. */
void clr_gpu_add_teams(clr_gpu *gpu, int kernel, const void *args, int terms);
void clr_gpu_add_blocks(clr_gpu *gpu, int kernel, const void *args, clr_launch_shape shape);
void clr_gpu_add_op(clr_gpu *gpu, clr_op op, const void *args);
/* Puts one command on the stream. */
void clr_gpu_issue(clr_gpu *gpu, clr_gpu_command *command);

/* Members of clr_cuda_plugin. */
const char *clr_gpu_refusal(const clr_window *window);
clr_workspace_bytes clr_gpu_most_workspace(clr_cuda_options options, clr_op op, const void *args);

/* The members of clr_device. */
void *clr_gpu_allocate(clr_device *device, size_t bytes);
const void *clr_gpu_share(clr_device *device, const void *host, size_t bytes);
void clr_gpu_cache(clr_device *device, const void *host, size_t bytes, const void **copy);
const void *clr_gpu_stage(clr_device *device, const void *host, size_t bytes);
void clr_gpu_upload(clr_device *device, void *to, const void *host, size_t bytes);
void clr_gpu_download(clr_device *device, void *host, const void *from, size_t bytes);
void clr_gpu_launch(clr_device *device, clr_op op, const void *args);
void clr_gpu_submit(clr_device *device);

#endif
