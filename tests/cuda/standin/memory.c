/* Device memory, which is mapped only while work runs, and pinned memory. */
#include "standin/standin.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { MOST_BLOCKS = 1024, ALIGNMENT = 256, HUGE_PAGE = 2 << 20 };
#define LOGGED_SPAN (16 * STANDIN_SPAN) /* of the addresses that are given out while nothing runs */

typedef struct {
    char *start;
    size_t bytes;
} block;

typedef struct {
    block items[MOST_BLOCKS];
    int count;
} block_list;

char *standin_memory;
standin_word *standin_words;
static block_list on_device, pinned;
static size_t top; /* addresses are not used again while any block lives, so a stale one is noticed */

static block *find(block_list *list, const void *memory, size_t bytes)
{
    for (block *b = list->items; b < list->items + list->count; b++)
        if ((uintptr_t)memory - (uintptr_t)b->start < b->bytes &&
            bytes <= b->bytes - ((uintptr_t)memory - (uintptr_t)b->start))
            return b;
    return NULL;
}

bool standin_on_device(const void *memory, size_t bytes)
{
    return find(&on_device, memory, bytes);
}

bool standin_is_pinned(const void *memory, size_t bytes)
{
    return find(&pinned, memory, bytes);
}

void standin_open_memory(bool open)
{
    size_t bytes = CLR_CEIL_DIV(top, HUGE_PAGE) * HUGE_PAGE;
    if (top > 0 && !standin.only_logs &&
        mprotect(standin_memory, bytes, open ? PROT_READ | PROT_WRITE : PROT_NONE) != 0)
        abort();
}

static void *reserve(size_t bytes, int protection)
{
    void *memory = mmap(NULL, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        abort();
    return memory;
}

static void mark(block b, uint32_t state)
{
    if (standin.only_logs)
        return;
    standin_word *words = standin_words + (b.start - standin_memory) / 4;
    for (size_t i = 0; i < CLR_CEIL_DIV(b.bytes, 4); i++)
        words[i] = (standin_word){state, state};
}

void standin_forget_threads(void)
{
    madvise(standin_words + STANDIN_UPPER_HALVES, STANDIN_UPPER_HALVES * sizeof *standin_words,
            MADV_DONTNEED);
    for (int i = 0; i < on_device.count; i++)
        mark(on_device.items[i], STANDIN_NO_THREAD);
}

static cudaError_t start_allocation(const char *function)
{
    STANDIN_ENTER();
    standin.counts.allocations++;
    standin_log("%s\n", function);
    return standin_is_capturing() ? standin_violate("%s during a capture", function) : cudaSuccess;
}

cudaError_t cudaMalloc(void **devPtr, size_t size)
{
    cudaError_t status = start_allocation("cudaMalloc");
    if (status != cudaSuccess)
        return status;
    if (!standin_memory) {
        standin_memory = reserve(LOGGED_SPAN, PROT_NONE);
        /* mprotect's time goes by the number of pages. */
        madvise(standin_memory, STANDIN_SPAN, MADV_HUGEPAGE);
        standin_words = reserve(2 * STANDIN_UPPER_HALVES * sizeof *standin_words, PROT_READ | PROT_WRITE);
    }
    top = on_device.count ? top : 0;
    if (size > standin.memory - standin.allocated ||
        top + size > (standin.only_logs ? LOGGED_SPAN : STANDIN_SPAN) / 2 || on_device.count == MOST_BLOCKS)
        return cudaErrorMemoryAllocation;
    block added = on_device.items[on_device.count++] = (block){standin_memory + top + ALIGNMENT, size};
    top += (CLR_CEIL_DIV(size, ALIGNMENT) + 1) * ALIGNMENT;
    mark(added, STANDIN_NO_THREAD);
    standin_open_memory(true);
    *devPtr = memset(added.start, 0xff, standin.only_logs ? 0 : size);
    standin_open_memory(false);
    standin.allocated += size;
    standin.resources++;
    return cudaSuccess;
}

/* A release that is made to fail still takes effect, as its caller could do nothing more. */
static block release(block_list *list, void *memory, const char *function)
{
    block *found = find(list, memory, 1), released = {0};
    if (!found || found->start != memory) {
        standin_violate("%s of an address that it did not give", function);
        return released;
    }
    if (standin_is_capturing() || standin_is_busy())
        standin_violate("%s before a wait", function);
    released = *found;
    *found = list->items[--list->count];
    standin.resources--;
    return released;
}

cudaError_t cudaFree(void *devPtr)
{
    block released = release(&on_device, devPtr, "cudaFree");
    if (released.start)
        mark(released, STANDIN_UNALLOCATED);
    standin.allocated -= released.bytes;
    return standin_call();
}

cudaError_t cudaMallocHost(void **ptr, size_t size)
{
    cudaError_t status = start_allocation("cudaMallocHost");
    if (status != cudaSuccess)
        return status;
    *ptr = reserve(size, PROT_READ | PROT_WRITE);
    pinned.items[pinned.count++] = (block){*ptr, size};
    standin.resources++;
    return cudaSuccess;
}

cudaError_t cudaFreeHost(void *ptr)
{
    block released = release(&pinned, ptr, "cudaFreeHost");
    if (released.start)
        munmap(released.start, released.bytes);
    return standin_call();
}

cudaError_t cudaMemGetInfo(size_t *free, size_t *total)
{
    STANDIN_ENTER();
    *total = standin.memory;
    *free = standin.memory - standin.allocated;
    return cudaSuccess;
}
