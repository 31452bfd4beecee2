/* What a network does to its inputs first: what its settings say, or else what its weights file tells. */
#include "autograd/images.h"
#include "models/describer.h"
#include "models/weights_file.h"
#include "models/windows.h"

#include <string.h>

enum { IMAGENET_SIDE = 224 };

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

clr_preparation clr_choose_preparation(const clr_network *network)
{
    const clr_value *settings = network->settings, *resize = clr_value_get(settings, "resize");
    const clr_weights_source *file = network->file;
    if (file && !file->metadata && network->model->is_published)
        require_choice(network->context, settings, file, network->shape.inputs);
    clr_preparation chosen = file && file->metadata ? file->metadata->preparation : (clr_preparation){0};
    if (!is_set_to(settings, "normalize", "auto"))
        chosen.imagenet_colours = is_set_to(settings, "normalize", "imagenet");
    if (resize && (resize->count < 1 || resize->count > 2))
        CLR_REJECT(network->context, resize, "must be one number, or [H, W]");
    if (resize) {
        chosen.height = (int)resize->entries[0].value->number;
        chosen.width = (int)resize->entries[resize->count - 1].value->number;
    }
    return chosen;
}

/* A mistake is that of the option if it `is_set`, and otherwise that of the weights file. */
static void require_images_for(clr_pass *pass, const clr_tensor *x, const char *option, bool is_set)
{
    if (pass->describer)
        pass->describer->blamed = clr_value_get(pass->network->settings, is_set ? option : "weights");
    clr_require_images(pass, x, "it");
}

/* Grey pixels are repeated. */
static clr_tensor *with_imagenet_colours(clr_pass *pass, clr_tensor *x)
{
    static const float means[] = {0.485F, 0.456F, 0.406F}, deviations[] = {0.229F, 0.224F, 0.225F};
    require_images_for(pass, x, "normalize", !is_set_to(pass->network->settings, "normalize", "auto"));
    clr_shape out = x->image;
    if (out.channels != 1 && out.channels != 3)
        clr_refuse_model(pass, "needs 1 or 3 channels, not %d", out.channels);
    clr_tensor *centred = clr_sub(clr_reshape(x, clr_size(x) / out.channels, out.channels),
                                  clr_staged_tensor(pass->engine, 1, 3, means));
    out.channels = 3;
    x = clr_reshape_as(clr_div(centred, clr_staged_tensor(pass->engine, 1, 3, deviations)), out);
    clr_list_layer(pass, NULL, "normalize", x, true);
    return x;
}

static clr_tensor *resized(clr_pass *pass, clr_tensor *x, int height, int width)
{
    require_images_for(pass, x, "resize", clr_value_get(pass->network->settings, "resize"));
    clr_shape in = x->image;
    clr_axis_sizes same = clr_even_sizes(1, 1, 0, 1);
    clr_window window = clr_window_over(pass, in, &same, in.channels, 1);
    window.axes[1].out = height;
    window.axes[2].out = width;
    clr_shape out = clr_window_output(&window, in.dimensions);
    clr_require_modest(pass, 1, out);
    /* Where no axis shrinks, each result has two neighbours along each. */
    x = height < in.sizes[1] || width < in.sizes[2] ? clr_filter_images(x, &window)
                                                    : clr_resample(x, &window, NULL, NULL);
    x->image = out;
    clr_list_layer(pass, NULL, "resize", x, true);
    return x;
}

clr_tensor *clr_prepare_inputs(clr_pass *pass, clr_tensor *x)
{
    const clr_preparation *p = &pass->network->preparation;
    x = p->imagenet_colours ? with_imagenet_colours(pass, x) : x;
    return p->height ? resized(pass, x, p->height, p->width) : x;
}
