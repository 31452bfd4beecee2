#include "config/experiment.h"

#include "config/labels.h"
#include "config/lookup.h"
#include "config/mistakes.h"
#include "config/protocol.h"
#include "config/yaml_reader.h"
#include "options/scalar.h"
#include "stack.h"
#include "words.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define COMMAND_LINE "command line"
#define EXPERIMENT_KEYS "name seeds modules compare"
#define OTHER_KEYS EXPERIMENT_KEYS " grid tune"

typedef struct {
    clr_context *context;
    const clr_registry *registry;
    const clr_value *file;
    clr_value *overrides; /* a list of maps */
    const clr_data_access *access;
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
    return clr_nested_layer(context, parts,
                            clr_yaml_read_text(context, strchr(override, '=') + 1, origin.source));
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
    const clr_value *seeds = clr_resolve_scalar(s->context, &field, given, "seeds");
    experiment->seed_count = listed ? seeds->count : (int)seeds->number;
    if (experiment->seed_count < 1 || experiment->seed_count > CLR_MOST_SEEDS)
        clr_reject(s->context, given->origin, "seeds",
                   "expected a count from 1 to %d, or a list of seeds such as [0, 42]", CLR_MOST_SEEDS);
    experiment->seeds = CLR_NEW(s->context, int, experiment->seed_count);
    clr_lookup seen = {.context = clr_context_child(s->context)};
    for (int i = 0; i < experiment->seed_count; i++) {
        experiment->seeds[i] = listed ? (int)seeds->entries[i].value->number : i;
        if (listed && (*clr_number_for(&seen, seeds->entries[i].value->text))++)
            clr_reject(s->context, given->origin, "seeds", "%d is listed twice", experiment->seeds[i]);
    }
    clr_context_free(seen.context);
}

typedef struct {
    const sources *sources;
    clr_experiment *experiment;
    int capacity;
    clr_axes shared, overriding; /* of the file's top level, and of the command line */
    const clr_entry *entry;      /* of `compare`, or NULL */
    clr_sweep sweep;             /* of that method */
} reading;

/* A method labelled as a strategy is that strategy, unless the file chooses one for all methods. */
static const char *strategy_by_label(const sources *s, const clr_entry *method)
{
    return clr_value_get(s->file, "strategy") ? NULL
                                              : clr_strategy_labelled(s->context, s->registry, method->key);
}

static void report_misfits(reading *r, const clr_axes *axes, bool is_certain)
{
    clr_context *context = r->sources->context;
    for (int i = 0; i < axes->count; i++) {
        const clr_axis *axis = axes->items[i];
        if (!axis->applies && axis->misfit && is_certain)
            clr_fail(context, CLR_BAD_INPUT, "%s", axis->misfit);
        if (!axis->applies && axis->misfit)
            clr_names_add(
                context, &r->experiment->warnings,
                clr_format(context, "%s is not varied, as none of these methods has it", axis->path));
    }
}

/* Begins the sweep of the method in hand, and returns its axes. Those that it has of its own go in `own`. */
static clr_axes begin_sweep(reading *r, clr_axes *own)
{
    const sources *s = r->sources;
    const clr_value *differences = r->entry ? r->entry->value : NULL;
    clr_value *before = clr_value_new(s->context, CLR_LIST, s->file->origin);
    clr_value_add(s->context, before, NULL, s->file);
    const char *labelled = differences ? strategy_by_label(s, r->entry) : NULL;
    if (labelled)
        clr_value_add(s->context, before, NULL,
                      clr_nested_layer(s->context, clr_names_split(s->context, "strategy", ""),
                                       clr_value_text(s->context, labelled, r->entry->origin)));
    if (differences)
        clr_value_add(s->context, before, NULL, differences);
    clr_axes axes = r->shared;
    clr_read_axes(s->context, own, differences);
    clr_merge_axes(s->context, &axes, own);
    clr_merge_axes(s->context, &axes, &r->overriding);
    for (int i = 0; i < s->overrides->count; i++)
        clr_settle_axes(s->context, &axes, s->overrides->entries[i].value);
    r->sweep = (clr_sweep){s->context,         s->registry, before,
                           s->overrides,       OTHER_KEYS,  .store = r->experiment->store,
                           .access = s->access};
    return axes;
}

static void expand(void *argument)
{
    reading *r = argument;
    clr_axes own = {0}, axes = begin_sweep(r, &own);
    clr_expand_sweep(&r->sweep, axes);
    report_misfits(r, &own, true);
}

/* Of the chosen methods of `compare`, or of the file if that is NULL. */
static void refuse_if_too_large(reading *r, const clr_value *compare, const bool *chosen)
{
    clr_sweep_size size = {0};
    for (int i = 0; i < (compare ? compare->count : 1); i++) {
        if (compare && !chosen[i])
            continue;
        r->entry = compare ? &compare->entries[i] : NULL;
        clr_axes own = {0}, axes = begin_sweep(r, &own);
        clr_count_sweep(&r->sweep, axes, &size);
    }
    long long runs = size.trials + (long long)size.variants * r->experiment->seed_count;
    if (runs > CLR_MOST_RUNS)
        clr_reject(r->sources->context, r->sources->file->origin, "",
                   "its %lld runs are past the limit of %d runs", runs, CLR_MOST_RUNS);
}

static void expand_as_written(void *argument)
{
    reading *r = argument;
    clr_read_axes(r->sources->context, &r->shared, r->sources->file);
    clr_axes own = {0}, axes = begin_sweep(r, &own);
    clr_count_sweep(&r->sweep, axes, &(clr_sweep_size){0});
    clr_expand_sweep(&r->sweep, axes);
}

/* Marks the variants of the method in hand, from `first` on, that the file's published figure is not for. */
static void compare_with_file(const reading *r, int first)
{
    const sources *s = r->sources;
    bool has_figure = clr_setting_at(s->context, r->sweep.items->settings, "published.accuracy");
    for (int i = 0; i < s->overrides->count; i++)
        has_figure &= !clr_setting_at(s->context, s->overrides->entries[i].value, "published.accuracy");
    if (!has_figure || s->overrides->count == 0)
        return;
    const sources file = {s->context, s->registry, s->file,
                          .overrides = clr_value_new(s->context, CLR_LIST, s->file->origin)};
    reading written = {.sources = &file, .experiment = r->experiment, .entry = r->entry};
    bool stands_alone = clr_try(s->context, expand_as_written, &written) == CLR_OK;
    for (clr_method *m = r->experiment->methods + first;
         m < r->experiment->methods + r->experiment->method_count; m++)
        m->leaves_protocol =
            !stands_alone || !clr_has_protocol(&written.sweep, m->candidates, m->candidate_count);
}

/* One method for each variant of the sweep. */
static void add_variants(reading *r, int position)
{
    clr_context *context = r->sources->context;
    clr_experiment *experiment = r->experiment;
    int earlier = experiment->method_count;
    const clr_combination *end = r->sweep.items + r->sweep.count;
    for (const clr_combination *first = r->sweep.items, *next = first; first < end; first = next) {
        while (next < end && strcmp(next->variant, first->variant) == 0)
            next++;
        clr_context *scope = clr_context_child(context);
        const char *label =
            r->entry ? r->entry->key
                     : clr_store_text(experiment->store,
                                      clr_names_join(scope, clr_strategy_names(scope, first->settings), "+"));
        const char *title =
            clr_store_text(experiment->store,
                           clr_format(scope, "%s%s%s", label, *first->variant ? ", " : "", first->variant));
        clr_context_free(scope);
        const clr_value *seeds = clr_value_get(clr_value_get(first->settings, "validation"), "seeds");
        CLR_RESERVE(context, experiment->methods, r->capacity, experiment->method_count + 1);
        experiment->methods[experiment->method_count++] =
            (clr_method){label,
                         title,
                         position,
                         first,
                         (int)(next - first),
                         .trial_seeds = *first->tuned ? (int)seeds->number : 0};
    }
    compare_with_file(r, earlier);
}

static void add_compared_method(reading *r, int position)
{
    const sources *s = r->sources;
    const clr_entry *entry = r->entry;
    clr_names whole = clr_names_split(s->context, EXPERIMENT_KEYS, " ");
    for (int i = 0; i < whole.count; i++)
        if (clr_value_entry(entry->value, whole.items[i]))
            clr_reject(s->context, clr_value_entry(entry->value, whole.items[i])->origin, entry->key,
                       "'%s' belongs at the top of the file%s", whole.items[i],
                       i == 0 ? "; a method chooses its strategy with strategy: NAME" : "");
    clr_status status = clr_try(s->context, expand, r);
    if (status != CLR_OK) {
        const char *message = clr_error(s->context);
        if (strncmp(message, COMMAND_LINE, strlen(COMMAND_LINE)) == 0)
            clr_fail(s->context, status,
                     "%s\n  This is for the method '%s'. An override applies to every method; --only chooses "
                     "some.",
                     message, entry->key);
        clr_fail(s->context, status, "%s", message);
    }
    add_variants(r, position);
    clr_check_label(s->context, s->registry, clr_value_get(s->file, "compare"), entry,
                    r->sweep.items->settings, &r->experiment->warnings);
}

/* Composed, as keyboards type accents, and with no spaces around it. */
static const char *as_typed(clr_context *context, const char *label)
{
    label = clr_composed(context, label + strspn(label, " "));
    int length = (int)strlen(label);
    while (length > 0 && label[length - 1] == ' ')
        length--;
    return clr_format(context, "%.*s", length, label);
}

static bool *choose(clr_context *context, clr_names given, const char *only)
{
    bool *chosen = CLR_NEW(context, bool, given.count);
    if (!only)
        return memset(chosen, true, (size_t)given.count);
    clr_names labels = {0};
    for (int i = 0; i < given.count; i++)
        clr_names_add(context, &labels, as_typed(context, given.items[i]));
    const char *list = as_typed(context, only);
    clr_names wanted = clr_names_listed(context, (clr_names){.items = &list, .count = 1}, labels);
    if (!*wanted.items[0])
        clr_fail(context, CLR_BAD_INPUT, "--only: expected method labels, separated by commas");
    for (int i = 0; i < wanted.count; i++) {
        const char *label = as_typed(context, wanted.items[i]);
        int found = clr_names_find(labels, label);
        if (found < 0)
            clr_fail(context, CLR_BAD_INPUT, "--only: there is no method '%s'; %s", label,
                     clr_names_advice(context, labels, label));
        chosen[found] = true;
    }
    return chosen;
}

static void add_compared_methods(reading *r, const clr_value *compare, const char *only)
{
    clr_names labels = {0};
    for (int i = 0; i < compare->count; i++)
        clr_names_add(r->sources->context, &labels, compare->entries[i].key);
    const bool *chosen = choose(r->sources->context, labels, only);
    refuse_if_too_large(r, compare, chosen);
    for (int i = 0; i < compare->count; i++) {
        r->entry = &compare->entries[i];
        if (chosen[i])
            add_compared_method(r, i);
    }
}

/* With no `compare`, the labels are the names of the strategies, of which a grid may have several. */
static void add_unlabelled_methods(reading *r, const char *only)
{
    clr_experiment *experiment = r->experiment;
    refuse_if_too_large(r, NULL, NULL);
    expand(r);
    add_variants(r, 0);
    if (!only)
        return;
    clr_names labels = {0};
    int count = experiment->method_count;
    for (int i = 0; i < count; i++)
        if (clr_names_find(labels, experiment->methods[i].label) < 0)
            clr_names_add(r->sources->context, &labels, experiment->methods[i].label);
    const bool *chosen = choose(r->sources->context, labels, only);
    experiment->method_count = 0;
    for (int i = 0; i < count; i++)
        if (chosen[clr_names_find(labels, experiment->methods[i].label)])
            experiment->methods[experiment->method_count++] = experiment->methods[i];
}

static void read_methods(const sources *s, const char *only, clr_experiment *experiment)
{
    const clr_value *compare = s->strategy_is_set ? NULL : clr_value_get(s->file, "compare");
    if (compare && (compare->type != CLR_MAP || compare->count == 0))
        clr_reject(s->context, compare->origin, "compare",
                   "expected a line for each method, such as `replay: {strategy: replay}`");
    experiment->is_whole = !only && !s->strategy_is_set;
    reading r = {.sources = s, .experiment = experiment};
    clr_read_axes(s->context, &r.shared, s->file);
    for (int i = 0; i < s->overrides->count; i++)
        clr_read_axes(s->context, &r.overriding, s->overrides->entries[i].value);
    if (compare)
        add_compared_methods(&r, compare, only);
    else
        add_unlabelled_methods(&r, only);
    report_misfits(&r, &r.shared, experiment->is_whole);
    report_misfits(&r, &r.overriding, true);
}

const clr_value *clr_settings_with(clr_context *context, const clr_registry *registry, const char *yaml,
                                   clr_names overrides)
{
    sources s = {.context = context,
                 .registry = registry,
                 .file = clr_yaml_read_text(context, clr_format(context, "{%s}", yaml), "settings")};
    add_overrides(&s, overrides);
    clr_value *before = clr_value_new(context, CLR_LIST, s.file->origin);
    clr_value_add(context, before, NULL, s.file);
    return clr_plain_settings(&(clr_sweep){context, registry, before, s.overrides, .other_keys = ""});
}

static void load_modules(const sources *s, clr_modules *modules)
{
    const clr_value *paths = experiment_setting(s, "modules");
    for (int i = 0; paths && paths->type != CLR_NULL && i < clr_stack_size(paths); i++)
        clr_load_module(modules, clr_stack_member(paths, i));
}

clr_experiment clr_experiment_load(clr_context *context, clr_modules *modules, const char *path,
                                   clr_names overrides, const char *only, const clr_data_access *access)
{
    return clr_experiment_load_copy(context, modules, path, path, overrides, only, access);
}

clr_experiment clr_experiment_load_copy(clr_context *context, clr_modules *modules, const char *copy,
                                        const char *path, clr_names overrides, const char *only,
                                        const clr_data_access *access)
{
    clr_refuse_data_as_experiment(context, copy);
    sources s = {.context = context,
                 .registry = &modules->registry,
                 .file = clr_yaml_read_file(context, copy, path),
                 .access = access};
    if (s.file->type != CLR_MAP)
        clr_reject(context, s.file->origin, "", "%sexpected lines of KEY: VALUE, such as `dataset: mnist`",
                   s.file->type == CLR_NULL ? "the file is empty; " : "");
    add_overrides(&s, overrides);
    load_modules(&s, modules);
    clr_experiment experiment = {.name = experiment_name(&s, path), .store = clr_store_new(context)};
    read_seeds(&s, &experiment);
    read_methods(&s, only, &experiment);
    return experiment;
}
