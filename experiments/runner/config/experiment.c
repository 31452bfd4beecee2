#include "config/experiment.h"

#include "config/yaml_reader.h"
#include "loop/learner.h"
#include "options/scalar.h"

#include <string.h>
#include <strings.h>

#define COMMAND_LINE "command line"
#define EXPERIMENT_KEYS "name seeds modules compare"

typedef struct {
    clr_context *context;
    const clr_registry *registry;
    const clr_value *file;
    clr_value *overrides; /* a list of maps */
    bool strategy_is_set; /* on the command line */
} sources;

static clr_names key_parts(clr_context *context, const char *override)
{
    return clr_names_split(context, clr_format(context, "%.*s", (int)strcspn(override, "="), override), ". ");
}

/* a.b=VALUE is the layer {a: {b: VALUE}}. */
static const clr_value *override_layer(clr_context *context, const char *override, clr_names parts)
{
    clr_origin origin = {clr_format(context, COMMAND_LINE " (%.60s)", override), 0};
    if (!strchr(override, '='))
        clr_fail(context, CLR_BAD_INPUT, "'%s': after the file come KEY=VALUE, as in optimizer.lr=0.05",
                 override);
    if (parts.count == 0 || parts.count > CLR_MOST_YAML_DEPTH)
        clr_reject(context, origin, "", "expected KEY=VALUE, as in optimizer.lr=0.05");
    if (strcasecmp(parts.items[0], "compare") == 0)
        clr_reject(context, origin, "", "compare is set in the file; choose among its methods with --only");
    const clr_value *value = clr_yaml_read_text(context, strchr(override, '=') + 1, origin.source);
    for (int i = parts.count - 1; i >= 0; i--) {
        clr_value *map = clr_value_new(context, CLR_MAP, origin);
        clr_value_add(context, map, parts.items[i], value);
        value = map;
    }
    return value;
}

/* Wider overrides go first, so `strategy.batch=5 strategy=agem` means the same in either order. */
static void add_overrides(sources *s, clr_names overrides)
{
    const clr_value **layers = CLR_NEW(s->context, const clr_value *, overrides.count);
    int *depths = CLR_NEW(s->context, int, overrides.count);
    for (int i = 0; i < overrides.count; i++) {
        clr_names parts = key_parts(s->context, overrides.items[i]);
        layers[i] = override_layer(s->context, overrides.items[i], parts);
        depths[i] = parts.count - (parts.count > 1 && strcasecmp(parts.items[parts.count - 1], "name") == 0);
        s->strategy_is_set |= depths[i] == 1 && strcasecmp(parts.items[0], "strategy") == 0;
    }
    s->overrides = clr_value_new(s->context, CLR_LIST, s->file->origin);
    for (int depth = 1; depth <= CLR_MOST_YAML_DEPTH; depth++)
        for (int i = 0; i < overrides.count; i++)
            if (depths[i] == depth)
                clr_value_add(s->context, s->overrides, NULL, layers[i]);
}

static const clr_value *experiment_setting(const sources *s, const char *key)
{
    for (int i = s->overrides->count - 1; i >= 0; i--)
        if (clr_value_get(s->overrides->entries[i].value, key))
            return clr_value_get(s->overrides->entries[i].value, key);
    return clr_value_get(s->file, key);
}

static const char *experiment_name(const sources *s, const char *path)
{
    const clr_value *name = experiment_setting(s, "name");
    if (name && !*name->text)
        clr_reject(s->context, name->origin, "name", "expected some text");
    if (name)
        return name->text;
    const char *file = strrchr(path, '/') ? strrchr(path, '/') + 1 : path, *dot = strrchr(file, '.');
    return dot && dot != file ? clr_format(s->context, "%.*s", (int)(dot - file), file) : file;
}

static void read_seeds(const sources *s, clr_experiment *experiment)
{
    const clr_value *given = experiment_setting(s, "seeds");
    if (!given)
        given = clr_value_text(s->context, "1", s->file->origin);
    /* Seeds with no brackets around them get a list's advice, not a number's. */
    bool listed = given->type == CLR_LIST || strpbrk(given->text, ", ");
    const clr_field field = {.kind = listed ? CLR_FIELD_INTEGERS : CLR_FIELD_INTEGER, .range = "[0, inf)"};
    const clr_value *seeds = clr_resolve_scalar(s->context, s->registry, &field, given, "seeds");
    experiment->seed_count = listed ? seeds->count : (int)seeds->number;
    if (experiment->seed_count < 1 || experiment->seed_count > CLR_MOST_SEEDS)
        clr_reject(s->context, given->origin, "seeds",
                   "expected a count from 1 to %d, or a list of seeds such as [0, 42]", CLR_MOST_SEEDS);
    experiment->seeds = CLR_NEW(s->context, int, experiment->seed_count);
    for (int i = 0; i < experiment->seed_count; i++) {
        experiment->seeds[i] = listed ? (int)seeds->entries[i].value->number : i;
        for (int j = 0; listed && j < i; j++)
            if (experiment->seeds[j] == experiment->seeds[i])
                clr_reject(s->context, given->origin, "seeds", "%d is listed twice", experiment->seeds[i]);
    }
}

typedef struct {
    const sources *sources;
    const clr_value *differences; /* from `compare`, or NULL */
    const clr_value *settings;
} resolution;

static const clr_value *layers_of(const sources *s, const clr_value *differences)
{
    clr_value *layers = clr_value_new(s->context, CLR_LIST, s->file->origin);
    clr_value_add(s->context, layers, NULL, s->file);
    if (differences)
        clr_value_add(s->context, layers, NULL, differences);
    for (int i = 0; i < s->overrides->count; i++)
        clr_value_add(s->context, layers, NULL, s->overrides->entries[i].value);
    return layers;
}

static void resolve_layers(void *argument)
{
    resolution *r = argument;
    const sources *s = r->sources;
    r->settings =
        clr_resolve(s->context, s->registry, clr_run_options, layers_of(s, r->differences), EXPERIMENT_KEYS);
    clr_stack_check(s->context, s->registry, r->settings);
}

static clr_names strategy_names(clr_context *context, const clr_value *settings)
{
    const clr_value *stack = clr_value_get(settings, "strategy");
    clr_names names = {0};
    for (int i = 0; i < clr_stack_size(stack); i++)
        clr_names_add(context, &names, clr_value_get(clr_stack_member(stack, i), "name")->text);
    return names;
}

static clr_method only_method(const sources *s)
{
    resolution r = {.sources = s};
    resolve_layers(&r);
    return (clr_method){clr_names_join(s->context, strategy_names(s->context, r.settings), "+"), r.settings,
                        false};
}

static clr_method compared_method(const sources *s, const clr_entry *entry)
{
    clr_names whole = clr_names_split(s->context, EXPERIMENT_KEYS, " ");
    for (int i = 0; i < whole.count; i++)
        if (clr_value_entry(entry->value, whole.items[i]))
            clr_reject(s->context, clr_value_entry(entry->value, whole.items[i])->origin, entry->key,
                       "'%s' belongs at the top of the file%s", whole.items[i],
                       i == 0 ? "; a method chooses its strategy with strategy: NAME" : "");
    resolution r = {s, entry->value, NULL};
    clr_status status = clr_try(s->context, resolve_layers, &r);
    if (status != CLR_OK) {
        const char *message = clr_error(s->context);
        if (strncmp(message, COMMAND_LINE, strlen(COMMAND_LINE)) == 0)
            clr_fail(s->context, status,
                     "%s\n  This is for the method '%s'. An override applies to every method; --only chooses "
                     "some.",
                     message, entry->key);
        clr_fail(s->context, status, "%s", message);
    }
    bool names_a_strategy = clr_family_find(clr_registry_family(s->registry, "strategy"), entry->key);
    return (clr_method){entry->key, r.settings,
                        names_a_strategy &&
                            clr_names_find(strategy_names(s->context, r.settings), entry->key) < 0};
}

/* A label that holds a comma can be given on its own. */
static bool *choose(clr_context *context, clr_names labels, const char *only)
{
    bool *chosen = CLR_NEW(context, bool, labels.count);
    clr_names wanted = labels;
    if (only)
        wanted = clr_names_split(context, only, clr_names_find(labels, only) >= 0 ? "" : ",");
    if (wanted.count == 0)
        clr_fail(context, CLR_BAD_INPUT, "--only: expected method labels, separated by commas");
    for (int i = 0; i < wanted.count; i++) {
        const char *label = wanted.items[i] + strspn(wanted.items[i], " ");
        int found = only ? clr_names_find(labels, label) : i;
        if (found < 0)
            clr_fail(context, CLR_BAD_INPUT, "--only: there is no method '%s'; %s", label,
                     clr_names_advice(context, labels, label));
        chosen[found] = true;
    }
    return chosen;
}

static void read_methods(const sources *s, const char *only, clr_experiment *experiment)
{
    const clr_value *compare = s->strategy_is_set ? NULL : clr_value_get(s->file, "compare");
    if (compare && (compare->type != CLR_MAP || compare->count == 0))
        clr_reject(s->context, compare->origin, "compare",
                   "expected a line for each method, such as `replay: {strategy: replay}`");
    experiment->methods = CLR_NEW(s->context, clr_method, compare ? compare->count : 1);
    clr_names labels = {0};
    if (!compare) {
        experiment->methods[experiment->method_count++] = only_method(s);
        clr_names_add(s->context, &labels, experiment->methods[0].label);
    }
    for (int i = 0; compare && i < compare->count; i++)
        clr_names_add(s->context, &labels, compare->entries[i].key);
    const bool *chosen = choose(s->context, labels, only);
    for (int i = 0; compare && i < compare->count; i++)
        if (chosen[i])
            experiment->methods[experiment->method_count++] = compared_method(s, &compare->entries[i]);
}

const clr_value *clr_settings_with(clr_context *context, const clr_registry *registry, const char *yaml,
                                   clr_names overrides)
{
    sources s = {.context = context,
                 .registry = registry,
                 .file = clr_yaml_read_text(context, clr_format(context, "{%s}", yaml), "settings")};
    add_overrides(&s, overrides);
    return clr_resolve(context, registry, clr_run_options, layers_of(&s, NULL), "");
}

static void load_modules(const sources *s, clr_modules *modules)
{
    const clr_value *paths = experiment_setting(s, "modules");
    for (int i = 0; paths && paths->type != CLR_NULL && i < clr_stack_size(paths); i++)
        clr_load_module(modules, clr_stack_member(paths, i));
}

clr_experiment clr_experiment_load(clr_context *context, clr_modules *modules, const char *path,
                                   clr_names overrides, const char *only)
{
    sources s = {
        .context = context, .registry = &modules->registry, .file = clr_yaml_read_file(context, path)};
    if (s.file->type != CLR_MAP)
        clr_reject(context, s.file->origin, "", "%sexpected lines of KEY: VALUE, such as `dataset: mnist`",
                   s.file->type == CLR_NULL ? "the file is empty; " : "");
    add_overrides(&s, overrides);
    load_modules(&s, modules);
    clr_experiment experiment = {.name = experiment_name(&s, path)};
    read_seeds(&s, &experiment);
    read_methods(&s, only, &experiment);
    if (experiment.method_count * experiment.seed_count > CLR_MOST_RUNS)
        clr_reject(context, s.file->origin, "", "%d methods with %d seeds are past the limit of %d runs",
                   experiment.method_count, experiment.seed_count, CLR_MOST_RUNS);
    return experiment;
}
