#include "config/first_release.h"

#include "config/sections.h"
#include "options/resolve.h"
#include "options/scalar.h"

#include <clr/buffer.h>

#include <string.h>

static bool says(const clr_value *value, const char *text)
{
    return value && value->text && strcmp(value->text, text) == 0;
}

static bool has_effect(clr_context *context, const clr_field *field, const clr_value *siblings)
{
    const clr_value *needs = clr_parse_pairs(context, field->needs, siblings->origin);
    for (int i = 0; i < needs->count; i++)
        if (!says(clr_value_get(siblings, needs->entries[i].key), needs->entries[i].value->text))
            return false;
    return true;
}

static const clr_value *with_later_options(clr_context *context, clr_table *table, const clr_value *map);

static const clr_value *complete_component(clr_context *context, const clr_family *family,
                                           const clr_value *map)
{
    const clr_value *name = clr_value_get(map, "name");
    const clr_component *built_in = name && name->text ? clr_family_find(family, name->text) : NULL;
    map = with_later_options(context, built_in ? built_in->table : NULL, map);
    /* A module's table is not at hand, so its buffers are known by an option of theirs. */
    for (int i = 0; map->type == CLR_MAP && i < map->count; i++)
        if (clr_value_get(map->entries[i].value, "group_by"))
            map = clr_value_with(context, map, map->entries[i].key,
                                 with_later_options(context, clr_buffer_options, map->entries[i].value));
    return with_later_options(context, family->common, map);
}

/* The field's value with its later options, or the field's former value. NULL if it stays unset. */
static const clr_value *complete_field(clr_context *context, const clr_field *field, const clr_value *map)
{
    const clr_value *value = clr_value_get(map, field->name);
    if (!value) {
        if (!field->formerly || !has_effect(context, field, map))
            return NULL;
        value = clr_value_text(context, field->formerly, map->origin);
        return field->kind == CLR_FIELD_FLAG ? clr_resolve_scalar(context, field, value, "") : value;
    }
    if (field->kind == CLR_FIELD_GROUP)
        return with_later_options(context, field->table, value);
    if (field->kind != CLR_FIELD_COMPONENT && field->kind != CLR_FIELD_STACK)
        return value;
    const clr_family *family = clr_registry_family(&clr_built_ins, field->family);
    for (int i = 0; i < clr_stack_size(value); i++)
        value = clr_stack_with(context, value, i,
                               complete_component(context, family, clr_stack_member(value, i)));
    return value;
}

static const clr_value *with_later_options(clr_context *context, clr_table *table, const clr_value *map)
{
    if (!table || map->type != CLR_MAP)
        return map;
    for (const clr_field *field = table(); field->kind != CLR_FIELD_END; field++)
        if (clr_is_option(field))
            map = clr_value_with(context, map, field->name, complete_field(context, field, map));
    return map;
}

static const clr_value *with_setting(clr_context *context, const clr_value *stored, const char *section,
                                     const char *option, const char *text)
{
    const clr_value *map = clr_value_get(stored, section);
    return clr_value_with(context, stored, section,
                          clr_value_with(context, map, option, clr_value_text(context, text, map->origin)));
}

bool clr_is_from_first_release(clr_context *context, const clr_value *stored)
{
    return !clr_setting_at(context, stored, "train.last_batch");
}

const clr_value *clr_in_present_terms(clr_context *context, const clr_value *stored)
{
    if (!clr_is_from_first_release(context, stored))
        return stored;
    if (says(clr_setting_at(context, stored, "dataset.standardize"), "true"))
        stored = with_setting(context, stored, "dataset", "standardize", "all");
    if (clr_setting_at(context, stored, "model.weights") &&
        !clr_setting_at(context, stored, "model.normalize"))
        stored = with_setting(context, stored, "model", "normalize", "none");
    return with_later_options(context, clr_run_options, stored);
}
