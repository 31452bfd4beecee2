#include "config/lookup.h"

#include "base/hash.h"

#include <string.h>

/* Open addressing, in a power of two of slots. */
static clr_lookup_slot *find(const clr_lookup *lookup, const void *key, int size)
{
    for (uint64_t at = clr_checksum(key, (size_t)size);; at++) {
        clr_lookup_slot *slot = &lookup->slots[at & (uint64_t)(lookup->capacity - 1)];
        if (!slot->key || (slot->size == size && memcmp(slot->key, key, (size_t)size) == 0))
            return slot;
    }
}

static void grow(clr_lookup *lookup)
{
    clr_lookup old = *lookup;
    int capacity = CLR_MAX(16, 2 * old.capacity);
    lookup->slots = CLR_NEW(lookup->context, clr_lookup_slot, capacity);
    lookup->capacity = capacity;
    for (int i = 0; i < old.capacity; i++)
        if (old.slots[i].key)
            *find(lookup, old.slots[i].key, old.slots[i].size) = old.slots[i];
    clr_free(old.slots);
}

clr_lookup_slot *clr_slot_for(clr_lookup *lookup, const void *key, int size)
{
    if (lookup->count >= lookup->capacity / 4 * 3)
        grow(lookup);
    clr_lookup_slot *slot = find(lookup, key, size);
    lookup->count += !slot->key;
    slot->size = size;
    return slot;
}

int *clr_number_for(clr_lookup *lookup, const char *text)
{
    clr_lookup_slot *slot = clr_slot_for(lookup, text, (int)strlen(text));
    if (!slot->key)
        slot->key = clr_format(lookup->context, "%s", text);
    return &slot->number;
}
