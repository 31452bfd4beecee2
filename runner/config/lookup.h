/* A hash table from texts, or other bytes, to numbers. */
#ifndef CLR_CONFIG_LOOKUP_H
#define CLR_CONFIG_LOOKUP_H

#include "base/context.h"

typedef struct {
    const void *key; /* NULL if the slot is free */
    int size, number;
} clr_lookup_slot;

/* Set the context, and zero the rest. */
typedef struct {
    clr_context *context;
    clr_lookup_slot *slots;
    int count, capacity;
} clr_lookup;

/* The key's slot. If that is free, the caller must set its `key` to a copy that lasts. It is valid until the
 * next call. */
clr_lookup_slot *clr_slot_for(clr_lookup *lookup, const void *key, int size);
/* Where the text's number is, which starts as 0. The text is copied. */
int *clr_number_for(clr_lookup *lookup, const char *text);

#endif
