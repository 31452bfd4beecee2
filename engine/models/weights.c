/* A network's initial weights. */
#include "base/random.h"
#include "models/weights_file.h"

enum { INIT_TORCH, INIT_XAVIER, INIT_HE, INIT_TRUNCATED_NORMAL };

static double draw_weight(clr_random *random, int init, const clr_slice *weight, bool is_bias)
{
    double fan_out = (double)weight->cols * (weight->dimensions ? clr_slice_taps(weight) : 1);
    switch (init) {
    case INIT_TORCH:
        return (2 * clr_random_uniform(random) - 1) / sqrt(weight->rows);
    case INIT_XAVIER:
        return is_bias ? 0 : (2 * clr_random_uniform(random) - 1) * sqrt(6.0 / (weight->rows + fan_out));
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

static void draw_slice(const clr_slice *slice, uint64_t seed, int init, float *values)
{
    bool is_bias = slice->role == CLR_ROLE_BIAS;
    clr_random random = clr_random_stream(seed, slice->name, 0);
    for (int i = 0; i < slice->rows * slice->cols; i++)
        values[i] = is_bias || slice->role == CLR_ROLE_WEIGHT
                        ? (float)draw_weight(&random, init, slice - is_bias, is_bias)
                        : (float)(slice->role == CLR_ROLE_SCALE || slice->role == CLR_ROLE_VARIANCE);
}

void clr_draw_weights(clr_tensor *weights, const clr_network *network)
{
    clr_engine *engine = weights->engine;
    clr_context *scope = clr_context_child(engine->context);
    const clr_layout *all = &network->all;
    int init = (int)clr_value_get(network->settings, "init")->number;
    float *values = CLR_NEW(scope, float, all->size);
    for (int s = network->file ? network->frozen.count + network->first_head : 0; s < all->count; s++)
        draw_slice(&all->slices[s], engine->seed, init, values + all->slices[s].offset);
    if (network->file)
        clr_load_weights(scope, network, values);
    if (network->frozen_weights)
        clr_upload(engine, network->frozen_weights->data, values,
                   (size_t)network->frozen.size * sizeof *values);
    clr_upload(engine, weights->data, values + network->frozen.size,
               (size_t)network->layout.size * sizeof *values);
    clr_context_free(scope);
}

static clr_tensor *lasting_row(clr_engine *engine, const clr_layout *layout)
{
    clr_tensor *row = clr_lasting_tensor(engine, 1, layout->size);
    row->flat.layout = layout;
    return row;
}

clr_tensor *clr_blank_weights(clr_engine *engine, clr_network *network)
{
    if (network->frozen.size > 0)
        network->frozen_weights = lasting_row(engine, &network->frozen);
    clr_tensor *weights = lasting_row(engine, &network->layout);
    weights->tracked = true;
    return weights;
}

clr_tensor *clr_initial_weights(clr_engine *engine, clr_network *network)
{
    clr_tensor *weights = clr_blank_weights(engine, network);
    clr_draw_weights(weights, network);
    return weights;
}

float *clr_all_weights(clr_context *context, const clr_network *network, const clr_tensor *weights)
{
    float *values = CLR_NEW(context, float, network->all.size);
    if (network->frozen_weights)
        clr_to_host(network->frozen_weights, values);
    clr_to_host(weights, values + network->frozen.size);
    return values;
}
