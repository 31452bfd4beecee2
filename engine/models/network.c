/* Puts a network together: the preparation of its inputs, a model's body, the heads, and what is frozen. */
#include "models/describer.h"
#include "models/loaded_heads.h"

#include <stdlib.h>
#include <string.h>

enum { HEAD_LINEAR, HEAD_COSINE };

#define NORMALIZE(OPTION, STATE)                                                                        \
    OPTION(reals, mean, 0,                                                                              \
           "the mean to subtract: one number, or one for each channel; 8-bit pixels count from 0 to 1", \
           .range = "[-1e30, 1e30]")                                                                    \
    OPTION(reals, std, 1, "the standard deviation to divide by: one number, or one for each channel",   \
           .range = "[1e-30, 1e30]")
CLR_STRUCT(normalize_options, NORMALIZE);
static CLR_TABLE(normalize_options, normalize_options, NORMALIZE);

#define COMMON(OPTION, STATE)                                                                               \
    OPTION(choice, init, torch,                                                                             \
           "initial weights: PyTorch's default, Xavier uniform, He normal, normal with deviation 0.1 cut "  \
           "at two deviations (biases 0.1), or He uniform with half of that variance in the heads",         \
           .choices = "torch|xavier|he|truncated_normal|he_uniform")                                        \
    OPTION(path, weights,                                                                                   \
           "pre-trained weights to start from: a safetensors file, a folder with one and its config.json, " \
           "or hf:OWNER/NAME",                                                                              \
           .default_text = "none")                                                                          \
    OPTION(text, freeze, none,                                                                              \
           "the part of the network's body that does not train: all, a number of its first stages, or the " \
           "name of the last stage to freeze")                                                              \
    OPTION(choice, head, linear, "the output layer: an affine map, or scaled cosines with no bias",         \
           .choices = "linear|cosine")                                                                      \
    OPTION(flag, zero_head, none,                                                                           \
           "start a new linear head at zero, so that its first gradients add no noise to pre-trained "      \
           "features")                                                                                      \
    OPTION(real, cosine_scale, 16, "multiplies a cosine head's outputs", .range = "(0, 1000000]",           \
           .needs = "head=cosine")                                                                          \
    OPTION(integers, resize, none,                                                                          \
           "resize images to [H, W] pixels before the network; one number gives a square, or with `crop` "  \
           "the shorter side",                                                                              \
           .range = "[1, 8192]")                                                                            \
    OPTION(integers, crop, none,                                                                            \
           "after `resize`, keep the centre of each image, of this size in pixels: one number, or [H, W]",  \
           .range = "[1, 8192]")                                                                            \
    OPTION(choice, crop_rounding, none,                                                                     \
           "how `crop` rounds an offset of half a pixel: to even as in torchvision, or down as in "         \
           "transformers; even if not set",                                                                 \
           .choices = "even|down")                                                                          \
    OPTION(choice, interpolation, none, "how `resize` interpolates pixels; bilinear if not set",            \
           .choices = "bilinear|bicubic")                                                                   \
    OPTION(choice_or_group, normalize, auto,                                                                \
           "how colours are standardised after resizing: as model.weights expects, not at all, as for "     \
           "ImageNet, or by {mean, std}",                                                                   \
           .choices = "auto|none|imagenet", .table = normalize_options, .formerly = "auto")                 \
    OPTION(labels, head_labels, none,                                                                       \
           "the labels of the outputs in the head of model.weights, if the file does not name them; [] "    \
           "starts new heads")
CLR_STRUCT(model_options, COMMON);
static CLR_TABLE(common_options, model_options, COMMON);

extern const clr_model clr_model_mlp, clr_model_convnet, clr_model_resnet18, clr_model_resnet32,
    clr_model_resnet34, clr_model_resnet50, clr_model_vit;
extern const clr_component *const clr_convnet_layers[];

const clr_family clr_layer_types = {"layer", "layers", NULL, clr_convnet_layers, NULL};
const clr_family clr_models = {
    "model", "models", common_options,
    (const clr_component *const[]){&clr_model_mlp.component, &clr_model_convnet.component,
                                   &clr_model_resnet18.component, &clr_model_resnet32.component,
                                   &clr_model_resnet34.component, &clr_model_resnet50.component,
                                   &clr_model_vit.component, NULL},
    NULL};

static int count_backbone_blocks(clr_context *context, const clr_structure *s, const clr_value *freeze)
{
    clr_names stages = {0};
    int *ends = CLR_NEW(context, int, s->block_count + 1); /* of the first so many stages */
    for (int i = 0; i < s->block_count; i++) {
        const char *stage = s->blocks[i].stage;
        if (stage && (i == 0 || stage != s->blocks[i - 1].stage))
            clr_names_add(context, &stages, stage);
        ends[stages.count] = i + 1;
    }
    int word = clr_names_find(clr_names_split(context, "all true yes on false no off 0", " "), freeze->text);
    if (word >= 0)
        return word < 4 ? s->block_count : 0;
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

clr_network *clr_build_network(clr_context *context, const clr_registry *registry, const clr_value *settings,
                               clr_network_shape shape)
{
    const clr_component *component = clr_component_of(clr_registry_family(registry, "model"), settings);
    const struct model_options *common = clr_bind(context, common_options, settings);
    clr_network *network = CLR_NEW(context, clr_network, 1);
    *network = (clr_network){.context = context,
                             .model = (const clr_model *)component,
                             .options = clr_bind(context, component->table, settings),
                             .is_from_module = clr_family_find(&clr_models, component->name) != component,
                             .settings = settings,
                             .stream_prefix = "",
                             .weights_file = common->weights,
                             .shape = shape,
                             .zeroes_heads = common->zero_head && common->head == HEAD_LINEAR,
                             .cosine_scale = common->head == HEAD_COSINE ? common->cosine_scale : 0};
    network->file = common->weights && !shape.preparation ? clr_open_weights(network) : NULL;
    if (common->head_labels && !common->weights)
        CLR_REJECT(context, common->head_labels, "describes a weights file, so it needs model.weights");
    network->heads_have_bias =
        common->head == HEAD_LINEAR &&
        !(network->model->heads_lack_bias && network->model->heads_lack_bias(network->options));
    network->preparation = shape.preparation ? *shape.preparation : clr_choose_preparation(network);
    network->preparation.repeats_grey &= shape.inputs.dimensions && shape.inputs.channels == 1;
    clr_context *scope = clr_context_child(context);
    clr_describer *describer = clr_describe_model(scope, network);
    network->features = clr_values_in(network->structure.features->shape);
    if (common->freeze)
        network->backbone_blocks =
            count_backbone_blocks(context, &network->structure, clr_value_get(settings, "freeze"));
    clr_lay_out(network);
    if (network->file)
        clr_unmatch_heads(network);
    clr_check_model(describer);
    clr_context_free(scope);
    return network;
}

int clr_backbone_width(const clr_network *network)
{
    return network->backbone_blocks
               ? clr_values_of(network->structure.blocks[network->backbone_blocks - 1].out)
               : clr_values_in(network->shape.inputs);
}

clr_hash clr_hash_setting(clr_hash hash, const clr_value *setting)
{
    hash =
        clr_hash_bytes(clr_hash_text(hash, setting->text ? setting->text : ""), &setting->count, sizeof(int));
    for (int i = 0; i < setting->count; i++)
        hash = clr_hash_setting(clr_hash_text(hash, setting->entries[i].key ? setting->entries[i].key : ""),
                                setting->entries[i].value);
    return hash;
}

clr_hash clr_hash_values(clr_hash hash, const clr_tensor *x, int count)
{
    enum { PIECE = 1 << 18 };
    clr_mark mark = clr_mark_scratch(x->engine);
    float *piece = CLR_HOST_SCRATCH(x->engine, float, CLR_MIN(count, PIECE));
    for (int64_t done = 0; done < count; done += PIECE) {
        size_t bytes = (size_t)CLR_MIN(count - done, PIECE) * sizeof *piece;
        clr_download(x->engine, piece, x->data + done, bytes);
        hash = clr_hash_bytes(hash, piece, bytes);
    }
    clr_rewind(x->engine, mark);
    return hash;
}

/* The options that every model takes act through the preparation, the weights and the backbone's length. */
clr_hash clr_hash_backbone(clr_hash hash, const clr_network *network)
{
    hash = clr_hash_bytes(hash, &network->preparation, sizeof network->preparation);
    hash = clr_hash_bytes(hash, &network->backbone_blocks, sizeof network->backbone_blocks);
    hash = clr_hash_bytes(hash, &network->shape.inputs, sizeof(clr_shape));
    const clr_value *own = network->settings;
    clr_context *scope = clr_context_child(network->context);
    for (const clr_field *field = common_options(); field->kind != CLR_FIELD_END; field++)
        own = clr_value_with(scope, own, field->name, NULL);
    hash = clr_hash_setting(hash, own);
    if (network->backbone_weights)
        hash = clr_hash_values(hash, network->backbone_weights, network->backbone.size);
    clr_context_free(scope);
    return hash;
}
