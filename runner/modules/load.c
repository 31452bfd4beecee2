#include "modules/modules.h"

#include "base/files.h"
#include "config/sections.h"
#include "host/caches.h"
#include "options/scalar.h"
#include "stack.h"

#include <clr/model.h>
#include <clr/strategy.h>

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct {
    clr_modules *modules;
    clr_context *scope;
    clr_module module;
} loading;

/* A built-in one gives way, so that a release can add one and break nobody's module. */
static void require_free_name(const clr_modules *modules, const clr_component *component)
{
    const clr_component *rival =
        clr_family_find(clr_registry_family(&modules->registry, component->family), component->name);
    for (int i = 0; rival && i < modules->count; i++)
        if (modules->items[i].strategy == rival || modules->items[i].selector == rival ||
            modules->items[i].model == rival)
            clr_fail(modules->context, CLR_BAD_INPUT, "the %s's name '%s' is taken by %s; choose another",
                     component->family, component->name, modules->items[i].path);
}

static void add_component(clr_modules *modules, const clr_component *component, const char *path)
{
    if (!component)
        return;
    const clr_component *built_in =
        clr_built_in_named(clr_registry_family(&modules->registry, component->family), component->name);
    modules->registry = clr_registry_with(modules->context, modules->registry, component);
    if (built_in && modules->progress)
        clr_progress_warn(
            modules->progress,
            clr_format(modules->context,
                       "the %s '%s' of the module %s is used instead of the built-in one, which "
                       "defaults and the name " CLR_BUILT_IN_MARK "%s still give",
                       component->family, component->name, path, built_in->name));
}

static bool is_interval(const char *range)
{
    if (*range != '[' && *range != '(')
        return false;
    char *comma = NULL, *end = NULL;
    double low = strtod(range + 1, &comma);
    if (comma == range + 1 || *comma != ',')
        return false;
    double high = strtod(comma + 1, &end);
    return end != comma + 1 && low <= high && (strcmp(end, "]") == 0 || strcmp(end, ")") == 0);
}

/* Whether `path`, such as "model.hidden", leads to an option under some choice of components. */
static bool has_option(const clr_registry *registry, clr_table *table, const char *path)
{
    size_t length = strcspn(path, ".");
    for (const clr_field *field = table ? table() : NULL; field && field->kind != CLR_FIELD_END; field++) {
        if (!clr_is_option(field) || strlen(field->name) != length || strncmp(field->name, path, length) != 0)
            continue;
        if (!path[length])
            return true;
        const char *rest = path + length + 1;
        if (!field->family)
            return has_option(registry, field->table, rest);
        const clr_family *family = clr_registry_family(registry, field->family);
        bool found = strcmp(rest, "name") == 0 || has_option(registry, family->common, rest);
        for (const clr_component *const *member = family->members; *member && !found; member++)
            found = has_option(registry, (*member)->table, rest);
        return found;
    }
    return false;
}

static void check_fields(const clr_modules *modules, const clr_component *component)
{
    clr_context *context = modules->context;
    clr_registry registry = clr_registry_with(context, modules->registry, component);
    for (const clr_field *field = component->table(); field->kind != CLR_FIELD_END; field++) {
        if (strcmp(component->family, "selector") == 0 &&
            (!clr_is_option(field) || field->table || field->family))
            clr_fail(
                context, CLR_BAD_INPUT,
                "the selector has the field %s, but can have no STATE, buffer or optimizer; clr_write_column "
                "keeps values with its examples",
                field->name);
        if (field->kind == CLR_FIELD_CHOICE &&
            !(field->choices && field->choices[strspn(field->choices, "|")]))
            clr_fail(context, CLR_BAD_INPUT, "the option %s is a choice, so it needs .choices = \"a|b\"",
                     field->name);
        if (field->range && !is_interval(field->range))
            clr_fail(context, CLR_BAD_INPUT,
                     "the option %s has the .range '%s'; write an interval such as [0, 1) or (0, inf)",
                     field->name, field->range);
        if (field->inherits && !has_option(&registry, clr_run_options, field->inherits))
            clr_fail(context, CLR_BAD_INPUT, "the option %s .inherits '%s', which is not a setting",
                     field->name, field->inherits);
    }
}

static void check_model(const clr_modules *modules, const clr_model *model)
{
    if (!model->forward)
        clr_fail(modules->context, CLR_BAD_INPUT, "its CLR_MODEL has no .forward");
    clr_table *common = clr_registry_family(&modules->registry, "model")->common;
    for (const clr_field *field = model->component.table(); field->kind != CLR_FIELD_END; field++) {
        if (!clr_is_option(field) || field->kind == CLR_FIELD_GROUP || field->kind == CLR_FIELD_COMPONENT)
            clr_fail(modules->context, CLR_BAD_INPUT,
                     "the model has the field %s, but can have only plain options; ask for weights with "
                     "clr_parameter",
                     field->name);
        if (has_option(&modules->registry, common, field->name))
            clr_fail(modules->context, CLR_BAD_INPUT,
                     "every model has the option %s already; choose another name", field->name);
    }
}

/* A checked copy of the module's descriptor, or NULL if it has none of that family. */
static const clr_component *adopt(const clr_modules *modules, void *library, const char *family, size_t size)
{
    const clr_component *const *exported =
        dlsym(library, clr_format(modules->context, "clr_module_%s", family));
    if (!exported)
        return NULL;
    if ((*exported)->abi != CLR_ABI)
        clr_fail(modules->context, CLR_BAD_INPUT,
                 "it was built for another version of clrun (ABI %d; this has %d); build it again",
                 (*exported)->abi, CLR_ABI);
    clr_component *component = memcpy(clr_alloc(modules->context, 1, size), *exported, size);
    component->summary = component->summary ? component->summary : "From a module";
    require_free_name(modules, component);
    if (component->table)
        check_fields(modules, component);
    return component;
}

static void *open_library(clr_context *context, const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    if (!library)
        clr_fail(context, CLR_BAD_INPUT, "it cannot be loaded: %s", dlerror());
    return library;
}

/* Overwriting a loaded library would crash the process, so a copy in memory takes its place. The original
 * finds the libraries that it needs beside its own file. The copy stays open, as its name is its identity. */
static void *open_copy(clr_context *context, const char *path, const char *bytes, size_t size)
{
    void *original = open_library(context, path);
    char process[PATH_MAX]; /* to a debugger, "self" would be the debugger */
    int copy = memfd_create("module", MFD_CLOEXEC);
    if (copy < 0 || write(copy, bytes, size) != (ssize_t)size || !realpath("/proc/self", process))
        clr_fail(context, CLR_FAILED, "it cannot be copied into memory: %s", strerror(errno));
    void *library = open_library(context, clr_format(context, "%s/fd/%d", process, copy));
    dlclose(original);
    return library;
}

static void load(void *argument)
{
    loading *l = argument;
    clr_modules *modules = l->modules;
    clr_module *module = &l->module;
    bool is_source = clr_ends_with(module->path, ".c");
    if (!is_source && !clr_ends_with(module->path, ".so"))
        clr_fail(l->scope, CLR_BAD_INPUT, "a module is a .c or a .so file");
    char *bytes = NULL;
    size_t size = 0;
    int error = clr_read_file(l->scope, module->path, &bytes, &size);
    if (error)
        clr_fail(l->scope, CLR_BAD_INPUT, "%s", strerror(error));
    module->hash = clr_hash_bytes((clr_hash){""}, bytes, size);
    if (is_source) /* a crash's backtrace reads the file too */
        clr_hold_module_cache(modules->context);
    const char *compiled = is_source ? clr_compile_module(l->scope, module->path, &module->hash) : NULL;
    for (int i = 0; i < modules->count; i++) {
        if (strcmp(modules->items[i].hash.hex, module->hash.hex) == 0) {
            *module = modules->items[i];
            return;
        }
    }
    void *library =
        compiled ? open_library(l->scope, compiled) : open_copy(l->scope, module->path, bytes, size);
    module->strategy = adopt(modules, library, "strategy", sizeof(clr_strategy));
    module->selector = adopt(modules, library, "selector", sizeof(clr_selector));
    module->model = adopt(modules, library, "model", sizeof(clr_model));
    if (!module->strategy && !module->selector && !module->model)
        clr_fail(l->scope, CLR_BAD_INPUT, "it has neither a CLR_STRATEGY nor a CLR_SELECTOR nor a CLR_MODEL");
    if (module->model)
        check_model(modules, (const clr_model *)module->model);
    if (module->selector && !((const clr_selector *)module->selector)->select)
        clr_fail(l->scope, CLR_BAD_INPUT, "its CLR_SELECTOR has no .select");
    add_component(modules, module->strategy, module->path);
    add_component(modules, module->selector, module->path);
    add_component(modules, module->model, module->path);
    CLR_RESERVE(modules->context, modules->items, modules->capacity, modules->count + 1);
    modules->items[modules->count++] = *module;
}

clr_module clr_load_module(clr_modules *modules, const clr_value *path)
{
    clr_context *context = modules->context;
    const char *key = path->origin.line ? "modules" : "";
    loading l = {.modules = modules, .scope = clr_context_child(context)};
    l.module.path = clr_resolve_scalar(context, &(clr_field){.kind = CLR_FIELD_PATH}, path, key)->text;
    clr_status status = clr_try(context, load, &l);
    clr_context_free(l.scope);
    if (status != CLR_OK)
        clr_reject(context, path->origin, key, "%s: %s", path->text, clr_error(context));
    return l.module;
}

static bool names(const clr_value *settings, const char *key, const clr_component *component)
{
    const clr_value *name = clr_value_get(settings, key);
    if (name && name->type == CLR_MAP) /* a selector with options */
        return names(name, "name", component);
    return component && name && strcmp(name->text, component->name) == 0;
}

bool clr_uses_module(const clr_value *settings, const clr_module *module)
{
    const clr_value *stack = clr_value_get(settings, "strategy");
    bool used = names(settings, "model", module->model);
    for (int i = 0; i < clr_stack_size(stack); i++) {
        const clr_value *member = clr_stack_member(stack, i);
        used |= names(member, "name", module->strategy);
        for (int option = 0; option < member->count; option++)
            used |= names(member->entries[option].value, "select", module->selector) ||
                    names(member->entries[option].value, "name", module->model);
    }
    return used;
}

static const clr_value *unmarked(clr_context *context, const clr_value *value, const char *key)
{
    clr_value *copy = CLR_NEW(context, clr_value, 1);
    *copy = *value;
    if (key && (strcmp(key, "name") == 0 || strcmp(key, "select") == 0))
        copy->text = clr_without_mark(value->text);
    copy->entries = CLR_NEW(context, clr_entry, value->count);
    copy->capacity = value->count;
    for (int i = 0; i < value->count; i++) {
        copy->entries[i] = value->entries[i];
        copy->entries[i].value = unmarked(context, value->entries[i].value, value->entries[i].key);
    }
    return copy;
}

const clr_value *clr_without_marks(clr_context *context, const clr_value *settings)
{
    settings =
        clr_value_with(context, settings, "model", unmarked(context, clr_value_get(settings, "model"), NULL));
    return clr_value_with(context, settings, "strategy",
                          unmarked(context, clr_value_get(settings, "strategy"), NULL));
}
