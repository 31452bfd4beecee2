#include "words.h"

#include <string.h>
#include <utf8proc.h>

enum { NO_BREAK_SPACE = 0xA0 };

static bool is_ascii(const char *text)
{
    while (*text && (unsigned char)*text < 128)
        text++;
    return !*text;
}

bool clr_is_utf8(const char *text)
{
    return utf8proc_decompose((const utf8proc_uint8_t *)text, 0, NULL, 0, UTF8PROC_NULLTERM) >= 0;
}

static const char *mapped(clr_context *context, const char *text, int options)
{
    if (is_ascii(text))
        return options & UTF8PROC_CASEFOLD ? clr_lower_case(context, text) : text;
    const utf8proc_uint8_t *bytes = (const utf8proc_uint8_t *)text;
    utf8proc_option_t all =
        (utf8proc_option_t)(options | UTF8PROC_NULLTERM | UTF8PROC_STABLE | UTF8PROC_COMPOSE);
    utf8proc_ssize_t length = utf8proc_decompose(bytes, 0, NULL, 0, all);
    if (length < 0)
        return text;
    utf8proc_int32_t *codes = CLR_NEW(context, utf8proc_int32_t, length + 1);
    utf8proc_decompose(bytes, 0, codes, length, all);
    for (utf8proc_ssize_t i = 0; i < length; i++)
        codes[i] = codes[i] == NO_BREAK_SPACE ? ' ' : codes[i];
    utf8proc_reencode(codes, length, all);
    return (const char *)codes;
}

const char *clr_composed(clr_context *context, const char *text)
{
    return mapped(context, text, 0);
}

const char *clr_folded(clr_context *context, const char *text)
{
    return mapped(context, text, UTF8PROC_CASEFOLD);
}

const char *clr_plain_letters(clr_context *context, const char *text)
{
    return mapped(context, text, UTF8PROC_CASEFOLD | UTF8PROC_STRIPMARK | UTF8PROC_COMPAT | UTF8PROC_LUMP);
}

int clr_find_name(clr_context *context, clr_names names, const char *wanted)
{
    clr_context *scope = clr_context_child(context);
    int found = clr_names_prefer_exact(names, clr_composed(scope, wanted));
    const char *folded = clr_folded(scope, wanted);
    for (int i = 0; found < 0 && i < names.count; i++)
        if ((!is_ascii(wanted) || !is_ascii(names.items[i])) &&
            strcmp(clr_folded(scope, names.items[i]), folded) == 0)
            found = i;
    clr_context_free(scope);
    return found;
}

bool clr_is_among(const char *list, const char *word, size_t length)
{
    for (const char *at = list + 1; *at; at = strchr(at, ' ') + 1)
        if (strncmp(at, word, length) == 0 && at[length] == ' ')
            return true;
    return false;
}
