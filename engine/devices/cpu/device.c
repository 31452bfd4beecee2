#include "devices/cpu/cpu.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>

typedef struct {
    const char *name;
    clr_cpu_launcher *launch;
} kernel_set;

#define KERNELS(isa) clr_launch_##isa

/* The `index`-th best that this processor can run; past the last, one with no name. */
static kernel_set usable_set(int index)
{
#if defined(__x86_64__)
    const kernel_set sets[] = {
        {"avx512", KERNELS(avx512)}, {"avx2", KERNELS(avx2)}, {"sse2", KERNELS(baseline)}};
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    index += !avx2 ? 2 : !__builtin_cpu_supports("avx512f");
#elif defined(__aarch64__)
    const kernel_set sets[] = {{"neon", KERNELS(baseline)}};
#else
    const kernel_set sets[] = {{"portable", KERNELS(baseline)}};
#endif
    return index < CLR_COUNT(sets) ? sets[index] : (kernel_set){0};
}

const char *clr_cpu_kernel_set(int index)
{
    return usable_set(index).name;
}

static kernel_set choose_set(clr_context *context, const char *wanted)
{
    kernel_set set;
    for (int i = 0; (set = usable_set(i)).name; i++)
        if (!wanted || strcmp(wanted, set.name) == 0)
            return set;
    clr_fail(context, CLR_BAD_INPUT, "this processor cannot run the %s kernels", wanted);
}

static const char *processor_model(clr_context *context)
{
    char line[256], model[256] = "";
    FILE *info = fopen("/proc/cpuinfo", "r");
    if (!info && errno == ENOMEM)
        clr_fail(context, CLR_FAILED, "out of memory");
    while (info && !*model && fgets(line, sizeof line, info))
        sscanf(line, "model name : %255[^\n]", model);
    if (info)
        fclose(info);
    struct utsname system = {0};
    uname(&system);
    return clr_format(context, "%s%s%s", model, *model ? ", " : "", system.machine);
}

static void *allocate(clr_device *device, size_t bytes)
{
    char *memory = clr_alloc(((clr_cpu *)device)->context, bytes + 63, 1);
    return memory + -(uintptr_t)memory % 64;
}

static const void *share(clr_device *device, const void *host, size_t bytes)
{
    (void)device, (void)bytes;
    return host;
}

static void cache(clr_device *device, const void *host, size_t bytes, const void **copy)
{
    *copy = share(device, host, bytes);
}

static const void *stage(clr_device *device, const void *host, size_t bytes)
{
    return memcpy(clr_arena_take(device->staged, bytes), host, bytes);
}

static void submit(clr_device *device)
{
    (void)device; /* nothing is held back */
}

static void download(clr_device *device, void *host, const void *from, size_t bytes)
{
    (void)device;
    memcpy(host, from, bytes);
}

static void upload(clr_device *device, void *to, const void *host, size_t bytes)
{
    ((clr_cpu *)device)->updated.matrix = NULL;
    memcpy(to, host, bytes);
}

/* It knows only the ops that come between an update and the next forward pass. */
static bool may_change(const clr_updated_matrix *updated, clr_op op, const void *args)
{
    const float *out = op == CLR_OP_sgd       ? ((const clr_sgd_args *)args)->weights
                       : op == CLR_OP_gather  ? ((const clr_gather_args *)args)->out
                       : op == CLR_OP_product ? ((const clr_product_args *)args)->out
                                              : NULL;
    const clr_grid *grid = args;
    return !out ||
           ((uintptr_t)out < (uintptr_t)(updated->matrix + (ptrdiff_t)updated->rows * updated->cols) &&
            (uintptr_t)updated->matrix < (uintptr_t)(out + (ptrdiff_t)grid->rows * grid->cols));
}

static void launch(clr_device *device, clr_op op, const void *args)
{
    clr_cpu *cpu = (clr_cpu *)device;
    if (cpu->updated.matrix && may_change(&cpu->updated, op, args))
        cpu->updated.matrix = NULL;
    cpu->launch(cpu, op, args);
    clr_arena_rewind(&cpu->workspace, (clr_arena_mark){0});
}

clr_device *clr_cpu_device(clr_context *context, clr_cpu_options options)
{
    kernel_set set = choose_set(context, options.kernels);
    const char *core = clr_blas_start(context);
    clr_cpu *cpu = CLR_NEW(context, clr_cpu, 1);
    *cpu = (clr_cpu){
        .device = {.kind = "cpu",
                   .hardware = processor_model(context),
                   .kernels = clr_format(context, "%s, OpenBLAS %s", set.name, core),
                   .staged = &cpu->staged,
                   .allocate = allocate,
                   .share = share,
                   .cache = cache,
                   .stage = stage,
                   .upload = upload,
                   .download = download,
                   .launch = launch,
                   .submit = submit},
        .context = context,
        .threads = CLR_MAX(options.threads, 1),
        .eager = options.eager,
        .launch = set.launch,
    };
    cpu->staged = cpu->workspace = clr_device_arena(context, &cpu->device);
    return &cpu->device;
}
