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
    for (int i = 0; i <= count; i++)
        members[i] = i < count ? old->members[i] : component;
    clr_family *grown = CLR_NEW(context, clr_family, 1);
    *grown = (clr_family){old->name, old->plural, old->common, members};
    for (count = 0; registry.families[count];)
        count++;
    const clr_family **families = CLR_NEW(context, const clr_family *, count + 1);
    for (int i = 0; i < count; i++)
        families[i] = registry.families[i] == old ? grown : registry.families[i];
    return (clr_registry){families};
}

const clr_component *clr_family_find(const clr_family *family, const char *name)
{
    const clr_component *const *member = family->members;
    while (*member && strcasecmp((*member)->name, name) != 0)
        member++;
    return *member;
}

clr_names clr_family_names(clr_context *context, const clr_family *family)
{
    clr_names names = {0};
    for (const clr_component *const *member = family->members; *member; member++)
        clr_names_add(context, &names, (*member)->name);
    return names;
}
