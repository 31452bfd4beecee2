/* Applies a list of layers. A ReLU, and a residual sum, join the layer before them where that can take them.
 */
#include "autograd/images.h"
#include "models/layers.h"

/* What follows a layer. */
typedef struct {
    clr_tensor *residual; /* or NULL */
    bool relu;
} ending;

static clr_tensor *apply_list(const clr_layers *layers, const clr_pass *pass, clr_tensor *x, ending end);

/* NULL if the layer has no such slice. */
static clr_tensor *slice_of(const clr_layer *layer, const clr_pass *pass, int index)
{
    return index < layer->slice_count
               ? clr_weights_slice(pass->weights, layer->slice + index - pass->first_slice)
               : NULL;
}

static clr_tensor *apply_norm(const clr_layer *layer, const clr_pass *pass, clr_tensor *x, ending end)
{
    const clr_tensor *mean = slice_of(layer, pass, 2), *variance = slice_of(layer, pass, 3);
    return clr_normalize(x, (clr_norm){slice_of(layer, pass, 0), slice_of(layer, pass, 1), layer->groups,
                                       mean ? mean->data : NULL, variance ? variance->data : NULL,
                                       !pass->uses_batch_statistics, pass->updates_statistics, end.residual,
                                       end.relu});
}

/* Grey pixels are repeated. */
static clr_tensor *with_imagenet_colours(const clr_layer *layer, const clr_tensor *x)
{
    static const float means[] = {0.485F, 0.456F, 0.406F}, deviations[] = {0.229F, 0.224F, 0.225F};
    clr_engine *engine = x->engine;
    int pixels = clr_pixels_in(layer->out);
    clr_tensor *centred = clr_sub(clr_tensor_over(engine, x->data, x->rows * pixels, x->cols / pixels),
                                  clr_staged_tensor(engine, 1, 3, means));
    return clr_tensor_over(engine, clr_div(centred, clr_staged_tensor(engine, 1, 3, deviations))->data,
                           x->rows, 3 * pixels);
}

static clr_tensor *apply_plain(const clr_layer *layer, const clr_pass *pass, clr_tensor *x)
{
    switch (layer->kind) {
    case CLR_LAYER_MAX_POOL:
    case CLR_LAYER_AVERAGE_POOL:
        return clr_pool(x, &layer->window, layer->kind == CLR_LAYER_MAX_POOL);
    case CLR_LAYER_RELU:
        return clr_relu(x);
    case CLR_LAYER_DROPOUT:
        return pass->drops ? clr_dropout(x, layer->rate) : x;
    case CLR_LAYER_ENLARGE:
        return clr_resample(x, &layer->window, NULL, NULL);
    case CLR_LAYER_SHRINK:
        return clr_filter_images(x, &layer->window);
    default:
        return with_imagenet_colours(layer, x);
    }
}

static clr_tensor *finish(clr_tensor *y, ending end)
{
    y = end.residual ? clr_add(y, end.residual) : y;
    return end.relu ? clr_relu(y) : y;
}

static clr_tensor *apply_layer(const clr_layer *layer, const clr_pass *pass, clr_tensor *x, ending end)
{
    bool relu = end.relu && !end.residual;
    ending rest = {end.residual, end.relu && !relu};
    switch (layer->kind) {
    case CLR_LAYER_NORM:
        return apply_norm(layer, pass, x, end);
    case CLR_LAYER_CONV:
        return finish(
            clr_convolve(x, &layer->window, slice_of(layer, pass, 0), slice_of(layer, pass, 1), relu), rest);
    case CLR_LAYER_DENSE:
        return finish(clr_linear(x, slice_of(layer, pass, 0), slice_of(layer, pass, 1), relu), rest);
    case CLR_LAYER_RESIDUAL:
        return finish(
            apply_list(&layer->body, pass, x, (ending){clr_apply_layers(&layer->shortcut, pass, x), relu}),
            rest);
    default:
        return finish(apply_plain(layer, pass, x), end);
    }
}

static clr_tensor *apply_list(const clr_layers *layers, const clr_pass *pass, clr_tensor *x, ending end)
{
    for (int i = 0; i < layers->count; i++) {
        const clr_layer *layer = &layers->items[i];
        if (i + 1 == layers->count)
            return apply_layer(layer, pass, x, end);
        bool relu = layer[1].kind == CLR_LAYER_RELU;
        x = apply_layer(layer, pass, x, (ending){NULL, relu});
        i += relu;
    }
    return finish(x, end);
}

clr_tensor *clr_apply_layers(const clr_layers *layers, const clr_pass *pass, clr_tensor *x)
{
    return apply_list(layers, pass, x, (ending){0});
}
