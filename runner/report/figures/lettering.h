/* Text in SVG, which cannot measure or wrap it. Widths are estimates for Helvetica. */
#ifndef CLR_REPORT_LETTERING_H
#define CLR_REPORT_LETTERING_H

#include <stdio.h>

enum { CLR_FONT_SIZE = 13, CLR_LINE_HEIGHT = 16 };
#define CLR_CENTRED "text-anchor=\"middle\""
#define CLR_FLUSH_RIGHT "text-anchor=\"end\""

double clr_text_width(const char *text);
/* Wraps text into lines of the width `room`, from the baseline y down, and returns their height. Text that
 * needs more than three loses its middle. With no `out` it only measures. */
int clr_write_lines(FILE *out, double x, double y, const char *attributes, const char *text, double room);
/* The same for a title, which is bold and centred on x. */
int clr_write_title(FILE *out, double x, double y, const char *text, double room);

typedef struct {
    char text[32];
} clr_numeral;

/* To so many significant digits, and with k, M or G if it is large. */
clr_numeral clr_short_number(double value, int digits);
/* The same, with the letter that `other` would have. */
clr_numeral clr_number_like(double value, double other, int digits);

#endif
