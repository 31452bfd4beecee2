/* Checks one value, or one flat list, against its field. */
#ifndef CLR_OPTIONS_SCALAR_H
#define CLR_OPTIONS_SCALAR_H

#include "options/registry.h"
#include "options/value.h"

#define CLR_DECIMAL_COMMA_ADVICE "numbers take a decimal point and no commas, as in 0.05 and 2000"

/* The value in canonical form, for every kind of field but groups, components and stacks. */
clr_value *clr_resolve_scalar(clr_context *context, const clr_field *field, const clr_value *given,
                              const char *path);
/* The member of `family` that `given` names. */
const clr_component *clr_resolve_name(clr_context *context, const clr_family *family, const clr_value *given,
                                      const char *path);
/* An interval such as "[0, 1)" in words: "at least 0 and below 1". */
const char *clr_range_in_words(clr_context *context, const char *range);

#endif
