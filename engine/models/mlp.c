#include "models/network.h"

#define FIELDS(OPTION, STATE)                                                              \
    OPTION(integers, hidden, 256 256, "widths of the hidden layers; [] is a linear model", \
           .range = "[1, 1000000]")                                                        \
    OPTION(real, dropout, 0, "share of each hidden layer's units dropped in training", .range = "[0, 1)")
CLR_STRUCT(mlp, FIELDS);
static CLR_TABLE(mlp_options, mlp, FIELDS);

static void build(clr_builder *builder, const void *options)
{
    const struct mlp *mlp = options;
    for (int i = 0; i < mlp->hidden.count; i++) {
        const char *name = clr_format(builder->context, "hidden.%d", i);
        clr_begin_block(builder, name);
        clr_add_dense(builder, name, mlp->hidden.items[i], true);
        clr_add_relu(builder);
        clr_add_dropout(builder, mlp->dropout);
    }
}

const clr_model clr_model_mlp = {
    {.family = "model", .name = "mlp", .summary = "Fully connected layers with ReLU", .table = mlp_options},
    build,
    NULL,
    false};
