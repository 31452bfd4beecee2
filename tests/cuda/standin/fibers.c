/* Threads that take turns. A fiber runs one after another on its stack, and only a thread that sleeps needs a
 * further fiber. swapcontext would cost two system calls a turn, so contexts only start fibers, and the
 * compiler's own jumps switch between them. */
#include "standin/standin.h"
#include "standin/threads.h"

#include <string.h>
#include <ucontext.h>

typedef struct {
    void *resume[5];
    char *stack;
} fiber;

char *standin_stack;
static _Alignas(64) char stacks[CLR_MOST_THREADS][STANDIN_STACK_BYTES];
static fiber host, fibers[CLR_MOST_THREADS], *running = &host;
static fiber *idle[CLR_MOST_THREADS], *fiber_of[CLR_MOST_THREADS]; /* the second while a thread lives */
static int made, idle_count;

static void (*thread_body)(int thread);
static int ready[CLR_MOST_THREADS], ready_count, unfinished;

static __attribute__((noinline)) _Noreturn void resume(fiber *next)
{
    running = next;
    standin_stack = next->stack;
    __builtin_longjmp(next->resume, 1);
}

static void run_new_threads(void)
{
    for (;;) {
        while (ready_count > 0 && !fiber_of[ready[ready_count - 1]]) {
            int thread = ready[--ready_count];
            fiber_of[thread] = running;
            thread_body(thread);
            fiber_of[thread] = NULL;
            unfinished--;
        }
        idle[idle_count++] = running;
        standin_sleep();
    }
}

static __attribute__((noinline)) void start_fiber(void)
{
    static ucontext_t start;
    running = &fibers[made];
    standin_stack = running->stack = stacks[made++];
    getcontext(&start);
    start.uc_stack = (stack_t){.ss_sp = standin_stack, .ss_size = STANDIN_STACK_BYTES};
    makecontext(&start, run_new_threads, 0);
    setcontext(&start);
}

__attribute__((noinline)) void standin_sleep(void)
{
    if (__builtin_setjmp(running->resume))
        return;
    if (ready_count == 0)
        resume(&host);
    if (fiber_of[ready[ready_count - 1]])
        resume(fiber_of[ready[--ready_count]]);
    if (idle_count > 0)
        resume(idle[--idle_count]);
    start_fiber();
}

void standin_wake(int thread)
{
    ready[ready_count++] = thread;
}

void standin_abandon(void)
{
    resume(&host);
}

bool standin_run_together(void (*body)(int thread), const int *order, int count)
{
    thread_body = body;
    memcpy(ready, order, (size_t)count * sizeof *order);
    ready_count = unfinished = count;
    standin_sleep();
    if (unfinished > 0) {
        made = idle_count = 0;
        memset(fiber_of, 0, sizeof fiber_of);
    }
    return unfinished == 0;
}
