/* A stack allocator over host or device memory. The same requests after a rewind get the same addresses. */
#ifndef CLR_BASE_ARENA_H
#define CLR_BASE_ARENA_H

#include "base/context.h"

typedef struct {
    int block;
    size_t used;
} clr_arena_mark;

typedef struct {
    char *memory;
    size_t size;
    size_t most_used; /* at any time; the rest was never touched */
} clr_arena_block;

/* Set the first four members and zero the rest. */
typedef struct {
    clr_context *context;
    bool remote;                                  /* its memory is not the host's */
    void *(*allocate)(void *owner, size_t bytes); /* blocks live as long as the owner */
    void *owner;
    clr_arena_block *blocks;
    int block_count, block_capacity;
    clr_arena_mark top;
} clr_arena;

clr_arena clr_host_arena(clr_context *context);
/* Uninitialised memory, at a multiple of 64 bytes (256 if remote) from the start of its block. */
void *clr_arena_take(clr_arena *arena, size_t bytes) __attribute__((returns_nonnull));
/* Whether `memory` lies in one of its blocks. */
bool clr_arena_holds(const clr_arena *arena, const void *memory);
/* Gives back all that was taken since `arena->top` was `mark`. */
void clr_arena_rewind(clr_arena *arena, clr_arena_mark mark);

#endif
