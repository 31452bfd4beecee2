/* Launches, barriers and shuffles. Blocks run one at a time, and both they and their threads start in
 * shuffled order. */
#include "standin/threads.h"
#include "standin/standin.h"

typedef struct {
    unsigned mask, source;
    uint64_t given, taken;
} shuffle;

static struct {
    const standin_work *work;
    uint3 block, places[CLR_MOST_THREADS];
    int threads, running;
    int at_barrier[CLR_MOST_THREADS], arrivals, barrier_line;
    unsigned shuffling[CLR_MOST_THREADS / CLR_WARP]; /* each warp's lanes that wait in a shuffle */
    shuffle shuffles[CLR_MOST_THREADS];
    const char *fault;
    bool in_shared_memory;
} launch;

dim3 standin_grid_size(void)
{
    return launch.work->kernel.blocks;
}

dim3 standin_block_size(void)
{
    return launch.work->kernel.threads;
}

uint3 standin_block(void)
{
    return launch.block;
}

uint3 standin_thread(void)
{
    return launch.places[launch.running];
}

void standin_stop(const char *what, bool in_shared_memory)
{
    launch.fault = what;
    launch.in_shared_memory = in_shared_memory;
    standin_abandon();
}

static void go_on_as(int thread)
{
    launch.running = thread;
    standin_now.thread = standin_now.phase + (uint32_t)thread;
}

/* The last to come wakes the others. */
void standin_barrier(int line)
{
    int self = launch.running;
    if (launch.arrivals > 0 && line != launch.barrier_line)
        standin_stop("has threads of one block at different barriers", false);
    launch.barrier_line = line;
    if (launch.arrivals + 1 < launch.threads) {
        launch.at_barrier[launch.arrivals++] = self;
        standin_sleep();
    } else {
        standin_now.phase += (uint32_t)launch.threads;
        while (launch.arrivals > 0)
            standin_wake(launch.at_barrier[--launch.arrivals]);
    }
    go_on_as(self);
}

/* As on a GPU, it orders no loads or stores. */
uint64_t standin_shuffle_xor(unsigned mask, uint64_t value, int apart)
{
    int self = launch.running, lane = self % CLR_WARP;
    shuffle *lanes = &launch.shuffles[self - lane];
    unsigned *waiting = &launch.shuffling[self / CLR_WARP], source = (unsigned)(lane ^ apart);
    if (!(mask >> lane & 1))
        standin_stop("shuffles with a mask that lacks the lane itself", false);
    if (source >= CLR_WARP || !(mask >> source & 1))
        standin_stop("shuffles from a lane outside the mask", false);
    lanes[lane] = (shuffle){mask, source, value, 0};
    *waiting |= 1U << lane;
    if ((*waiting & mask) != mask) {
        standin_sleep();
        go_on_as(self);
        return lanes[lane].taken;
    }
    *waiting &= ~mask;
    for (unsigned left = mask; left; left &= left - 1) {
        int other = __builtin_ctz(left);
        if (lanes[other].mask != mask)
            standin_stop("shuffles with masks that differ", false);
        lanes[other].taken = lanes[lanes[other].source].given;
        if (other != lane)
            standin_wake(self - lane + other);
    }
    return lanes[lane].taken;
}

static void run_thread(int thread)
{
    void (*kernel)(clr_kernel_args) = NULL;
    *(const void **)&kernel = launch.work->kernel.function;
    go_on_as(thread);
    kernel(launch.work->kernel.args);
}

/* A prime above any count visits every place. */
static unsigned shuffled(uint64_t i, uint64_t count)
{
    return (unsigned)((i * 2654435761 + standin_now.launch / 7) % count);
}

const char *standin_kernel_name(int kernel)
{
#define NAME(name) #name,
#define NAME_OF_ITEM(name, taped) #name,
    static const char *const names[] = {CLR_ALL_KERNELS(NAME_OF_ITEM, NAME, NAME) "of a test"};
    return names[kernel];
}

static int kernel_number(const void *function)
{
    int kernel = 0;
    while (kernel < CLR_KERNEL_COUNT && clr_kernel_function(kernel) != function)
        kernel++;
    return kernel;
}

/* Threads that are asleep at the end, with no other fault, waited for one that did not come. */
static void report(void)
{
    unsigned shuffling = 0;
    for (int warp = 0; warp < CLR_COUNT(launch.shuffling); warp++) {
        shuffling |= launch.shuffling[warp];
        launch.shuffling[warp] = 0;
    }
    const char *fault = launch.fault ? launch.fault
                        : shuffling  ? "shuffles with a lane that has exited or never comes"
                                     : "has a barrier that not all of its block reach";
    standin_violate("the kernel %s %s%s", standin_kernel_name(kernel_number(launch.work->kernel.function)),
                    fault, launch.in_shared_memory ? ", in shared memory" : "");
    launch.fault = NULL;
    launch.in_shared_memory = false;
    launch.arrivals = 0;
}

static void run_kernel(const standin_work *work)
{
    dim3 blocks = work->kernel.blocks, threads = work->kernel.threads;
    int order[CLR_MOST_THREADS];
    launch.work = work;
    launch.threads = (int)(threads.x * threads.y);
    standin_start_numbering(work->kernel.shared_bytes);
    for (unsigned i = 0; i < threads.x * threads.y; i++) {
        launch.places[i] = (uint3){i % threads.x, i / threads.x, 0};
        order[i] = (int)shuffled(i, (uint64_t)launch.threads);
    }
    bool ended = true;
    for (uint64_t i = 0, count = (uint64_t)blocks.x * blocks.y; ended && i < count; i++) {
        unsigned block = shuffled(i, count);
        launch.block = (uint3){block % blocks.x, block / blocks.x, 0};
        standin_now.block = standin_now.phase += (uint32_t)launch.threads;
        ended = standin_run_together(run_thread, order, launch.threads);
    }
    standin_now.in_kernel = false; /* the list of kernels is instrumented too */
    if (!ended)
        report();
}

static bool is_within(uint64_t count, uint64_t most)
{
    return count >= 1 && count <= most;
}

cudaError_t cudaLaunchKernel(const void *func, dim3 gridDim, dim3 blockDim, void **args, size_t sharedMem,
                             cudaStream_t stream)
{
    STANDIN_ENTER();
    if (!is_within(gridDim.x, INT32_MAX) || !is_within(gridDim.y, UINT16_MAX) ||
        !is_within((uint64_t)blockDim.x * blockDim.y, CLR_MOST_THREADS) ||
        sharedMem > STANDIN_MOST_SHARED_BYTES)
        return standin_violate(
            "a launch of %u x %u blocks of %u x %u threads and %zu shared bytes is past CUDA's limits",
            gridDim.x, gridDim.y, blockDim.x, blockDim.y, sharedMem);
    if (gridDim.z != 1 || blockDim.z != 1)
        return standin_violate("the stand-in has only two dimensions");
    standin.counts.launches++;
    standin.ran[kernel_number(func)] = true;
    return standin_enqueue(
        stream, (standin_work){run_kernel, standin_kernel_name(kernel_number(func)),
                               .kernel = {func, gridDim, blockDim, sharedMem, *(clr_kernel_args *)args[0]}});
}
