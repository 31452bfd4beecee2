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
