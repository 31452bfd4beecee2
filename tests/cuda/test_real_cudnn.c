/* The plug-in's planning of convolutions, on the real cuDNN. From 9.8 on, that can rank its algorithms for a
 * GPU that is only described to it, here an H100. Nothing is computed. */
#include "support/support.h"

#include "devices/cuda/cudnn/calls.h"
#include "standin/libraries.h"

#include <dlfcn.h>
#include <stdio.h>

enum { SKIPPED = 77, FIRST_WITHOUT_GPU = 90800 };

extern clr_cudnn_functions real_cudnn; /* what loading.c calls clr_cudnn */
static clr_cudnn_functions standin_cudnn;
static cudnnBackendDescriptor_t h100, latest_choice;
static int executions, on_tensor_cores;

/* Another version may want other fields. */
static bool describe_h100(void)
{
    static const char json[] =
        "{\"deviceVer\":900,\"multiProcessorCount\":132,\"warpSize\":32,\"maxSharedMemoryPerBlock\":49152,"
        "\"maxSharedMemoryPerBlockOptin\":232448,\"oversizedSharedMemoryPerBlock\":0,"
        "\"reservedSharedMemoryPerBlock\":1024,\"maxRegistersPerSM\":65536,\"maxCtasPerSM\":32,"
        "\"maxThreadsPerBlock\":1024,\"maxThreadsPerSM\":2048,\"regsPerBlock\":65536,"
        "\"totalGlobalMem\":85000000000,\"smClockRateKHz\":1980000,\"l2CacheSize\":52428800,"
        "\"maxBlockSize\":[1024,1024,64],\"memClockRateKHz\":2619000,\"maxGridSize\":[2147483647,65535,65535]"
        ","
        "\"supportCoopLaunch\":1,\"pciDeviceId\":0,\"isTccDriver\":0,\"cudaDeviceId\":0,\"driverVer\":13000,"
        "\"memoryBusWidth\":5120,\"deviceName\":\"NVIDIA H100\"}";
    return !real_cudnn.cudnnBackendCreateDescriptor(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, &h100) &&
           !real_cudnn.cudnnBackendSetAttribute(h100, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION,
                                                CUDNN_TYPE_CHAR, sizeof json - 1, json) &&
           !real_cudnn.cudnnBackendFinalize(h100);
}

/* One value of one attribute is changed, at the `skipped` + 1-th time that it is set. */
typedef struct {
    cudnnBackendAttributeName_t name;
    int skipped, index;
    int64_t value;
} change;

static change spoiling;
static bool is_real;

static cudnnStatus_t set(cudnnBackendDescriptor_t target, cudnnBackendAttributeName_t name,
                         cudnnBackendAttributeType_t type, int64_t count, const void *values)
{
    int64_t changed[CUDNN_DIM_MAX] = {0};
    if (name == spoiling.name && spoiling.skipped-- == 0) {
        values = memcpy(changed, values, type == CUDNN_TYPE_INT64 ? (size_t)count * sizeof *changed : 0);
        changed[spoiling.index] = spoiling.value;
    }
    if (!is_real)
        return cudnnBackendSetAttribute(target, name, type, count, values);
    if (type == CUDNN_TYPE_HANDLE) /* the description takes its place */
        return CUDNN_STATUS_SUCCESS;
    if (name == CUDNN_ATTR_ENGINEHEUR_MODE)
        assert_false(real_cudnn.cudnnBackendSetAttribute(target, CUDNN_ATTR_ENGINEHEUR_DEVICEPROP,
                                                         CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &h100));
    if (name == CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG)
        latest_choice = *(const cudnnBackendDescriptor_t *)values;
    return real_cudnn.cudnnBackendSetAttribute(target, name, type, count, values);
}

static bool uses_tensor_cores(cudnnBackendDescriptor_t choice)
{
    cudnnBackendDescriptor_t engine;
    cudnnBackendNumericalNote_t notes[CUDNN_NUMERICAL_NOTE_TYPE_COUNT];
    int64_t count = 0;
    assert_false(real_cudnn.cudnnBackendCreateDescriptor(CUDNN_BACKEND_ENGINE_DESCRIPTOR, &engine));
    assert_false(real_cudnn.cudnnBackendGetAttribute(choice, CUDNN_ATTR_ENGINECFG_ENGINE,
                                                     CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &count, &engine));
    assert_false(real_cudnn.cudnnBackendGetAttribute(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                                                     CUDNN_TYPE_NUMERICAL_NOTE, CLR_COUNT(notes), &count,
                                                     notes));
    real_cudnn.cudnnBackendDestroyDescriptor(engine);
    while (count > 0 && notes[count - 1] != CUDNN_NUMERICAL_NOTE_TENSOR_CORE)
        count--;
    return count > 0;
}

/* Only a plan's trial is counted. */
static cudnnStatus_t execute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan,
                             cudnnBackendDescriptor_t pack)
{
    (void)handle, (void)plan, (void)pack;
    executions += latest_choice || !is_real;
    on_tensor_cores += latest_choice && uses_tensor_cores(latest_choice);
    latest_choice = NULL;
    return CUDNN_STATUS_SUCCESS;
}

static void use_cudnn(bool real)
{
    is_real = real;
    clr_cudnn = real ? real_cudnn : standin_cudnn;
    clr_cudnn.cudnnCreate = cudnnCreate;
    clr_cudnn.cudnnDestroy = cudnnDestroy;
    clr_cudnn.cudnnSetStream = cudnnSetStream;
    clr_cudnn.cudnnBackendSetAttribute = set;
    clr_cudnn.cudnnBackendExecute = execute;
    executions = on_tensor_cores = 0;
}

typedef struct {
    int examples, in[CLR_AXES], channels, filters, groups, kernel, stride, padding, dilation;
} shape;

typedef struct {
    clr_context *context;
    clr_precision precision;
    shape shape;
    int results;
} attempt;

/* Plans the convolution's first `results` of three, in the order of cuDNN's tensors. */
static void plan(void *argument)
{
    const attempt *a = argument;
    shape s = a->shape;
    clr_convolution problem = {
        0, s.examples, {.channels = s.channels, .filters = s.filters, .groups = s.groups}};
    for (int i = 0; i < CLR_AXES; i++)
        problem.window.axes[i] =
            s.in[i] == 1
                ? (clr_window_axis){1, 1, 1, 1, 0, 1}
                : (clr_window_axis){
                      s.in[i],   (s.in[i] + 2 * s.padding - s.dilation * (s.kernel - 1) - 1) / s.stride + 1,
                      s.kernel,  s.stride,
                      s.padding, s.dilation};
    clr_gpu *gpu = (clr_gpu *)clr_cuda.open(a->context, (clr_cuda_options){.precision = a->precision});
    char *memory = gpu->lane_sums;
    for (; problem.result < a->results; problem.result++)
        clr_cudnn_convolve(gpu, &problem, (void *[]){memory, memory + 256, memory + 512},
                           CLR_CUDNN_BASE_WORKSPACE);
}

static int count_plans(clr_context *context, attempt a)
{
    executions = on_tensor_cores = 0;
    a.context = clr_context_child(context);
    clr_try(context, plan, &a);
    clr_context_free(a.context);
    return executions;
}

static void every_kind_of_convolution_has_a_plan_at_each_precision(clr_context *context)
{
    static const shape resnets[] = {{20, {1, 32, 32}, 20, 20, 1, 3, 1, 1, 1},
                                    {20, {1, 8, 8}, 80, 160, 1, 3, 2, 1, 1},
                                    {32, {1, 16, 16}, 64, 64, 1, 3, 1, 1, 1},
                                    {32, {1, 16, 16}, 64, 128, 1, 1, 2, 0, 1}};
    static const shape others[] = {
        {8, {1, 32, 32}, 3, 64, 1, 7, 2, 3, 1}, {2, {1, 1, 45}, 4, 8, 1, 5, 2, 2, 1},
        {2, {5, 4, 6}, 5, 17, 1, 3, 2, 1, 1},   {2, {1, 11, 10}, 6, 34, 2, 3, 3, 2, 2},
        {2, {1, 9, 9}, 35, 35, 35, 3, 1, 1, 1}, {2, {6, 6, 6}, 4, 8, 4, 3, 1, 2, 2},
        {1, {1, 2, 2}, 4, 9, 1, 1, 1, 2, 1},    {3, {1, 24, 31}, 1, 1, 1, 2, 1, 0, 1}};
    use_cudnn(true);
    for (clr_precision precision = 0; precision < CLR_PRECISIONS; precision++) {
        for (int i = 0; i < CLR_COUNT(resnets); i++) {
            assert_int_equal(count_plans(context, (attempt){NULL, precision, resnets[i], 3}), 3);
            /* With TF32, some versions rank a plain algorithm first for a small shape. */
            assert_in_range(on_tensor_cores,
                            precision == CLR_BF16   ? 3
                            : precision == CLR_TF32 ? 2
                                                    : 0,
                            precision == CLR_SINGLE ? 0 : 3);
        }
        for (int i = 0; i < CLR_COUNT(others); i++)
            assert_int_equal(count_plans(context, (attempt){NULL, precision, others[i], 3}), 3);
    }
}

static void the_stand_in_refuses_what_cudnn_refuses(clr_context *context)
{
    enum { X, W, Y };
    static const change changes[] = {{0},
                                     {CUDNN_ATTR_TENSOR_DIMENSIONS, Y, 0, 3},
                                     {CUDNN_ATTR_TENSOR_DIMENSIONS, X, 0, 0},
                                     {CUDNN_ATTR_TENSOR_DIMENSIONS, W, 0, 7},
                                     {CUDNN_ATTR_TENSOR_STRIDES, X, 1, -1},
                                     {CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, X, 0, 0},
                                     {CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, X, 0, 2},
                                     {CUDNN_ATTR_TENSOR_DATA_TYPE, W, 0, CUDNN_DATA_BFLOAT16},
                                     {CUDNN_ATTR_CONVOLUTION_COMP_TYPE, 0, 0, CUDNN_DATA_BFLOAT16},
                                     {CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, 0, 0, 3},
                                     {CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, 0, 0, -1},
                                     {CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, 0, 1, 4},
                                     {CUDNN_ATTR_CONVOLUTION_DILATIONS, 0, 0, 0},
                                     {CUDNN_ATTR_CONVOLUTION_DILATIONS, 0, 0, 2},
                                     {CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, 0, 1, 0},
                                     {CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, 0, 1, 2}};
    int differences = 0;
    for (int real = 0; real < 2; real++) {
        use_cudnn(real);
        for (int i = 0; i < CLR_COUNT(changes); i++) {
            spoiling = changes[i];
            int plans =
                count_plans(context, (attempt){NULL, CLR_SINGLE, {2, {1, 6, 6}, 8, 8, 1, 3, 1, 1, 1}, 1});
            differences += plans != (i == 0);
            if (plans != (i == 0))
                print_error("with change %d, %s has %d plans\n", i, real ? "cuDNN" : "the stand-in", plans);
        }
    }
    assert_int_equal(differences, 0);
}

static void load(void *context)
{
    const char *absence = clr_load_cudnn(context);
    if (absence)
        clr_fail(context, CLR_UNAVAILABLE, "%s", absence);
    /* Later versions link this part to the driver, and end the process without one. */
    Dl_info found;
    dladdr(*(void **)&real_cudnn.cudnnCreate, &found);
    const char *part = clr_format(context, "%.*s/libcudnn_engines_runtime_compiled.so.9",
                                  (int)(strrchr(found.dli_fname, '/') - found.dli_fname), found.dli_fname);
    if (real_cudnn.cudnnGetVersion() < FIRST_WITHOUT_GPU || !dlopen(part, RTLD_LAZY) || !describe_h100())
        clr_fail(context, CLR_UNAVAILABLE, "%s cannot plan without a GPU", found.dli_fname);
}

int main(void)
{
    clr_context *context = clr_context_new();
    clr_status status = clr_try(context, load, context);
    if (status == CLR_OK)
        printf("cuDNN %zu\n", real_cudnn.cudnnGetVersion());
    else
        puts(clr_error(context));
    clr_context_free(context);
    if (status != CLR_OK)
        return SKIPPED;
    standin_cudnn = clr_cudnn;
    const struct CMUnitTest tests[] = {TEST(every_kind_of_convolution_has_a_plan_at_each_precision),
                                       TEST(the_stand_in_refuses_what_cudnn_refuses)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
