/* A network: a model's body and its linear heads. It holds no weights; they are passed as one flat vector,
 * so a teacher is a copy of that vector. */
#ifndef CLR_MODELS_NETWORK_H
#define CLR_MODELS_NETWORK_H

#include "autograd/tensor.h"
#include "options/resolve.h"

typedef enum {
    CLR_TRAINING,   /* recorded, with dropout */
    CLR_PROBING,    /* recorded, and otherwise as in evaluation */
    CLR_EVALUATION, /* neither */
} clr_mode;

typedef struct {
    int inputs;
    int heads, outputs; /* every head has its final width from the start */
} clr_network_shape;

typedef struct clr_model clr_model;

typedef struct {
    const clr_model *model;
    const void *options;
    const clr_value *settings;
    clr_network_shape shape;
    clr_layout layout;
    int features;   /* the width that the heads read */
    int first_head; /* its slice */
} clr_network;

struct clr_model {
    clr_component component;
    /* Adds the body's layers, and returns the width of its features. */
    int (*build)(clr_context *context, clr_network *network, const void *options);
    clr_tensor *(*features)(const void *options, clr_tensor *weights, clr_tensor *inputs, clr_mode mode);
};

extern const clr_family clr_models;
extern const clr_model clr_model_mlp;

clr_network *clr_network_new(clr_context *context, const clr_value *settings, clr_network_shape shape);
/* Adds the slices NAME.weight, [inputs, outputs], and NAME.bias. */
void clr_network_add_linear(clr_context *context, clr_network *network, const char *name, int inputs,
                            int outputs);
/* Applies the layer whose weight is the slice `slice`. */
clr_tensor *clr_apply_linear(clr_tensor *weights, int slice, clr_tensor *x, bool relu);

/* Tracked, lasting weights, as clr_draw_weights sets them: each slice from a stream of its own name. */
clr_tensor *clr_initial_weights(clr_engine *engine, const clr_network *network);
void clr_draw_weights(clr_tensor *weights, const clr_network *network);
/* `weights`, which may be any copy, with the network's layout. */
clr_tensor *clr_laid_out(const clr_network *network, clr_tensor *weights, clr_mode mode);

clr_tensor *clr_network_features(const clr_network *network, clr_tensor *weights, clr_tensor *inputs,
                                 clr_mode mode);
/* Row i goes through the head heads[i], a host array. */
clr_tensor *clr_network_heads(const clr_network *network, clr_tensor *weights, clr_tensor *features,
                              const int *heads, clr_mode mode);

#endif
