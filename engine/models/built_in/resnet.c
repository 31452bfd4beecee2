/* Residual networks with torchvision's names. */
#include <clr/model.h>

#define PAPER "He et al. 2016, Deep Residual Learning for Image Recognition"

enum { STEM_CIFAR, STEM_IMAGENET };
enum { SHORTCUT_CONV, SHORTCUT_PADDING };
enum { END_RELU, END_LINEAR };
enum { EXPANSION = 4 }; /* of a bottleneck */

#define WIDTH(OPTION, usual)                                                                  \
    OPTION(integer, width, usual, "channels of the first stage; each later one doubles them", \
           .range = "[1, 4096]")
#define STEM(OPTION)                                                                                     \
    OPTION(choice, stem, cifar,                                                                          \
           "the first layers: one 3 x 3 convolution, or a 7 x 7 one with stride 2 and then max pooling", \
           .choices = "cifar|imagenet")
#define VARIANTS(OPTION)                                                                                 \
    OPTION(choice, shortcut, conv,                                                                       \
           "the shortcut of a block that changes the shape: a 1 x 1 convolution, or every second pixel " \
           "padded with channels of zeros",                                                              \
           .choices = "conv|padding", .formerly = "conv")                                                \
    OPTION(choice, end, relu,                                                                            \
           "whether the last block ends with a ReLU; without it, features can be negative",              \
           .choices = "relu|linear", .formerly = "relu")
#define FIELDS_18(OPTION, STATE) WIDTH(OPTION, 64) STEM(OPTION)
#define FIELDS_32(OPTION, STATE) WIDTH(OPTION, 16) VARIANTS(OPTION)
#define ALL_FIELDS(OPTION, STATE) FIELDS_18(OPTION, STATE) VARIANTS(OPTION)
CLR_STRUCT(clr_model_options, ALL_FIELDS);
static CLR_TABLE(clr_own_model_fields, clr_model_options, FIELDS_18);
static CLR_TABLE(fields_32, clr_model_options, FIELDS_32);

static clr_tensor *conv(clr_pass *pass, const char *name, clr_tensor *x, int filters, int kernel, int stride)
{
    return clr_conv(pass, name, x, .filters = filters, .kernel = kernel, .stride = stride,
                    .padding = kernel / 2, .no_bias = true);
}

static clr_tensor *stem(const clr_model_options *self, clr_pass *pass, clr_tensor *x)
{
    bool is_large = self->stem == STEM_IMAGENET;
    x = conv(pass, "conv1", x, self->width, is_large ? 7 : 3, is_large ? 2 : 1);
    x = clr_batch_norm(pass, "bn1", x, .activation = clr_relu);
    return clr_site_at(pass, "stem.end",
                       is_large ? clr_max_pool(pass, x, .kernel = 3, .stride = 2, .padding = 1) : x);
}

/* Two 3 x 3 convolutions. */
static clr_tensor *basic_branch(clr_pass *pass, clr_tensor *x, int filters, int stride, clr_tensor *shortcut,
                                clr_activation *last)
{
    x = clr_batch_norm(pass, "bn1", conv(pass, "conv1", x, filters, 3, stride), .activation = clr_relu);
    return clr_batch_norm(pass, "bn2", conv(pass, "conv2", x, filters, 3, 1), .residual = shortcut,
                          .activation = last);
}

/* One, between two of 1 x 1 that narrow and widen. As in torchvision, it has the stride. */
static clr_tensor *bottleneck_branch(clr_pass *pass, clr_tensor *x, int filters, int stride,
                                     clr_tensor *shortcut, clr_activation *last)
{
    int narrow = filters / EXPANSION;
    x = clr_batch_norm(pass, "bn1", conv(pass, "conv1", x, narrow, 1, 1), .activation = clr_relu);
    x = clr_batch_norm(pass, "bn2", conv(pass, "conv2", x, narrow, 3, stride), .activation = clr_relu);
    return clr_batch_norm(pass, "bn3", conv(pass, "conv3", x, filters, 1, 1), .residual = shortcut,
                          .activation = last);
}

/* The paper's option A, which has no parameters. */
static clr_tensor *padded(clr_pass *pass, clr_tensor *x, int filters, int stride)
{
    if (stride > 1)
        x = clr_average_pool(pass, x, .kernel = 1, .stride = stride);
    clr_shape added = clr_shape_of(x);
    int pixels = clr_cols(x) / added.channels;
    added.channels = filters - added.channels;
    return clr_concat_channels(x,
                               clr_reshape_as(clr_full(x, clr_rows(x), pixels * added.channels, 0), added));
}

static clr_tensor *block(const clr_model_options *self, clr_pass *pass, clr_tensor *x, int filters,
                         int stride, bool is_bottleneck, bool is_last)
{
    clr_tensor *shortcut = x;
    if (stride > 1 || clr_shape_of(x).channels != filters)
        shortcut =
            self->shortcut == SHORTCUT_PADDING
                ? padded(pass, x, filters, stride)
                : clr_batch_norm(pass, "downsample.1", conv(pass, "downsample.0", x, filters, 1, stride));
    x = (is_bottleneck ? bottleneck_branch : basic_branch)(
        pass, x, filters, stride, shortcut, is_last && self->end == END_LINEAR ? NULL : clr_relu);
    clr_store_last(pass, "downsample.");
    return clr_site_at(pass, "output", x);
}

/* `blocks` has each stage's number, and then 0. */
static clr_tensor *resnet(const clr_model_options *self, clr_pass *pass, clr_tensor *x, const int *blocks,
                          bool is_bottleneck)
{
    if (clr_block(pass, "stem"))
        x = stem(self, pass, x);
    for (int s = 0; blocks[s]; s++) {
        int filters = (is_bottleneck ? EXPANSION : 1) * self->width << s;
        for (int b = 0; b < blocks[s]; b++) {
            if (!clr_block(pass, "layer%d", s + 1))
                continue;
            clr_prefix(pass, "layer%d.%d.", s + 1, b);
            bool is_last = b == blocks[s] - 1 && !blocks[s + 1];
            x = block(self, pass, x, filters, s > 0 && b == 0 ? 2 : 1, is_bottleneck, is_last);
            clr_prefix(pass, "layer%d.", s + 1);
            if (b == blocks[s] - 1)
                x = clr_site_at(pass, "end", x);
            if (is_last)
                x = clr_global_pool(pass, x, false);
        }
    }
    return x;
}

static clr_tensor *resnet18(const clr_model_options *self, clr_pass *pass, clr_tensor *x)
{
    return resnet(self, pass, x, (const int[]){2, 2, 2, 2, 0}, false);
}

static clr_tensor *resnet32(const clr_model_options *self, clr_pass *pass, clr_tensor *x)
{
    return resnet(self, pass, x, (const int[]){5, 5, 5, 0}, false);
}

static clr_tensor *resnet34(const clr_model_options *self, clr_pass *pass, clr_tensor *x)
{
    return resnet(self, pass, x, (const int[]){3, 4, 6, 3, 0}, false);
}

static clr_tensor *resnet50(const clr_model_options *self, clr_pass *pass, clr_tensor *x)
{
    return resnet(self, pass, x, (const int[]){3, 4, 6, 3, 0}, true);
}

CLR_MODEL(resnet18,
          .component.summary = "Four stages of two residual blocks; width 20 is the reduced ResNet-18",
          .component.paper = PAPER, .forward = resnet18, .head_name = "fc", .is_published = true);

CLR_DESCRIPTOR_(model, resnet32, .component.table = fields_32,
                .component.summary = "Three stages of five residual blocks, for small images",
                .component.paper = PAPER ". The paper's network has `shortcut: padding`.",
                .forward = resnet32, .head_name = "fc", .is_published = true);

CLR_MODEL(resnet34, .component.summary = "Four stages of 3, 4, 6 and 3 residual blocks",
          .component.paper = PAPER, .forward = resnet34, .head_name = "fc", .is_published = true);

CLR_MODEL(
    resnet50,
    .component.summary =
        "Four stages of 3, 4, 6 and 3 bottleneck blocks, whose outputs have four times the stage's width",
    .component.paper = PAPER, .forward = resnet50, .head_name = "fc", .is_published = true);
