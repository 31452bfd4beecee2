/* Which row of a weights file's heads each of a network's outputs starts from. */
#ifndef CLR_MODELS_LOADED_HEADS_H
#define CLR_MODELS_LOADED_HEADS_H

#include "models/weights_file.h"

/* Gives network->file `rows` for the network's shape, by which every output is drawn. */
void clr_unmatch_heads(clr_network *network);
/* Sets the `rows` and the `basis` of network->file. `labels` are the network's, sorted. They are
 * `in_natural_order` if the classes are numbered 0, 1, ... and come in that order. */
void clr_match_heads(clr_context *context, clr_network *network, clr_output_labels labels,
                     bool in_natural_order);
/* What that gave, as in "the head is new". */
const char *clr_loaded_heads_text(clr_context *context, const clr_network *network);

/* The weights of a file's head, or NULL. */
const clr_stored_tensor *clr_stored_head(const clr_safetensors *file, int head);
/* NULL for a cosine head. */
const clr_stored_tensor *clr_stored_bias(const clr_safetensors *file, const clr_stored_tensor *head);
/* Takes from each head the rows after its last labelled one, which no prediction could choose. Says whether
 * there were any. Only the tensors' sizes change. */
bool clr_narrow_heads(clr_context *context, clr_safetensors *file, clr_output_labels labels);

#endif
