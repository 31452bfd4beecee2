#include "report/tables/escapes.h"

#include "base/context.h"
#include "report/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static bool is_among(int character, const char *ascii)
{
    return character < 128 && strchr(ascii, character);
}

static bool is_decimal(const char *text)
{
    char *end = NULL;
    (void)strtod(text, &end);
    return !*end && !text[strspn(text, "+-.0123456789eE")];
}

/* Spreadsheets may trim a cell before they look at it, and East Asian ones take the signs at full width too.
 */
static bool looks_like_formula(const char *text)
{
    enum { TO_FULL_WIDTH = 0xFEE0 };
    if (*text == '\t' || *text == '\r')
        return true;
    for (const char *at = text; *text; text = at) {
        int first = clr_next_character(&at, "");
        if (!clr_is_blank(first))
            return is_among(first > TO_FULL_WIDTH ? first - TO_FULL_WIDTH : first, "=+-@") &&
                   !is_decimal(text);
    }
    return false;
}

/* An apostrophe in front keeps a spreadsheet from running the text. */
void clr_write_csv(FILE *out, const char *text, bool is_figure)
{
    bool quoted = strpbrk(text, ",\";\t\n");
    fputs(quoted ? "\"" : "", out);
    fputs(!is_figure && looks_like_formula(text) ? "'" : "", out);
    for (const char *at = text; *at;) {
        if (*at == '"')
            fputc('"', out);
        clr_write_character(out, clr_next_character(&at, "\t\n"));
    }
    fputs(quoted ? "\"" : "", out);
}

void clr_write_markdown(FILE *out, const char *text)
{
    for (const char *at = text; *at;) {
        bool inside_word =
            *at == '_' && at > text && isalnum((unsigned char)at[-1]) && isalnum((unsigned char)at[1]);
        int character = clr_next_character(&at, "");
        if (is_among(character, "\\`*_[]<>|&~$") && !inside_word)
            fputc('\\', out);
        clr_write_character(out, character);
    }
}

void clr_write_latex(FILE *out, const char *text, bool is_figure)
{
    static const char *const spelt[128] = {['\\'] = "\\textbackslash{}",
                                           ['~'] = "\\textasciitilde{}",
                                           ['^'] = "\\textasciicircum{}",
                                           ['<'] = "\\textless{}",
                                           ['>'] = "\\textgreater{}",
                                           ['|'] = "\\textbar{}",
                                           ['`'] = "\\textasciigrave{}",
                                           ['['] = "{[}",
                                           ['*'] = "{*}"}; /* these two would join the \\ before them */
    for (const char *at = text; *at;) {
        int character = clr_next_character(&at, "");
        if (character == L'±')
            fputs("$\\pm$", out);
        else if (character == CLR_REPLACEMENT_CHARACTER) /* pdfLaTeX stops at it */
            fputc('?', out);
        else if (is_figure && character == '-' && isdigit((unsigned char)*at))
            fputs("$-$", out);
        else if (character < CLR_COUNT(spelt) && spelt[character])
            fputs(spelt[character], out);
        else if (is_among(character, "&%$#_{}"))
            fprintf(out, "\\%c", character);
        else if (is_among(character, "-',") && *at == character) /* two would join in one sign */
            fprintf(out, "%c{}", character);
        else
            clr_write_character(out, character);
    }
}
