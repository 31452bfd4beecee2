/* Learning a model's structure. Its function is called on a device that computes nothing: once to find its
 * blocks, once for each of them with one example, and once more with several, to check it. */
#ifndef CLR_MODELS_DESCRIBER_H
#define CLR_MODELS_DESCRIBER_H

#include "devices/counting.h"
#include "models/pass.h"

#define CLR_ONLY_X_PASSES \
    "Only `x` passes from one block to the next, so put both ends of a skip into one block"

struct clr_describer {
    clr_network *network;
    clr_counting_device *counter;
    enum { CLR_FINDING_BLOCKS, CLR_DESCRIBING, CLR_CHECKING } stage;
    const clr_value *blamed; /* the setting at which a mistake is reported */
    int block;               /* being described */
    const char *prefix;
    uint64_t *site_hashes; /* of their names */
    int hash_capacity;
    double weights;  /* so far */
    size_t counted;  /* scratch bytes that are in some block's activations */
    clr_names memos; /* all that the function has handed on */
};

/* Fills network->structure, and then, once its slices are laid out, checks it. */
clr_describer *clr_describe_model(clr_context *scope, clr_network *network);
void clr_check_model(clr_describer *describer);

static inline bool clr_is_finding_blocks(const clr_pass *pass)
{
    return pass->describer && pass->describer->stage == CLR_FINDING_BLOCKS;
}

/* Whether requests are new, and must be added before clr_next_request finds them. */
static inline bool clr_is_describing(const clr_pass *pass)
{
    return pass->describer && pass->describer->stage != CLR_CHECKING;
}

clr_tensor *clr_call_model(clr_pass *pass, clr_tensor *x);
void clr_note_block(clr_pass *pass, const char *stage);

/* A layer that is being described. */
typedef struct {
    const char *name;
    const clr_tensor *x; /* NULL for a bare parameter */
    clr_shape out;
    bool has_activation;
} clr_layer_sketch;

/* `request` has its kind, its geometry, and its slices without their names. */
void clr_note_layer(clr_pass *pass, clr_request request, clr_layer_sketch sketch);
/* The site NAME + `ending`. */
void clr_note_site(clr_pass *pass, const char *name, const char *ending, const clr_tensor *x);
/* In the last call: notes a layer whose input has not grown with the examples. */
void clr_check_rows(clr_pass *pass, const clr_request *request, const clr_tensor *x);

/* Before a layer's ops: counts what the model's own ops have made since the last layer. */
void clr_count_own_ops(clr_pass *pass);
/* After them: lists the layer. Its output counts as an activation if it `has_memory` of its own. */
void clr_list_layer(clr_pass *pass, const clr_request *request, const char *kind, const clr_tensor *y,
                    bool has_memory);
/* Refuses an output that is past the limit, before it is made. */
void clr_require_modest(clr_pass *pass, int rows, clr_shape out);

#endif
