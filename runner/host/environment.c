#include "host/environment.h"

#include "base/files.h"

#include <stdlib.h>
#include <string.h>

const char *clr_variable(const char *name, const char *otherwise)
{
    const char *value = getenv(name);
    return value && *value ? value : otherwise;
}

const char *clr_cache_folder(clr_context *context)
{
    return clr_format(
        context, "%s/clrun",
        clr_variable("XDG_CACHE_HOME", clr_format(context, "%s/.cache", clr_variable("HOME", "."))));
}

void clr_write_output(clr_context *context, const char *path, const void *bytes, size_t size)
{
    int error = clr_make_parent_folders(context, path);
    if (error || (error = clr_replace_file(context, path, bytes, size)))
        clr_fail(context, CLR_BAD_INPUT, "cannot write %s: %s", path, strerror(error));
}
