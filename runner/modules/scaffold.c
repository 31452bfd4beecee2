/* `clrun new`: one of templates/, under the user's name. */
#include "modules/modules.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#define EMBED(family)                                       \
    __asm__(".pushsection .rodata\n" #family "_template:\n" \
            ".incbin \"" CLR_TEMPLATES "/" #family ".c\"\n" \
            ".byte 0\n"                                     \
            ".popsection");                                 \
    extern const char family##_template[] __attribute__((visibility("hidden")))
EMBED(strategy);
EMBED(model);

const char *clr_write_new_module(clr_context *context, const clr_registry *registry, const char *family,
                                 const char *name)
{
    int length = 0;
    while (isalnum((unsigned char)name[length]) || name[length] == '_')
        length++;
    if (!isalpha((unsigned char)*name) || (name[length] && strcmp(name + length, ".c") != 0))
        clr_fail(context, CLR_BAD_INPUT,
                 "new: '%s' must be a letter and then letters, digits or _, as in my_method", name);
    name = clr_format(context, "%.*s", length, name);
    if (clr_family_find(clr_registry_family(registry, family), name))
        clr_fail(context, CLR_BAD_INPUT, "new: the name '%s' is taken by a built-in %s; choose another", name,
                 family);
    const char *path = clr_format(context, "%s.c", name), *placeholder = clr_format(context, "my_%s", family),
               *text = strcmp(family, "model") == 0 ? model_template : strategy_template;
    FILE *file = fopen(path, "wxe");
    for (const char *found; file && (found = strstr(text, placeholder)); text = found + strlen(placeholder))
        fprintf(file, "%.*s%s", (int)(found - text), text, name);
    if (!file || (fputs(text, file) < 0) + (fclose(file) != 0))
        clr_fail(context, CLR_BAD_INPUT, "new: cannot write %s: %s", path, strerror(errno));
    return path;
}
