/* Users' text on its way out. It may hold any bytes, and what is written is always printable UTF-8. */
#ifndef CLR_REPORT_TEXT_H
#define CLR_REPORT_TEXT_H

#include "base/context.h"

#include <stdio.h>

enum { CLR_REPLACEMENT_CHARACTER = 0xFFFD };

/* The first character of *text, which moves past it. What could steer a terminal, end a line or reverse the
 * rest of one becomes a space, unless it is in `kept`. Noncharacters, which XML forbids, and bytes that are
 * not UTF-8 become the replacement character. */
int clr_next_character(const char **text, const char *kept);
void clr_write_character(FILE *out, int character);
/* Whether it leaves no mark. */
bool clr_is_blank(int character);
/* The columns that clr_write_plain takes in a terminal. */
int clr_display_width(const char *text);

/* On one line. */
void clr_write_plain(FILE *out, const char *text);
/* The same, but newlines stay. */
void clr_write_plain_lines(FILE *out, const char *text);
/* As text in HTML or SVG. */
void clr_write_markup(FILE *out, const char *text);

/* "12.3 MB" */
const char *clr_size_text(clr_context *context, double bytes);

#endif
