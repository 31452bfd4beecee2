#include "report/tables/table.h"

#include "report/tables/escapes.h"

#include <limits.h>
#include <math.h>
#include <string.h>

/* Plain text waits for the widths of about this many bytes of rows. A later row may still widen a column. */
enum { MOST_HELD_BYTES = 4 << 20, WIDEST_COLUMN = 2000 };

typedef struct {
    const char *text;
    bool is_figure, is_best;
} cell;

typedef struct {
    int width;
    bool is_right_aligned;
} column_layout;

struct clr_printer {
    clr_context *context;
    FILE *out;
    clr_table_format format;
    int columns;
    long long printed; /* cells, with those that are held */
    /* Plain text only. */
    column_layout *layouts;
    char *held; /* cells' texts, each with its NUL */
    int held_bytes, capacity;
};

clr_printer *clr_printer_new(clr_context *context, FILE *out, clr_table_format format, int columns)
{
    clr_printer *printer = CLR_NEW(context, clr_printer, 1);
    *printer = (clr_printer){.context = context, .out = out, .format = format, .columns = columns};
    printer->layouts = CLR_NEW(context, column_layout, columns);
    if (format == CLR_AS_LATEX) {
        fputs("\\begin{tabular}{", out);
        for (int i = 0; i < columns; i++)
            fputc('l', out);
        fputs("}\n\\toprule\n", out);
    }
    fputs(format == CLR_AS_HTML ? "<table>\n" : "", out);
    return printer;
}

void clr_print_spanning_titles(clr_printer *printer, const char *const *titles, const int *widths, int count)
{
    for (int i = 0; i < count; i++) {
        fprintf(printer->out, " & \\multicolumn{%d}{c}{", widths[i]);
        clr_write_latex(printer->out, titles[i], false);
        fputc('}', printer->out);
    }
    fputs(" \\\\\n", printer->out);
    for (int i = 0, first = 2; i < count; first += widths[i++])
        fprintf(printer->out, "\\cmidrule(lr){%d-%d}", first, first + widths[i] - 1);
    fputc('\n', printer->out);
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
        clr_write_markdown(out, c.text);
    else if (format == CLR_AS_LATEX)
        clr_write_latex(out, c.text, c.is_figure);
    else if (printer->columns == 1 && !*c.text)
        fputs("\"\"", out); /* readers of CSV skip an empty line */
    else
        clr_write_csv(out, c.text, c.is_figure);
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

/* Whole rows. No line ends in spaces. */
static void write_held(clr_printer *printer)
{
    int column = 0, owed = 0;
    for (int at = 0; at < printer->held_bytes; at += (int)strlen(printer->held + at) + 1) {
        const char *text = printer->held + at;
        column_layout layout = printer->layouts[column];
        int padding = layout.width - clr_display_width(text);
        padding = CLR_MAX(padding, 0);
        owed += layout.is_right_aligned ? padding : 0;
        for (; *text && owed > 0; owed--)
            clr_write_character(printer->out, ' ');
        clr_write_plain(printer->out, text);
        owed += (layout.is_right_aligned ? 0 : padding) + 2;
        if (++column == printer->columns) {
            fputc('\n', printer->out);
            column = owed = 0;
        }
    }
    printer->held_bytes = 0;
}

static void hold_cell(clr_printer *printer, cell c)
{
    const char *star = c.is_best ? "* " : "";
    size_t needed = (size_t)printer->held_bytes + strlen(star) + strlen(c.text) + 1;
    if (needed > INT_MAX)
        clr_fail(printer->context, CLR_FAILED, "a row is too long to align; use --format csv");
    CLR_RESERVE(printer->context, printer->held, printer->capacity, (int)needed);
    char *text = printer->held + printer->held_bytes;
    stpcpy(stpcpy(text, star), c.text);
    printer->held_bytes = (int)needed;
    column_layout *layout = &printer->layouts[printer->printed++ % printer->columns];
    int width = clr_display_width(text);
    layout->width = width > WIDEST_COLUMN ? layout->width : CLR_MAX(layout->width, width);
    layout->is_right_aligned |= c.is_figure;
    if (printer->printed % printer->columns == 0 && printer->held_bytes >= MOST_HELD_BYTES)
        write_held(printer);
}

static void add_cell(clr_printer *printer, cell c)
{
    (printer->format == CLR_AS_TEXT ? hold_cell : write_cell)(printer, c);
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

void clr_printer_end(clr_printer *printer)
{
    if (printer->format == CLR_AS_TEXT)
        write_held(printer);
    else if (printer->format == CLR_AS_LATEX)
        fputs("\\bottomrule\n\\end{tabular}\n", printer->out);
    else if (printer->format == CLR_AS_HTML)
        fputs("</table>\n", printer->out);
}
