/* What clrun learns of a model by calling its function without values. */
#ifndef CLR_MODELS_STRUCTURE_H
#define CLR_MODELS_STRUCTURE_H

#include "autograd/tensor.h"
#include "options/resolve.h"

#include <clr/model.h>

enum {
    CLR_MOST_WEIGHTS = 1000000000,
    CLR_MOST_VALUES = 1 << 28,
    CLR_MOST_BLOCKS = 10000,
    CLR_MOST_SITES = 50000
};

/* What the function asks for. The first four are those of clr_layer_kind, and have parameters. */
typedef enum {
    CLR_ASKS_DENSE,
    CLR_ASKS_CONV,
    CLR_ASKS_NORM,
    CLR_ASKS_PARAMETER,
    CLR_ASKS_SITE
} clr_request_kind;

typedef struct {
    clr_request_kind kind;
    const char *name;
    int block; /* the first that asks for it */
    const clr_site *input, *output, *activation, *parameters[2];
    clr_slice slices[4]; /* a weight or scale, a bias or shift, and two statistics; with no offsets */
    int slice_count, first_slice; /* the second counts among all of the network's */
    clr_window window;
    int groups;            /* as in clr_norm */
    bool ignores_examples; /* its input is the same for all of them */
} clr_request;

/* The values that one example's layers produce. */
typedef struct {
    int64_t total;
    int largest;
} clr_activations;

/* What a tensor has for each example. */
typedef struct {
    int rows;
    clr_shape row;
} clr_extent;

static inline int clr_values_of(clr_extent extent)
{
    return extent.rows * clr_values_in(extent.row);
}

/* Layers whose inner activations are dropped together. */
typedef struct {
    const char *stage;        /* the same pointer throughout a stage; NULL for the preparation of inputs */
    int first_call, end_call; /* in the structure's `calls` */
    clr_extent in, out;
    clr_activations activations;
} clr_model_block;

/* A row of what --dry-run shows. */
typedef struct {
    int block;
    const char *name, *kind; /* the first may be NULL */
    clr_extent out;
    int parameters;
} clr_listed_layer;

typedef struct {
    clr_request **items;
    int count, capacity;
} clr_requests;

typedef struct {
    clr_model_block *blocks;
    int block_count, block_capacity;
    bool is_one_block;   /* the model names none, so all of its function is one */
    clr_requests calls;  /* in the order that the function makes them; one that is shared comes again */
    clr_requests layers; /* those with parameters, each once, in the order that they are stored */
    clr_site **sites;
    int site_count, site_capacity;
    clr_site *inputs, *features, *logits; /* these are in no block */
    clr_listed_layer *listing;
    int listed, listing_capacity;
    bool has_slow_example_gradients; /* see clr_has_quick_example_gradients */
} clr_structure;

/* "32 x 32 x 3" */
const char *clr_shape_text(clr_context *context, clr_shape shape);
clr_activations clr_count_activations(const clr_structure *structure, int first_block, int end_block);

#endif
