/* Lists of valid names, and advice for a name that is not among them. */
#ifndef CLR_OPTIONS_NAMES_H
#define CLR_OPTIONS_NAMES_H

#include "base/context.h"

typedef struct {
    const char **items;
    int count, capacity;
} clr_names;

void clr_names_add(clr_context *context, clr_names *names, const char *name);
/* The non-empty pieces of `text` between any of the characters in `separators`. */
clr_names clr_names_split(clr_context *context, const char *text, const char *separators);
/* The index of `name`, in any letter case, or -1. */
int clr_names_find(clr_names names, const char *name);
/* The same, but of names that differ in letter case alone it finds the exact one. */
int clr_names_prefer_exact(clr_names names, const char *name);
bool clr_names_have_exact(clr_names names, const char *name);
/* In any letter case. NULL ends with nothing. */
bool clr_ends_with(const char *text, const char *ending);
const char *clr_lower_case(clr_context *context, const char *text);
const char *clr_names_join(clr_context *context, clr_names names, const char *separator);
/* The name of which `wrong` is a misspelling, a part or a longer form, or NULL if none is that near. */
const char *clr_near_miss(clr_names names, const char *wrong);
/* "did you mean 'lr'? (valid: lr, momentum)" for a near miss, and otherwise "valid: lr, momentum". */
const char *clr_names_advice(clr_context *context, clr_names names, const char *wrong);
/* The items of lists such as "a, b". A comma is part of an item where that gives one of the `known` names. */
clr_names clr_names_listed(clr_context *context, clr_names lists, clr_names known);

#endif
