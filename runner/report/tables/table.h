/* Tables in plain text, Markdown, CSV, LaTeX and HTML. Text stays text in each. */
#ifndef CLR_REPORT_TABLE_H
#define CLR_REPORT_TABLE_H

#include "base/context.h"
#include "report/text.h"

typedef enum { CLR_AS_TEXT, CLR_AS_MARKDOWN, CLR_AS_CSV, CLR_AS_LATEX, CLR_AS_HTML } clr_table_format;
#define CLR_TABLE_FORMATS "text|markdown|csv|latex"

typedef struct clr_printer clr_printer;

/* The first `columns` cells are the header. Its memory does not grow with the number of rows. */
clr_printer *clr_printer_new(clr_context *context, FILE *out, clr_table_format format, int columns);
/* In LaTeX only, and before any cell: a row above the header, with titles that each span several columns,
 * from the second column on. */
void clr_print_spanning_titles(clr_printer *printer, const char *const *titles, const int *widths, int count);
/* The next cell; the text is copied. A figure is aligned right, and is not guarded as a user's text is. */
void clr_print_text(clr_printer *printer, const char *text);
void clr_print_figure(clr_printer *printer, const char *text);
/* A figure with all its digits; NaN is an empty cell. */
void clr_print_number(clr_printer *printer, double value);
/* A figure that is bold, or in plain text starred, if it is the best. */
void clr_print_ranked(clr_printer *printer, const char *text, bool is_best);
void clr_printer_end(clr_printer *printer);

#endif
