/* A folder's decoded images, kept for the next command: one file for each folder and set of options. */
#ifndef CLR_SOURCES_IMAGE_CACHE_H
#define CLR_SOURCES_IMAGE_CACHE_H

#include "sources/images/image_file.h"
#include "sources/images/image_tree.h"

typedef struct {
    int count, first; /* examples */
} clr_image_loss;

/* What decoding finds out, besides the pixels. */
typedef struct {
    clr_image_shape shape;
    clr_image_loss low_bits, transparency;
} clr_image_facts;

typedef struct {
    const char *path; /* NULL: there is no cache, and the functions below do nothing */
    clr_hash fingerprint;
} clr_image_cache;

/* `options` is a text that differs whenever they give different pixels. */
clr_image_cache clr_image_cache_of(clr_context *context, const clr_data_access *access,
                                   const clr_image_tree *tree, const char *options, clr_dataset *data);
/* Maps the file as the bytes of `data`, unless it is missing, stale or damaged. */
bool clr_image_cache_load(clr_context *context, clr_image_cache cache, clr_dataset *data,
                          clr_image_facts *facts);
/* May move the bytes of `data`. What goes wrong becomes a note. */
void clr_image_cache_save(clr_context *context, clr_image_cache cache, clr_dataset *data,
                          clr_image_facts facts);

#endif
