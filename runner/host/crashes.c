/* The handler takes nothing from the heap, which may be what broke: libbacktrace maps its own memory. */
#include "host/crashes.h"

#include <backtrace.h>
#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <signal.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_CALLS = 24, MOST_SECONDS = 30 };

static const int crash_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP};

/* A signal handler can reach nothing but globals. */
static struct {
    const clr_context *context;
    clr_crash *crash;
    struct sigaction earlier[NSIG];
    uintptr_t stack_top, stack_reach;
    int crashed_threads;
    _Alignas(16) char handler_stack[1 << 18]; /* the thread's own may be full */
} watch;

/* Adds as much as fits. */
#define APPEND(array, ...) snprintf((array) + strlen(array), sizeof(array) - strlen(array), __VA_ARGS__)

typedef struct {
    struct backtrace_state *state;
    int calls;
    Dl_info library;   /* of the call in hand */
    bool has_line;     /* likewise */
    size_t module_end; /* of the text, after the last call in a module */
} walk;

static Dl_info library_at(uintptr_t address)
{
    Dl_info library;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return dladdr((void *)address, &library) ? library : (Dl_info){.dli_fname = "an unknown place"};
}

static bool is_module(const Dl_info *library)
{
    const uintptr_t others[] = {(uintptr_t)crash_signals, (uintptr_t)gnu_get_libc_version(),
                                getauxval(AT_PHDR)};
    for (int i = 0; i < CLR_COUNT(others); i++)
        if (library_at(others[i]).dli_fbase == library->dli_fbase)
            return false;
    return true;
}

/* Whatever cannot be read is left out of the backtrace. */
static void ignore_error(void *data, const char *message, int number)
{
    (void)data, (void)message, (void)number;
}

/* Once for the call, and once for each function that was inlined there. */
static int add_line(void *data, uintptr_t address, const char *file, int line, const char *function)
{
    (void)address;
    walk *w = data;
    clr_crash *crash = watch.crash;
    if (!file)
        return 0;
    w->has_line = true;
    APPEND(crash->calls, "\n    %s at %s:%d", function ? function : "?", file, line);
    if (!is_module(&w->library))
        return 0;
    w->module_end = strlen(crash->calls);
    if (!*crash->place)
        APPEND(crash->place, " at %s:%d", file, line);
    return 0;
}

static void add_symbol(void *data, uintptr_t address, const char *name, uintptr_t start, uintptr_t size)
{
    (void)address, (void)start, (void)size;
    APPEND(watch.crash->calls, "\n    %s in %s", name ? name : "?",
           basename(((walk *)data)->library.dli_fname));
}

static int add_call(void *data, uintptr_t address)
{
    walk *w = data;
    if (w->calls++ == MOST_CALLS) {
        APPEND(watch.crash->calls, "\n    ...");
        return 1;
    }
    w->library = library_at(address);
    w->has_line = false;
    backtrace_pcinfo(w->state, address, add_line, ignore_error, w);
    if (!w->has_line)
        backtrace_syminfo(w->state, address, add_symbol, ignore_error, w);
    return 0;
}

static const char *remark_on(const siginfo_t *signal)
{
    enum { NEVER_MAPPED = 1 << 16 };
    uintptr_t address = (uintptr_t)signal->si_addr;
    if (signal->si_signo != SIGSEGV || (signal->si_code != SEGV_MAPERR && signal->si_code != SEGV_ACCERR))
        return "";
    if (address < NEVER_MAPPED)
        return ", through a NULL pointer";
    bool below_stack = signal->si_code == SEGV_MAPERR && watch.stack_top - address < watch.stack_reach;
    return below_stack ? ", as the stack overflowed" : "";
}

static void report(int number, siginfo_t *signal, void *registers)
{
    (void)registers;
    if (__atomic_fetch_add(&watch.crashed_threads, 1, __ATOMIC_SEQ_CST) > 0)
        sleep(MOST_SECONDS); /* the first ends the process */
    alarm(MOST_SECONDS);     /* another thread may hold the loader's lock for ever */
    clr_crash *crash = watch.crash;
    const char *hook = NULL, *owner = clr_noted_hook(watch.context, &hook);
    crash->signal = number;
    if (owner)
        APPEND(crash->hook, "%.200s, in `%s`: ", owner, hook);
    APPEND(crash->remark, "%s", remark_on(signal));
    walk w = {.state = backtrace_create_state(NULL, false, ignore_error, NULL)};
    if (w.state) /* past this function and the signal's own frame */
        backtrace_simple(w.state, 2, add_call, ignore_error, &w);
    if (w.module_end) /* what called the module is always clrun's loop */
        crash->calls[w.module_end] = '\0';
    for (int i = 0; i < CLR_COUNT(crash_signals); i++)
        sigaction(crash_signals[i], &watch.earlier[crash_signals[i]], NULL);
    /* A fault comes again when its instruction does. A trap, and a signal that was sent, would not. */
    if (signal->si_code <= 0 || number == SIGTRAP)
        raise(number);
}

void clr_catch_crashes(const clr_context *context, clr_crash *crash)
{
    enum {
        LEAST_REACH = 120 << 20,
        GUARD = 1 << 20
    }; /* Linux maps nothing within 128 MB of the stack's top */
    struct rlimit stack = {0};
    getrlimit(RLIMIT_STACK, &stack);
    watch.stack_top = (uintptr_t)__builtin_frame_address(0);
    watch.stack_reach =
        stack.rlim_cur == RLIM_INFINITY ? LEAST_REACH : CLR_MAX(LEAST_REACH, stack.rlim_cur + GUARD);
    bool is_caught = watch.crash; /* as in a child's child */
    watch.context = context;
    watch.crash = crash;
    if (is_caught)
        return;
    sigaltstack(&(stack_t){.ss_sp = watch.handler_stack, .ss_size = sizeof watch.handler_stack}, NULL);
    /* All are blocked in the handler, so that a crash there ends the process, with the report as far as it
     * got. */
    struct sigaction action = {.sa_sigaction = report, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (int i = 0; i < CLR_COUNT(crash_signals); i++)
        sigaddset(&action.sa_mask, crash_signals[i]);
    for (int i = 0; i < CLR_COUNT(crash_signals); i++)
        sigaction(crash_signals[i], &action, &watch.earlier[crash_signals[i]]);
}

const char *clr_crash_cause(clr_context *context, const clr_crash *crash, int status)
{
    if (!crash->signal && !WIFSIGNALED(status))
        return NULL;
    return clr_format(context, "%sit crashed%s: %s%s", crash->hook, crash->place,
                      strsignal(crash->signal ? crash->signal : WTERMSIG(status)), crash->remark);
}
