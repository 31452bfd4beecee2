/* Checks each load and store of a kernel. Two threads may use one word only if both just read it, or if they
 * are of one block and a barrier lies between. */
#include "standin/standin.h"
#include "standin/threads.h"

#include <string.h>

#define SEVERAL_READERS (1U << 31)

standin_moment standin_now;

/* Room at the end tells an index that is too large from an address of the host's. */
enum { SHARED_SPAN = 2 * STANDIN_MOST_SHARED_BYTES };
clr_slot clr_shared[SHARED_SPAN / sizeof(clr_slot)];
static standin_word shared_words[STANDIN_MOST_SHARED_BYTES / 4];

/* A new block has new shared memory, so there only its own threads count. */
static inline bool is_unordered(uint32_t access, bool is_shared)
{
    uint32_t thread = access & ~SEVERAL_READERS;
    if (thread >= standin_now.phase)
        return access != standin_now.thread;
    return !is_shared && thread >= standin_now.launch && thread < standin_now.block;
}

static inline __attribute__((always_inline)) void touch_word(standin_word *word, bool is_upper_half,
                                                             bool store, bool is_shared)
{
    if (is_shared && !store && word->writer < standin_now.block)
        standin_stop("reads a value that its block has not set", true);
    if (!is_shared && word->writer == STANDIN_UNALLOCATED)
        standin_stop("goes outside its allocation", false);
    word += !is_shared && is_upper_half ? STANDIN_UPPER_HALVES : 0;
    if (is_unordered(word->writer, is_shared))
        standin_stop(store ? "has two writers of one output" : "reads what another of its threads writes",
                     is_shared);
    bool read_by_another = is_unordered(word->reader, is_shared);
    if (store && read_by_another)
        standin_stop("writes what another of its threads reads", is_shared);
    if (store)
        word->writer = standin_now.thread;
    else /* a reader in another block must be remembered past this block's barriers */
        word->reader = read_by_another ? word->reader | SEVERAL_READERS : standin_now.thread;
}

static inline __attribute__((always_inline)) void touch_words(standin_word *words, size_t offset,
                                                              size_t bytes, bool store, bool is_shared)
{
    if (bytes <= 8 && offset % bytes != 0)
        standin_stop("makes a misaligned access", is_shared);
    for (size_t word = offset / 4; word <= (offset + bytes - 1) / 4; word++)
        touch_word(&words[word], bytes == 2 && offset % 4 == 2, store, is_shared);
}

/* Inlined, so that `bytes` is a constant in each hook. */
static inline __attribute__((always_inline)) void touch(const void *memory, size_t bytes, bool store)
{
    uintptr_t address = (uintptr_t)memory;
    size_t global = address - (uintptr_t)standin_memory, shared = address - (uintptr_t)clr_shared;
    if (address - (uintptr_t)standin_stack < STANDIN_STACK_BYTES)
        return;
    if (global < STANDIN_SPAN)
        touch_words(standin_words, global, bytes, store, false);
    else if (shared < SHARED_SPAN && shared + bytes <= standin_now.shared_bytes)
        touch_words(shared_words, shared, bytes, store, true);
    else if (shared < SHARED_SPAN)
        standin_stop("goes outside what its launch asked for", true);
    else if (standin_now.in_kernel)
        standin_stop("touches the host's memory", false);
}

void standin_start_numbering(size_t shared_bytes)
{
    uint32_t first = standin_now.phase + CLR_MOST_THREADS;
    if (first > STANDIN_LAST_START) {
        standin_forget_threads();
        memset(shared_words, 0, sizeof shared_words);
        first = STANDIN_FIRST_THREAD;
    }
    standin_now = (standin_moment){first, first, first, first, shared_bytes, true};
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
ACCESS_HOOKS(2)
ACCESS_HOOKS(4)
ACCESS_HOOKS(8)
ACCESS_HOOKS(16)
HOOK(read_range, (void *memory, size_t bytes), touch(memory, bytes, false))
HOOK(write_range, (void *memory, size_t bytes), touch(memory, bytes, true))
HOOK(func_entry, (void *caller), (void)caller)
HOOK(func_exit, (void), (void)0)
HOOK(init, (void), (void)0)
// NOLINTEND(clang-diagnostic-reserved-identifier)
