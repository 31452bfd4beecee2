#include "options/registry.h"

#include <string.h>
#include <strings.h>

const clr_family *clr_registry_family(const clr_registry *registry, const char *name)
{
    const clr_family *const *family = registry->families;
    while (strcmp((*family)->name, name) != 0)
        family++;
    return *family;
}

clr_registry clr_registry_with(clr_context *context, clr_registry registry, const clr_component *component)
{
    if (!component)
        return registry;
    const clr_family *old = clr_registry_family(&registry, component->family);
    int count = 0;
    while (old->members[count])
        count++;
    const clr_component **members = CLR_NEW(context, const clr_component *, count + 2);
    const clr_component *namesake = clr_family_find(old, component->name);
    for (int i = 0; i <= count; i++)
        members[i] = old->members[i] == namesake ? component : old->members[i];
    clr_family *grown = CLR_NEW(context, clr_family, 1);
    *grown = (clr_family){old->name, old->plural, old->common, members, old->built_in ? old->built_in : old};
    for (count = 0; registry.families[count];)
        count++;
    const clr_family **families = CLR_NEW(context, const clr_family *, count + 1);
    for (int i = 0; i < count; i++)
        families[i] = registry.families[i] == old ? grown : registry.families[i];
    return (clr_registry){families};
}

const char *clr_without_mark(const char *name)
{
    size_t length = strlen(CLR_BUILT_IN_MARK);
    return strncasecmp(name, CLR_BUILT_IN_MARK, length) == 0 ? name + length : name;
}

static const clr_component *member_named(const clr_family *family, const char *name)
{
    const clr_component *const *member = family->members;
    while (*member && strcasecmp((*member)->name, name) != 0)
        member++;
    return *member;
}

const clr_component *clr_built_in_named(const clr_family *family, const char *name)
{
    return member_named(family->built_in ? family->built_in : family, name);
}

const clr_component *clr_family_find(const clr_family *family, const char *name)
{
    const char *bare = clr_without_mark(name);
    return bare == name ? member_named(family, name) : clr_built_in_named(family, bare);
}

const char *clr_name_of(clr_context *context, const clr_family *family, const clr_component *component)
{
    return member_named(family, component->name) == component
               ? component->name
               : clr_format(context, CLR_BUILT_IN_MARK "%s", component->name);
}

static bool is_declared_by_module(const clr_registry *registry, const clr_field *wanted)
{
    const clr_family *family = clr_registry_family(registry, "strategy");
    for (const clr_component *const *member = family->members; *member; member++) {
        if (clr_built_in_named(family, (*member)->name) == *member)
            continue;
        for (const clr_field *field = (*member)->table(); field->kind != CLR_FIELD_END; field++)
            if (field == wanted)
                return true;
    }
    return false;
}

const clr_value *clr_with_built_in_defaults(clr_context *context, const clr_registry *registry,
                                            const clr_field *group, const clr_value *preset)
{
    for (const clr_field *field = group->table(); field->kind != CLR_FIELD_END; field++) {
        if (field->kind != CLR_FIELD_NAME)
            continue;
        const clr_family *family = clr_registry_family(registry, field->family);
        const clr_value *given = clr_value_get(preset, field->name);
        const clr_component *built_in = clr_built_in_named(family, given ? given->text : field->default_text);
        if (!built_in || member_named(family, built_in->name) == built_in ||
            (given && is_declared_by_module(registry, group)))
            continue;
        preset =
            clr_value_with(context, preset, field->name,
                           clr_value_text(context, clr_name_of(context, family, built_in), preset->origin));
    }
    return preset;
}

clr_names clr_family_names(clr_context *context, const clr_family *family)
{
    clr_names names = {0};
    for (const clr_component *const *member = family->members; *member; member++)
        clr_names_add(context, &names, (*member)->name);
    return names;
}
