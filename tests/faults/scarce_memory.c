/* clrun, with one allocation that fails, in whichever process or library makes it.
 *
 *     scarce_memory ARGUMENTS_OF_CLRUN ...
 *
 * For each number N on standard input, it runs clrun with the N-th allocation failing, and then prints
 * "#end STATUS ALLOCATIONS". A process that ends with more blocks or files than it began with prints "#leak".
 */
#include <clr/embed.h>

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* CLR_REAL is the prefix of the C library's functions, or of the address sanitizer's. */
void *real_malloc(size_t size) __asm__(CLR_REAL "malloc");
void *real_calloc(size_t count, size_t size) __asm__(CLR_REAL "calloc");
void *real_realloc(void *memory, size_t size) __asm__(CLR_REAL "realloc");
void *real_memalign(size_t alignment, size_t size) __asm__(CLR_REAL "memalign");
void real_free(void *memory) __asm__(CLR_REAL "free");

static _Atomic long *made; /* by all of a run's processes */
static long failing;
static _Atomic long blocks, files; /* that this process has added, and began with */

static bool fails(void)
{
    bool now = failing && ++*made == failing;
    errno = now ? ENOMEM : errno;
    return now;
}

static void *counted(void *memory)
{
    blocks += memory != NULL;
    return memory;
}

#pragma GCC visibility push(default)
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved

void *malloc(size_t size)
{
    return fails() ? NULL : counted(real_malloc(size));
}

void *calloc(size_t count, size_t size)
{
    return fails() ? NULL : counted(real_calloc(count, size));
}

void *realloc(void *memory, size_t size)
{
    return !memory ? malloc(size) : fails() ? NULL : real_realloc(memory, size);
}

void *memalign(size_t alignment, size_t size)
{
    return fails() ? NULL : counted(real_memalign(alignment, size));
}

void *aligned_alloc(size_t alignment, size_t size)
{
    return memalign(alignment, size);
}

int posix_memalign(void **memory, size_t alignment, size_t size)
{
    return (*memory = memalign(alignment, size)) ? 0 : ENOMEM;
}

void free(void *memory)
{
    blocks -= memory != NULL;
    real_free(memory);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility pop

static long open_files(void)
{
    long count = 0;
    for (int file = 0; file < 64; file++)
        count += fcntl(file, F_GETFD) >= 0;
    return count;
}

static void begin_count(void)
{
    blocks = 0;
    files = open_files();
}

static void report_leaks(void)
{
    if (failing && (blocks > 0 || open_files() > files))
        dprintf(STDERR_FILENO, "#leak of %ld blocks and %ld files\n", (long)blocks, open_files() - files);
}

int main(int argc, char **argv)
{
    made = mmap(NULL, sizeof *made, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (made == MAP_FAILED || pthread_atfork(NULL, NULL, begin_count) != 0 || atexit(report_leaks) != 0)
        return EXIT_FAILURE;
    /* The C library keeps buffers, a locale and its decoder for good, so it makes them before the count. */
    static char output[BUFSIZ], errors[BUFSIZ];
    setvbuf(stdout, output, _IOFBF, sizeof output);
    setvbuf(stderr, errors, _IOLBF, sizeof errors);
    if (!setlocale(LC_CTYPE, "C.UTF-8") || mblen("a", 1) != 1)
        return EXIT_FAILURE;
    /* So does the dynamic loader, for the library that clrun loads. */
    if (setenv("OPENBLAS_NUM_THREADS", "1", 1) != 0 || !dlopen("libopenblas.so.0", RTLD_LAZY))
        return EXIT_FAILURE;
    for (char line[32]; fgets(line, sizeof line, stdin);) {
        *made = 0;
        pid_t child = fork();
        if (child == 0) {
            failing = strtol(line, NULL, 10);
            exit(clr_main(argc, argv));
        }
        int status = 0;
        if (child < 0 || waitpid(child, &status, 0) != child)
            return EXIT_FAILURE;
        dprintf(STDOUT_FILENO, "\n#end %d %ld\n", WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status),
                (long)*made);
    }
    return EXIT_SUCCESS;
}
