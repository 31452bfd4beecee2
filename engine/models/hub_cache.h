/* The Hugging Face cache, as huggingface_hub lays it out. Nothing here writes or uses the network.
 *
 * A `name` is hf:OWNER/NAME or hf:OWNER/NAME@REVISION; one that is malformed fails with CLR_BAD_INPUT. A
 * `file` is a plain name such as config.json, which the program chooses. */
#ifndef CLR_MODELS_HUB_CACHE_H
#define CLR_MODELS_HUB_CACHE_H

#include "base/context.h"

bool clr_is_hub_name(const char *text);
/* The file's path in the snapshot of the name's commit, or NULL. */
const char *clr_cached_hub_file(clr_context *context, const char *name, const char *file);
/* Whether the hub has said that this commit has no such file. If a file is neither this nor cached, nothing
 * is known of it. */
bool clr_hub_file_is_known_absent(clr_context *context, const char *name, const char *file);

const char *clr_hub_cache_folder(clr_context *context);

/* For downloading. */

typedef struct {
    const char *repository, *revision; /* OWNER/NAME; a branch, a tag or a commit */
    const char *cache, *folder_name;   /* of all repositories; of this one, within that */
    const char *ref;                   /* the path of the file that names the revision's commit */
    const char *commit;                /* NULL if the cache does not know it */
} clr_hub_entry;

enum { CLR_SHA1_DIGITS = 40, CLR_SHA256_DIGITS = 64 };

clr_hub_entry clr_find_hub_entry(clr_context *context, const char *name);
/* CACHE/FOLDER/AREA/COMMIT/FILE, where the area is snapshots or .no_exist. */
const char *clr_hub_path(clr_context *context, const clr_hub_entry *entry, const char *area,
                         const char *file);
/* Whether it is just so many lower-case hexadecimal digits. */
bool clr_is_hex(const char *text, size_t digits);
/* An environment variable, or NULL if it is unset or empty. */
const char *clr_hub_variable(const char *variable);
/* The path in a variable, with ~ and $NAME expanded, or else `in_home` within HF_HOME. */
const char *clr_hub_place(clr_context *context, const char *variable, const char *in_home);

#endif
