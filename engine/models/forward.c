/* A network's forward pass. */
#include "models/network.h"

#include <stdlib.h>

clr_tensor *clr_laid_out(const clr_network *network, clr_tensor *weights, clr_mode mode)
{
    clr_require_fit(weights->rows == 1 && weights->cols == network->layout.size, "the network's weights",
                    weights, NULL);
    if (mode == CLR_EVALUATION || !weights->tracked)
        weights = clr_detach(weights);
    weights->flat.layout = &network->layout;
    return weights;
}

clr_tensor *clr_frozen_stages(const clr_network *network, clr_tensor *inputs)
{
    clr_require_fit(inputs->cols == clr_values_in(network->shape.inputs), "the network's inputs", inputs,
                    NULL);
    return (inputs->tracked ? clr_apply_blocks : clr_evaluate_blocks)(
        network->blocks, network->frozen_blocks, &(clr_pass){.weights = network->frozen_weights}, inputs);
}

clr_tensor *clr_trained_stages(const clr_network *network, clr_tensor *weights, clr_tensor *x, clr_mode mode)
{
    const clr_block *blocks = network->blocks + network->frozen_blocks;
    int count = network->block_count - network->frozen_blocks;
    bool trains = mode == CLR_TRAINING || mode == CLR_TUNING;
    clr_pass pass = {clr_laid_out(network, weights, mode), network->frozen.count, trains,
                     mode == CLR_TRAINING, mode == CLR_TRAINING};
    if (mode == CLR_EVALUATION && !x->tracked)
        return clr_evaluate_blocks(blocks, count, &pass, x);
    /* A single example may be normalised by the stored statistics, which a later pass would have moved. */
    bool recomputes = trains && network->recomputes && count > 1 && x->rows > 1;
    return (recomputes ? clr_recompute_blocks : clr_apply_blocks)(blocks, count, &pass, x);
}

clr_tensor *clr_network_features(const clr_network *network, clr_tensor *weights, clr_tensor *inputs,
                                 clr_mode mode)
{
    if (inputs->tracked && clr_prepares(network->preparation))
        clr_fail(inputs->engine->context, CLR_FAILED,
                 "no gradient flows to the inputs through model.resize or model.normalize; use clr_detach");
    return clr_trained_stages(network, weights, clr_frozen_stages(network, inputs), mode);
}

typedef struct {
    int head, row;
} routed_row;

static int by_head_then_row(const void *a, const void *b)
{
    const routed_row *x = a, *y = b;
    return x->head != y->head ? x->head - y->head : x->row - y->row;
}

static clr_tensor *apply_head(const clr_network *network, clr_tensor *weights, int head, clr_tensor *features)
{
    if (network->cosine_scale > 0)
        return clr_scale(clr_cosines(features, clr_weights_slice(weights, network->first_head + head)),
                         network->cosine_scale);
    int slice = network->first_head + 2 * head;
    return clr_linear(features, clr_weights_slice(weights, slice), clr_weights_slice(weights, slice + 1),
                      false);
}

clr_tensor *clr_network_head(const clr_network *network, clr_tensor *weights, clr_tensor *features, int head,
                             clr_mode mode)
{
    return apply_head(network, clr_laid_out(network, weights, mode), head, features);
}

/* Sorts the rows by head, applies each head that is present once, and restores the order. */
static clr_tensor *apply_mixed_heads(const clr_network *network, clr_tensor *weights, const int *heads,
                                     clr_tensor *features)
{
    clr_engine *engine = features->engine;
    int rows = features->rows, part_count = 0;
    routed_row *routes = CLR_HOST_SCRATCH(engine, routed_row, rows);
    for (int row = 0; row < rows; row++)
        routes[row] = (routed_row){heads[row], row};
    qsort(routes, (size_t)rows, sizeof *routes, by_head_then_row);
    int *sorted = CLR_HOST_SCRATCH(engine, int, rows), *positions = CLR_HOST_SCRATCH(engine, int, rows);
    clr_tensor **parts = CLR_HOST_SCRATCH(engine, clr_tensor *, rows);
    for (int i = 0, first = 0; i < rows; i++) {
        sorted[i] = routes[i].row;
        positions[routes[i].row] = i;
        if (i + 1 == rows || routes[i + 1].head != routes[i].head) {
            parts[part_count++] = apply_head(network, weights, routes[i].head,
                                             clr_take_rows(features, sorted + first, i + 1 - first));
            first = i + 1;
        }
    }
    return clr_take_rows(clr_concat_rows(parts, part_count), positions, rows);
}

clr_tensor *clr_network_heads(const clr_network *network, clr_tensor *weights, clr_tensor *features,
                              const int *heads, clr_mode mode)
{
    weights = clr_laid_out(network, weights, mode);
    for (int row = 1; row < features->rows; row++)
        if (heads[row] != heads[0])
            return apply_mixed_heads(network, weights, heads, features);
    return apply_head(network, weights, heads[0], features);
}
