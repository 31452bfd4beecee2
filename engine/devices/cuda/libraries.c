/* Finds cuBLAS in a toolkit, a conda environment or the packages that pip installs with PyTorch. */
#include "devices/cuda/libraries.h"

#include <dlfcn.h>
#include <glob.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

clr_cublas_functions clr_cublas;

typedef struct {
    clr_context *context;
    const char *file;
    void *library;
    const char *rejected; /* a line for each copy that is there and does not load */
} search;

static void free_matches(void *found)
{
    globfree(found);
}

static void try_matches(search *s, const char *pattern)
{
    glob_t *found = clr_alloc_resource(s->context, sizeof *found, free_matches);
    if (s->library || glob(pattern, 0, NULL, found) != 0)
        return;
    for (size_t i = 0; i < found->gl_pathc && !s->library; i++) {
        s->library = dlopen(found->gl_pathv[i], RTLD_LAZY);
        const char *cause = s->library ? "" : dlerror();
        if (!strstr(s->rejected, cause))
            s->rejected = clr_format(s->context, "%s\n  %s", s->rejected, cause);
    }
}

static void try_prefix(search *s, const char *pattern)
{
    try_matches(s, clr_format(s->context, "%s/lib*/%s", pattern, s->file));
    try_matches(s, clr_format(s->context, "%s/lib*/python3*/*-packages/nvidia/*/lib/%s", pattern, s->file));
}

static const char *as_pattern(clr_context *context, const char *text)
{
    char *pattern = CLR_NEW(context, char, 2 * strlen(text) + 1);
    for (char *to = pattern; *text; *to++ = *text++)
        if (strchr("*?[\\", *text))
            *to++ = '\\';
    return pattern;
}

/* The variable lists folders, and `onwards` leads from each to a prefix. Relative ones are passed over, so
 * that no code is loaded from whatever the working folder holds. */
static void try_variable(search *s, const char *variable, const char *onwards)
{
    const char *value = getenv(variable);
    char *rest = clr_format(s->context, "%s", value ? value : "");
    for (const char *folder; (folder = strsep(&rest, ":"));)
        if (*folder == '/')
            try_prefix(s, clr_format(s->context, "%s%s", as_pattern(s->context, folder), onwards));
}

static void try_version(search *s, int major)
{
    s->file = clr_format(s->context, "libcublas.so.%d", major);
    s->library = dlopen(s->file, RTLD_LAZY);
    const char *cause = s->library ? NULL : dlerror();
    if (cause && strncmp(cause, s->file, strlen(s->file)) != 0) /* else there is no such file */
        s->rejected = clr_format(s->context, "%s\n  %s", s->rejected, cause);
    static const char *const variables[][2] = {{"CUDA_HOME", ""},    {"CUDA_PATH", ""}, {"VIRTUAL_ENV", ""},
                                               {"CONDA_PREFIX", ""}, {"PATH", "/.."},   {"HOME", "/.local"}};
    for (int i = 0; i < CLR_COUNT(variables); i++)
        try_variable(s, variables[i][0], variables[i][1]);
    try_prefix(s, "/usr/local/cuda*");
    try_prefix(s, "/opt/cuda*");
}

/* Each cuBLAS holds its own CUDA runtime, and shares only the driver's objects with ours. So another major
 * version serves too. */
static void *open_cublas(clr_context *context)
{
    static const int versions[] = {CUBLAS_VER_MAJOR, CUBLAS_VER_MAJOR - 1, CUBLAS_VER_MAJOR + 1};
    search s = {.context = context, .rejected = ""};
    for (int i = 0; i < CLR_COUNT(versions) && !s.library; i++)
        try_version(&s, versions[i]);
    if (!s.library)
        clr_fail(context, CLR_UNAVAILABLE,
                 "%sthe CUDA plug-in finds no usable libcublas.so.%d or .%d; activate a Python environment "
                 "that has "
                 "PyTorch for CUDA, set CUDA_HOME to a CUDA toolkit, or add the library's folder to "
                 "LD_LIBRARY_PATH%s",
                 dlopen("libcuda.so.1", RTLD_LAZY) ? "" : "no NVIDIA driver is installed, and ", versions[0],
                 versions[1], s.rejected);
    return s.library;
}

static void find(clr_context *context, void *library, const char *name, void *function)
{
    void *address = dlsym(library, name);
    if (!address)
        clr_fail(context, CLR_UNAVAILABLE,
                 "the CUDA plug-in needs another cuBLAS: %s; add the folder of one from CUDA %d to "
                 "LD_LIBRARY_PATH",
                 dlerror(), CUBLAS_VER_MAJOR);
    memcpy(function, &address, sizeof address);
}

/* NVIDIA's header gives some of the names a suffix. */
#define EXPANDED_NAME(name) #name
#define FIND(name) find(context, library, EXPANDED_NAME(name), &clr_cublas.name);

static void load(void *context)
{
    void *library = open_cublas(context);
    CLR_CUBLAS_FUNCTIONS(FIND)
}

void clr_load_nvidia_libraries(clr_context *context)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool loaded;
    clr_context *scope = clr_context_child(context);
    pthread_mutex_lock(&lock);
    clr_status status = loaded ? CLR_OK : clr_try(scope, load, scope);
    loaded = status == CLR_OK;
    pthread_mutex_unlock(&lock);
    clr_context_free(scope);
    if (status != CLR_OK)
        clr_fail(context, status, "%s", clr_error(context));
}
