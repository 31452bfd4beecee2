/* YAML to a tree of values. Scalars stay text: only an option's table knows its type. */
#ifndef CLR_CONFIG_YAML_READER_H
#define CLR_CONFIG_YAML_READER_H

#include "options/value.h"

enum {
    CLR_MOST_YAML_BYTES = 1 << 20,
    CLR_MOST_YAML_DEPTH = 32,
    CLR_MOST_YAML_KEYS = 5000,     /* in one mapping */
    CLR_MOST_YAML_VALUES = 500000, /* with aliases expanded */
};

/* The values' origins name `source`, which is the file that `path` is a copy of, or `path` itself. */
const clr_value *clr_yaml_read_file(clr_context *context, const char *path, const char *source);
/* Text that is not from a file. Errors name `source`, and no line. */
const clr_value *clr_yaml_read_text(clr_context *context, const char *text, const char *source);
/* What clr_to_json wrote. Its numbers and flags are literals again. */
const clr_value *clr_read_stored_settings(clr_context *context, const char *json, const char *source);

#endif
