#include "host/processes.h"

#include "host/crashes.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static void open_pipe(clr_context *context, int ends[2])
{
    fflush(NULL);
    if (pipe2(ends, O_CLOEXEC) != 0)
        clr_fail(context, CLR_FAILED, "cannot start a process: %s", strerror(errno));
}

/* Reads the pipe to its end, keeping what fits, and closes it. Returns the child's status, or -1. */
static int collect(pid_t child, const int ends[2], char *text, size_t size)
{
    close(ends[1]);
    char rest[256];
    size_t length = 0;
    for (ssize_t got = 1; got > 0;) {
        bool fits = length + 1 < size;
        got = read(ends[0], fits ? text + length : rest, fits ? size - 1 - length : sizeof rest);
        length += fits && got > 0 ? (size_t)got : 0;
    }
    if (size > 0)
        text[length] = '\0';
    close(ends[0]);
    int status = 0;
    return child > 0 && waitpid(child, &status, 0) == child ? status : -1;
}

static int run(clr_context *context, clr_names words, char *output, size_t size, bool hide_errors)
{
    char **arguments =
        memcpy(CLR_NEW(context, char *, words.count + 1), words.items, (size_t)words.count * sizeof(char *));
    int ends[2];
    open_pipe(context, ends);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int error = output ? posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO) : 0;
    if (!error && hide_errors)
        error = posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    pid_t child = 0;
    error = error ? error : posix_spawnp(&child, arguments[0], &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    int status = collect(error ? 0 : child, ends, output, output ? size : 0);
    return error ? error : status == 0 ? 0 : -1;
}

int clr_run_program(clr_context *context, clr_names words, char *output, size_t size)
{
    return run(context, words, output, size, false);
}

int clr_ask_program(clr_context *context, clr_names words, char *output, size_t size)
{
    return run(context, words, output, size, true);
}

typedef struct {
    void *memory;
    size_t size;
} mapping;

static void unmap(void *resource)
{
    const mapping *m = resource;
    if (m->memory != MAP_FAILED)
        munmap(m->memory, m->size);
}

void *clr_shared_memory(clr_context *context, size_t size)
{
    mapping *m = clr_alloc_resource(context, sizeof *m, unmap);
    *m = (mapping){mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0), size};
    if (m->memory == MAP_FAILED)
        clr_fail(context, CLR_FAILED, "cannot share memory: %s", strerror(errno));
    return m->memory;
}

const char *clr_try_in_child(clr_context *context, void (*body)(void *), void *argument)
{
    clr_context *scope = clr_context_child(context);
    clr_crash *crash = clr_shared_memory(scope, sizeof *crash);
    int ends[2];
    open_pipe(context, ends);
    pid_t child = fork();
    if (child == 0) {
        clr_catch_crashes(context, crash);
        bool done = clr_try(context, body, argument) == CLR_OK;
        fflush(NULL);
        dprintf(ends[1], "%c%s", done ? '+' : '-', done ? "" : clr_error(context));
        _exit(0);
    }
    int error = errno;
    char answer[4096];
    int status = collect(child, ends, answer, sizeof answer);
    if (status < 0)
        clr_fail(context, CLR_FAILED, "cannot start a process: %s", strerror(error));
    const char *problem = NULL;
    if (status != 0 || !*answer) {
        const char *cause = clr_crash_cause(scope, crash, status);
        problem = cause ? clr_format(context, "%s%s", cause, crash->calls) : "it crashed: it exited";
    } else if (*answer != '+') {
        problem = clr_format(context, "%s", answer + 1);
    }
    clr_context_free(scope);
    return problem;
}
