#include "models/hub_cache.h"

#include "base/files.h"

#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PREFIX "hf:"
#define WORD "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"
enum { LONGEST_PART = 96, LONGEST_REVISION = 200 };

bool clr_is_hub_name(const char *text)
{
    return strncmp(text, PREFIX, strlen(PREFIX)) == 0;
}

bool clr_is_hex(const char *text, size_t digits)
{
    return strspn(text, "0123456789abcdef") == digits && !text[digits];
}

const char *clr_hub_variable(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value ? value : NULL;
}

static const char *with_home(clr_context *context, const char *path)
{
    if (*path != '~')
        return path;
    int end = (int)strcspn(path, "/");
    if (end == 1 && clr_hub_variable("HOME"))
        return clr_format(context, "%s%s", clr_hub_variable("HOME"), path + end);
    const struct passwd *user =
        end == 1 ? getpwuid(getuid()) : getpwnam(clr_format(context, "%.*s", end - 1, path + 1));
    return user ? clr_format(context, "%s%s", user->pw_dir, path + end) : path;
}

/* As Python does it: a variable that is not set stays as it is written. */
static const char *expanded(clr_context *context, const char *path)
{
    path = with_home(context, path);
    for (const char *sign = strchr(path, '$'); sign; sign = strchr(sign, '$')) {
        int braces = sign[1] == '{', before = (int)(sign - path);
        const char *start = sign + 1 + braces, *end = start + strspn(start, WORD);
        const char *value = getenv(clr_format(context, "%.*s", (int)(end - start), start));
        sign++;
        if (value && (!braces || *end == '}')) {
            path = clr_format(context, "%.*s%s%s", before, path, value, end + braces);
            sign = path + before + strlen(value);
        }
    }
    return path;
}

const char *clr_hub_place(clr_context *context, const char *variable, const char *in_home)
{
    if (clr_hub_variable(variable))
        return expanded(context, clr_hub_variable(variable));
    const char *home = clr_hub_variable("HF_HOME"), *caches = clr_hub_variable("XDG_CACHE_HOME");
    home = home ? home : clr_format(context, "%s/huggingface", caches ? caches : "~/.cache");
    return clr_format(context, "%s/%s", expanded(context, home), in_home);
}

const char *clr_hub_cache_folder(clr_context *context)
{
    return clr_hub_place(context, clr_hub_variable("HF_HUB_CACHE") ? "HF_HUB_CACHE" : "HUGGINGFACE_HUB_CACHE",
                         "hub");
}

/* Of an owner or a name. Two dashes stand for the slash in the cache. */
static bool is_part(const char *text)
{
    size_t length = strlen(text);
    return length > 0 && length <= LONGEST_PART && strspn(text, WORD "-.") == length && strchr(WORD, *text) &&
           strchr(WORD, text[length - 1]) && !strstr(text, "--") && !strstr(text, "..");
}

/* Git's rules for the name of a branch, as far as they keep it a path below refs/. */
static bool is_revision(const char *text)
{
    size_t length = strlen(text);
    for (size_t i = 0; i < length; i++)
        if ((unsigned char)text[i] <= ' ' || ((i == 0 || text[i - 1] == '/') && strchr("./", text[i])))
            return false;
    return length > 0 && length <= LONGEST_REVISION && text[length - 1] != '/';
}

static const char *commit_in(clr_context *context, const char *ref)
{
    char *text;
    size_t size;
    if (clr_read_file(context, ref, &text, &size) != 0)
        return NULL;
    text[strcspn(text, "\r\n")] = '\0';
    return clr_is_hex(text, CLR_SHA1_DIGITS) ? text : NULL;
}

clr_hub_entry clr_find_hub_entry(clr_context *context, const char *name)
{
    char *owner = clr_format(context, "%s", clr_is_hub_name(name) ? name + strlen(PREFIX) : "");
    char *revision = owner, *model = strsep(&revision, "@");
    strsep(&model, "/");
    if (!model || !is_part(owner) || !is_part(model))
        clr_fail(context, CLR_BAD_INPUT,
                 "'%s' does not name a repository; write hf:OWNER/NAME or hf:OWNER/NAME@REVISION, such as "
                 "hf:timm/vit_base_patch16_224.augreg_in21k",
                 name);
    if (revision && !is_revision(revision))
        clr_fail(context, CLR_BAD_INPUT, "in '%s', what follows the @ is not a branch, a tag or a commit",
                 name);
    clr_hub_entry entry = {.repository = clr_format(context, "%s/%s", owner, model),
                           .revision = revision ? revision : "main",
                           .cache = clr_hub_cache_folder(context),
                           .folder_name = clr_format(context, "models--%s--%s", owner, model)};
    entry.ref = clr_format(context, "%s/%s/refs/%s", entry.cache, entry.folder_name, entry.revision);
    entry.commit =
        clr_is_hex(entry.revision, CLR_SHA1_DIGITS) ? entry.revision : commit_in(context, entry.ref);
    return entry;
}

const char *clr_hub_path(clr_context *context, const clr_hub_entry *entry, const char *area, const char *file)
{
    return clr_format(context, "%s/%s/%s/%s/%s", entry->cache, entry->folder_name, area, entry->commit, file);
}

static const char *existing_path(clr_context *context, const char *name, const char *area, const char *file)
{
    clr_hub_entry entry = clr_find_hub_entry(context, name);
    const char *path = entry.commit ? clr_hub_path(context, &entry, area, file) : NULL;
    return path && access(path, F_OK) == 0 ? path : NULL;
}

const char *clr_cached_hub_file(clr_context *context, const char *name, const char *file)
{
    return existing_path(context, name, "snapshots", file);
}

bool clr_hub_file_is_known_absent(clr_context *context, const char *name, const char *file)
{
    return existing_path(context, name, ".no_exist", file) && !clr_cached_hub_file(context, name, file);
}
