#include "models/network.h"

#define FIELDS(OPTION, STATE)                                                              \
    OPTION(integers, hidden, 256 256, "widths of the hidden layers; [] is a linear model", \
           .range = "[1, 1000000]")                                                        \
    OPTION(real, dropout, 0, "share of each hidden layer's units dropped in training", .range = "[0, 1)")
CLR_STRUCT(mlp, FIELDS);
static CLR_TABLE(mlp_options, mlp, FIELDS);

static int build(clr_context *context, clr_network *network, const void *options)
{
    const struct mlp *mlp = options;
    int width = network->shape.inputs;
    for (int i = 0; i < mlp->hidden.count; width = mlp->hidden.items[i++])
        clr_network_add_linear(context, network, clr_format(context, "hidden.%d", i), width,
                               mlp->hidden.items[i]);
    return width;
}

static clr_tensor *features(const void *options, clr_tensor *weights, clr_tensor *x, clr_mode mode)
{
    const struct mlp *mlp = options;
    for (int i = 0; i < mlp->hidden.count; i++) {
        x = clr_apply_linear(weights, 2 * i, x, true);
        if (mode == CLR_TRAINING && mlp->dropout > 0)
            x = clr_dropout(x, mlp->dropout);
    }
    return x;
}

const clr_model clr_model_mlp = {
    {.family = "model", .name = "mlp", .summary = "Fully connected layers with ReLU", .table = mlp_options},
    build,
    features,
};
