/* A model from a list of layers. Names, defaults and numbering are those of a torch.nn.Sequential. */
#include "models/network.h"

/* A layer being added. */
typedef struct {
    clr_builder *builder;
    const char *name;
    const void *options;
} entry;

typedef struct {
    clr_component component;
    void (*add)(entry layer);
    bool starts_stage, takes_flattened;
} layer_type;

#define SIZES(OPTION, name, fallback, help, least) \
    OPTION(integers, name, fallback, help "; one number, or one for each axis", .range = "[" #least ", 1000]")
#define BIAS(OPTION) OPTION(flag, bias, true, "add a learnt constant to each output")

#define CONV(OPTION, STATE)                                                                     \
    OPTION(integer, filters, none, "output channels; if not set, as many as come in",           \
           .range = "[1, 1000000]")                                                             \
    SIZES(OPTION, kernel, 3, "the window's size", 1)                                            \
    SIZES(OPTION, stride, 1, "step between windows", 1)                                         \
    SIZES(OPTION, padding, 0, "zeros on each side", 0)                                          \
    SIZES(OPTION, dilation, 1, "step within a window", 1)                                       \
    OPTION(integer, groups, 1, "separate groups of channels; as many as channels is depthwise", \
           .range = "[1, 1000000]")                                                             \
    BIAS(OPTION)
#define DENSE(OPTION, STATE) OPTION(integer, width, 256, "outputs", .range = "[1, 1000000]") BIAS(OPTION)
#define POOL(OPTION, STATE)                                                   \
    SIZES(OPTION, kernel, 2, "the window's size", 1)                          \
    SIZES(OPTION, stride, none, "step between windows, if not the kernel", 1) \
    SIZES(OPTION, padding, 0, "on each side", 0)
#define GLOBAL_POOL(OPTION, STATE) \
    OPTION(choice, kind, average, "what is taken of each channel", .choices = "average|max")
#define GROUP_NORM(OPTION, STATE) OPTION(integer, groups, 32, "groups of channels", .range = "[1, 1000000]")
#define DROPOUT(OPTION, STATE) \
    OPTION(real, rate, 0.5, "share of the values dropped in training", .range = "[0, 1)")
#define LAYERS(OPTION, STATE) OPTION(sequence, layers, "in order; see `clrun list layers`", .family = "layer")
#define RESIDUAL(OPTION, STATE)                                                         \
    LAYERS(OPTION, STATE)                                                               \
    OPTION(sequence, shortcut, "layers for the input that is added", .family = "layer", \
           .default_text = "none")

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
DECLARE(convnet, LAYERS);

static clr_sizes sizes_of(const clr_builder *builder, const char *option)
{
    const clr_value *given = clr_value_get(builder->settings, option);
    int axes = builder->shape.dimensions;
    if (axes && given->count != 1 && given->count != axes)
        CLR_REJECT(builder->context, given, "needs 1 number, or %d for an input of %s", axes,
                   clr_shape_text(builder->context, builder->shape));
    clr_sizes sizes = CLR_ALL_AXES(1);
    for (int i = 0; i < axes; i++)
        sizes.along[CLR_AXES - axes + i] = (int)given->entries[given->count > 1 ? i : 0].value->number;
    return sizes;
}

static clr_window_sizes window_of(const clr_builder *builder)
{
    const clr_value *settings = builder->settings;
    return (clr_window_sizes){sizes_of(builder, "kernel"),
                              sizes_of(builder, clr_value_get(settings, "stride") ? "stride" : "kernel"),
                              sizes_of(builder, "padding"),
                              clr_value_get(settings, "dilation") ? sizes_of(builder, "dilation")
                                                                  : CLR_ALL_AXES(1)};
}

static void add_conv(entry e)
{
    const struct conv *conv = e.options;
    clr_add_conv(e.builder, e.name, window_of(e.builder),
                 conv->filters ? conv->filters : e.builder->shape.channels, conv->groups, conv->bias);
}

static void add_dense(entry e)
{
    const struct dense *dense = e.options;
    clr_add_dense(e.builder, e.name, dense->width, dense->bias);
}

#define DEFINE_ADDER(name, call)    \
    static void add_##name(entry e) \
    {                               \
        call;                       \
    }
DEFINE_ADDER(max_pool, clr_add_pool(e.builder, window_of(e.builder), true))
DEFINE_ADDER(average_pool, clr_add_pool(e.builder, window_of(e.builder), false))
DEFINE_ADDER(global_pool, clr_add_global_pool(e.builder, ((const struct global_pool *)e.options)->kind))
DEFINE_ADDER(batch_norm, clr_add_norm(e.builder, e.name, 0))
DEFINE_ADDER(group_norm, clr_add_norm(e.builder, e.name, ((const struct group_norm *)e.options)->groups))
DEFINE_ADDER(layer_norm, clr_add_norm(e.builder, e.name, 1))
DEFINE_ADDER(relu, clr_add_relu(e.builder))
DEFINE_ADDER(dropout, clr_add_dropout(e.builder, ((const struct dropout *)e.options)->rate))
DEFINE_ADDER(flatten, (void)e)

static void add_list(clr_builder *builder, const char *prefix, const clr_value *list);

static void add_branch(clr_builder *builder, const void *argument, bool shortcut)
{
    const entry *e = argument;
    const struct residual *residual = e->options;
    add_list(builder, clr_format(builder->context, "%s.%s", e->name, shortcut ? "shortcut" : "layers"),
             shortcut ? residual->shortcut : residual->layers);
}

DEFINE_ADDER(residual, clr_add_residual(e.builder, e.name, add_branch, &e))

#define TYPE(id, options, starts, flattened, text)                                               \
    &(const layer_type){{.family = "layer", .name = #id, .summary = (text), .table = (options)}, \
                        add_##id,                                                                \
                        starts,                                                                  \
                        flattened}                                                               \
         .component

const clr_family clr_layer_types = {
    "layer", "layers", NULL,
    (const clr_component *const[]){
        TYPE(conv, conv_options, true, false, "Convolution of images or volumes"),
        TYPE(dense, dense_options, true, true, "A fully connected layer, on all of its input"),
        TYPE(residual, residual_options, true, false, "Some layers' output plus their input"),
        TYPE(max_pool, pool_options, false, false, "The largest value in each window"),
        TYPE(average_pool, pool_options, false, false, "The mean of each window, padding included"),
        TYPE(global_pool, global_pool_options, false, false, "One value for each channel"),
        TYPE(batch_norm, NULL, false, false, "Normalises each channel over the batch"),
        TYPE(group_norm, group_norm_options, false, false, "Normalises each example's groups of channels"),
        TYPE(layer_norm, NULL, false, false,
             "Normalises each example, with a scale and a shift for each channel"),
        TYPE(relu, NULL, false, true, "max(x, 0)"),
        TYPE(dropout, dropout_options, false, true, "Zeroes values at random in training"),
        TYPE(flatten, NULL, false, true,
             "Optional before a dense layer; it keeps the numbering of a PyTorch model"),
        NULL},
    NULL};

static void add_list(clr_builder *builder, const char *prefix, const clr_value *list)
{
    bool flattened = false;
    for (int i = 0; list && i < list->count; i++) {
        const clr_value *settings = builder->settings = list->entries[i].value;
        const layer_type *type = (const layer_type *)clr_component_of(&clr_layer_types, settings);
        const char *name = clr_format(builder->context, "%s.%d", prefix, i);
        if (flattened && !type->takes_flattened)
            CLR_REJECT(builder->context, settings, "%s cannot follow flatten; put a dense layer between them",
                       type->component.name);
        if (!builder->open && (i == 0 || type->starts_stage))
            clr_begin_block(builder, name);
        type->add((entry){builder, name, clr_bind(builder->context, type->component.table, settings)});
        flattened = (flattened || type->add == add_flatten) && builder->shape.dimensions;
    }
}

static void build(clr_builder *builder, const void *options)
{
    add_list(builder, "layers", ((const struct convnet *)options)->layers);
}

const clr_model clr_model_convnet = {{.family = "model",
                                      .name = "convnet",
                                      .summary = "Any list of layers, for images, volumes or vectors",
                                      .table = convnet_options},
                                     build,
                                     NULL,
                                     false};
