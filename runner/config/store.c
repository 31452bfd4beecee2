#include "config/store.h"

#include "config/lookup.h"
#include "host/processes.h"

#include <string.h>

enum { BLOCK_BYTES = 1 << 20, ALIGNMENT = 8 };

struct clr_store {
    clr_context *context;
    clr_lookup known;
    char *next;
    size_t left; /* in its block */
};

clr_store *clr_store_new(clr_context *context)
{
    clr_store *store = CLR_NEW(context, clr_store, 1);
    *store = (clr_store){.context = context, .known.context = context};
    return store;
}

void *clr_store_alloc(clr_store *store, size_t bytes)
{
    bytes = CLR_CEIL_DIV(bytes, ALIGNMENT) * ALIGNMENT;
    if (!store->next || bytes > store->left) {
        size_t size = CLR_MAX(bytes, (size_t)BLOCK_BYTES);
        store->next = clr_shared_memory(store->context, size);
        store->left = size;
    }
    store->next += bytes;
    store->left -= bytes;
    return store->next - bytes;
}

static const void *keep(clr_store *store, const void *bytes, size_t size)
{
    clr_lookup_slot *slot = clr_slot_for(&store->known, bytes, (int)size);
    if (!slot->key)
        slot->key = memcpy(clr_store_alloc(store, size), bytes, size);
    return slot->key;
}

const char *clr_store_text(clr_store *store, const char *text)
{
    return text ? keep(store, text, strlen(text) + 1) : NULL;
}

/* Structs are compared as bytes. If their padding differs, they are merely stored twice. */
const clr_value *clr_store_value(clr_store *store, const clr_value *value)
{
    clr_value copy;
    memcpy(&copy, value, sizeof copy);
    copy.entries = NULL;
    if (value->count > 0) {
        clr_entry *entries = CLR_NEW(store->context, clr_entry, value->count);
        for (int i = 0; i < value->count; i++) {
            entries[i].key = clr_store_text(store, value->entries[i].key);
            entries[i].origin.source = clr_store_text(store, value->entries[i].origin.source);
            entries[i].origin.line = value->entries[i].origin.line;
            entries[i].value = clr_store_value(store, value->entries[i].value);
        }
        copy.entries = (clr_entry *)keep(store, entries, (size_t)value->count * sizeof *entries);
        clr_free(entries);
    }
    copy.capacity = value->count;
    copy.origin.source = clr_store_text(store, value->origin.source);
    copy.text = clr_store_text(store, value->text);
    copy.path = clr_store_text(store, value->path);
    return keep(store, &copy, sizeof copy);
}
