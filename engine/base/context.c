#include "base/context.h"

#include <limits.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Precedes every allocation. A context's allocations form a ring through its `owned` member. */
typedef struct block {
    _Alignas(max_align_t) struct block *older;
    struct block *newer;
    void (*destroy)(void *);
} block;

typedef struct {
    jmp_buf *handler;
    clr_status status;
    const char *owner, *hook; /* that is running, or NULL */
    char message[CLR_MESSAGE_BYTES];
} failure;

struct clr_context {
    block owned;
    failure *failure;
};

typedef struct {
    clr_context context;
    failure failure;
} root_context;

static void free_owned(void *memory)
{
    clr_context *context = memory;
    while (context->owned.older != &context->owned)
        clr_free(context->owned.older + 1); // NOLINT(clang-analyzer-unix.Malloc): clr_free unlinks it
}

static void start(clr_context *context, failure *shared)
{
    context->owned.older = context->owned.newer = &context->owned;
    context->failure = shared;
}

clr_context *clr_context_new(void)
{
    block *header = calloc(1, sizeof(block) + sizeof(root_context));
    if (!header)
        return NULL;
    *header = (block){.older = header, .newer = header, .destroy = free_owned};
    root_context *root = (root_context *)(header + 1);
    start(&root->context, &root->failure);
    return &root->context;
}

clr_context *clr_context_child(clr_context *parent)
{
    clr_context *child = clr_alloc_resource(parent, sizeof *child, free_owned);
    start(child, parent->failure);
    return child;
}

void clr_context_free(clr_context *context)
{
    clr_free(context);
}

clr_status clr_try(clr_context *context, void (*body)(void *), void *argument)
{
    failure *shared = context->failure;
    jmp_buf *outer = shared->handler;
    jmp_buf handler;
    shared->handler = &handler;
    if (setjmp(handler) == 0) {
        body(argument);
        shared->status = CLR_OK;
    }
    shared->handler = outer;
    return shared->status;
}

void clr_note_hook(clr_context *context, const char *owner, const char *hook)
{
    context->failure->owner = owner;
    context->failure->hook = hook;
}

const char *clr_noted_hook(const clr_context *context, const char **hook)
{
    *hook = context->failure->hook;
    return context->failure->owner;
}

void clr_fail(clr_context *context, clr_status status, const char *format, ...)
{
    char message[CLR_MESSAGE_BYTES];
    const failure *place = context->failure;
    int start = place->owner && status == CLR_FAILED
                    ? snprintf(message, sizeof message, "%.200s, in `%s`: ", place->owner, place->hook)
                    : 0;
    clr_note_hook(context, NULL, NULL);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message + start, sizeof message - (size_t)start, format, arguments);
    va_end(arguments);
    memcpy(context->failure->message, message, strlen(message) + 1);
    context->failure->status = status;
    longjmp(*context->failure->handler, 1);
}

const char *clr_error(const clr_context *context)
{
    return context->failure->message;
}

static _Noreturn void out_of_memory(clr_context *context, size_t count, size_t size)
{
    clr_fail(context, CLR_FAILED, "out of memory: %.0f bytes wanted", (double)count * (double)size);
}

static size_t block_bytes(clr_context *context, size_t count, size_t size)
{
    if (size && count > (PTRDIFF_MAX - sizeof(block)) / size)
        out_of_memory(context, count, size);
    return sizeof(block) + count * size;
}

static void *link_block(block *header)
{
    header->older->newer = header->newer->older = header;
    return header + 1;
}

/* Large arrays fill faster, and are read faster at random, in huge pages. It is advice, and may go unheard.
 */
static void ask_for_huge_pages(char *memory, size_t bytes)
{
    enum { HUGE_PAGE = 2 << 20 };
    size_t lead = -(uintptr_t)memory % HUGE_PAGE;
    if (bytes >= lead + HUGE_PAGE)
        madvise(memory + lead, (bytes - lead) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
}

void *clr_alloc(clr_context *context, size_t count, size_t size)
{
    block *header = calloc(1, block_bytes(context, count, size));
    if (!header)
        out_of_memory(context, count, size);
    ask_for_huge_pages((char *)header, count * size);
    *header = (block){.older = context->owned.older, .newer = &context->owned};
    return link_block(header);
}

void *clr_resize(clr_context *context, void *memory, size_t count, size_t size)
{
    if (!memory)
        return clr_alloc(context, count, size);
    block *header = realloc((block *)memory - 1, block_bytes(context, count, size));
    if (!header)
        out_of_memory(context, count, size);
    return link_block(header);
}

void *clr_reserve(clr_context *context, void *memory, int *capacity, int needed, size_t size)
{
    if (memory && needed <= *capacity)
        return memory;
    int doubled = *capacity > INT_MAX / 2 ? INT_MAX : CLR_MAX(4, 2 * *capacity);
    int grown = CLR_MAX(needed, doubled);
    memory = clr_resize(context, memory, (size_t)grown, size);
    *capacity = grown;
    return memory;
}

void *clr_alloc_resource(clr_context *context, size_t size, void (*destroy)(void *))
{
    block *memory = clr_alloc(context, 1, size);
    memory[-1].destroy = destroy;
    return memory;
}

void clr_free(void *memory)
{
    if (!memory)
        return;
    block *header = (block *)memory - 1;
    if (header->destroy) // NOLINT(clang-analyzer-unix.Malloc): a freed block has left its ring
        header->destroy(memory);
    header->older->newer = header->newer;
    header->newer->older = header->older;
    free(header);
}

char *clr_vformat(clr_context *context, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    size_t size = (size_t)vsnprintf(NULL, 0, format, again) + 1;
    va_end(again);
    char *text = clr_alloc(context, size, 1);
    vsnprintf(text, size, format, arguments);
    return text;
}

char *clr_format(clr_context *context, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = clr_vformat(context, format, arguments);
    va_end(arguments);
    return text;
}
