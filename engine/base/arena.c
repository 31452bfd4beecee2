#include "base/arena.h"

#include <stdint.h>

/* Under AddressSanitizer, free arena memory and a guard after each request are poisoned. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
enum { GUARD = 64 };
#else
#define ASAN_POISON_MEMORY_REGION(memory, bytes) ((void)(memory), (void)(bytes))
#define ASAN_UNPOISON_MEMORY_REGION(memory, bytes) ((void)(memory), (void)(bytes))
enum { GUARD = 0 };
#endif

/* A GPU library picks its kernel by alignment, up to 256 bytes. With that much, bits cannot depend on where
 * a tensor lies. */
enum { HOST_ALIGNMENT = 64, REMOTE_ALIGNMENT = 256, SMALLEST_BLOCK = 1 << 20 };

static void *allocate_on_host(void *context, size_t bytes)
{
    return clr_alloc(context, bytes, 1);
}

clr_arena clr_host_arena(clr_context *context)
{
    return (clr_arena){.context = context, .allocate = allocate_on_host, .owner = context};
}

static void add_block(clr_arena *arena, size_t needed)
{
    /* Half again of the largest block, so that slowly growing requests waste a bounded share. */
    size_t last = arena->block_count ? arena->blocks[arena->block_count - 1].size : 0;
    size_t size = CLR_MAX(needed, CLR_MAX(last + last / 2, (size_t)SMALLEST_BLOCK));
    CLR_RESERVE(arena->context, arena->blocks, arena->block_capacity, arena->block_count + 1);
    char *memory = arena->allocate(arena->owner, size);
    if (!arena->remote)
        ASAN_POISON_MEMORY_REGION(memory, size);
    arena->blocks[arena->block_count++] = (clr_arena_block){memory, size, 0};
}

void *clr_arena_take(clr_arena *arena, size_t bytes)
{
    size_t alignment = arena->remote ? REMOTE_ALIGNMENT : HOST_ALIGNMENT;
    size_t padded = (bytes + GUARD + alignment - 1) & -alignment;
    clr_arena_mark *top = &arena->top;
    while (top->block < arena->block_count && arena->blocks[top->block].size - top->used < padded)
        *top = (clr_arena_mark){.block = top->block + 1};
    if (top->block == arena->block_count)
        add_block(arena, padded);
    clr_arena_block *block = &arena->blocks[top->block];
    char *memory = block->memory + top->used;
    top->used += padded;
    block->most_used = CLR_MAX(block->most_used, top->used);
    if (!arena->remote)
        ASAN_UNPOISON_MEMORY_REGION(memory, bytes);
    return memory;
}

bool clr_arena_holds(const clr_arena *arena, const void *memory)
{
    for (const clr_arena_block *b = arena->blocks; b < arena->blocks + arena->block_count; b++)
        if ((uintptr_t)memory - (uintptr_t)b->memory < b->size)
            return true;
    return false;
}

void clr_arena_rewind(clr_arena *arena, clr_arena_mark mark)
{
    for (int i = mark.block; !arena->remote && i <= arena->top.block && i < arena->block_count; i++) {
        size_t from = i == mark.block ? mark.used : 0;
        size_t to = i == arena->top.block ? arena->top.used : arena->blocks[i].size;
        ASAN_POISON_MEMORY_REGION(arena->blocks[i].memory + from, to - from);
    }
    arena->top = mark;
}
