/* A network's weights in a safetensors file, under PyTorch's names and in its layouts. */
#ifndef CLR_MODELS_WEIGHTS_FILE_H
#define CLR_MODELS_WEIGHTS_FILE_H

#include "models/network.h"
#include "models/safetensors.h"

typedef struct {
    const bool *slices; /* those that the file had */
    clr_hash hash;      /* of the file */
} clr_loaded_weights;

/* Reads network->weights_file into `values`, which are laid out as network->all. The file must have all of
 * the body and nothing unknown. A head is taken only if it has the network's number of outputs. */
clr_loaded_weights clr_load_weights(clr_context *context, const clr_network *network, float *values);
clr_safetensors clr_store_weights(clr_context *context, const clr_network *network, const float *values);

#endif
