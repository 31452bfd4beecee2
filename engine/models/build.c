/* Adds layers to a body: works out their shapes, refuses those that do not fit, and lays out their weights.
 */
#include "models/layers.h"

#include <string.h>

enum { MOST_WEIGHTS = 1000000000, MOST_VALUES = 1 << 28 };

#define REJECT(builder, ...) CLR_REJECT((builder)->context, (builder)->settings, __VA_ARGS__)

const char *clr_shape_text(clr_context *context, clr_shape volume)
{
    const char *text = "";
    for (int i = CLR_AXES - volume.dimensions; i < CLR_AXES; i++)
        text = clr_format(context, "%s%d x ", text, volume.sizes[i]);
    return clr_format(context, "%s%d", text, volume.channels);
}

void clr_begin_block(clr_builder *builder, const char *stage)
{
    CLR_RESERVE(builder->context, builder->blocks, builder->block_capacity, builder->block_count + 1);
    builder->blocks[builder->block_count++] =
        (clr_block){.stage = stage, .first_slice = builder->layout.count, .out = builder->shape};
}

static clr_slice *add_slice(clr_builder *builder, const char *layer, const char *part, clr_role role,
                            int64_t rows, int cols)
{
    clr_layout *layout = &builder->layout;
    const char *name = clr_format(builder->context, "%s.%s", layer, part);
    if ((double)rows * cols > MOST_WEIGHTS - layout->size)
        REJECT(builder, "%s, of %lld x %d, takes the network past the limit of %d weights", name,
               (long long)rows, cols, MOST_WEIGHTS);
    CLR_RESERVE(builder->context, layout->slices, layout->capacity, layout->count + 1);
    clr_slice *slice = &layout->slices[layout->count++];
    *slice = (clr_slice){.name = name,
                         .offset = layout->size,
                         .rows = (int)rows,
                         .cols = cols,
                         .role = role,
                         .kernel = {1, 1, 1}};
    layout->size += slice->rows * cols;
    return slice;
}

/* Its slices are those from layer.slice on. */
static void add_layer(clr_builder *builder, clr_layer layer)
{
    const int *sizes = layer.out.sizes;
    if ((double)sizes[0] * sizes[1] * sizes[2] * layer.out.channels > MOST_VALUES)
        REJECT(builder, "a layer's output, of %s, is past the limit of %d values an example",
               clr_shape_text(builder->context, layer.out), MOST_VALUES);
    layer.slice_count =
        layer.name && layer.kind != CLR_LAYER_RESIDUAL ? builder->layout.count - layer.slice : 0;
    clr_block *block = &builder->blocks[builder->block_count - 1];
    clr_layers *list = builder->open ? builder->open : &block->layers;
    CLR_RESERVE(builder->context, list->items, list->capacity, list->count + 1);
    list->items[list->count++] = layer;
    builder->shape = block->out = layer.out;
}

static void require_images(const clr_builder *builder, const char *what)
{
    if (!builder->shape.dimensions)
        REJECT(builder, "%s needs images or volumes, and gets vectors of %d%s", what, builder->shape.channels,
               builder->block_count == 1 && builder->blocks->layers.count == 0
                   ? ". If the data's rows are images, give dataset.shape"
                   : "");
}

static clr_layer windowed(const clr_builder *builder, clr_layer_kind kind, clr_window_sizes sizes,
                          int filters, int groups)
{
    clr_shape in = builder->shape;
    clr_layer layer = {
        .kind = kind, .out = in, .window = {.channels = in.channels, .filters = filters, .groups = groups}};
    layer.out.channels = filters;
    for (int i = 0; i < CLR_AXES; i++) {
        clr_window_axis axis = {in.sizes[i], 1, 1, 1, 0, 1};
        if (i >= CLR_AXES - in.dimensions)
            axis = (clr_window_axis){in.sizes[i],
                                     1,
                                     sizes.kernel.along[i],
                                     sizes.stride.along[i],
                                     sizes.padding.along[i],
                                     sizes.dilation.along[i]};
        int span = (axis.kernel - 1) * axis.dilation + 1;
        if (span > axis.in + 2 * axis.padding)
            REJECT(builder, "a kernel that spans %d does not fit its input, of %s, with a padding of %d",
                   span, clr_shape_text(builder->context, in), axis.padding);
        layer.out.sizes[i] = axis.out = (axis.in + 2 * axis.padding - span) / axis.stride + 1;
        layer.window.axes[i] = axis;
    }
    return layer;
}

void clr_add_conv(clr_builder *builder, const char *name, clr_window_sizes sizes, int filters, int groups,
                  bool bias)
{
    require_images(builder, "a convolution");
    int channels = builder->shape.channels;
    if (channels % groups || filters % groups)
        REJECT(builder, "groups (%d) must divide both the input's channels (%d) and the filters (%d)", groups,
               channels, filters);
    clr_layer layer = windowed(builder, CLR_LAYER_CONV, sizes, filters, groups);
    const clr_window_axis *axes = layer.window.axes;
    layer.name = name;
    layer.slice = builder->layout.count;
    clr_slice *weight = add_slice(builder, name, "weight", CLR_ROLE_WEIGHT,
                                  (int64_t)clr_taps(&layer.window) * (channels / groups), filters);
    weight->dimensions = builder->shape.dimensions;
    for (int i = 0; i < CLR_AXES; i++)
        weight->kernel[i] = axes[i].kernel;
    if (bias)
        add_slice(builder, name, "bias", CLR_ROLE_BIAS, 1, filters);
    add_layer(builder, layer);
}

void clr_add_dense_slices(clr_builder *builder, const char *name, clr_shape in, int width, bool bias)
{
    add_slice(builder, name, "weight", CLR_ROLE_WEIGHT, clr_values_in(in), width)->kernel[0] =
        clr_pixels_in(in);
    if (bias)
        add_slice(builder, name, "bias", CLR_ROLE_BIAS, 1, width);
}

void clr_add_dense(clr_builder *builder, const char *name, int width, bool bias)
{
    int slice = builder->layout.count;
    clr_add_dense_slices(builder, name, builder->shape, width, bias);
    add_layer(
        builder,
        (clr_layer){.kind = CLR_LAYER_DENSE, .name = name, .out = clr_vector_of(width), .slice = slice});
}

static clr_layer pooling(const clr_builder *builder, clr_window_sizes sizes, bool maximum)
{
    require_images(builder, "pooling");
    sizes.dilation = CLR_ALL_AXES(1);
    clr_layer layer = windowed(builder, maximum ? CLR_LAYER_MAX_POOL : CLR_LAYER_AVERAGE_POOL, sizes,
                               builder->shape.channels, 1);
    for (const clr_window_axis *axis = layer.window.axes; axis < layer.window.axes + CLR_AXES; axis++)
        if (axis->padding > axis->kernel / 2)
            REJECT(builder, "the padding (%d) may be at most half of the kernel (%d)", axis->padding,
                   axis->kernel);
    return layer;
}

void clr_add_pool(clr_builder *builder, clr_window_sizes sizes, bool maximum)
{
    add_layer(builder, pooling(builder, sizes, maximum));
}

void clr_add_global_pool(clr_builder *builder, bool maximum)
{
    const int *sizes = builder->shape.sizes;
    clr_sizes whole = {{sizes[0], sizes[1], sizes[2]}};
    clr_layer layer = pooling(builder, (clr_window_sizes){.kernel = whole, .stride = whole}, maximum);
    layer.out.dimensions = 0;
    add_layer(builder, layer);
}

void clr_add_norm(clr_builder *builder, const char *name, int groups)
{
    int channels = builder->shape.channels, slice = builder->layout.count;
    if (groups && channels % groups)
        REJECT(builder, "groups (%d) must divide the input's channels (%d)", groups, channels);
    add_slice(builder, name, "weight", CLR_ROLE_SCALE, 1, channels);
    add_slice(builder, name, "bias", CLR_ROLE_SHIFT, 1, channels);
    if (!groups) {
        add_slice(builder, name, "running_mean", CLR_ROLE_MEAN, 1, channels);
        add_slice(builder, name, "running_var", CLR_ROLE_VARIANCE, 1, channels);
    }
    add_layer(
        builder,
        (clr_layer){
            .kind = CLR_LAYER_NORM, .name = name, .out = builder->shape, .slice = slice, .groups = groups});
}

void clr_add_relu(clr_builder *builder)
{
    add_layer(builder, (clr_layer){.kind = CLR_LAYER_RELU, .out = builder->shape});
}

void clr_add_dropout(clr_builder *builder, double rate)
{
    if (rate > 0)
        add_layer(builder, (clr_layer){.kind = CLR_LAYER_DROPOUT, .out = builder->shape, .rate = rate});
}

void clr_add_imagenet_colours(clr_builder *builder)
{
    require_images(builder, "it");
    clr_layer layer = {.kind = CLR_LAYER_IMAGENET_COLOURS, .out = builder->shape};
    if (layer.out.channels != 1 && layer.out.channels != 3)
        REJECT(builder, "needs 1 or 3 channels, not %d", layer.out.channels);
    layer.out.channels = 3;
    add_layer(builder, layer);
}

void clr_add_resize(clr_builder *builder, int height, int width)
{
    require_images(builder, "it");
    clr_window_sizes same = {.kernel = CLR_ALL_AXES(1), .stride = CLR_ALL_AXES(1)};
    bool shrinks = height < builder->shape.sizes[1] || width < builder->shape.sizes[2];
    clr_layer layer =
        windowed(builder, shrinks ? CLR_LAYER_SHRINK : CLR_LAYER_ENLARGE, same, builder->shape.channels, 1);
    layer.out.sizes[1] = layer.window.axes[1].out = height;
    layer.out.sizes[2] = layer.window.axes[2].out = width;
    add_layer(builder, layer);
}

void clr_add_residual(clr_builder *builder, const char *name,
                      void (*add_branch)(clr_builder *, const void *argument, bool shortcut),
                      const void *argument)
{
    clr_layer layer = {.kind = CLR_LAYER_RESIDUAL, .name = name};
    const clr_builder before = *builder;
    builder->open = &layer.body;
    add_branch(builder, argument, false);
    layer.out = builder->shape;
    builder->shape = before.shape;
    builder->open = &layer.shortcut;
    add_branch(builder, argument, true);
    builder->open = before.open;
    builder->settings = before.settings;
    if (memcmp(&layer.out, &builder->shape, sizeof layer.out) != 0)
        REJECT(builder, "the layers give %s and the shortcut gives %s; they must agree",
               clr_shape_text(builder->context, layer.out), clr_shape_text(builder->context, builder->shape));
    add_layer(builder, layer);
}
