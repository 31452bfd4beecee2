/* A variant names the values of a grid, as in "batch=16, hidden=[8, 8]". */
#ifndef CLR_REPORT_VARIANTS_H
#define CLR_REPORT_VARIANTS_H

#include <stdbool.h>
#include <stddef.h>

/* Of the first value, with its name. A list or a mapping has commas of its own. */
size_t clr_grid_value_length(const char *values);
/* What follows the first; "" after the last. */
const char *clr_next_grid_value(const char *values);
int clr_count_grid_values(const char *values);
/* Whether each of `values` is in one of the other two. */
bool clr_are_among(const char *values, const char *some, const char *others);
bool clr_vary_same_settings(const char *a, const char *b);

#endif
