#include "report/text.h"

#include <string.h>
#include <utf8proc.h>

static bool is_printable_ascii(int character)
{
    return character >= ' ' && character <= '~';
}

static bool is_noncharacter(int character)
{
    return (character & 0xFFFE) == 0xFFFE || (character >= 0xFDD0 && character <= 0xFDEF);
}

static bool steers(int character)
{
    const utf8proc_property_t *property = utf8proc_get_property(character);
    switch (property->bidi_class) {
    case UTF8PROC_BIDI_CLASS_LRE:
    case UTF8PROC_BIDI_CLASS_RLE:
    case UTF8PROC_BIDI_CLASS_LRO:
    case UTF8PROC_BIDI_CLASS_RLO:
    case UTF8PROC_BIDI_CLASS_PDF:
    case UTF8PROC_BIDI_CLASS_LRI:
    case UTF8PROC_BIDI_CLASS_RLI:
    case UTF8PROC_BIDI_CLASS_FSI:
    case UTF8PROC_BIDI_CLASS_PDI:
        return true;
    default:
        return property->category == UTF8PROC_CATEGORY_CC || property->category == UTF8PROC_CATEGORY_ZL ||
               property->category == UTF8PROC_CATEGORY_ZP;
    }
}

int clr_next_character(const char **text, const char *kept)
{
    if (is_printable_ascii(**text) || strchr(kept, **text))
        return *(*text)++;
    utf8proc_int32_t character = 0;
    utf8proc_ssize_t bytes =
        utf8proc_iterate((const utf8proc_uint8_t *)*text, (utf8proc_ssize_t)strnlen(*text, 4), &character);
    *text += bytes > 0 ? bytes : 1;
    if (bytes <= 0 || is_noncharacter(character))
        return CLR_REPLACEMENT_CHARACTER;
    return steers(character) ? ' ' : character;
}

void clr_write_character(FILE *out, int character)
{
    utf8proc_uint8_t bytes[4];
    for (utf8proc_ssize_t i = 0, count = utf8proc_encode_char(character, bytes); i < count; i++)
        putc(bytes[i], out);
}

bool clr_is_blank(int character)
{
    utf8proc_category_t category = utf8proc_category(character);
    return category == UTF8PROC_CATEGORY_ZS || category == UTF8PROC_CATEGORY_CF;
}

int clr_display_width(const char *text)
{
    int width = 0;
    while (*text) {
        int character = clr_next_character(&text, "");
        width += is_printable_ascii(character) ? 1 : utf8proc_charwidth(character);
    }
    return width;
}

void clr_write_plain(FILE *out, const char *text)
{
    while (*text)
        clr_write_character(out, clr_next_character(&text, ""));
}

void clr_write_plain_lines(FILE *out, const char *text)
{
    while (*text)
        clr_write_character(out, clr_next_character(&text, "\n"));
}

void clr_write_markup(FILE *out, const char *text)
{
    while (*text) {
        int character = clr_next_character(&text, "\n");
        const char *entity = character == '&'   ? "&amp;"
                             : character == '<' ? "&lt;"
                             : character == '>' ? "&gt;"
                             : character == '"' ? "&quot;"
                                                : NULL;
        if (entity)
            fputs(entity, out);
        else
            clr_write_character(out, character);
    }
}

const char *clr_size_text(clr_context *context, double bytes)
{
    return bytes < 1e6
               ? clr_format(context, "%.0f KB", bytes / 1e3)
               : clr_format(context, bytes < 1e9 ? "%.1f MB" : "%.1f GB", bytes / (bytes < 1e9 ? 1e6 : 1e9));
}
