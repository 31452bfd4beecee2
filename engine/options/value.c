#include "options/value.h"

#include <string.h>
#include <strings.h>
#include <utf8proc.h>

clr_value *clr_value_new(clr_context *context, clr_value_type type, clr_origin origin)
{
    clr_value *value = CLR_NEW(context, clr_value, 1);
    /* Member by member, so that the padding stays zero and equal values have equal bytes. */
    value->type = type;
    value->origin.source = origin.source;
    value->origin.line = origin.line;
    value->text = value->path = "";
    return value;
}

clr_value *clr_value_text(clr_context *context, const char *text, clr_origin origin)
{
    clr_value *value = clr_value_new(context, CLR_TEXT, origin);
    value->text = text;
    return value;
}

clr_entry *clr_value_add(clr_context *context, clr_value *parent, const char *key, const clr_value *child)
{
    CLR_RESERVE(context, parent->entries, parent->capacity, parent->count + 1);
    clr_entry *entry = &parent->entries[parent->count++];
    *entry = (clr_entry){.key = key, .origin = child->origin, .value = child};
    return entry;
}

const clr_entry *clr_value_entry(const clr_value *map, const char *key)
{
    for (int i = 0; map && map->type == CLR_MAP && i < map->count; i++)
        if (strcasecmp(map->entries[i].key, key) == 0)
            return &map->entries[i];
    return NULL;
}

const clr_value *clr_value_get(const clr_value *map, const char *key)
{
    const clr_entry *entry = clr_value_entry(map, key);
    return entry ? entry->value : NULL;
}

clr_value *clr_value_with(clr_context *context, const clr_value *map, const char *key, const clr_value *value)
{
    clr_value *copy = clr_value_new(context, CLR_MAP, map->origin);
    copy->path = map->path;
    const clr_entry *old = clr_value_entry(map, key);
    for (int i = 0; i < map->count; i++) {
        const clr_entry *entry = &map->entries[i];
        if (entry != old)
            *clr_value_add(context, copy, entry->key, entry->value) = *entry;
        else if (value)
            clr_value_add(context, copy, key, value);
    }
    if (!old && value)
        clr_value_add(context, copy, key, value);
    return copy;
}

/* Points out the first character that looks like a plain space, or like nothing. */
static const char *note_on_unseen(clr_context *context, const char *text)
{
    for (utf8proc_ssize_t bytes = 0; *text; text += CLR_MAX(bytes, 1)) {
        utf8proc_int32_t code = 0;
        bytes = utf8proc_iterate((const utf8proc_uint8_t *)text, (utf8proc_ssize_t)strnlen(text, 4), &code);
        utf8proc_category_t category = bytes > 1 ? utf8proc_category(code) : UTF8PROC_CATEGORY_CN;
        if (strncmp(text, CLR_NO_BREAK_SPACE, strlen(CLR_NO_BREAK_SPACE)) == 0)
            return "\n  That text has " CLR_NO_BREAK_SPACE_ADVICE;
        if (category == UTF8PROC_CATEGORY_ZS || category == UTF8PROC_CATEGORY_CF)
            return clr_format(context, "\n  That text has a character that cannot be seen (U+%04X).",
                              (unsigned)code);
    }
    return "";
}

void clr_reject_as(clr_context *context, clr_status status, clr_origin origin, const char *path,
                   const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *cause = clr_vformat(context, format, arguments);
    va_end(arguments);
    const char *line = origin.line ? clr_format(context, ":%d", origin.line) : "";
    const char *note = note_on_unseen(context, cause);
    clr_fail(context, status, "%s%s: %s%s%s%s", origin.source, line, path, *path ? ": " : "", cause, note);
}
