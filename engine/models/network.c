#include "models/network.h"

#include <clr/random.h>

#include <stdlib.h>

enum { MOST_WEIGHTS = 1000000000 };

enum { INIT_TORCH, INIT_XAVIER, INIT_HE, INIT_TRUNCATED_NORMAL };

#define COMMON(OPTION, STATE)                                                                              \
    OPTION(                                                                                                \
        choice, init, torch,                                                                               \
        "initial weights: PyTorch's default, Xavier uniform, He normal, or normal with deviation 0.1 cut " \
        "at two deviations (biases 0.1)",                                                                  \
        .choices = "torch|xavier|he|truncated_normal")
CLR_STRUCT(model_options, COMMON);
static CLR_TABLE(common_options, model_options, COMMON);

const clr_family clr_models = {"model", "models", common_options,
                               (const clr_component *const[]){&clr_model_mlp.component, NULL}};

static void add_slice(clr_context *context, clr_network *network, const char *name, int rows, int cols)
{
    clr_layout *layout = &network->layout;
    if ((int64_t)rows * cols > MOST_WEIGHTS - layout->size)
        CLR_REJECT(context, network->settings,
                   "%s, of %d x %d, takes the network past the limit of %d weights", name, rows, cols,
                   MOST_WEIGHTS);
    CLR_RESERVE(context, layout->slices, layout->capacity, layout->count + 1);
    layout->slices[layout->count++] = (clr_slice){name, layout->size, rows, cols};
    layout->size += rows * cols;
}

void clr_network_add_linear(clr_context *context, clr_network *network, const char *name, int inputs,
                            int outputs)
{
    add_slice(context, network, clr_format(context, "%s.weight", name), inputs, outputs);
    add_slice(context, network, clr_format(context, "%s.bias", name), 1, outputs);
}

clr_tensor *clr_apply_linear(clr_tensor *weights, int slice, clr_tensor *x, bool relu)
{
    return clr_linear(x, clr_weights_slice(weights, slice), clr_weights_slice(weights, slice + 1), relu);
}

clr_network *clr_network_new(clr_context *context, const clr_value *settings, clr_network_shape shape)
{
    clr_network *network = CLR_NEW(context, clr_network, 1);
    network->model = (const clr_model *)clr_component_of(&clr_models, settings);
    network->options = clr_bind(context, network->model->component.table, settings);
    network->settings = settings;
    network->shape = shape;
    network->features = network->model->build(context, network, network->options);
    network->first_head = network->layout.count;
    for (int head = 0; head < shape.heads; head++)
        clr_network_add_linear(context, network, clr_format(context, "heads.%d", head), network->features,
                               shape.outputs);
    return network;
}

static double draw_weight(clr_random *random, int init, const clr_slice *weight, bool is_bias)
{
    switch (init) {
    case INIT_TORCH:
        return (2 * clr_random_uniform(random) - 1) / sqrt(weight->rows);
    case INIT_XAVIER:
        return is_bias ? 0 : (2 * clr_random_uniform(random) - 1) * sqrt(6.0 / (weight->rows + weight->cols));
    case INIT_HE:
        return is_bias ? 0 : clr_random_normal(random) * sqrt(2.0 / weight->rows);
    default:
        for (;;) {
            double deviations = is_bias ? 1 : clr_random_normal(random);
            if (fabs(deviations) <= 2)
                return 0.1 * deviations;
        }
    }
}

void clr_draw_weights(clr_tensor *weights, const clr_network *network)
{
    clr_engine *engine = weights->engine;
    const clr_layout *layout = &network->layout;
    int init = (int)clr_value_get(network->settings, "init")->number;
    float *values = CLR_NEW(engine->context, float, layout->size);
    for (int s = 0; s < layout->count; s++) {
        const clr_slice *slice = &layout->slices[s];
        bool is_bias = s % 2;
        clr_random random = clr_random_stream(engine->seed, slice->name, 0);
        for (int i = 0; i < slice->rows * slice->cols; i++)
            values[slice->offset + i] = (float)draw_weight(&random, init, slice - is_bias, is_bias);
    }
    clr_upload(engine, weights->data, values, (size_t)layout->size * sizeof *values);
    clr_free(values);
}

clr_tensor *clr_initial_weights(clr_engine *engine, const clr_network *network)
{
    clr_tensor *weights = clr_lasting_tensor(engine, 1, network->layout.size);
    clr_draw_weights(weights, network);
    weights->layout = &network->layout;
    weights->tracked = true;
    return weights;
}

clr_tensor *clr_laid_out(const clr_network *network, clr_tensor *weights, clr_mode mode)
{
    clr_require_fit(weights->rows == 1 && weights->cols == network->layout.size, "the network's weights",
                    weights, NULL);
    if (mode == CLR_EVALUATION || !weights->tracked)
        weights = clr_detach(weights);
    weights->layout = &network->layout;
    return weights;
}

clr_tensor *clr_network_features(const clr_network *network, clr_tensor *weights, clr_tensor *inputs,
                                 clr_mode mode)
{
    return network->model->features(network->options, clr_laid_out(network, weights, mode), inputs, mode);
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
    return clr_apply_linear(weights, network->first_head + 2 * head, features, false);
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
