/* `clrun new`: template.c, under the user's name. */
#include "modules/modules.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#define PLACEHOLDER "my_strategy"

__asm__(".pushsection .rodata\n"
        "template_text:\n"
        ".incbin \"" CLR_TEMPLATE_FILE "\"\n"
        ".byte 0\n"
        ".popsection");
extern const char template_text[] __attribute__((visibility("hidden")));

const char *clr_write_new_module(clr_context *context, const clr_registry *registry, const char *name)
{
    int length = 0;
    while (isalnum((unsigned char)name[length]) || name[length] == '_')
        length++;
    if (!isalpha((unsigned char)*name) || (name[length] && strcmp(name + length, ".c") != 0))
        clr_fail(context, CLR_BAD_INPUT,
                 "new: '%s' must be a letter and then letters, digits or _, as in my_method", name);
    name = clr_format(context, "%.*s", length, name);
    if (clr_family_find(clr_registry_family(registry, "strategy"), name))
        clr_fail(context, CLR_BAD_INPUT, "new: the name '%s' is taken by a built-in strategy; choose another",
                 name);
    const char *path = clr_format(context, "%s.c", name), *text = template_text;
    FILE *file = fopen(path, "wxe");
    for (const char *found; file && (found = strstr(text, PLACEHOLDER)); text = found + strlen(PLACEHOLDER))
        fprintf(file, "%.*s%s", (int)(found - text), text, name);
    if (!file || (fputs(text, file) < 0) + (fclose(file) != 0))
        clr_fail(context, CLR_BAD_INPUT, "new: cannot write %s: %s", path, strerror(errno));
    return path;
}
