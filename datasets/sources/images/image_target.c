#include "sources/images/image_target.h"

#include "models/checkpoints/location.h"
#include "models/weights_file.h"

#define KEY "for the model"

enum { HEIGHT, WIDTH, STRETCHES, IS_CUBIC, CROP_HEIGHT, CROP_WIDTH, ROUNDS_DOWN, SHRINKS_ALL, NUMBERS };

const clr_value *clr_with_image_target(clr_context *context, const clr_value *settings,
                                       const clr_value *model)
{
    if (!model || clr_component_of(&clr_datasets, settings) != &clr_source_image_folder.component ||
        clr_value_get(settings, "size"))
        return settings;
    clr_preparation p = clr_planned_sizes(context, model);
    int height = p.resize[0], width = p.resize[1] ? p.resize[1] : height;
    if (!height || p.crop[0] > height || p.crop[1] > width)
        return settings;
    const clr_value *weights = clr_value_get(model, "weights");
    const int numbers[NUMBERS] = {[HEIGHT] = height,
                                  [WIDTH] = width,
                                  [STRETCHES] = p.resize[1] != 0,
                                  [IS_CUBIC] = p.is_bicubic,
                                  [CROP_HEIGHT] = p.crop[0],
                                  [CROP_WIDTH] = p.crop[1],
                                  [ROUNDS_DOWN] = p.rounds_margins_down,
                                  [SHRINKS_ALL] = weights && clr_is_checkpoint(weights->text)};
    clr_value *list = clr_value_new(context, CLR_LIST, model->origin);
    for (int i = 0; i < NUMBERS; i++) {
        clr_value *item = clr_value_text(context, clr_format(context, "%d", numbers[i]), model->origin);
        item->number = numbers[i];
        clr_value_add(context, list, NULL, item);
    }
    return clr_value_with(context, settings, KEY, list);
}

const clr_value *clr_without_image_target(clr_context *context, const clr_value *settings)
{
    return clr_value_get(settings, KEY) ? clr_value_with(context, settings, KEY, NULL) : settings;
}

clr_image_target clr_image_target_in(const clr_value *settings)
{
    const clr_value *list = clr_value_get(settings, KEY);
    int n[NUMBERS] = {0};
    for (int i = 0; list && i < NUMBERS; i++)
        n[i] = (int)list->entries[i].value->number;
    return (clr_image_target){n[HEIGHT],
                              n[WIDTH],
                              {n[STRETCHES], n[IS_CUBIC], {n[CROP_HEIGHT], n[CROP_WIDTH]}, n[ROUNDS_DOWN]},
                              n[SHRINKS_ALL]};
}
