#include "devices/cuda/search.h"

#include <dlfcn.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    clr_context *context;
    clr_library_search *all;
    const char *file;
    void *library;
} state;

static void free_matches(void *found)
{
    globfree(found);
}

static void consider(state *s, const char *path)
{
    clr_library_search *all = s->all;
    void *library = dlopen(path, RTLD_LAZY);
    const char *cause = !library ? dlerror() : all->fault_of ? all->fault_of(s->context, library) : NULL;
    bool is_missing = !library && strncmp(cause, s->file, strlen(s->file)) == 0;
    if (cause && !is_missing && !strstr(all->rejected, cause))
        all->rejected = clr_format(s->context, "%s\n  %s", all->rejected, cause);
    if (!cause)
        s->library = library;
    else if (library)
        dlclose(library);
}

static void try_matches(state *s, const char *pattern)
{
    glob_t *found = clr_alloc_resource(s->context, sizeof *found, free_matches);
    if (s->library || glob(pattern, 0, NULL, found) != 0)
        return;
    for (size_t i = 0; i < found->gl_pathc && !s->library; i++)
        consider(s, found->gl_pathv[i]);
}

static void try_prefix(state *s, const char *pattern)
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
static void try_variable(state *s, const char *variable, const char *onwards)
{
    const char *value = getenv(variable);
    char *rest = clr_format(s->context, "%s", value ? value : "");
    for (const char *folder; (folder = strsep(&rest, ":"));)
        if (*folder == '/')
            try_prefix(s, clr_format(s->context, "%s%s", as_pattern(s->context, folder), onwards));
}

void *clr_search_for(clr_library_search *search, const char *file)
{
    state *s = &(state){search->context, search, file, NULL};
    consider(s, file);
    static const char *const variables[][2] = {{"CUDA_HOME", ""},    {"CUDA_PATH", ""}, {"VIRTUAL_ENV", ""},
                                               {"CONDA_PREFIX", ""}, {"PATH", "/.."},   {"HOME", "/.local"}};
    for (int i = 0; i < CLR_COUNT(variables); i++)
        try_variable(s, variables[i][0], variables[i][1]);
    try_prefix(s, "/usr/local/cuda*");
    try_prefix(s, "/opt/cuda*");
    return s->library;
}
