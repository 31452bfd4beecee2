/* A folder's decoded images, kept for the next command: one file for each folder and set of options. */
#ifndef CLR_SOURCES_IMAGE_CACHE_H
#define CLR_SOURCES_IMAGE_CACHE_H

#include "sources/images/image_file.h"
#include "sources/images/image_tree.h"

typedef struct {
    int count, first; /* examples */
} clr_image_tally;

/* What decoding finds out, besides the pixels. */
typedef struct {
    clr_image_shape shape;
    clr_image_tally on_white, on_black; /* those with transparent pixels */
    int deep, dim; /* 16-bit files, and those of them that span under a quarter of the range */
} clr_image_facts;

/* The dataset has 8-bit images as bytes, and 16-bit ones as floats from 0 to 1. */
static inline size_t clr_stored_image_bytes(clr_image_shape shape)
{
    return clr_image_samples(shape) * (shape.sample_bytes == 1 ? 1 : sizeof(float));
}

typedef struct {
    const char *path; /* NULL: there is no cache, and the functions below do nothing */
    clr_hash fingerprint;
} clr_image_cache;

/* `options` is a text that differs whenever they give different pixels. */
clr_image_cache clr_image_cache_of(clr_context *context, const clr_data_access *access,
                                   const clr_image_tree *tree, const char *options, clr_dataset *data);
/* Maps the file and returns its `count` images, or NULL if it is missing, stale or damaged. */
const void *clr_image_cache_load(clr_context *context, clr_image_cache cache, int count,
                                 clr_image_facts *facts);
/* Returns `images`, which it may have moved. What goes wrong becomes a note of `data`. */
void *clr_image_cache_save(clr_context *context, clr_image_cache cache, void *images, clr_image_facts facts,
                           clr_dataset *data);

#endif
