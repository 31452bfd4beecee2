#include "report/figures/lettering.h"

#include "report/text.h"

#include <math.h>
#include <string.h>
#include <utf8proc.h>

enum { MOST_LINES = 3 };

/* Of the first character of *text, which moves past it. */
static double next_width(const char **text)
{
    int c = clr_next_character(text, "");
    double ems = c > 127                              ? fmin(0.7 * utf8proc_charwidth(c), 1)
                 : strchr(" ijltfrI.,:;|!'()[]/-", c) ? 0.32
                 : strchr("mwMW@%", c)                ? 0.94
                 : c >= 'A' && c <= 'Z'               ? 0.72
                                                      : 0.57;
    return ems * CLR_FONT_SIZE;
}

double clr_text_width(const char *text)
{
    double width = 0;
    while (*text)
        width += next_width(&text);
    return width;
}

/* At the last space or joint of a name that fits, or else within a word. A line has at least one character.
 */
static const char *end_of_line(const char *text, double room)
{
    const char *gap = NULL, *at = text;
    while (*at) {
        const char *next = at;
        gap = at > text && (*at == ' ' || (at > text + 1 && strchr("_/", at[-1]))) ? at : gap;
        room -= next_width(&next);
        if (room < 0 && at > text)
            return gap ? gap : at;
        at = next;
    }
    return at;
}

static const char *ending_that_fits(const char *text, double room)
{
    double width = clr_text_width(text);
    while (*text && width > room)
        width -= next_width(&text);
    return text;
}

static void write_part(FILE *out, const char *text, const char *end)
{
    while (text < end) {
        char character[8];
        const char *start = text;
        clr_next_character(&text, "");
        snprintf(character, sizeof character, "%.*s", (int)(text - start), start);
        clr_write_markup(out, character);
    }
}

int clr_write_lines(FILE *out, double x, double y, const char *attributes, const char *text, double room)
{
    int lines = 0;
    do {
        const char *end = end_of_line(text, room);
        bool is_cut = *end && lines == MOST_LINES - 1;
        if (is_cut) {
            text = ending_that_fits(text, room - CLR_FONT_SIZE);
            end = text + strlen(text);
        }
        if (out) {
            fprintf(out, "<text x=\"%.1f\" y=\"%.1f\"%s%s>%s", x, y + lines * CLR_LINE_HEIGHT,
                    *attributes ? " " : "", attributes, is_cut ? "…" : "");
            write_part(out, text, end);
            fputs("</text>", out);
        }
        text = end + strspn(end, " ");
        lines++;
    } while (*text);
    return lines * CLR_LINE_HEIGHT;
}

int clr_write_title(FILE *out, double x, double y, const char *text, double room)
{
    return clr_write_lines(out, x, y, CLR_CENTRED " font-weight=\"bold\"", text, 0.92 * room);
}

clr_numeral clr_number_like(double value, double other, int digits)
{
    static const char *const units[] = {"", "k", "M", "G"};
    double size = fabs(other) * (1 + 0.5 * pow(10, -digits)); /* as it may be once it is rounded */
    int thousands = value != 0 && size >= pow(10, fmin(digits, 4)) && size < 1e12 ? (int)log10(size) / 3 : 0;
    clr_numeral made;
    snprintf(made.text, sizeof made.text, "%.*g%s", digits, value / pow(1000, thousands) + 0.0,
             units[thousands]);
    return made;
}

clr_numeral clr_short_number(double value, int digits)
{
    return clr_number_like(value, value, digits);
}
