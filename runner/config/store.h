/* What a sweep keeps for each of its runs. Equal texts and equal parts of settings are stored once. The
 * memory is shared with child processes, so starting one copies none of it, however large the sweep. */
#ifndef CLR_CONFIG_STORE_H
#define CLR_CONFIG_STORE_H

#include "options/value.h"

typedef struct clr_store clr_store;

clr_store *clr_store_new(clr_context *context);
/* Zeroed memory, which no child may write. */
void *clr_store_alloc(clr_store *store, size_t bytes);
/* Copies, which last as long as the store. */
const char *clr_store_text(clr_store *store, const char *text);
const clr_value *clr_store_value(clr_store *store, const clr_value *value);

#endif
