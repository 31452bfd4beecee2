#include "options/resolve.h"

#include "options/factors.h"
#include "options/scalar.h"

#include <string.h>
#include <strings.h>

typedef struct {
    clr_context *context;
    const clr_registry *registry;
    const clr_value *root; /* the result so far, for defaults that other settings give */
    bool overridden;       /* checking layers that a later one discards: they may be incomplete */
} resolver;

/* A component being assembled: the maps that hold its options, oldest first. */
typedef struct {
    const clr_component *component;
    clr_value *layers;
    bool is_default;
} draft;

static void resolve_fields(resolver *r, clr_table *table, const clr_value *layers, clr_value *result);

static const char *child_path(resolver *r, const char *path, const char *key)
{
    return *path ? clr_format(r->context, "%s.%s", path, key) : key;
}

static void add_option_names(resolver *r, clr_table *table, clr_names *names)
{
    for (const clr_field *field = table ? table() : NULL; field && field->kind != CLR_FIELD_END; field++)
        if (clr_is_option(field))
            clr_names_add(r->context, names, field->name);
}

static _Noreturn void reject_key(resolver *r, const clr_entry *entry, clr_names valid, const char *path,
                                 const clr_component *owner)
{
    const char *advice = valid.count ? clr_names_advice(r->context, valid, entry->key) : "it has no options";
    if (strpbrk(entry->key, ":="))
        advice = "write KEY: VALUE, with a space after the colon";
    const char *value = entry->value->text;
    if (owner && clr_family_find(clr_registry_family(r->registry, owner->family), value))
        advice =
            clr_format(r->context, "%s\n  To choose this %s, write name: %s", advice, owner->family, value);
    clr_reject_key(r->context, entry->origin, path, "unknown key '%s'%s%s; %s", entry->key,
                   owner ? " for " : "", owner ? owner->name : "", advice);
}

static void check_keys(resolver *r, const clr_value *layers, clr_names valid, const char *path,
                       const clr_component *owner)
{
    for (int i = 0; i < layers->count; i++) {
        const clr_value *layer = layers->entries[i].value;
        if (layer->type != CLR_MAP && layer->type != CLR_NULL)
            clr_reject(r->context, layer->origin, path, "expected a mapping, with keys among: %s",
                       clr_names_join(r->context, valid, ", "));
        for (int j = 0; j < layer->count; j++)
            if (clr_names_find(valid, layer->entries[j].key) < 0)
                reject_key(r, &layer->entries[j], valid, path, owner);
    }
}

static clr_value *new_map(resolver *r, clr_origin origin, const char *path)
{
    clr_value *map = clr_value_new(r->context, CLR_MAP, origin);
    map->path = path;
    return map;
}

static bool is_unset(const clr_field *field, const clr_value *given)
{
    bool optional = field->default_text && strcmp(field->default_text, "none") == 0;
    return optional && (given->type == CLR_NULL || strcasecmp(given->text, "none") == 0);
}

const clr_value *clr_parse_pairs(clr_context *context, const char *pairs, clr_origin origin)
{
    clr_value *map = clr_value_new(context, CLR_MAP, origin);
    clr_names words = clr_names_split(context, pairs ? pairs : "", " =");
    for (int i = 0; i + 1 < words.count; i += 2) {
        clr_value *value = clr_value_text(context, words.items[i + 1], origin);
        value->is_default = true;
        clr_value_add(context, map, words.items[i], value);
    }
    return map;
}

static void resolve_group(resolver *r, const clr_field *field, const clr_value *given, clr_value *result)
{
    clr_value *layers = clr_value_new(r->context, CLR_LIST, result->origin);
    const clr_value *preset = clr_parse_pairs(r->context, field->preset, result->origin);
    clr_value_add(r->context, layers, NULL,
                  clr_with_built_in_defaults(r->context, r->registry, field, preset));
    for (int i = 0; i < given->count; i++)
        clr_value_add(r->context, layers, NULL, given->entries[i].value);
    clr_names valid = {0};
    add_option_names(r, field->table, &valid);
    check_keys(r, layers, valid, result->path, NULL);
    resolve_fields(r, field->table, layers, result);

    const clr_value *allowed = clr_parse_pairs(r->context, field->allowed, result->origin);
    for (int i = 0; i < allowed->count; i++) {
        const clr_value *value = clr_value_get(result, allowed->entries[i].key);
        value = value && clr_value_get(value, "name") ? clr_value_get(value, "name") : value;
        if (!value || !value->text)
            CLR_REJECT(r->context, result,
                       "its declaration's .allowed names '%s', which is not one of its choices",
                       allowed->entries[i].key);
        clr_names choices = clr_names_split(r->context, allowed->entries[i].value->text, "|");
        if (clr_names_find(choices, clr_without_mark(value->text)) < 0)
            CLR_REJECT(r->context, value, "must be %s here, not %s",
                       clr_names_join(r->context, choices, " or "), value->text);
    }
}

static void finish_draft(resolver *r, const clr_family *family, draft part, clr_value *result)
{
    clr_names valid = {0};
    add_option_names(r, part.component->table, &valid);
    add_option_names(r, family->common, &valid);
    check_keys(r, part.layers, valid, result->path, part.component);
    clr_value *name =
        clr_value_text(r->context, clr_name_of(r->context, family, part.component), part.layers->origin);
    name->path = result->path;
    name->is_default = part.is_default;
    clr_value_add(r->context, result, "name", name);
    resolve_fields(r, part.component->table, part.layers, result);
    resolve_fields(r, family->common, part.layers, result);
    if (part.component->settle && !r->overridden)
        part.component->settle(r->context, result);
}

/* Mistakes are reported even in settings that a later layer discards. */
static void discard_draft(const resolver *r, const clr_family *family, draft part, const char *path)
{
    resolver lenient = *r;
    lenient.overridden = true;
    if (part.component)
        finish_draft(&lenient, family, part, new_map(&lenient, part.layers->origin, path));
}

static const clr_value *name_in(const clr_value *given)
{
    return given->type == CLR_MAP ? clr_value_get(given, "name") : given;
}

static draft new_draft(resolver *r, const clr_component *component, clr_origin origin)
{
    return (draft){.component = component, .layers = clr_value_new(r->context, CLR_LIST, origin)};
}

static void add_to_draft(resolver *r, draft part, const clr_value *given)
{
    if (given->type == CLR_MAP)
        clr_value_add(r->context, part.layers, NULL, clr_value_with(r->context, given, "name", NULL));
}

static draft draft_component(resolver *r, const clr_field *field, const clr_value *given, const char *path)
{
    const clr_family *family = clr_registry_family(r->registry, field->family);
    const clr_component *built_in = clr_built_in_named(family, field->default_text);
    draft part =
        new_draft(r, built_in ? built_in : clr_family_find(family, field->default_text), given->origin);
    if (!part.component && strcmp(field->default_text, "none") != 0)
        clr_reject(r->context, given->origin, path, "its declared default, '%s', is no %s",
                   field->default_text, field->family);
    add_to_draft(r, part, clr_parse_pairs(r->context, field->preset, given->origin));
    part.is_default = true;
    for (int i = 0; i < given->count; i++) {
        const clr_value *layer = given->entries[i].value, *name = name_in(layer);
        if (!name && !part.component)
            clr_reject(r->context, layer->origin, path, "needs a name");
        const clr_component *named = part.component;
        if (name)
            named = is_unset(field, name) ? NULL : clr_resolve_name(r->context, family, name, path);
        if (named != part.component) {
            discard_draft(r, family, part, path);
            part = new_draft(r, named, layer->origin);
        }
        part.is_default &= !name || name->is_default;
        add_to_draft(r, part, layer);
    }
    return part;
}

enum { LARGEST_STACK = 16 };

typedef struct {
    draft members[LARGEST_STACK];
    int count;
} stack_draft;

static draft *find_member(stack_draft *stack, const clr_component *component)
{
    for (int i = 0; i < stack->count; i++)
        if (stack->members[i].component == component)
            return &stack->members[i];
    return NULL;
}

/* A layer that names the members. Those that stay keep their options. */
static stack_draft restack(resolver *r, const clr_family *family, stack_draft old, const clr_value *layer,
                           const char *path)
{
    stack_draft stack = {0};
    int count = layer->type == CLR_LIST ? layer->count : 1;
    if (count < 1 || count > LARGEST_STACK)
        clr_reject(r->context, layer->origin, path, "a stack has 1 to %d members", LARGEST_STACK);
    for (int i = 0; i < count; i++) {
        const clr_value *item = layer->type == CLR_LIST ? layer->entries[i].value : layer;
        if (!name_in(item))
            clr_reject(r->context, item->origin, path, "each member of a stack needs a name");
        const clr_component *component = clr_resolve_name(r->context, family, name_in(item), path);
        if (find_member(&stack, component))
            clr_reject(r->context, item->origin, path, "%s is in the stack twice", component->name);
        const draft *kept = find_member(&old, component);
        stack.members[stack.count] = kept ? *kept : new_draft(r, component, item->origin);
        stack.members[stack.count].is_default = false;
        add_to_draft(r, stack.members[stack.count++], item);
    }
    for (int i = 0; i < old.count; i++)
        if (!find_member(&stack, old.members[i].component))
            discard_draft(r, family, old.members[i], path);
    return stack;
}

/* A layer with no name: each key is a member's name or, with one member, its option. */
static void adjust_stack(resolver *r, const clr_family *family, stack_draft *stack, const clr_value *layer,
                         const char *path)
{
    const clr_value *rest = layer;
    clr_names own = {0};
    add_option_names(r, stack->members[0].component->table, &own);
    for (int i = 0; i < layer->count; i++) {
        const clr_entry *entry = &layer->entries[i];
        const clr_component *named = stack->count == 1 && clr_names_find(own, entry->key) >= 0
                                         ? NULL
                                         : clr_family_find(family, entry->key);
        const draft *member = find_member(stack, named);
        if (member) {
            clr_value_add(r->context, member->layers, NULL, entry->value);
            rest = clr_value_with(r->context, rest, entry->key, NULL);
        } else if (named) {
            clr_reject_key(r->context, entry->origin, path,
                           "%s is not in use; to use it, write {name: %s, ...}", named->name, named->name);
        } else if (stack->count > 1) {
            clr_reject(r->context, entry->origin, path,
                       "several are stacked; say whose '%s' this is, as in %s.%s.%s", entry->key, path,
                       stack->members[0].component->name, entry->key);
        }
    }
    add_to_draft(r, stack->members[0], rest);
}

static void resolve_stack(resolver *r, const clr_field *field, const clr_value *given, clr_value *result)
{
    const clr_family *family = clr_registry_family(r->registry, field->family);
    stack_draft stack = {.count = 1};
    stack.members[0] = new_draft(r, clr_built_in_named(family, field->default_text), given->origin);
    stack.members[0].is_default = true;
    for (int i = 0; i < given->count; i++) {
        const clr_value *layer = given->entries[i].value;
        if (name_in(layer))
            stack = restack(r, family, stack, layer, result->path);
        else
            adjust_stack(r, family, &stack, layer, result->path);
    }
    if (stack.count == 1) {
        finish_draft(r, family, stack.members[0], result);
        return;
    }
    result->type = CLR_LIST;
    for (int i = 0; i < stack.count; i++) {
        draft part = stack.members[i];
        clr_value *member =
            new_map(r, part.layers->origin, child_path(r, result->path, part.component->name));
        clr_value_add(r->context, result, NULL, member);
        finish_draft(r, family, part, member);
    }
}

/* An item is a name, {name: NAME, OPTIONS} or {NAME: {OPTIONS}}. */
static clr_value *resolve_item(resolver *r, const clr_family *family, const clr_value *item, const char *path)
{
    const clr_value *name = name_in(item), *options = item;
    if (!name && item->count == 1) {
        name = clr_value_text(r->context, item->entries[0].key, item->origin);
        options = item->entries[0].value;
    }
    if (!name)
        clr_reject(r->context, item->origin, path,
                   "write a %s as NAME, or as NAME: {OPTIONS}. On lines of their own, options are indented "
                   "further than the name",
                   family->name);
    draft part = new_draft(r, clr_resolve_name(r->context, family, name, path), item->origin);
    if (options == item)
        add_to_draft(r, part, item);
    else
        clr_value_add(r->context, part.layers, NULL, options);
    clr_value *result = new_map(r, item->origin, path);
    finish_draft(r, family, part, result);
    return result;
}

static clr_value *resolve_sequence(resolver *r, const clr_field *field, const clr_value *given,
                                   const char *path)
{
    if (given->type != CLR_LIST)
        clr_reject(r->context, given->origin, path,
                   "expected a list, with a dash before each %s. An override or a grid gives the whole list",
                   field->family);
    clr_value *list = clr_value_new(r->context, CLR_LIST, given->origin);
    for (int i = 0; i < given->count; i++)
        clr_value_add(r->context, list, NULL,
                      resolve_item(r, clr_registry_family(r->registry, field->family),
                                   given->entries[i].value, clr_format(r->context, "%s.%d", path, i)));
    return list;
}

static const clr_value *default_value(resolver *r, const clr_field *field, clr_origin origin)
{
    bool inherits = field->inherits && *field->inherits;
    const clr_value *inherited = inherits ? clr_setting_at(r->context, r->root, field->inherits) : NULL;
    if (inherited || !field->default_text)
        return inherited;
    clr_value *value = clr_value_text(r->context, field->default_text, origin);
    value->is_default = true;
    if (!clr_lists_numbers(field) || is_unset(field, value))
        return value;
    clr_names items = clr_names_split(r->context, field->default_text, " ");
    clr_value *list = clr_value_new(r->context, CLR_LIST, origin);
    for (int i = 0; i < items.count; i++)
        clr_value_add(r->context, list, NULL, clr_value_text(r->context, items.items[i], origin));
    return list;
}

/* The layers that count. Whoever writes the field's own default goes back to the defaults that layers give.
 */
static clr_value *standing_layers(resolver *r, const clr_field *field, const clr_value *given,
                                  const char *path)
{
    clr_value *layers = clr_value_new(r->context, CLR_LIST, given->origin);
    clr_value_add(r->context, layers, NULL, default_value(r, field, given->origin));
    int defaults = 1;
    for (int i = 0; i < given->count; i++) {
        const clr_value *layer = given->entries[i].value;
        bool goes_back =
            layer->type != CLR_MAP &&
            strcmp(clr_resolve_scalar(r->context, field, layer, path)->text, field->default_text) == 0;
        if (goes_back)
            layers->count = defaults;
        else
            clr_value_add(r->context, layers, NULL, layer);
        defaults = layer->is_default ? layers->count : defaults;
    }
    return layers;
}

/* A choice replaces what came before it, and mappings in a row merge. */
static clr_value *resolve_choice_or_group(resolver *r, const clr_field *field, const clr_value *given,
                                          const char *path)
{
    const clr_value *layers = standing_layers(r, field, given, path);
    const clr_value *last = layers->entries[layers->count - 1].value;
    clr_value *maps = clr_value_new(r->context, CLR_LIST, given->origin);
    for (int i = 0; i < layers->count; i++) {
        if (layers->entries[i].value->type == CLR_MAP)
            clr_value_add(r->context, maps, NULL, layers->entries[i].value);
        else
            maps->count = 0;
    }
    clr_value *result =
        maps->count ? new_map(r, given->origin, path) : clr_resolve_scalar(r->context, field, last, path);
    if (maps->count)
        resolve_group(r, field, maps, result);
    result->is_default = last->is_default;
    return result;
}

static clr_value *resolve_last(resolver *r, const clr_field *field, const clr_value *given, const char *path)
{
    clr_value *result = NULL;
    for (int i = 0; i < CLR_MAX(given->count, 1); i++) {
        const clr_value *value =
            given->count ? given->entries[i].value : default_value(r, field, given->origin);
        if (!value && !r->overridden)
            clr_reject(r->context, given->origin, path, "is required: %s", field->help);
        bool absent = !value || is_unset(field, value);
        result = absent                              ? NULL
                 : field->kind == CLR_FIELD_SEQUENCE ? resolve_sequence(r, field, value, path)
                                                     : clr_resolve_scalar(r->context, field, value, path);
        if (result)
            result->is_default = value->is_default;
    }
    return result;
}

/* The layers of a component that is written as its differences from `base`. */
static const clr_value *layers_on(resolver *r, const clr_value *base, const clr_value *given)
{
    clr_value *layers = clr_value_new(r->context, CLR_LIST, given->origin),
              *settled = new_map(r, base->origin, base->path);
    for (int i = 0; i < base->count; i++) {
        clr_value *option = CLR_NEW(r->context, clr_value, 1);
        *option = *base->entries[i].value;
        option->is_default = false;
        clr_value_add(r->context, settled, base->entries[i].key, option);
    }
    clr_value_add(r->context, layers, NULL, settled);
    for (int i = 0; i < given->count; i++)
        clr_value_add(r->context, layers, NULL, given->entries[i].value);
    return layers;
}

/* Says `none` for what `base` has and it has dropped, so that stored settings do not inherit that again. */
static void mark_dropped(resolver *r, const clr_value *base, clr_value *result)
{
    for (const clr_entry *entry = base->entries; entry < base->entries + base->count; entry++) {
        const clr_value *own = clr_value_get(result, entry->key);
        if (!own)
            clr_value_add(r->context, result, entry->key, clr_value_text(r->context, "none", result->origin));
        else if (own->type == CLR_MAP && !name_in(own))
            mark_dropped(r, entry->value, (clr_value *)own);
    }
}

static void finish_component(resolver *r, const clr_field *field, draft part, const clr_value *base,
                             clr_value *result)
{
    const clr_family *family = clr_registry_family(r->registry, field->family);
    finish_draft(r, family, part, result);
    if (base && clr_component_of(family, base) == part.component)
        mark_dropped(r, base, result);
}

/* `given` lists what each layer says of this field. */
static void resolve_field(resolver *r, const clr_field *field, const clr_value *given, clr_value *parent)
{
    const char *path = child_path(r, parent->path, field->name);
    bool nested = field->kind == CLR_FIELD_GROUP || field->kind == CLR_FIELD_STACK;
    bool is_component = field->kind == CLR_FIELD_COMPONENT || field->kind == CLR_FIELD_NAME;
    const clr_value *base = is_component && field->inherits && given->count
                                ? clr_setting_at(r->context, r->root, field->inherits)
                                : NULL;
    draft part =
        is_component ? draft_component(r, field, base ? layers_on(r, base, given) : given, path) : (draft){0};
    clr_value *result = NULL;
    if (nested || part.component)
        result = new_map(r, given->origin, path);
    else if (field->kind == CLR_FIELD_FACTORS)
        result = clr_resolve_factors(r->context, field, given, path);
    else if (field->kind == CLR_FIELD_CHOICE_OR_GROUP)
        result = resolve_choice_or_group(r, field, given, path);
    else if (!is_component)
        result = resolve_last(r, field, given, path);
    if (!result)
        return;
    result->path = path;
    result->incidental =
        field->incidental || (field->formerly && result->text && strcmp(result->text, field->formerly) == 0);
    /* Attached before it is filled, so that its own parts can inherit from it. */
    clr_value_add(r->context, parent, field->name, result);
    if (part.component)
        finish_component(r, field, part, base, result);
    else if (field->kind == CLR_FIELD_GROUP)
        resolve_group(r, field, given, result);
    else if (field->kind == CLR_FIELD_STACK)
        resolve_stack(r, field, given, result);
    if (field->kind == CLR_FIELD_GROUP && result->count == 0) /* none of its options is set */
        parent->count--;
    if (field->kind == CLR_FIELD_NAME && result->count == 1)
        *result = *result->entries[0].value;
}

/* The index of the last layer that has the key, or -1. */
static int last_layer_with(const clr_value *layers, const char *key)
{
    int last = layers->count - 1;
    while (last >= 0 && !clr_value_get(layers->entries[last].value, key))
        last--;
    return last;
}

/* Of two options that exclude each other, the one in the later layer stands. */
static bool gives_way(resolver *r, clr_table *table, const clr_field *field, const clr_value *layers,
                      const char *path)
{
    for (const clr_field *newer = table(); newer->kind != CLR_FIELD_END; newer++) {
        int at = newer->replaces ? last_layer_with(layers, newer->name) : -1;
        const clr_value *value = at < 0 ? NULL : clr_value_get(layers->entries[at].value, newer->name);
        if (!value || is_unset(newer, value))
            continue;
        int rival_at = last_layer_with(layers, newer->replaces);
        if (rival_at == at)
            clr_reject(r->context, value->origin, path, "give '%s' or '%s', not both", newer->replaces,
                       newer->name);
        if (strcmp(field->name, rival_at < at ? newer->replaces : newer->name) == 0)
            return true;
    }
    return false;
}

/* An option that would be ignored is a mistake, unless the user chose the value that makes it so: a method
 * may turn off what the top of the file tunes. */
static void check_needs(resolver *r, const clr_field *field, const clr_value *result)
{
    const clr_value *value = clr_value_get(result, field->name);
    if (!value || value->is_default)
        return;
    const clr_value *needs = clr_parse_pairs(r->context, field->needs, value->origin);
    for (int i = 0; i < needs->count; i++) {
        const clr_entry *need = &needs->entries[i];
        const clr_value *sibling = clr_value_get(result, need->key);
        if (!sibling ||
            (sibling->is_default && sibling->text && strcmp(sibling->text, need->value->text) != 0))
            CLR_REJECT(r->context, value, "does nothing without %s: %s", need->key, need->value->text);
    }
}

static void resolve_fields(resolver *r, clr_table *table, const clr_value *layers, clr_value *result)
{
    for (const clr_field *field = table ? table() : NULL; field && field->kind != CLR_FIELD_END; field++) {
        if (!clr_is_option(field) || gives_way(r, table, field, layers, result->path))
            continue;
        clr_value *given = clr_value_new(r->context, CLR_LIST, result->origin);
        for (int i = 0; i < layers->count; i++) {
            const clr_value *value = clr_value_get(layers->entries[i].value, field->name);
            if (value) {
                clr_value_add(r->context, given, NULL, value);
                given->origin = value->origin;
            }
        }
        resolve_field(r, field, given, result);
    }
    for (const clr_field *field = table ? table() : NULL; field && field->kind != CLR_FIELD_END; field++)
        if (field->needs && !r->overridden)
            check_needs(r, field, result);
}

const clr_value *clr_resolve(clr_context *context, const clr_registry *registry, clr_table *table,
                             const clr_value *layers, const char *other_keys)
{
    clr_value *result = clr_value_new(context, CLR_MAP, layers->origin);
    resolver r = {.context = context, .registry = registry, .root = result};
    clr_names valid = clr_names_split(context, other_keys, " ");
    add_option_names(&r, table, &valid);
    check_keys(&r, layers, valid, "", NULL);
    resolve_fields(&r, table, layers, result);
    return result;
}
