/* Opening and closing a GPU, and checking the status of calls. */
#include "devices/cuda/cudnn/calls.h"
#include "devices/cuda/gpu.h"

#include <stdio.h>

#define VERSION_PARTS(version) (version) / 1000, (version) % 1000 / 10

void clr_gpu_check(clr_gpu *gpu, const char *function, const char *problem)
{
    if (!problem)
        return;
    gpu->failed = true;
    clr_fail(gpu->context, CLR_FAILED, "GPU %d: %s failed: %s", gpu->options.index, function, problem);
}

static const char *cuda_problem(cudaError_t status)
{
    return status == cudaSuccess ? NULL : cudaGetErrorString(status);
}

static const char *cublas_problem(cublasStatus_t status)
{
    return status == CUBLAS_STATUS_SUCCESS ? NULL : clr_cublas.cublasGetStatusString(status);
}

void clr_check_cuda(clr_gpu *gpu, const char *function, cudaError_t status)
{
    clr_gpu_check(gpu, function, cuda_problem(status));
}

void clr_check_cublas(clr_gpu *gpu, const char *function, cublasStatus_t status)
{
    clr_gpu_check(gpu, function, cublas_problem(status));
}

/* Closing cannot fail a run, whose results are in by then. After one failure the others are its echoes. */
static void warn(clr_gpu *gpu, const char *function, const char *problem)
{
    if (problem && !gpu->failed)
        fprintf(stderr, "clrun: GPU %d: %s failed while closing: %s\n", gpu->options.index, function,
                problem);
    gpu->failed |= problem != NULL;
}

#define RELEASE(function, resource) \
    if (resource)                   \
    warn(gpu, #function, cuda_problem(function(resource)))

static void close_gpu(void *resource)
{
    clr_gpu *gpu = resource;
    if (gpu->capturing)
        warn(gpu, "cudaStreamEndCapture", cuda_problem(cudaStreamEndCapture(gpu->stream, &gpu->captured)));
    RELEASE(cudaStreamSynchronize, gpu->stream);
    RELEASE(cudaGraphDestroy, gpu->captured);
    for (int i = 0; i < CLR_MOST_GRAPHS; i++)
        RELEASE(cudaGraphExecDestroy, gpu->known[i].graph);
    warn(gpu, "cuDNN", clr_cudnn_close(gpu));
    if (gpu->blas)
        warn(gpu, "cublasDestroy", cublas_problem(clr_cublas.cublasDestroy(gpu->blas)));
    for (int i = 0; i < gpu->block_count; i++)
        RELEASE(cudaFree, gpu->blocks[i]);
    for (int i = 0; i < gpu->cached_count; i++)
        RELEASE(cudaFree, gpu->cached[i].memory);
    RELEASE(cudaFree, gpu->operands.memory);
    RELEASE(cudaFree, gpu->library_workspace.memory);
    RELEASE(cudaFree, gpu->lane_sums);
    RELEASE(cudaFree, gpu->blas_workspace);
    RELEASE(cudaFreeHost, gpu->pinned);
    RELEASE(cudaStreamDestroy, gpu->stream);
}

/* Returns the driver's version of CUDA. */
static int require_gpu(clr_gpu *gpu)
{
    int driver = 0, count = 0;
    CLR_CUDA(gpu, cudaDriverGetVersion, &driver);
    cudaError_t status = cudaGetDeviceCount(&count);
    if (driver == 0 || status == cudaErrorStubLibrary)
        clr_fail(gpu->context, CLR_UNAVAILABLE, "no NVIDIA driver is installed");
    if (status == cudaErrorInsufficientDriver)
        clr_fail(gpu->context, CLR_UNAVAILABLE,
                 "the NVIDIA driver is too old: it supports CUDA %d.%d, and clrun was built with %d.%d; "
                 "update the driver, or build clrun with CUDA %d",
                 VERSION_PARTS(driver), VERSION_PARTS(CUDART_VERSION), driver / 1000);
    if (status == cudaErrorNoDevice)
        clr_fail(gpu->context, CLR_UNAVAILABLE, "the NVIDIA driver finds no GPU; check CUDA_VISIBLE_DEVICES");
    clr_check_cuda(gpu, "cudaGetDeviceCount", status);
    if (gpu->options.index >= count)
        clr_fail(gpu->context, CLR_UNAVAILABLE, "there is no GPU %d: the driver finds %d, counted from 0",
                 gpu->options.index, count);
    return driver;
}

/* Asking about a kernel loads it, so that none is loaded in the middle of a capture. */
static void load_kernels(clr_gpu *gpu, const struct cudaDeviceProp *properties)
{
    for (int kernel = 0; kernel < CLR_KERNEL_COUNT; kernel++) {
        struct cudaFuncAttributes attributes;
        cudaError_t status = cudaFuncGetAttributes(&attributes, clr_kernel_function(kernel));
        if (status == cudaErrorNoKernelImageForDevice || status == cudaErrorInvalidDeviceFunction)
            clr_fail(gpu->context, CLR_UNAVAILABLE,
                     "the CUDA plug-in has no code for the %s; build it with -DCMAKE_CUDA_ARCHITECTURES=%d%d",
                     properties->name, properties->major, properties->minor);
        clr_check_cuda(gpu, "cudaFuncGetAttributes", status);
    }
}

/* With a workspace of ours, cuBLAS allocates nothing in a captured step. Setting the stream drops the
 * workspace, so that comes first. The sizes are those that NVIDIA recommends. */
static void start_blas(clr_gpu *gpu, const struct cudaDeviceProp *properties)
{
    size_t bytes = properties->major >= 9 ? 32 << 20 : 4 << 20;
    clr_gpu_allocate_fixed(gpu, &gpu->blas_workspace, bytes);
    cublasHandle_t blas = NULL;
    CLR_CUBLAS(gpu, cublasCreate, &blas);
    gpu->blas = blas;
    CLR_CUBLAS(gpu, cublasSetStream, blas, gpu->stream);
    CLR_CUBLAS(gpu, cublasSetWorkspace, blas, gpu->blas_workspace, bytes);
}

static clr_device *open_gpu(clr_context *context, clr_cuda_options options)
{
    /* The lists that closing reads live in an older context, which therefore is freed later. */
    clr_context *lists = clr_context_child(context);
    clr_gpu *gpu = clr_alloc_resource(context, sizeof *gpu, close_gpu);
    gpu->context = lists;
    gpu->options = options;
    int driver = require_gpu(gpu), blas_version = 0;
    struct cudaDeviceProp properties;
    CLR_CUDA(gpu, cudaSetDevice, options.index);
    if (options.neighbours >
        0) /* a wait lasts for their turns too, and by default it would keep a core busy */
        CLR_CUDA(gpu, cudaSetDeviceFlags, cudaDeviceScheduleBlockingSync);
    CLR_CUDA(gpu, cudaGetDeviceProperties, &properties, options.index);
    if (options.precision == CLR_BF16 && properties.major < 8)
        clr_fail(context, CLR_UNAVAILABLE, "cuda.bf16 needs a GPU of sm_80 or later, and the %s is sm_%d%d",
                 properties.name, properties.major, properties.minor);
    gpu->architecture = 10 * properties.major + properties.minor;
    load_kernels(gpu, &properties);
    cudaStream_t stream = NULL;
    CLR_CUDA(gpu, cudaStreamCreateWithFlags, &stream, cudaStreamNonBlocking);
    gpu->stream = stream;
    void *pinned = NULL;
    CLR_CUDA(gpu, cudaMallocHost, &pinned, CLR_PINNED_BYTES);
    gpu->pinned = pinned;
    clr_gpu_allocate_fixed(gpu, &gpu->lane_sums, CLR_LANE_SUMS * sizeof(float));
    start_blas(gpu, &properties);
    CLR_CUBLAS(gpu, cublasGetVersion, gpu->blas, &blas_version);
    gpu->device = (clr_device){
        .kind = "cuda",
        .hardware = clr_format(context, "%s, sm_%d%d", properties.name, properties.major, properties.minor),
        .kernels =
            clr_format(context, "CUDA %d.%d, driver %d.%d, cuBLAS %d, %s, %s", VERSION_PARTS(CUDART_VERSION),
                       VERSION_PARTS(driver), blas_version,
                       clr_cudnn_absence ? "no cuDNN" : clr_format(context, "cuDNN %d", clr_cudnn_version()),
                       clr_precision_name(options.precision)),
        .remote = true,
        .staged = &gpu->staged,
        .allocate = clr_gpu_allocate,
        .share = clr_gpu_share,
        .cache = clr_gpu_cache,
        .stage = clr_gpu_stage,
        .upload = clr_gpu_upload,
        .download = clr_gpu_download,
        .launch = clr_gpu_launch,
        .submit = clr_gpu_submit,
        .normalize_batch = clr_cudnn_normalize,
        .normalize_batch_backward = clr_cudnn_normalize_backward,
    };
    gpu->staged = clr_device_arena(context, &gpu->device);
    return &gpu->device;
}

const clr_cuda_plugin clr_cuda = {CLR_DEVICE_INTERFACE, clr_load_nvidia_libraries, open_gpu, clr_gpu_refusal,
                                  clr_gpu_most_workspace};
