/* Strategies, selectors and models from users' files. They stay loaded for the life of the process. */
#ifndef CLR_MODULES_MODULES_H
#define CLR_MODULES_MODULES_H

#include "base/hash.h"
#include "options/resolve.h"
#include "report/progress.h"

typedef struct {
    const char *path; /* absolute */
    clr_hash hash;    /* of its source and its own headers, or of the library if that was named */
    const clr_component *strategy, *selector, *model; /* any may be NULL */
} clr_module;

typedef struct {
    clr_context *context;
    clr_registry registry;  /* the built-in components and the modules' */
    clr_progress *progress; /* is told when a module takes a built-in name; may be NULL */
    clr_module *items;
    int count, capacity;
} clr_modules;

/* `path` is text that the user wrote, naming a .c or .so file. Loading the same contents again does nothing.
 */
clr_module clr_load_module(clr_modules *modules, const clr_value *path);
/* Whether a run's resolved settings name one of the module's components. */
bool clr_uses_module(const clr_value *settings, const clr_module *module);
/* The settings as they are where no module is loaded: no name has CLR_BUILT_IN_MARK. */
const clr_value *clr_without_marks(clr_context *context, const clr_value *settings);

/* Returns the library for a source file, from the cache or else the compiler, and sets its hash. */
const char *clr_compile_module(clr_context *context, const char *source, clr_hash *hash);
/* Writes NAME.c, a "strategy" or a "model", and never overwrites. Returns the file's name. */
const char *clr_write_new_module(clr_context *context, const clr_registry *registry, const char *family,
                                 const char *name);

#endif
