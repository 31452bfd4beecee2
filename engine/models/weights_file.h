/* A network's weights in a safetensors file, under PyTorch's names and in its layouts. */
#ifndef CLR_MODELS_WEIGHTS_FILE_H
#define CLR_MODELS_WEIGHTS_FILE_H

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
    bool is_early_export;                 /* a ResNet that clrun wrote without that */
    clr_head_row *rows;                   /* [heads, outputs] */
    clr_heads_basis basis;
    clr_hash hash; /* that the file must have. If this is empty, the first loading sets it. */
};

/* Reads the header of the file that `setting` names. */
clr_weights_source *clr_open_weights(clr_context *context, const clr_value *setting);
/* What the network's settings say, or else what its weights file tells. */
clr_preparation clr_choose_preparation(const clr_network *network);

/* Reads the body, and the heads' `rows`, into `values`, which are laid out as network->all. The file must
 * have all of the body and nothing unknown. Fails with CLR_FAILED if it has changed. */
void clr_load_weights(clr_context *context, const clr_network *network, float *values);
/* Leaves out what strategies have added to the network. */
clr_safetensors clr_store_weights(clr_context *context, const clr_network *network, const float *values,
                                  const clr_weights_metadata *metadata);

#endif
