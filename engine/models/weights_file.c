/* Opening a weights file, and making one. */
#include "models/weights_file.h"

#include "models/checkpoints/location.h"
#include "models/json.h"
#include "models/loaded_heads.h"
#include "models/stored_layout.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#define LARGEST_FILE 8e9

/* Release 1.0.0 wrote no metadata of its own. Unlike the safetensors library, which sorts by name, it began
 * with the first layer's weights. */
static bool starts_as_early_export(const clr_safetensors *file)
{
    static const char start[] = "{\"__metadata__\":{\"format\":\"pt\"},\"conv1.weight\":{\"dtype\":\"F32\"";
    return strncmp(file->bytes + sizeof(uint64_t), start, strlen(start)) == 0;
}

static clr_naming naming_for(const clr_network *network, const clr_safetensors *file)
{
    return clr_naming_of(network->is_from_module ? "" : network->model->component.name, file);
}

const char *clr_weights_path(clr_context *context, const clr_value *setting)
{
    const char *path = clr_is_checkpoint(setting->text)
                           ? clr_checkpoint_file(context, setting->text, CLR_WEIGHTS_FILE)
                           : setting->text;
    if (!path)
        CLR_REJECT(context, setting, "there is no " CLR_WEIGHTS_FILE " of %s on this machine", setting->text);
    struct stat status;
    if (stat(path, &status) != 0)
        CLR_REJECT(context, setting, "cannot read %s: %s%s", path, strerror(errno),
                   clr_ends_with(path, ".safetensors") ? ""
                                                       : ". For a model on the hub, write hf:OWNER/NAME");
    if (!S_ISREG(status.st_mode) || (double)status.st_size > LARGEST_FILE)
        CLR_REJECT(context, setting, "%s must be one .safetensors file, of at most %.0f GB", path,
                   LARGEST_FILE / 1e9);
    return path;
}

clr_weights_source *clr_open_weights(const clr_network *network)
{
    clr_context *context = network->context;
    const clr_value *setting = clr_value_get(network->settings, "weights");
    clr_weights_source *source = CLR_NEW(context, clr_weights_source, 1);
    clr_safetensors *header = &source->header;
    int error = clr_safetensors_open(context, clr_weights_path(context, setting), header);
    if (error)
        CLR_REJECT(context, setting, "cannot read %s: %s", header->path, strerror(error));
    source->metadata = clr_metadata_of(context, header);
    source->naming = naming_for(network, header);
    source->is_early_export = starts_as_early_export(header);
    header->single_head = clr_stored_head_name(source->naming, network->model->head_name);
    clr_free(header->bytes);
    clr_free(header->descriptor);
    header->bytes = NULL;
    header->descriptor = NULL;
    return source;
}

typedef struct {
    clr_context *context;
    const char *path;
    const clr_weights_metadata *metadata;
} peek;

static void peek_at(void *argument)
{
    peek *p = argument;
    clr_safetensors file;
    if (clr_safetensors_open(p->context, p->path, &file) == 0 && file.metadata)
        p->metadata = clr_metadata_of(p->context, &file);
}

const clr_weights_metadata *clr_peek_at_metadata(clr_context *scope, const char *path)
{
    struct stat status;
    peek p = {scope, path, NULL};
    if (path && stat(path, &status) == 0 && S_ISREG(status.st_mode))
        clr_try(scope, peek_at, &p); /* whoever opens it for its weights reports what is wrong */
    return p.metadata;
}

const char *clr_exported_architecture(clr_context *context, const char *path)
{
    clr_context *scope = clr_context_child(context);
    const clr_weights_metadata *told = clr_peek_at_metadata(scope, path);
    const char *architecture =
        told && told->architecture ? clr_format(context, "%s", told->architecture) : NULL;
    clr_context_free(scope);
    return architecture;
}

clr_stored_place clr_stored_name(clr_context *context, const clr_network *network, clr_naming naming,
                                 const clr_slice *slice)
{
    if (slice < network->all.slices + network->model_slices)
        return clr_place_of(context, naming, slice->name);
    const char *single =
        network->shape.heads == 1 ? clr_stored_head_name(naming, network->model->head_name) : NULL;
    return (clr_stored_place){
        single ? clr_format(context, "%s%s", single, strrchr(slice->name, '.')) : slice->name, 0, 1, false};
}

clr_patch_grid clr_patches_of(const clr_network *network)
{
    for (int i = 0; !network->is_from_module && i < network->structure.layers.count; i++) {
        const clr_request *layer = network->structure.layers.items[i];
        if (strcmp(layer->name, "patch_embed.proj") == 0)
            return (clr_patch_grid){layer->output->shape.sizes[CLR_HEIGHT],
                                    layer->output->shape.sizes[CLR_WIDTH]};
    }
    return (clr_patch_grid){0, 0};
}

static const char *architecture_of(clr_context *context, const clr_network *network)
{
    if (network->is_from_module || !network->model->is_published)
        return NULL;
    json_t **json = clr_json_holder(context);
    *json = json_pack("{s:s}", "name", network->model->component.name);
    int failed = 0;
    for (const clr_field *field = network->model->component.table(); field->kind != CLR_FIELD_END; field++) {
        const clr_value *value = clr_value_get(network->settings, field->name);
        if (value)
            failed |= json_object_set_new(*json, field->name,
                                          field->kind == CLR_FIELD_CHOICE ? json_string(value->text)
                                          : field->kind == CLR_FIELD_FLAG ? json_boolean(value->number != 0)
                                                                          : clr_json_number(value->number));
    }
    return clr_json_text(context, failed ? NULL : *json, JSON_COMPACT);
}

clr_safetensors clr_store_weights(clr_context *context, const clr_network *network, const float *values,
                                  const clr_weights_metadata *metadata)
{
    clr_naming naming =
        clr_naming_for_export(network->file ? network->file->naming : naming_for(network, NULL));
    clr_weights_metadata whole = *metadata;
    whole.architecture = architecture_of(context, network);
    whole.patches = clr_patches_of(network);
    int added = network->backbone.count + network->first_head - network->model_slices,
        count = network->all.count - added;
    clr_safetensors file = {.tensors = CLR_NEW(context, clr_stored_tensor, count),
                            .metadata = clr_metadata_text(context, &whole),
                            .single_head = clr_stored_head_name(naming, network->model->head_name)};
    const clr_slice *slices = network->all.slices;
    clr_stored_place *places = CLR_NEW(context, clr_stored_place, count);
    for (int i = 0; i < count; i++) {
        const clr_slice *slice = &slices[i < network->model_slices ? i : i + added];
        places[i] = clr_stored_name(context, network, naming, slice);
        if (places[i].part == 0)
            file.tensors[file.count++] = clr_as_stored(slice, places[i]);
    }
    clr_safetensors_lay_out(context, &file);
    clr_safetensors_sort(&file);
    for (int i = 0; i < count; i++) {
        const clr_slice *slice = &slices[i < network->model_slices ? i : i + added];
        float *stored = (void *)clr_safetensors_find(&file, places[i].name)->values;
        clr_to_stored(slice, stored + (ptrdiff_t)places[i].part * slice->rows * slice->cols,
                      values + slice->offset);
    }
    return clr_narrow_heads(context, &file, metadata->labels) ? clr_safetensors_repack(context, &file) : file;
}
