/* What clrun keeps in the user's cache folder because it can make it again. The user may keep data there too,
 * so a cache is only the files with the names that clrun gives them. */
#ifndef CLR_HOST_CACHES_H
#define CLR_HOST_CACHES_H

#include "base/context.h"

typedef enum {
    CLR_FEATURE_CACHE,
    CLR_IMAGE_CACHE,
    CLR_MODULE_CACHE,
    CLR_DEBUGGING_CACHE,
    CLR_CACHES
} clr_cache_kind;

typedef struct {
    double bytes; /* on the disk, which for a sparse file are fewer than its length */
    int files;
} clr_disk_use;

typedef struct {
    clr_disk_use removed, in_use;
    const char *error; /* about the first file that could not be removed, or NULL */
} clr_cleaning;

const char *clr_cache_name(clr_cache_kind kind);
const char *clr_cache_place(clr_context *context, clr_cache_kind kind);
clr_disk_use clr_cache_use(clr_context *context, clr_cache_kind kind);
/* It leaves the files that a running command needs. */
clr_cleaning clr_clean_cache(clr_context *context, clr_cache_kind kind);
/* Keeps the compiled modules from being cleaned, until the context ends. */
void clr_hold_module_cache(clr_context *context);

/* Of all the files below a folder, if there is one. Links in it are not followed. */
clr_disk_use clr_folder_use(clr_context *context, const char *path);

#endif
