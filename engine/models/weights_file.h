/* A network's weights in a safetensors file, under PyTorch's names and in its layouts. */
#ifndef CLR_MODELS_WEIGHTS_FILE_H
#define CLR_MODELS_WEIGHTS_FILE_H

#include "models/checkpoints/naming.h"
#include "models/network.h"

typedef struct {
    const clr_stored_tensor *head; /* in the source's header; NULL for an output that is drawn */
    int row;
} clr_head_row;

typedef enum {
    CLR_HEADS_BY_LABEL,  /* or the file has none that could be the network's */
    CLR_HEADS_BY_NUMBER, /* the file gives no labels, and the network's are 0, 1, ... */
    CLR_HEADS_UNKNOWN,   /* the file gives no labels, so its heads are left */
} clr_heads_basis;

/* The file that a network starts from. */
struct clr_weights_source {
    clr_safetensors header;               /* without the tensors' values */
    const clr_weights_metadata *metadata; /* or NULL */
    clr_naming naming;
    bool is_early_export; /* a ResNet that clrun wrote without that */
    clr_head_row *rows;   /* [heads, outputs] */
    clr_heads_basis basis;
    clr_hash hash; /* that the file must have. If this is empty, the first loading sets it. */
};

/* The file that a model's `weights` names. Fails if that cannot be read. */
const char *clr_weights_path(clr_context *context, const clr_value *setting);
/* Reads the header of the file that the network's `weights` names. */
clr_weights_source *clr_open_weights(const clr_network *network);
/* The metadata of the file at `path`; NULL if it has none, or cannot be read. `scope` keeps the file open. */
const clr_weights_metadata *clr_peek_at_metadata(clr_context *scope, const char *path);
/* Its `architecture`, or NULL. */
const char *clr_exported_architecture(clr_context *context, const char *path);
/* Where one of network->all's slices is in a file with that naming. */
clr_stored_place clr_stored_name(clr_context *context, const clr_network *network, clr_naming naming,
                                 const clr_slice *slice);
/* Of the built-in vit, and otherwise 0. */
clr_patch_grid clr_patches_of(const clr_network *network);
/* What the network's settings say, or else what its weights file tells. */
clr_preparation clr_choose_preparation(const clr_network *network);
/* The same for a model's resolved settings, before there is a network. Only the sizes and the filter count.
 */
clr_preparation clr_planned_sizes(clr_context *context, const clr_value *settings);

/* Reads the body, a tensor at a time: the backbone into the network's own weights, if it has them yet, and
 * the rest into `values`, which are laid out as network->layout. With NULL it only checks. The file must have
 * all of the body and nothing unknown. Both fail with CLR_FAILED if it has changed. */
void clr_load_weights(clr_context *context, const clr_network *network, float *values);
/* Only the heads' `rows`, which clr_load_weights reads too. */
void clr_load_heads(clr_context *context, const clr_network *network, float *values);
/* `values` are laid out as network->all. It has the names of the file that the network started from, leaves
 * out what strategies have added, and adds the architecture to the metadata. */
clr_safetensors clr_store_weights(clr_context *context, const clr_network *network, const float *values,
                                  const clr_weights_metadata *metadata);

#endif
