/* Residual networks of basic blocks, with torchvision's names. */
#include "models/network.h"

#define PAPER "He et al. 2016, Deep Residual Learning for Image Recognition"

enum { STEM_CIFAR, STEM_IMAGENET };

#define WIDTH(OPTION, fallback)                                                                  \
    OPTION(integer, width, fallback, "channels of the first stage; each later one doubles them", \
           .range = "[1, 4096]")
#define FIELDS_18(OPTION, STATE)                                                                      \
    WIDTH(OPTION, 64)                                                                                 \
    OPTION(choice, stem, cifar, "one 3 x 3 convolution, or 7 x 7 with stride 2 and then max pooling", \
           .choices = "cifar|imagenet")
#define FIELDS_32(OPTION, STATE) WIDTH(OPTION, 16)
CLR_STRUCT(resnet18, FIELDS_18);
CLR_STRUCT(resnet32, FIELDS_32);
static CLR_TABLE(resnet18_options, resnet18, FIELDS_18);
static CLR_TABLE(resnet32_options, resnet32, FIELDS_32);

typedef struct {
    const char *name;
    int filters, stride;
} basic_block;

static clr_window_sizes centred(int kernel, int stride)
{
    return (clr_window_sizes){CLR_ALL_AXES(kernel), CLR_ALL_AXES(stride), CLR_ALL_AXES(kernel / 2),
                              CLR_ALL_AXES(1)};
}

static void add_normed(clr_builder *builder, const basic_block *block, const char *conv, const char *norm,
                       int kernel, int stride)
{
    clr_add_conv(builder, clr_format(builder->context, "%s%s", block->name, conv), centred(kernel, stride),
                 block->filters, 1, false);
    clr_add_norm(builder, clr_format(builder->context, "%s%s", block->name, norm), 0);
}

static void add_branch(clr_builder *builder, const void *argument, bool shortcut)
{
    const basic_block *block = argument;
    if (!shortcut) {
        add_normed(builder, block, ".conv1", ".bn1", 3, block->stride);
        clr_add_relu(builder);
        add_normed(builder, block, ".conv2", ".bn2", 3, 1);
    } else if (block->stride > 1) {
        add_normed(builder, block, ".downsample.0", ".downsample.1", 1, block->stride);
    }
}

static void build(clr_builder *builder, int width, int stem, int stages, int blocks_in_stage)
{
    clr_begin_block(builder, "stem");
    add_normed(builder, &(basic_block){"", width, 1}, "conv1", "bn1", stem == STEM_IMAGENET ? 7 : 3,
               stem == STEM_IMAGENET ? 2 : 1);
    clr_add_relu(builder);
    if (stem == STEM_IMAGENET)
        clr_add_pool(builder, centred(3, 2), true);
    for (int s = 0; s < stages; s++) {
        const char *stage = clr_format(builder->context, "layer%d", s + 1);
        for (int b = 0; b < blocks_in_stage; b++) {
            basic_block block = {clr_format(builder->context, "%s.%d", stage, b), width << s,
                                 s > 0 && b == 0 ? 2 : 1};
            clr_begin_block(builder, stage);
            clr_add_residual(builder, block.name, add_branch, &block);
            clr_add_relu(builder);
        }
    }
    clr_add_global_pool(builder, false);
}

static void build_18(clr_builder *builder, const void *options)
{
    const struct resnet18 *resnet = options;
    build(builder, resnet->width, resnet->stem, 4, 2);
}

static void build_32(clr_builder *builder, const void *options)
{
    build(builder, ((const struct resnet32 *)options)->width, STEM_CIFAR, 3, 5);
}

const clr_model clr_model_resnet18 = {
    {.family = "model",
     .name = "resnet18",
     .summary = "Four stages of two residual blocks; width 20 is the reduced ResNet-18",
     .paper = PAPER,
     .table = resnet18_options},
    build_18,
    "fc",
    true};

const clr_model clr_model_resnet32 = {
    {.family = "model",
     .name = "resnet32",
     .summary = "Three stages of five residual blocks, for small images",
     .paper = PAPER ". Its two shortcuts that change the shape are 1 x 1 convolutions, not zero padding.",
     .table = resnet32_options},
    build_32,
    "fc",
    true};
