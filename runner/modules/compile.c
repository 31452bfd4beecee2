/* From a module's source to a library in the user's cache. No shell is involved. */
#include "modules/modules.h"

#include "base/files.h"
#include "base/places.h"
#include "host/caches.h"
#include "host/environment.h"
#include "host/processes.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Mistakes that C lets pass, and that would crash a run, are errors. A tail call would hide its caller from a
 * backtrace. */
#define FLAGS                                                                                      \
    "-std=gnu11 -g -fno-optimize-sibling-calls -ffp-contract=off -fPIC -fvisibility=hidden -Wall " \
    "-Werror=implicit-function-declaration "                                                       \
    "-Werror=incompatible-pointer-types -Werror=int-conversion -Werror=return-type"

static void remove_file(void *resource)
{
    if (*(char **)resource)
        unlink(*(char **)resource);
}

/* A new, empty file that is removed with the context. */
static const char *temporary_file(clr_context *context, const char *folder)
{
    char *path = clr_format(context, "%s/partial-XXXXXX", folder);
    char **owner = clr_alloc_resource(context, sizeof(char *), remove_file);
    int error = clr_make_parent_folders(context, path), file = error ? -1 : mkstemp(path);
    if (file < 0)
        clr_fail(context, CLR_BAD_INPUT, "cannot write in %s: %s; set XDG_CACHE_HOME to another folder",
                 folder, strerror(error ? error : errno));
    close(file);
    return *owner = path;
}

static const char *command(clr_context *context)
{
    bool for_debugger = strcmp(clr_variable("CLRUN_DEBUG", ""), "1") == 0;
    return clr_format(context, "%s %s " FLAGS, clr_variable("CC", "cc"), for_debugger ? "-O0" : "-O2");
}

/* The compiler writes its messages to standard error itself. */
static void run_compiler(clr_context *context, const char *source, const char *options, const char *output)
{
    clr_names words =
        clr_names_split(context, clr_format(context, "%s %s", command(context), options), " \t");
    const char *const files[] = {"-isystem", clr_headers_folder(context), "-o", output,
                                 source,     clr_library_path(context),   "-lm"};
    int libraries = 2;
    for (int i = 0; i < CLR_COUNT(files) - (strstr(options, "-shared") ? 0 : libraries); i++)
        clr_names_add(context, &words, files[i]);
    int error = clr_run_program(context, words, NULL, 0);
    if (error > 0)
        clr_fail(context, CLR_BAD_INPUT, "cannot run the compiler %s: %s; install one, or name one in CC",
                 words.items[0], strerror(error));
    if (error)
        clr_fail(context, CLR_BAD_INPUT, "it does not compile; the compiler's messages are above");
}

static char *contents_of(clr_context *context, const char *path, size_t *size)
{
    char *bytes = NULL;
    int error = clr_read_file(context, path, &bytes, size);
    if (error)
        clr_fail(context, CLR_BAD_INPUT, "cannot read %s: %s", path, strerror(error));
    return bytes;
}

/* Takes the next file name from a rule for make, in place. Returns "" at the end. */
static const char *next_prerequisite(char **rest)
{
    char *from = *rest;
    while (*from == ' ' || *from == '\n' || (from[0] == '\\' && from[1] == '\n'))
        from++;
    char *name = from, *to = from;
    for (; *from && *from != ' ' && *from != '\n'; *to++ = *from++)
        from +=
            (from[0] == '\\' && from[1] && strchr(" \t#:", from[1])) || (from[0] == '$' && from[1] == '$');
    *rest = from + (*from != '\0');
    *to = '\0';
    return name;
}

/* Of the contents of the source and the headers that it includes, but not clrun's or the system's. */
static clr_hash source_hash(clr_context *context, const char *source, const char *folder)
{
    const char *rule = temporary_file(context, folder);
    run_compiler(context, source, "-MM -MT x", rule);
    size_t size = 0;
    char *rest = contents_of(context, rule, &size);
    clr_hash hash = {""};
    next_prerequisite(&rest); /* the target */
    for (const char *file; *(file = next_prerequisite(&rest));) {
        const char *bytes = contents_of(context, file, &size);
        hash = clr_hash_bytes(hash, bytes, size);
    }
    return hash;
}

const char *clr_compile_module(clr_context *context, const char *source, clr_hash *hash)
{
    const char *folder = clr_cache_place(context, CLR_MODULE_CACHE);
    *hash = source_hash(context, source, folder);
    clr_hash build = clr_hash_text(clr_hash_text(*hash, command(context)), CLR_PUBLIC_INTERFACE);
    build = clr_hash_text(build, source); /* its debug information names the file */
    const char *library = clr_format(context, "%s/%s.so", folder, build.hex);
    if (access(library, F_OK) == 0)
        return library;
    const char *partial = temporary_file(context, folder);
    run_compiler(context, source, "-shared", partial);
    if (strcmp(source_hash(context, source, folder).hex, hash->hex) != 0)
        clr_fail(context, CLR_BAD_INPUT, "it changed while it was being compiled; run again");
    if (rename(partial, library) != 0)
        clr_fail(context, CLR_BAD_INPUT, "cannot write %s: %s", library, strerror(errno));
    return library;
}
