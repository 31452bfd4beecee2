/* Settings as a tree, each node knowing where the user wrote it. Keys match in any letter case. */
#ifndef CLR_OPTIONS_VALUE_H
#define CLR_OPTIONS_VALUE_H

#include "base/context.h"

typedef struct {
    const char *source; /* a file's path, or the words "command line" */
    int line;           /* from 1; 0 if the source is not a file */
} clr_origin;

typedef enum {
    CLR_NULL,
    CLR_TEXT,
    CLR_LITERAL, /* a checked number or flag, its text in canonical form */
    CLR_LIST,
    CLR_MAP,
} clr_value_type;

typedef struct clr_value clr_value;

typedef struct {
    const char *key; /* NULL in lists */
    clr_origin origin;
    const clr_value *value;
} clr_entry;

struct clr_value {
    clr_value_type type;
    clr_origin origin;
    const char *text;
    clr_entry *entries;
    int count, capacity;
    /* Resolved settings only. */
    double number;    /* of a literal; the index of a choice */
    const char *path; /* "optimizer.lr" */
    bool incidental;  /* a run's key leaves it out */
    bool is_default;  /* of a single value or a component's name: nobody wrote it */
};

clr_value *clr_value_new(clr_context *context, clr_value_type type, clr_origin origin);
/* Keeps the pointer `text`. */
clr_value *clr_value_text(clr_context *context, const char *text, clr_origin origin);
/* Appends to a list (`key` is NULL) or a map. */
clr_entry *clr_value_add(clr_context *context, clr_value *parent, const char *key, const clr_value *child);
/* NULL if `map` is NULL, is no map or lacks the key. */
const clr_entry *clr_value_entry(const clr_value *map, const char *key);
const clr_value *clr_value_get(const clr_value *map, const char *key);
/* A copy of `map` in which `key` has `value`, or is absent if that is NULL. */
clr_value *clr_value_with(clr_context *context, const clr_value *map, const char *key,
                          const clr_value *value);

/* Text copied from a web page often holds these. */
#define CLR_NO_BREAK_SPACE "\xC2\xA0"
#define CLR_NO_BREAK_SPACE_ADVICE "a no-break space (U+00A0); type a plain space instead."

/* Fails with "FILE:LINE: PATH: message". `path` may be empty. */
#define clr_reject(context, ...) clr_reject_as(context, CLR_BAD_INPUT, __VA_ARGS__)
#define clr_reject_key(context, ...) clr_reject_as(context, CLR_NO_SUCH_OPTION, __VA_ARGS__)
_Noreturn void clr_reject_as(clr_context *context, clr_status status, clr_origin origin, const char *path,
                             const char *format, ...) CLR_PRINTF(5);
/* The same for a resolved setting. */
#define CLR_REJECT(context, value, ...) clr_reject(context, (value)->origin, (value)->path, __VA_ARGS__)

#endif
