/* What a network does to its inputs first: what its settings say, or else what its weights file tells. */
#include "autograd/images.h"
#include "models/checkpoints/location.h"
#include "models/describer.h"
#include "models/weights_file.h"
#include "models/windows.h"

#include <string.h>

enum { IMAGENET_SIDE = 224 };
static const double imagenet_means[] = {0.485, 0.456, 0.406}, imagenet_deviations[] = {0.229, 0.224, 0.225};

static void clear_colours(clr_preparation *p)
{
    p->colours = 0;
    memset(p->means, 0, sizeof p->means);
    memset(p->deviations, 0, sizeof p->deviations);
}

void clr_set_imagenet_colours(clr_preparation *p)
{
    clear_colours(p);
    p->colours = 3;
    memcpy(p->means, imagenet_means, sizeof imagenet_means);
    memcpy(p->deviations, imagenet_deviations, sizeof imagenet_deviations);
}

bool clr_has_imagenet_colours(const clr_preparation *p)
{
    bool has = p->colours == 3;
    for (int c = 0; c < 3; c++)
        has &= p->means[c] == imagenet_means[c] && p->deviations[c] == imagenet_deviations[c];
    return has;
}

static bool is_set_to(const clr_value *settings, const char *key, const char *text)
{
    const clr_value *value = clr_value_get(settings, key);
    return value && strcmp(value->text, text) == 0;
}

/* Published weights need inputs that their file does not describe. Whoever spells a model's layers out knows
 * what they were trained on. */
static void require_choice(clr_context *context, const clr_value *settings, const clr_weights_source *file,
                           clr_shape inputs)
{
    const clr_value *weights = clr_value_get(settings, "weights");
    bool is_for_imagenet = is_set_to(settings, "stem", "imagenet");
    bool lacks_size = is_for_imagenet && !clr_value_get(settings, "resize") &&
                      (inputs.sizes[1] != IMAGENET_SIDE || inputs.sizes[2] != IMAGENET_SIDE);
    if (is_set_to(settings, "normalize", "auto") && clr_value_get(settings, "patch"))
        CLR_REJECT(
            context, weights,
            "%s does not tell how its inputs were prepared, and ViTs differ in that. Set model.normalize: "
            "{mean: 0.5, std: 0.5} for Google's and timm's augreg weights, or imagenet for DeiT's and "
            "DINO's. "
            "To give it the images as they are, set model.normalize: none",
            file->header.path);
    if (is_set_to(settings, "normalize", "auto") && (is_for_imagenet || !file->is_early_export))
        CLR_REJECT(
            context, weights,
            "%s does not tell how its inputs were prepared. If it was trained on ImageNet, set "
            "model.normalize: imagenet%s. To give it the images as they are, set model.normalize: none",
            file->header.path, lacks_size ? " and model.resize: 224" : "");
    if (is_set_to(settings, "normalize", "imagenet") && lacks_size)
        CLR_REJECT(context, weights,
                   "%s does not tell the size of its images, and these are %d x %d. If it was trained on "
                   "ImageNet, set model.resize: 224. To keep their size, set model.resize: [%d, %d]",
                   file->header.path, inputs.sizes[1], inputs.sizes[2], inputs.sizes[1], inputs.sizes[2]);
}

/* Leaves size[1] at 0 for one number. */
static void read_size(clr_context *context, const clr_value *setting, int *size)
{
    if (setting->count < 1 || setting->count > 2)
        CLR_REJECT(context, setting, "must be one number, or [H, W]");
    for (int i = 0; i < 2; i++)
        size[i] = i < setting->count ? (int)setting->entries[i].value->number : 0;
}

static void choose_sizes(clr_context *context, const clr_value *settings, clr_preparation *p)
{
    const clr_value *resize = clr_value_get(settings, "resize"), *crop = clr_value_get(settings, "crop");
    if (resize) {
        read_size(context, resize, p->resize);
        p->crop[0] = p->crop[1] = 0;
    }
    if (crop) {
        read_size(context, crop, p->crop);
        p->crop[1] = p->crop[1] ? p->crop[1] : p->crop[0];
    }
    if (!p->crop[0] && !p->resize[1])
        p->resize[1] = p->resize[0];
    if (clr_value_get(settings, "interpolation"))
        p->is_bicubic = is_set_to(settings, "interpolation", "bicubic");
    if (clr_value_get(settings, "crop_rounding"))
        p->rounds_margins_down = is_set_to(settings, "crop_rounding", "down");
}

clr_preparation clr_planned_sizes(clr_context *context, const clr_value *settings)
{
    clr_context *scope = clr_context_child(context);
    const clr_value *weights = clr_value_get(settings, "weights");
    const char *path = !weights ? NULL
                       : clr_is_checkpoint(weights->text)
                           ? clr_checkpoint_file(scope, weights->text, CLR_WEIGHTS_FILE)
                           : weights->text;
    const clr_weights_metadata *told = clr_peek_at_metadata(scope, path);
    clr_preparation planned = told ? told->preparation : (clr_preparation){0};
    clr_context_free(scope);
    choose_sizes(context, settings, &planned);
    return planned;
}

static void choose_colours(clr_context *context, const clr_value *settings, clr_preparation *p)
{
    const clr_value *normalize = clr_value_get(settings, "normalize");
    if (is_set_to(settings, "normalize", "none") || normalize->type == CLR_MAP)
        clear_colours(p);
    if (is_set_to(settings, "normalize", "imagenet"))
        clr_set_imagenet_colours(p);
    if (normalize->type != CLR_MAP)
        return;
    const clr_value *means = clr_value_get(normalize, "mean"), *deviations = clr_value_get(normalize, "std");
    int fewer = CLR_MIN(means->count, deviations->count), more = CLR_MAX(means->count, deviations->count);
    if ((fewer != 1 && fewer != more) || more < 1 || more > CLR_MOST_COLOURS)
        CLR_REJECT(context, normalize,
                   "mean and std take one number, or one for each of up to %d channels, not %d and %d",
                   CLR_MOST_COLOURS, means->count, deviations->count);
    p->colours = more;
    for (int c = 0; c < more; c++) {
        p->means[c] = means->entries[c % means->count].value->number;
        p->deviations[c] = deviations->entries[c % deviations->count].value->number;
    }
}

/* In a published model, only the first convolution may read as few channels as an image has. */
static bool is_for_colour(const clr_safetensors *file)
{
    bool reads_one = false, reads_three = false;
    for (const clr_stored_tensor *t = file->tensors; t < file->tensors + file->count; t++) {
        reads_one |= t->dimensions == 4 && t->sizes[1] == 1;
        reads_three |= t->dimensions == 4 && t->sizes[1] == 3;
    }
    return reads_three && !reads_one;
}

clr_preparation clr_choose_preparation(const clr_network *network)
{
    const clr_weights_source *file = network->file;
    clr_shape inputs = network->shape.inputs;
    if (file && !file->metadata && network->model->is_published)
        require_choice(network->context, network->settings, file, inputs);
    clr_preparation chosen = file && file->metadata ? file->metadata->preparation : (clr_preparation){0};
    choose_sizes(network->context, network->settings, &chosen);
    choose_colours(network->context, network->settings, &chosen);
    chosen.repeats_grey =
        inputs.dimensions && inputs.channels == 1 &&
        (chosen.colours == 3 || (file && network->model->is_published && is_for_colour(&file->header)));
    return chosen;
}

static const char *numbers_text(clr_context *context, const double *numbers, int count)
{
    clr_names texts = {0};
    for (int i = 0; i < count; i++)
        clr_names_add(context, &texts, clr_format(context, "%g", numbers[i]));
    return clr_names_join(context, texts, ", ");
}

const char *clr_preparation_text(clr_context *context, const clr_preparation *p)
{
    const char *text = "", *filter = p->is_bicubic ? "bicubic" : "bilinear";
    if (p->resize[1])
        text =
            clr_format(context, "images are resized to %d x %d (%s); ", p->resize[0], p->resize[1], filter);
    else if (p->resize[0])
        text = clr_format(context, "images are resized to a shorter side of %d (%s); ", p->resize[0], filter);
    if (p->crop[0])
        text = clr_format(context, "%sthe central %d x %d pixels are kept; ", text, p->crop[0], p->crop[1]);
    if (p->repeats_grey)
        text = clr_format(context, "%sgrey is repeated in three channels; ", text);
    if (clr_has_imagenet_colours(p))
        return clr_format(context, "%scolours are normalised as for ImageNet; ", text);
    if (p->colours)
        return clr_format(context, "%scolours are normalised by the mean [%s] and the std [%s]; ", text,
                          numbers_text(context, p->means, p->colours),
                          numbers_text(context, p->deviations, p->colours));
    return text;
}

/* A mistake is that of the option if it is set, and otherwise that of the weights file. */
static void require_images_for(clr_pass *pass, const clr_tensor *x, const char *option)
{
    if (pass->describer) {
        const clr_value *value = clr_value_get(pass->network->settings, option);
        bool is_set = value && !value->is_default && !is_set_to(pass->network->settings, option, "auto");
        const clr_value *weights = clr_value_get(pass->network->settings, "weights");
        pass->describer->blamed = is_set || !weights ? value : weights;
    }
    clr_require_images(pass, x, "it");
}

/* Along the height (0) or the width (1) of images with these `sides`. */
static clr_scaled_axis axis_of(const clr_preparation *p, const int *sides, int along)
{
    double scaled = !p->resize[0]  ? sides[along]
                    : p->resize[1] ? p->resize[along]
                                   : floor((double)p->resize[0] * sides[along] / CLR_MIN(sides[0], sides[1]));
    scaled = fmin(scaled, INT32_MAX);
    int kept = p->crop[0] ? p->crop[along] : (int)scaled;
    return (clr_scaled_axis){.source = sides[along],
                             .scaled = scaled,
                             .kept = kept,
                             .margin = p->rounds_margins_down ? ((int)scaled - kept) / 2
                                                              : clr_middle_margin(scaled, kept),
                             .is_cubic = p->is_bicubic};
}

static clr_tensor *resized(clr_pass *pass, clr_tensor *x, const clr_preparation *p)
{
    require_images_for(pass, x, p->resize[0] ? "resize" : "crop");
    clr_shape out = x->image;
    const clr_resizing how = {axis_of(p, &out.sizes[CLR_HEIGHT], 0), axis_of(p, &out.sizes[CLR_HEIGHT], 1),
                              out.channels, p->has_8_bits, pass->boxes};
    if (how.down.kept > how.down.scaled || how.across.kept > how.across.scaled)
        clr_refuse_model(pass,
                         "a crop of %d x %d does not fit images of %.0f x %.0f; change model.resize or crop",
                         how.down.kept, how.across.kept, how.down.scaled, how.across.scaled);
    out.sizes[CLR_WIDTH] = how.across.kept;
    clr_require_modest(pass, 1, out);
    out.sizes[CLR_HEIGHT] = how.down.kept;
    clr_require_modest(pass, 1, out);
    x = clr_reshape_as(clr_resize_images(x, &how), out);
    clr_list_layer(pass, NULL, "resize", x, true);
    return x;
}

/* A row of `count` values, which go through the colours' `numbers` again and again. */
static clr_tensor *cycled(clr_pass *pass, const double *numbers, int count)
{
    int colours = CLR_MAX(pass->network->preparation.colours, 1);
    float *values = CLR_HOST_SCRATCH(pass->engine, float, count);
    for (int i = 0; i < count; i++)
        values[i] = (float)numbers[i % colours];
    return clr_staged_tensor(pass->engine, 1, count, values);
}

static clr_tensor *normalized(clr_pass *pass, clr_tensor *x, const clr_preparation *p)
{
    require_images_for(pass, x, "normalize");
    clr_shape out = x->image;
    out.channels = p->repeats_grey ? 3 : out.channels;
    if (p->colours > 1 && p->colours != out.channels)
        clr_refuse_model(pass, "needs %s%d channels, not %d", p->colours == 3 ? "1 or " : "", p->colours,
                         x->image.channels);
    clr_require_modest(pass, 1, out);
    int line = out.sizes[CLR_WIDTH] * out.channels; /* long rows are faster than a row for each pixel */
    x = p->repeats_grey ? clr_sub(clr_reshape(x, clr_size(x), 1), cycled(pass, p->means, 3))
                        : clr_sub(clr_reshape(x, clr_size(x) / line, line), cycled(pass, p->means, line));
    if (p->colours)
        x = clr_div(clr_reshape(x, clr_size(x) / line, line), cycled(pass, p->deviations, line));
    x = clr_reshape_as(x, out);
    clr_list_layer(pass, NULL, "normalize", x, true);
    return x;
}

clr_tensor *clr_prepare_inputs(clr_pass *pass, clr_tensor *x)
{
    const clr_preparation *p = &pass->network->preparation;
    x = clr_sets_size(p) ? resized(pass, x, p) : x;
    return p->colours || p->repeats_grey ? normalized(pass, x, p) : x;
}
