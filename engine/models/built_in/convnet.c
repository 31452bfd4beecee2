/* A model from a list of layers. Names, defaults and numbering are those of a torch.nn.Sequential. */
#include <clr/model.h>

extern const clr_component *const clr_convnet_layers[];

#define SIZES(OPTION, name, usual, help, least) \
    OPTION(integers, name, usual, help "; one number, or one for each axis", .range = "[" #least ", 1000]")
#define BIAS(OPTION) OPTION(flag, bias, true, "add a learnt constant to each output")

#define CONV(OPTION, STATE)                                                                                 \
    OPTION(integer, filters, none, "output channels; if not set, as many as come in",                       \
           .range = "[1, 1000000]")                                                                         \
    SIZES(OPTION, kernel, 3, "the window's size", 1)                                                        \
    SIZES(OPTION, stride, 1, "step between windows", 1)                                                     \
    SIZES(OPTION, padding, 0, "zeros on each side", 0)                                                      \
    SIZES(OPTION, dilation, 1, "spacing of the pixels within a window", 1)                                  \
    OPTION(integer, groups, 1,                                                                              \
           "number of groups of channels that are convolved separately; one for each channel is depthwise", \
           .range = "[1, 1000000]")                                                                         \
    BIAS(OPTION)
#define DENSE(OPTION, STATE) \
    OPTION(integer, width, 256, "number of outputs", .range = "[1, 1000000]") BIAS(OPTION)
#define POOL(OPTION, STATE)                                                   \
    SIZES(OPTION, kernel, 2, "the window's size", 1)                          \
    SIZES(OPTION, stride, none, "step between windows, if not the kernel", 1) \
    SIZES(OPTION, padding, 0, "pixels of padding on each side", 0)
#define GLOBAL_POOL(OPTION, STATE)                                                                       \
    OPTION(choice, kind, average, "whether each channel is reduced to its mean or to its largest value", \
           .choices = "average|max")
#define GROUP_NORM(OPTION, STATE)                                                       \
    OPTION(integer, groups, 32, "number of groups into which the channels are divided", \
           .range = "[1, 1000000]")
#define DROPOUT(OPTION, STATE) \
    OPTION(real, rate, 0.5, "share of the values dropped in training", .range = "[0, 1)")
#define LAYERS(OPTION, STATE)                                                                          \
    OPTION(sequence, layers, "a list of layers, in order; see `clrun list layers`", .family = "layer", \
           .members = clr_convnet_layers)
#define RESIDUAL(OPTION, STATE)                                                                              \
    LAYERS(OPTION, STATE)                                                                                    \
    OPTION(sequence, shortcut, "layers that the input passes through before it is added", .family = "layer", \
           .members = clr_convnet_layers, .default_text = "none")

#define DECLARE(name, FIELDS) \
    CLR_STRUCT(name, FIELDS); \
    static CLR_TABLE(name##_options, name, FIELDS)
DECLARE(conv, CONV);
DECLARE(dense, DENSE);
DECLARE(pool, POOL);
DECLARE(global_pool, GLOBAL_POOL);
DECLARE(group_norm, GROUP_NORM);
DECLARE(dropout, DROPOUT);
DECLARE(residual, RESIDUAL);
CLR_DECLARE_MODEL(LAYERS);

/* What follows a layer, and joins it if it can. Either may be NULL. */
typedef struct {
    clr_tensor *residual;
    clr_activation *activation;
} ending;

/* A layer being applied. */
typedef struct {
    clr_pass *pass;
    const char *name;
    const clr_list_item *item;
    clr_tensor *x;
    ending end;
} entry;

typedef struct {
    clr_component component;
    clr_tensor *(*apply)(entry e);
    bool starts_stage, takes_flattened;
    clr_activation *activation; /* if that is all it is */
} layer_type;

static const layer_type *type_of(const clr_list_item *item)
{
    return (const layer_type *)item->type;
}

static void spread(entry e, const char *option, clr_integers given, int *sizes)
{
    int axes = clr_shape_of(e.x).dimensions;
    if (axes && given.count != 1 && given.count != axes) {
        clr_blame(e.pass, e.item, option);
        clr_refuse_model(e.pass, "needs 1 number, or %d for an input of that many dimensions", axes);
    }
    for (int i = 0; i < axes; i++)
        sizes[3 - axes + i] = given.items[given.count > 1 ? i : 0];
}

static clr_axis_sizes window_of(entry e, clr_integers kernel, clr_integers stride, clr_integers padding)
{
    clr_axis_sizes sizes = {0};
    spread(e, "kernel", kernel, sizes.kernel);
    spread(e, "stride", stride.items ? stride : kernel, sizes.stride);
    spread(e, "padding", padding, sizes.padding);
    return sizes;
}

/* For the layers that no ending can join. */
static clr_tensor *ended(entry e, clr_tensor *y)
{
    return clr_activate(e.pass, e.name, y, e.end.residual, e.end.activation);
}

#define ENDING .residual = e.end.residual, .activation = e.end.activation

static clr_tensor *apply_conv(entry e)
{
    const struct conv *conv = e.item->options;
    clr_axis_sizes sizes = window_of(e, conv->kernel, conv->stride, conv->padding);
    spread(e, "dilation", conv->dilation, sizes.dilation);
    return clr_conv(e.pass, e.name, e.x, .filters = conv->filters, .by_axis = &sizes, .groups = conv->groups,
                    .no_bias = !conv->bias, ENDING);
}

static clr_tensor *apply_dense(entry e)
{
    const struct dense *dense = e.item->options;
    return clr_dense(e.pass, e.name, e.x, .width = dense->width, .no_bias = !dense->bias, ENDING);
}

static clr_tensor *pooled(entry e, bool maximum)
{
    const struct pool *pool = e.item->options;
    clr_axis_sizes sizes = window_of(e, pool->kernel, pool->stride, pool->padding);
    return clr_pool_with(e.pass, e.x, maximum, (clr_pool_options){.by_axis = &sizes});
}

#define DEFINE_LAYER(name, result)           \
    static clr_tensor *apply_##name(entry e) \
    {                                        \
        return result;                       \
    }
#define OPTIONS(name) ((const struct name *)e.item->options)
DEFINE_LAYER(max_pool, ended(e, pooled(e, true)))
DEFINE_LAYER(average_pool, ended(e, pooled(e, false)))
DEFINE_LAYER(global_pool, ended(e, clr_global_pool(e.pass, e.x, OPTIONS(global_pool)->kind)))
DEFINE_LAYER(batch_norm, clr_batch_norm(e.pass, e.name, e.x, ENDING))
DEFINE_LAYER(group_norm, clr_group_norm(e.pass, e.name, e.x, .groups = OPTIONS(group_norm)->groups, ENDING))
DEFINE_LAYER(layer_norm, clr_group_norm(e.pass, e.name, e.x, .groups = 1, ENDING))
DEFINE_LAYER(activation, ended(e, clr_activate(e.pass, e.name, e.x, NULL, type_of(e.item)->activation)))
DEFINE_LAYER(dropout, ended(e, clr_drop(e.pass, e.x, OPTIONS(dropout)->rate)))
DEFINE_LAYER(flatten, ended(e, e.x))

/* Dense layers and heads flatten by themselves, so nothing else may need what `flatten` would give. */
static void check_after_flatten(clr_pass *pass, clr_sequence list, int flatten)
{
    for (int i = flatten + 1; i < list.count && type_of(&list.items[i])->apply != apply_dense; i++) {
        if (type_of(&list.items[i])->takes_flattened)
            continue;
        clr_blame(pass, &list.items[i], NULL);
        clr_refuse_model(pass, "%s cannot follow flatten; put a dense layer between them",
                         list.items[i].type->name);
    }
}

/* The list's layers from `first` to before `last`, and then e.end. */
static clr_tensor *apply_list(entry e, clr_sequence list, int first, int last)
{
    for (int i = first; i < last; i++) {
        const clr_list_item *item = &list.items[i];
        if (type_of(item)->apply == apply_flatten && clr_shape_of(e.x).dimensions)
            check_after_flatten(e.pass, list, i);
        clr_blame(e.pass, item, NULL);
        entry layer = {e.pass, clr_name(e.pass, "%s.%d", e.name, i), item, e.x, e.end};
        if (i + 1 == last)
            return type_of(item)->apply(layer);
        layer.end = (ending){NULL, type_of(item + 1)->activation};
        e.x = type_of(item)->apply(layer);
        i += layer.end.activation != NULL;
    }
    return ended(e, e.x);
}

static clr_tensor *apply_residual(entry e)
{
    const struct residual *residual = e.item->options;
    entry side = {e.pass, clr_name(e.pass, "%s.shortcut", e.name), .x = e.x};
    entry path = {e.pass, clr_name(e.pass, "%s.layers", e.name), .x = e.x};
    path.end = (ending){apply_list(side, residual->shortcut, 0, residual->shortcut.count),
                        e.end.residual ? NULL : e.end.activation};
    clr_tensor *sum = apply_list(path, residual->layers, 0, residual->layers.count);
    clr_store_last(e.pass, side.name);
    return e.end.residual ? ended(e, sum) : sum;
}

#define LAYER(id, options, text, ...)                                                            \
    &(const layer_type){{.family = "layer", .name = #id, .summary = (text), .table = (options)}, \
                        __VA_ARGS__}                                                             \
         .component
#define TYPE(id, options, starts, flattened, text) \
    LAYER(id, options, text, apply_##id, starts, flattened, NULL)
#define ACTIVATION(id, text) LAYER(id, NULL, text, apply_activation, false, true, clr_##id)

const clr_component *const clr_convnet_layers[] = {
    TYPE(conv, conv_options, true, false, "Convolution of images or volumes"),
    TYPE(dense, dense_options, true, true, "A fully connected layer, on all of its input"),
    TYPE(residual, residual_options, true, false, "Adds the input of a list of layers to their output"),
    TYPE(max_pool, pool_options, false, false, "The largest value in each window"),
    TYPE(average_pool, pool_options, false, false, "The mean of each window, padding included"),
    TYPE(global_pool, global_pool_options, false, false, "Reduces each channel to one value"),
    TYPE(batch_norm, NULL, false, false, "Normalises each channel over the batch"),
    TYPE(group_norm, group_norm_options, false, false, "Normalises each example's groups of channels"),
    TYPE(layer_norm, NULL, false, false,
         "Normalises each example, with a scale and a shift for each channel"),
    ACTIVATION(relu, "max(x, 0)"),
    ACTIVATION(leaky_relu, "max(x, x / 100)"),
    ACTIVATION(elu, "x, or exp(x) - 1 below 0"),
    ACTIVATION(gelu, "x times the standard normal distribution's share below x"),
    ACTIVATION(silu, "x times its sigmoid; also called swish"),
    ACTIVATION(tanh, "The hyperbolic tangent"),
    ACTIVATION(sigmoid, "1 / (1 + exp(-x))"),
    TYPE(dropout, dropout_options, false, true, "Zeroes values at random in training"),
    TYPE(flatten, NULL, false, true,
         "Does nothing, as `dense` flattens its input; it keeps the layers' numbers "
         "as in a PyTorch model"),
    NULL};

static clr_tensor *forward(const clr_model_options *self, clr_pass *pass, clr_tensor *x)
{
    clr_sequence list = self->layers;
    for (int first = 0, last = 1; first < list.count; first = last++) {
        while (last < list.count && !type_of(&list.items[last])->starts_stage)
            last++;
        if (clr_block(pass, "layers.%d", first)) {
            x = apply_list((entry){pass, "layers", .x = x}, list, first, last);
            x = clr_site_at(pass, clr_name(pass, "layers.%d.end", first), x);
        }
    }
    return x;
}

CLR_MODEL(convnet, .component.summary = "Any list of layers, for images, volumes or vectors",
          .forward = forward);
