/* A cell's text, written so that it stays text in each format. A figure is ours, and no user's text. */
#ifndef CLR_REPORT_ESCAPES_H
#define CLR_REPORT_ESCAPES_H

#include <stdbool.h>
#include <stdio.h>

void clr_write_csv(FILE *out, const char *text, bool is_figure);
void clr_write_markdown(FILE *out, const char *text);
void clr_write_latex(FILE *out, const char *text, bool is_figure);

#endif
