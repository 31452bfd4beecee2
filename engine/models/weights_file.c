#include "models/weights_file.h"

#include "base/files.h"
#include "models/loaded_heads.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define LARGEST_FILE 8e9

static clr_stored_tensor as_stored(const clr_slice *slice)
{
    clr_stored_tensor tensor = {.name = slice->name, .dimensions = 1, .sizes = {slice->cols}};
    if (slice->role == CLR_ROLE_BARE && slice->rows > 1)
        return (clr_stored_tensor){.name = slice->name, .dimensions = 2, .sizes = {slice->rows, slice->cols}};
    if (slice->role == CLR_ROLE_WEIGHT)
        tensor.sizes[tensor.dimensions++] = slice->rows / (slice->dimensions ? clr_slice_taps(slice) : 1);
    for (int i = CLR_AXES - slice->dimensions; i < CLR_AXES; i++)
        tensor.sizes[tensor.dimensions++] = slice->kernel[i];
    return tensor;
}

/* Ours is [taps, channels, outputs] and PyTorch's [outputs, channels, taps]: either is the other reversed. */
static void reverse_axes(float *to, const float *from, int first, int middle, int last)
{
    enum { BAND = 16 }; /* a cache line of `to` */
    for (ptrdiff_t band = 0; band < first; band += BAND)
        for (ptrdiff_t j = 0; j < middle; j++)
            for (ptrdiff_t k = 0; k < last; k++)
                for (ptrdiff_t i = band; i < CLR_MIN(band + BAND, first); i++)
                    to[(k * middle + j) * first + i] = from[(i * middle + j) * last + k];
}

/* Release 1.0.0 wrote no metadata of its own. Unlike the safetensors library, which sorts by name, it began
 * with the first layer's weights. */
static bool starts_as_early_export(const clr_safetensors *file)
{
    static const char start[] = "{\"__metadata__\":{\"format\":\"pt\"},\"conv1.weight\":{\"dtype\":\"F32\"";
    return strncmp(file->bytes + sizeof(uint64_t), start, strlen(start)) == 0;
}

/* Leaves the rest of `bytes` untouched, so that it takes no memory. Returns 0 or an errno. */
static int read_header(const char *path, char *bytes, size_t size)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return errno;
    enum { ENOUGH_TO_TELL_A_FORMAT = 64 };
    uint64_t first_bytes = 0;
    size_t done = fread(bytes, 1, CLR_MIN(size, (size_t)ENOUGH_TO_TELL_A_FORMAT), file);
    memcpy(&first_bytes, bytes, CLR_MIN(done, sizeof first_bytes));
    size_t wanted = CLR_MIN(size, clr_safetensors_header_bytes(first_bytes));
    bool is_short = wanted > done && fread(bytes + done, 1, wanted - done, file) < wanted - done;
    int error = ferror(file) ? errno : is_short ? EIO : 0;
    fclose(file);
    return error;
}

clr_weights_source *clr_open_weights(clr_context *context, const clr_value *setting)
{
    const char *path = setting->text;
    struct stat status;
    if (stat(path, &status) != 0)
        CLR_REJECT(context, setting, "cannot read %s: %s", path, strerror(errno));
    if (!S_ISREG(status.st_mode) || (double)status.st_size > LARGEST_FILE)
        CLR_REJECT(context, setting, "%s must be one .safetensors file, of at most %.0f GB", path,
                   LARGEST_FILE / 1e9);
    clr_weights_source *source = CLR_NEW(context, clr_weights_source, 1);
    clr_safetensors *header = &source->header;
    *header = (clr_safetensors){path, clr_alloc(context, (size_t)status.st_size + 1, 1),
                                .size = (size_t)status.st_size};
    int error = read_header(path, header->bytes, header->size);
    if (error)
        CLR_REJECT(context, setting, "cannot read %s: %s", path, strerror(error));
    clr_safetensors_parse(context, header);
    source->metadata = clr_metadata_of(context, header);
    source->is_early_export = starts_as_early_export(header);
    clr_free(header->bytes);
    header->bytes = NULL;
    return source;
}

static clr_safetensors read_file(clr_context *context, clr_weights_source *source)
{
    clr_safetensors file = {.path = source->header.path};
    int error = clr_read_file(context, file.path, &file.bytes, &file.size);
    if (error)
        clr_fail(context, CLR_FAILED, "cannot read %s: %s", file.path, strerror(error));
    clr_hash hash = clr_hash_bytes((clr_hash){""}, file.bytes, file.size);
    if (*source->hash.hex && strcmp(hash.hex, source->hash.hex) != 0)
        clr_fail_as_changed(context, file.path);
    source->hash = hash;
    clr_safetensors_parse(context, &file);
    return file;
}

static _Noreturn void refuse_missing(clr_context *context, const clr_safetensors *file, const char *name)
{
    const char *pattern = clr_format(context, "*.%s", name), *hint = "";
    for (int i = 0; i < file->count && !*hint; i++)
        if (fnmatch(pattern, file->tensors[i].name, 0) == 0 &&
            fnmatch("layer*", file->tensors[i].name, 0) != 0)
            hint = clr_format(context, "; it has '%s', so save the inner module", file->tensors[i].name);
    clr_fail(context, CLR_BAD_INPUT,
             "%s: has no tensor '%s'%s. --dry-run without model.weights lists the model's layers", file->path,
             name, hint);
}

static float *values_shaped(clr_context *context, const clr_safetensors *file, const clr_stored_tensor *found,
                            clr_stored_tensor wanted)
{
    if (found->dimensions != wanted.dimensions ||
        memcmp(found->sizes, wanted.sizes, sizeof wanted.sizes) != 0)
        clr_fail(context, CLR_BAD_INPUT, "%s: '%s' is %s, and the model needs %s%s", file->path, found->name,
                 clr_stored_shape(context, found), clr_stored_shape(context, &wanted),
                 strcmp(found->name, "conv1.weight") == 0
                     ? "; check model.stem, model.width and the data's channels"
                     : "");
    return clr_stored_values(context, file, found);
}

static void load_slice(clr_context *context, const clr_safetensors *file, const clr_stored_tensor *found,
                       const clr_slice *slice, float *values)
{
    float *stored = values_shaped(context, file, found, as_stored(slice));
    for (int i = 0; slice->role == CLR_ROLE_VARIANCE && i < slice->cols; i++)
        if (stored[i] < 0)
            clr_fail(context, CLR_BAD_INPUT, "%s: '%s' has a negative variance", file->path, slice->name);
    if (slice->role == CLR_ROLE_BARE)
        memcpy(values + slice->offset, stored, (size_t)slice->rows * (size_t)slice->cols * sizeof *stored);
    else
        reverse_axes(values + slice->offset, stored, slice->cols, slice->rows / clr_slice_taps(slice),
                     clr_slice_taps(slice));
    clr_free(stored);
}

/* `decoded` keeps the values of each of the file's tensors, once they are needed. */
static void load_head_row(clr_context *context, const clr_safetensors *file, float **decoded,
                          const char *name, int row, const clr_slice *slice, float *into)
{
    const clr_stored_tensor *found = clr_safetensors_find(file, name);
    if (!found || row >= found->sizes[0])
        clr_fail(context, CLR_BAD_INPUT, "%s: '%s' has no row %d", file->path, name, row + 1);
    clr_stored_tensor wanted = as_stored(slice);
    wanted.sizes[0] = found->sizes[0];
    float **stored = &decoded[found - file->tensors];
    if (!*stored)
        *stored = values_shaped(context, file, found, wanted);
    ptrdiff_t taps = clr_slice_taps(slice), channels = slice->rows / taps;
    for (ptrdiff_t i = 0; i < slice->rows; i++)
        into[(i % taps * channels + i / taps) * slice->cols] = (*stored)[(ptrdiff_t)row * slice->rows + i];
}

static void load_heads(clr_context *context, const clr_safetensors *file, const clr_network *network,
                       float *values)
{
    float **decoded = CLR_NEW(context, float *, file->count);
    const clr_head_row *from = network->file->rows;
    for (int head = 0; head < network->shape.heads; head++) {
        const clr_slice *weight = clr_head_slice(network, head), *bias = weight + 1;
        for (int output = 0; output < network->shape.outputs; output++, from++) {
            if (!from->head)
                continue;
            load_head_row(context, file, decoded, from->head->name, from->row, weight,
                          values + weight->offset + output);
            if (network->heads_have_bias)
                load_head_row(context, file, decoded,
                              clr_stored_bias(&network->file->header, from->head)->name, from->row, bias,
                              values + bias->offset + output);
        }
    }
}

static bool may_be_left(const clr_model *model, const char *name)
{
    size_t length = model->head_name ? strlen(model->head_name) : 0;
    return (length && strncmp(name, model->head_name, length) == 0 && name[length] == '.') ||
           fnmatch("*.num_batches_tracked", name, 0) == 0 || fnmatch("fc.*", name, 0) == 0 ||
           fnmatch("heads.*", name, 0) == 0;
}

void clr_load_weights(clr_context *context, const clr_network *network, float *values)
{
    clr_safetensors file = read_file(context, network->file);
    bool *used = CLR_NEW(context, bool, file.count);
    for (int s = 0; s < network->model_slices; s++) {
        const clr_slice *slice = &network->all.slices[s];
        const clr_stored_tensor *found = clr_safetensors_find(&file, slice->name);
        if (!found)
            refuse_missing(context, &file, slice->name);
        load_slice(context, &file, found, slice, values);
        used[found - file.tensors] = true;
    }
    for (int i = 0; i < file.count; i++)
        if (!used[i] && !may_be_left(network->model, file.tensors[i].name))
            clr_fail(context, CLR_BAD_INPUT,
                     "%s: the model has no place for '%s', so these are another model's weights", file.path,
                     file.tensors[i].name);
    load_heads(context, &file, network, values);
}

clr_safetensors clr_store_weights(clr_context *context, const clr_network *network, const float *values,
                                  const clr_weights_metadata *metadata)
{
    int added = network->backbone.count + network->first_head - network->model_slices,
        count = network->all.count - added;
    clr_safetensors file = {.tensors = CLR_NEW(context, clr_stored_tensor, count),
                            .count = count,
                            .metadata = clr_metadata_text(context, metadata)};
    for (int i = 0; i < count; i++)
        file.tensors[i] = as_stored(&network->all.slices[i < network->model_slices ? i : i + added]);
    clr_safetensors_lay_out(context, &file);
    for (int i = 0; i < count; i++) {
        const clr_slice *slice = &network->all.slices[i < network->model_slices ? i : i + added];
        void *stored = (void *)file.tensors[i].values;
        if (slice->role == CLR_ROLE_BARE)
            memcpy(stored, values + slice->offset,
                   (size_t)slice->rows * (size_t)slice->cols * sizeof *values);
        else
            reverse_axes(stored, values + slice->offset, clr_slice_taps(slice),
                         slice->rows / clr_slice_taps(slice), slice->cols);
    }
    clr_safetensors_sort(&file);
    return clr_narrow_heads(context, &file, metadata->labels) ? clr_safetensors_repack(context, &file) : file;
}
