/* What a network does to its inputs first: what its settings say, or else what its weights file tells. */
#include "models/weights_file.h"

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

clr_preparation clr_add_preparation(clr_builder *builder, const clr_model *model, const clr_value *settings,
                                    const clr_weights_source *file)
{
    const clr_value *normalize = clr_value_get(settings, "normalize"),
                    *resize = clr_value_get(settings, "resize"),
                    *weights = clr_value_get(settings, "weights");
    if (file && !file->metadata && model->is_published)
        require_choice(builder->context, settings, file, builder->shape);
    clr_preparation chosen = file && file->metadata ? file->metadata->preparation : (clr_preparation){0};
    bool sets_colours = !is_set_to(settings, "normalize", "auto");
    if (sets_colours)
        chosen.imagenet_colours = is_set_to(settings, "normalize", "imagenet");
    if (resize && (resize->count < 1 || resize->count > 2))
        CLR_REJECT(builder->context, resize, "must be one number, or [H, W]");
    if (resize) {
        chosen.height = (int)resize->entries[0].value->number;
        chosen.width = (int)resize->entries[resize->count - 1].value->number;
    }
    if (clr_prepares(chosen))
        clr_begin_block(builder, NULL);
    builder->settings = sets_colours ? normalize : weights;
    if (chosen.imagenet_colours)
        clr_add_imagenet_colours(builder);
    builder->settings = resize ? resize : weights;
    if (chosen.height)
        clr_add_resize(builder, chosen.height, chosen.width);
    builder->settings = settings;
    return chosen;
}
