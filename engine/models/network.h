/* A network: a model's body and its heads. The weights that train are passed to it as one flat vector, so a
 * teacher is a copy of that vector. It holds only those of frozen stages. */
#ifndef CLR_MODELS_NETWORK_H
#define CLR_MODELS_NETWORK_H

#include "base/hash.h"
#include "models/layers.h"
#include "models/metadata.h"

typedef enum {
    CLR_TRAINING,   /* recorded, with dropout and the batch's statistics */
    CLR_TUNING,     /* the same with the stored statistics */
    CLR_PROBING,    /* recorded, and otherwise as in evaluation */
    CLR_EVALUATION, /* not recorded, with no dropout and the stored statistics */
} clr_mode;

typedef struct {
    clr_shape inputs;
    int heads, outputs; /* every head has its final width from the start */
} clr_network_shape;

typedef struct {
    clr_component component;
    void (*build)(clr_builder *builder, const void *options);
    const char *head_name; /* of a single head, if that is not heads.0 */
    bool is_published;     /* so others have trained it, on inputs that they prepared in their own way */
} clr_model;

typedef struct clr_weights_source clr_weights_source;

typedef struct {
    const clr_value *settings;
    const char *weights_file; /* or NULL */
    clr_weights_source *file; /* what is known of that */
    clr_preparation preparation;
    clr_network_shape shape;
    clr_block *blocks;
    int block_count, frozen_blocks;
    clr_layout all;            /* the frozen slices, and then the others */
    clr_layout frozen, layout; /* those two parts; the second is the flat vector's */
    clr_tensor *frozen_weights;
    int features;        /* the width that the heads read */
    int first_head;      /* its slice in `layout` */
    double cosine_scale; /* 0 for linear heads */
    bool recomputes;     /* in training */
} clr_network;

extern const clr_family clr_models, clr_layer_types;
extern const clr_model clr_model_mlp, clr_model_convnet, clr_model_resnet18, clr_model_resnet32;

/* With a weights file, all outputs are drawn anew until clr_match_heads is called. */
clr_network *clr_network_new(clr_context *context, const clr_value *settings, clr_network_shape shape);
/* Its weights, [features, outputs]. A linear head's bias is the next slice. */
static inline const clr_slice *clr_head_slice(const clr_network *network, int head)
{
    return &network->all.slices[network->frozen.count + network->first_head +
                                head * (network->cosine_scale > 0 ? 1 : 2)];
}

/* The width of what the frozen stages give, which are the inputs if there are none. */
int clr_frozen_width(const clr_network *network);
/* At most `wanted` examples, and few enough for their frozen outputs to be evaluated together. */
int clr_evaluated_rows(const clr_network *network, int wanted);

/* Tracked, lasting and uninitialised. The network gets room for its frozen weights too. */
clr_tensor *clr_blank_weights(clr_engine *engine, clr_network *network);
/* Sets both: from the weights file, or else each slice from a random stream of its own name. */
void clr_draw_weights(clr_tensor *weights, const clr_network *network);
clr_tensor *clr_initial_weights(clr_engine *engine, clr_network *network);
/* Both, laid out as `all`, in `context`. */
float *clr_all_weights(clr_context *context, const clr_network *network, const clr_tensor *weights);
/* `weights`, which may be any copy, with the network's layout. */
clr_tensor *clr_laid_out(const clr_network *network, clr_tensor *weights, clr_mode mode);

/* The body is the frozen stages, always as in evaluation, and then the trained ones. */
clr_tensor *clr_frozen_stages(const clr_network *network, clr_tensor *inputs);
clr_tensor *clr_trained_stages(const clr_network *network, clr_tensor *weights, clr_tensor *x, clr_mode mode);
clr_tensor *clr_network_features(const clr_network *network, clr_tensor *weights, clr_tensor *inputs,
                                 clr_mode mode);
clr_tensor *clr_network_head(const clr_network *network, clr_tensor *weights, clr_tensor *features, int head,
                             clr_mode mode);
/* Row i goes through the head heads[i], a host array. */
clr_tensor *clr_network_heads(const clr_network *network, clr_tensor *weights, clr_tensor *features,
                              const int *heads, clr_mode mode);

#endif
