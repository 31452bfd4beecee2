/* The layers that a model's body is made of: building them, and applying them. */
#ifndef CLR_MODELS_LAYERS_H
#define CLR_MODELS_LAYERS_H

#include "autograd/tensor.h"
#include "options/resolve.h"

/* "32 x 32 x 3" */
const char *clr_shape_text(clr_context *context, clr_shape volume);

typedef enum {
    CLR_LAYER_CONV,
    CLR_LAYER_DENSE,
    CLR_LAYER_MAX_POOL,
    CLR_LAYER_AVERAGE_POOL,
    CLR_LAYER_NORM,
    CLR_LAYER_RELU,
    CLR_LAYER_DROPOUT,
    CLR_LAYER_RESIDUAL,
    CLR_LAYER_IMAGENET_COLOURS,
    CLR_LAYER_ENLARGE, /* no axis shrinks, so each result has two neighbours along each */
    CLR_LAYER_SHRINK,
} clr_layer_kind;

typedef struct clr_layer clr_layer;

typedef struct {
    clr_layer *items;
    int count, capacity;
} clr_layers;

struct clr_layer {
    clr_layer_kind kind;
    const char *name; /* its slices' names start with this */
    clr_shape out;
    int slice, slice_count; /* among all of the network's, frozen or not */
    clr_window window;
    int groups;                /* as in clr_norm */
    double rate;               /* of dropout */
    clr_layers body, shortcut; /* a residual layer is their sum; an empty list is the identity */
};

/* Layers whose inner activations are dropped together. One or more blocks make a stage, which `freeze`
 * counts. */
typedef struct {
    clr_layers layers;
    const char *stage;
    int first_slice;
    clr_shape out;
} clr_block;

typedef struct {
    clr_context *context;
    const clr_value *settings; /* where a mistake is reported */
    clr_layout layout;
    clr_block *blocks;
    int block_count, block_capacity;
    clr_layers *open; /* a branch being built, or NULL for the last block */
    clr_shape shape;  /* of what the next layer reads */
} clr_builder;

/* A size for each axis. Those that the input lacks are ignored. */
typedef struct {
    int along[CLR_AXES];
} clr_sizes;
#define CLR_ALL_AXES(size) ((clr_sizes){{size, size, size}})

typedef struct {
    clr_sizes kernel, stride, padding, dilation;
} clr_window_sizes;

void clr_begin_block(clr_builder *builder, const char *stage);
void clr_add_conv(clr_builder *builder, const char *name, clr_window_sizes sizes, int filters, int groups,
                  bool bias);
void clr_add_dense(clr_builder *builder, const char *name, int width, bool bias);
void clr_add_pool(clr_builder *builder, clr_window_sizes sizes, bool maximum);
void clr_add_global_pool(clr_builder *builder, bool maximum);
void clr_add_norm(clr_builder *builder, const char *name, int groups);
void clr_add_relu(clr_builder *builder);
void clr_add_dropout(clr_builder *builder, double rate);
void clr_add_imagenet_colours(clr_builder *builder);
void clr_add_resize(clr_builder *builder, int height, int width);
/* `add_branch` is called for the body, and then for the shortcut. */
void clr_add_residual(clr_builder *builder, const char *name,
                      void (*add_branch)(clr_builder *, const void *argument, bool shortcut),
                      const void *argument);
/* Only the slices of a dense layer on `in`: NAME.weight, [inputs, width], and NAME.bias. */
void clr_add_dense_slices(clr_builder *builder, const char *name, clr_shape in, int width, bool bias);

/* How layers are applied. They are recorded if `weights` or their input is tracked. */
typedef struct {
    clr_tensor *weights;
    int first_slice; /* the network's number of their first */
    bool drops, uses_batch_statistics, updates_statistics;
} clr_pass;

clr_tensor *clr_apply_layers(const clr_layers *layers, const clr_pass *pass, clr_tensor *x);

/* Evaluation takes as many examples at a time as give their largest activation this many values. */
enum { CLR_EVALUATED_VALUES = 1 << 22 };

/* The next three apply `count` blocks in a row. This one keeps every activation. */
clr_tensor *clr_apply_blocks(const clr_block *blocks, int count, const clr_pass *pass, clr_tensor *x);
/* Keeps none, and takes a few examples at a time. Nothing may be tracked, and examples must not interact. */
clr_tensor *clr_evaluate_blocks(const clr_block *blocks, int count, const clr_pass *pass, clr_tensor *x);
/* Keeps each block's output, and computes the rest again in the backward pass. */
clr_tensor *clr_recompute_blocks(const clr_block *blocks, int count, const clr_pass *pass, clr_tensor *x);

/* The values that one example's layers produce. */
typedef struct {
    int64_t total;
    int largest;
} clr_activations;

clr_activations clr_count_activations(const clr_block *blocks, int count);

#endif
