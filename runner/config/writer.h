/* Settings as JSON and as YAML. */
#ifndef CLR_CONFIG_WRITER_H
#define CLR_CONFIG_WRITER_H

#include "options/value.h"

#include <stdio.h>

/* On one line, in the tables' order, so equal settings give equal text. */
const char *clr_to_json(clr_context *context, const clr_value *value, bool with_incidental);
/* For people: as it would be typed, with no quotes. */
const char *clr_to_label(clr_context *context, const clr_value *value);
/* Top-level keys get a line each. Readers of YAML 1.1 and 1.2 get literals as numbers or flags, and text as
 * text. */
void clr_write_yaml(clr_context *context, const clr_value *map, FILE *out);

#endif
