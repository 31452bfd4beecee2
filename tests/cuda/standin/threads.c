/* Runs a kernel's threads in shuffled order, and checks each of their loads and stores. */
#include "standin/standin.h"

#include <setjmp.h>

#define SEVERAL_READERS (1U << 31)

static struct {
    standin_position position;
    uint32_t first, current; /* this launch's first thread and the running one, numbered over all launches */
    const standin_work *work;
    uintptr_t stack;
    jmp_buf stop;
} launch = {.current = STANDIN_FIRST_THREAD};

standin_position standin_here(void)
{
    return launch.position;
}

static _Noreturn void stop(const char *what)
{
    const void *function = launch.work->kernel.function;
    launch.work = NULL; /* the list of kernels is instrumented too */
    int kernel = 0;
    while (clr_kernel_function(kernel) != function)
        kernel++;
#define NAME(name, taped) #name,
    standin_violate(
        "the kernel %s %s", (const char *[]) { CLR_KERNELS(NAME) }[kernel], what);
    longjmp(launch.stop, 1);
}

static void touch_word(standin_word *word, bool store)
{
    uint32_t reader = word->reader & ~SEVERAL_READERS;
    if (word->writer == STANDIN_UNALLOCATED)
        stop("goes outside its allocation");
    if (word->writer >= launch.first && word->writer != launch.current)
        stop(store ? "has two writers of one output" : "reads what another of its threads writes");
    bool read_by_another = reader >= launch.first && word->reader != launch.current;
    if (store && read_by_another)
        stop("writes what another of its threads reads");
    if (store)
        word->writer = launch.current;
    else
        word->reader = launch.current | (read_by_another ? SEVERAL_READERS : 0);
}

/* Inlined, so that `bytes` is a constant in each hook. */
static inline __attribute__((always_inline)) void touch(const void *memory, size_t bytes, bool store)
{
    uintptr_t address = (uintptr_t)memory, offset = address - (uintptr_t)standin_memory;
    if (offset < STANDIN_SPAN) {
        if (bytes <= 8 && offset % bytes != 0)
            stop("makes a misaligned access");
        for (size_t word = offset / 4; word <= (offset + bytes - 1) / 4; word++)
            touch_word(&standin_words[word], store);
    } else if (launch.work && (address >= launch.stack || address < (uintptr_t)__builtin_frame_address(0))) {
        stop("touches the host's memory");
    }
}

/* What -fsanitize=thread calls. */
// NOLINTBEGIN(clang-diagnostic-reserved-identifier)
#define HOOK(name, parameters, action) \
    void __tsan_##name parameters;     \
    void __tsan_##name parameters      \
    {                                  \
        action;                        \
    }
#define ACCESS_HOOKS(bytes)                                                  \
    HOOK(read##bytes, (void *memory), touch(memory, bytes, false))           \
    HOOK(write##bytes, (void *memory), touch(memory, bytes, true))           \
    HOOK(unaligned_read##bytes, (void *memory), touch(memory, bytes, false)) \
    HOOK(unaligned_write##bytes, (void *memory), touch(memory, bytes, true))
ACCESS_HOOKS(1)
ACCESS_HOOKS(4)
ACCESS_HOOKS(8)
ACCESS_HOOKS(16)
HOOK(read_range, (void *memory, size_t bytes), touch(memory, bytes, false))
HOOK(write_range, (void *memory, size_t bytes), touch(memory, bytes, true))
HOOK(func_entry, (void *caller), (void)caller)
HOOK(func_exit, (void), (void)0)
HOOK(init, (void), (void)0)
// NOLINTEND(clang-diagnostic-reserved-identifier)

/* Not inlined, so that a kernel's own variables and arguments are all that lies below this frame. */
static __attribute__((noinline)) void run_threads(const standin_work *work)
{
    const uint64_t prime = 2654435761; /* above any count, so its multiples visit every thread */
    uint64_t count = (uint64_t)work->kernel.blocks * work->kernel.threads;
    void (*kernel)(clr_kernel_args) = NULL;
    *(const void **)&kernel = work->kernel.function;
    launch.stack = (uintptr_t)__builtin_frame_address(0);
    launch.first = launch.current + 1;
    for (uint64_t i = 0; i < count; i++) {
        unsigned thread = (unsigned)((i * prime + launch.first) % count), size = work->kernel.threads;
        launch.position = (standin_position){{thread / size, 0, 0}, {size, 1, 1}, {thread % size, 0, 0}};
        launch.current++;
        kernel(work->kernel.args);
    }
}

static void run_kernel(const standin_work *work)
{
    launch.work = work;
    if (setjmp(launch.stop) == 0)
        run_threads(work);
    launch.work = NULL;
}

cudaError_t cudaLaunchKernel(const void *func, dim3 gridDim, dim3 blockDim, void **args, size_t sharedMem,
                             cudaStream_t stream)
{
    STANDIN_ENTER();
    if (gridDim.x < 1 || gridDim.x > INT32_MAX || blockDim.x < 1 || blockDim.x > 1024)
        return standin_violate("a launch of %u blocks of %u threads", gridDim.x, blockDim.x);
    if (gridDim.y != 1 || gridDim.z != 1 || blockDim.y != 1 || blockDim.z != 1 || sharedMem != 0)
        return standin_violate("the stand-in has one dimension and no shared memory");
    standin.counts.launches++;
    return standin_enqueue(stream, (standin_work){run_kernel, .kernel = {func, gridDim.x, blockDim.x,
                                                                         *(clr_kernel_args *)args[0]}});
}
