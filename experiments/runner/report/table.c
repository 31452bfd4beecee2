#include "report/table.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

typedef struct {
    const char *text;
    bool is_figure, is_best;
} cell;

/* Plain text waits for the widths of all rows; the other formats are written as they come. */
struct clr_printer {
    clr_context *context;
    FILE *out;
    clr_table_format format;
    int columns;
    long long printed;
    cell *cells;
    int count, capacity;
};

clr_printer *clr_printer_new(clr_context *context, FILE *out, clr_table_format format, int columns)
{
    clr_printer *printer = CLR_NEW(context, clr_printer, 1);
    *printer = (clr_printer){.context = context, .out = out, .format = format, .columns = columns};
    if (format == CLR_AS_LATEX) {
        fputs("\\begin{tabular}{", out);
        for (int i = 0; i < columns; i++)
            fputc('l', out);
        fputs("}\n\\toprule\n", out);
    }
    fputs(format == CLR_AS_HTML ? "<table>\n" : "", out);
    return printer;
}

static int plain(char c)
{
    return iscntrl((unsigned char)c) ? ' ' : (unsigned char)c;
}

static void write_without_controls(FILE *out, const char *text, bool keep_newlines)
{
    for (; *text; text++) {
        /* U+0080 to U+009F */
        bool wide_control = (unsigned char)text[0] == 0xC2 && ((unsigned char)text[1] & 0xE0) == 0x80;
        fputc(wide_control ? ' ' : keep_newlines && *text == '\n' ? '\n' : plain(*text), out);
        text += wide_control;
    }
}

void clr_write_plain(FILE *out, const char *text)
{
    write_without_controls(out, text, false);
}

void clr_write_plain_lines(FILE *out, const char *text)
{
    write_without_controls(out, text, true);
}

void clr_write_markup(FILE *out, const char *text)
{
    for (; *text; text++) {
        const char *entity = *text == '&'   ? "&amp;"
                             : *text == '<' ? "&lt;"
                             : *text == '>' ? "&gt;"
                             : *text == '"' ? "&quot;"
                                            : NULL;
        if (entity)
            fputs(entity, out);
        else
            fputc(*text == '\n' ? '\n' : plain(*text), out);
    }
}

static bool is_decimal(const char *text)
{
    char *end = NULL;
    (void)strtod(text, &end);
    return !*end && !text[strspn(text, "+-.0123456789eE")];
}

/* A spreadsheet would run text that starts like a formula, so that gets an apostrophe in front. */
static void write_csv(FILE *out, cell c)
{
    bool formula = !is_decimal(c.text) && strchr("=+-@\t\r", *c.text), quoted = strpbrk(c.text, ",\";\t\r\n");
    fprintf(out, "%s%s", quoted ? "\"" : "", formula && !c.is_figure ? "'" : "");
    for (const char *at = c.text; *at; at++)
        fprintf(out, *at == '"' ? "\"%c" : "%c", *at);
    fputs(quoted ? "\"" : "", out);
}

static void write_markdown(FILE *out, cell c)
{
    for (const char *at = c.text; *at; at++) {
        bool inside_word =
            *at == '_' && at > c.text && isalnum((unsigned char)at[-1]) && isalnum((unsigned char)at[1]);
        fprintf(out, strchr("\\`*_[]<>|&~$", *at) && !inside_word ? "\\%c" : "%c", plain(*at));
    }
}

static void write_latex(FILE *out, cell c)
{
    static const char *const spelt[128] = {['\\'] = "\\textbackslash{}",
                                           ['~'] = "\\textasciitilde{}",
                                           ['^'] = "\\textasciicircum{}",
                                           ['<'] = "\\textless{}",
                                           ['>'] = "\\textgreater{}",
                                           ['|'] = "\\textbar{}",
                                           ['['] = "{[}",
                                           ['*'] = "{*}"}; /* these two would join the \\ before them */
    for (const char *at = c.text; *at; at++) {
        if (strncmp(at, "±", strlen("±")) == 0) {
            fputs("$\\pm$", out);
            at += strlen("±") - 1;
        } else if (c.is_figure && *at == '-' && isdigit((unsigned char)at[1]))
            fputs("$-$", out);
        else if ((unsigned char)*at < CLR_COUNT(spelt) && spelt[(unsigned char)*at])
            fputs(spelt[(unsigned char)*at], out);
        else
            fprintf(out, strchr("&%$#_{}", *at) ? "\\%c" : "%c", plain(*at));
    }
}

static void write_cell(clr_printer *printer, cell c)
{
    static const struct {
        const char *before, *between, *after, *bold, *end_bold;
    } styles[] = {[CLR_AS_MARKDOWN] = {"| ", " | ", " |\n", "**", "**"},
                  [CLR_AS_CSV] = {"", ",", "\n", "", ""},
                  [CLR_AS_LATEX] = {"", " & ", " \\\\\n", "\\textbf{", "}"},
                  [CLR_AS_HTML] = {"<tr><td>", "</td><td>", "</td></tr>\n", "<strong>", "</strong>"}};
    FILE *out = printer->out;
    clr_table_format format = printer->format;
    fputs(printer->printed % printer->columns ? styles[format].between : styles[format].before, out);
    fputs(c.is_best ? styles[format].bold : "", out);
    if (format == CLR_AS_HTML)
        clr_write_markup(out, c.text);
    else if (format == CLR_AS_MARKDOWN)
        write_markdown(out, c);
    else if (format == CLR_AS_LATEX)
        write_latex(out, c);
    else if (printer->columns == 1 && !*c.text)
        fputs("\"\"", out); /* readers of CSV skip an empty line */
    else
        write_csv(out, c);
    fputs(c.is_best ? styles[format].end_bold : "", out);
    if (++printer->printed % printer->columns == 0)
        fputs(styles[format].after, out);
    if (printer->printed != printer->columns)
        return;
    for (int i = 0; format == CLR_AS_MARKDOWN && i < printer->columns; i++)
        fputs(i + 1 < printer->columns ? "|---" : "|---|\n", out);
    if (format == CLR_AS_LATEX)
        fputs("\\midrule\n", out);
}

static void add_cell(clr_printer *printer, cell c)
{
    if (printer->format != CLR_AS_TEXT) {
        write_cell(printer, c);
        return;
    }
    CLR_RESERVE(printer->context, printer->cells, printer->capacity, printer->count + 1);
    printer->cells[printer->count++] =
        (cell){clr_format(printer->context, "%s%s", c.is_best ? "* " : "", c.text), c.is_figure, false};
}

void clr_print_text(clr_printer *printer, const char *text)
{
    add_cell(printer, (cell){.text = text});
}

void clr_print_figure(clr_printer *printer, const char *text)
{
    clr_print_ranked(printer, text, false);
}

void clr_print_number(clr_printer *printer, double value)
{
    char text[32] = "";
    if (!isnan(value))
        snprintf(text, sizeof text, "%.15g", value);
    clr_print_figure(printer, text);
}

void clr_print_ranked(clr_printer *printer, const char *text, bool is_best)
{
    add_cell(printer, (cell){text, true, is_best});
}

static int display_width(const char *text)
{
    int width = 0;
    for (size_t left = strlen(text), bytes; left > 0; text += bytes, left -= bytes) {
        wchar_t character = L'?';
        bytes = mbrtowc(&character, text, left, &(mbstate_t){0});
        bytes = bytes > left ? 1 : bytes;
        width += wcwidth(character) < 0 ? 1 : wcwidth(character);
    }
    return width;
}

static void write_aligned(const clr_printer *printer)
{
    int columns = printer->columns, *widths = CLR_NEW(printer->context, int, columns);
    bool *right = CLR_NEW(printer->context, bool, columns);
    for (int i = 0; i < printer->count; i++) {
        widths[i % columns] = CLR_MAX(widths[i % columns], display_width(printer->cells[i].text));
        right[i % columns] |= printer->cells[i].is_figure;
    }
    for (int i = 0, owed = 0; i < printer->count; i++) {
        const char *text = printer->cells[i].text;
        int column = i % columns, padding = widths[column] - display_width(text);
        owed += right[column] ? padding : 0;
        if (*text) {
            fprintf(printer->out, "%*s", owed, "");
            clr_write_plain(printer->out, text);
            owed = 0;
        }
        owed += (right[column] ? 0 : padding) + 2;
        if (column + 1 == columns) {
            fputc('\n', printer->out);
            owed = 0;
        }
    }
}

void clr_printer_end(clr_printer *printer)
{
    if (printer->format == CLR_AS_TEXT)
        write_aligned(printer);
    else if (printer->format == CLR_AS_LATEX)
        fputs("\\bottomrule\n\\end{tabular}\n", printer->out);
    else if (printer->format == CLR_AS_HTML)
        fputs("</table>\n", printer->out);
}
