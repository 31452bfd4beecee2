/* Puts a network together: the preparation of its inputs, a model's body, the heads, and what is frozen. */
#include "models/weights_file.h"

#include <stdlib.h>

enum { HEAD_LINEAR, HEAD_COSINE };

#define COMMON(OPTION, STATE)                                                                              \
    OPTION(                                                                                                \
        choice, init, torch,                                                                               \
        "initial weights: PyTorch's default, Xavier uniform, He normal, or normal with deviation 0.1 cut " \
        "at two deviations (biases 0.1)",                                                                  \
        .choices = "torch|xavier|he|truncated_normal")                                                     \
    OPTION(path, weights, "or a safetensors file to start from", .default_text = "none")                   \
    OPTION(text, freeze, none,                                                                             \
           "what does not train: all of the body, its first so many stages, or up to a named one")         \
    OPTION(choice, head, linear, "an affine map, or scaled cosines with no bias",                          \
           .choices = "linear|cosine")                                                                     \
    OPTION(real, cosine_scale, 16, "multiplies a cosine head's outputs", .range = "(0, 1000000]",          \
           .needs = "head=cosine")                                                                         \
    OPTION(integers, resize, none, "scale images to this size first: one number, or [H, W]",               \
           .range = "[1, 8192]")                                                                           \
    OPTION(choice, normalize, auto,                                                                        \
           "standardise colours: as the weights file tells, not at all, or as for ImageNet, with grey "    \
           "repeated",                                                                                     \
           .choices = "auto|none|imagenet", .formerly = "auto")                                            \
    OPTION(labels, head_labels, none,                                                                      \
           "what the rows of the weights file's heads stand for, if it does not tell; [] draws new heads")
CLR_STRUCT(model_options, COMMON);
static CLR_TABLE(common_options, model_options, COMMON);

const clr_family clr_models = {
    "model", "models", common_options,
    (const clr_component *const[]){&clr_model_mlp.component, &clr_model_convnet.component,
                                   &clr_model_resnet18.component, &clr_model_resnet32.component, NULL},
    NULL};

static int count_frozen_blocks(clr_context *context, const clr_network *network, const clr_value *freeze)
{
    clr_names stages = {0};
    int *ends = CLR_NEW(context, int, network->block_count + 1); /* of the first so many stages */
    for (int i = 0; i < network->block_count; i++) {
        const char *stage = network->blocks[i].stage;
        if (stage && (i == 0 || stage != network->blocks[i - 1].stage))
            clr_names_add(context, &stages, stage);
        ends[stages.count] = i + 1;
    }
    int word = clr_names_find(clr_names_split(context, "all true yes on false no off 0", " "), freeze->text);
    if (word >= 0)
        return word < 4 ? network->block_count : 0;
    char *rest = NULL;
    long count = strtol(freeze->text, &rest, 10);
    if (*rest)
        count = clr_names_find(stages, freeze->text) + 1;
    if (count < 1 || count > stages.count)
        CLR_REJECT(context, freeze,
                   "must be all, a number up to %d, or the last stage to freeze (%s), not '%s'", stages.count,
                   clr_names_join(context, stages, ", "), freeze->text);
    return ends[count];
}

static void split_layout(clr_context *context, clr_network *network, int frozen_slices)
{
    const clr_layout *all = &network->all;
    int frozen_size = all->slices[frozen_slices].offset, count = all->count - frozen_slices;
    network->frozen = (clr_layout){all->slices, frozen_slices, frozen_slices, frozen_size};
    network->layout = (clr_layout){CLR_NEW(context, clr_slice, count), count, count, all->size - frozen_size};
    for (int s = 0; s < count; s++) {
        network->layout.slices[s] = all->slices[frozen_slices + s];
        network->layout.slices[s].offset -= frozen_size;
    }
}

clr_network *clr_network_new(clr_context *context, const clr_value *settings, clr_network_shape shape)
{
    const clr_model *model = (const clr_model *)clr_component_of(&clr_models, settings);
    const struct model_options *common = clr_bind(context, common_options, settings);
    clr_builder builder = {.context = context, .shape = shape.inputs};
    clr_weights_source *file =
        common->weights ? clr_open_weights(context, clr_value_get(settings, "weights")) : NULL;
    if (common->head_labels && !file)
        CLR_REJECT(context, common->head_labels, "describes a weights file, so it needs model.weights");
    clr_preparation preparation = clr_add_preparation(&builder, model, settings, file);
    model->build(&builder, clr_bind(context, model->component.table, settings));
    builder.settings = settings;
    int first_head = builder.layout.count;
    for (int head = 0; head < shape.heads; head++)
        clr_add_dense_slices(&builder,
                             shape.heads == 1 && model->head_name ? model->head_name
                                                                  : clr_format(context, "heads.%d", head),
                             builder.shape, shape.outputs, common->head == HEAD_LINEAR);
    clr_network *network = CLR_NEW(context, clr_network, 1);
    *network = (clr_network){.settings = settings,
                             .weights_file = common->weights,
                             .file = file,
                             .preparation = preparation,
                             .shape = shape,
                             .blocks = builder.blocks ? builder.blocks : CLR_NEW(context, clr_block, 1),
                             .block_count = builder.block_count,
                             .all = builder.layout,
                             .features = clr_values_in(builder.shape),
                             .cosine_scale = common->head == HEAD_COSINE ? common->cosine_scale : 0};
    int frozen = network->frozen_blocks =
        common->freeze ? count_frozen_blocks(context, network, clr_value_get(settings, "freeze")) : 0;
    split_layout(context, network,
                 frozen < network->block_count ? network->blocks[frozen].first_slice : first_head);
    network->first_head = first_head - network->frozen.count;
    if (file)
        file->rows = CLR_NEW(context, clr_head_row, (size_t)shape.heads * (size_t)shape.outputs);
    return network;
}

int clr_frozen_width(const clr_network *network)
{
    return clr_values_in(network->frozen_blocks ? network->blocks[network->frozen_blocks - 1].out
                                                : network->shape.inputs);
}

int clr_evaluated_rows(const clr_network *network, int wanted)
{
    return network->frozen_blocks
               ? CLR_MAX(1, CLR_MIN(wanted, CLR_EVALUATED_VALUES / clr_frozen_width(network)))
               : wanted;
}
