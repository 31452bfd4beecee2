#include "models/weights_file.h"

#include "base/files.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#define LARGEST_FILE 8e9

static clr_stored_tensor as_stored(const clr_slice *slice)
{
    clr_stored_tensor tensor = {.name = slice->name, .dimensions = 1, .sizes = {slice->cols}};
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

static clr_safetensors read_file(clr_context *context, const clr_network *network)
{
    const clr_value *setting = clr_value_get(network->settings, "weights");
    clr_safetensors file = {.path = network->weights_file};
    struct stat status;
    if (stat(file.path, &status) == 0 && (!S_ISREG(status.st_mode) || (double)status.st_size > LARGEST_FILE))
        CLR_REJECT(context, setting, "%s must be one .safetensors file, of at most %.0f GB", file.path,
                   LARGEST_FILE / 1e9);
    int error = clr_read_file(context, file.path, &file.bytes, &file.size);
    if (error)
        CLR_REJECT(context, setting, "cannot read %s: %s", file.path, strerror(error));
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

static void load_slice(clr_context *context, const clr_safetensors *file, const clr_stored_tensor *found,
                       const clr_slice *slice, float *values)
{
    clr_stored_tensor wanted = as_stored(slice);
    if (found->dimensions != wanted.dimensions ||
        memcmp(found->sizes, wanted.sizes, sizeof wanted.sizes) != 0)
        clr_fail(context, CLR_BAD_INPUT, "%s: '%s' is %s, and the model needs %s%s", file->path, slice->name,
                 clr_stored_shape(context, found), clr_stored_shape(context, &wanted),
                 strcmp(slice->name, "conv1.weight") == 0
                     ? "; check model.stem, model.width and the data's channels"
                     : "");
    float *stored = clr_stored_values(context, file, found);
    for (int i = 0; slice->role == CLR_ROLE_VARIANCE && i < slice->cols; i++)
        if (stored[i] < 0)
            clr_fail(context, CLR_BAD_INPUT, "%s: '%s' has a negative variance", file->path, slice->name);
    reverse_axes(values + slice->offset, stored, slice->cols, slice->rows / clr_slice_taps(slice),
                 clr_slice_taps(slice));
    clr_free(stored);
}

static void require_same_kind_of_head(clr_context *context, const clr_safetensors *file,
                                      const clr_network *network, const char *weight)
{
    const char *bias = clr_format(context, "%.*s.bias", (int)(strrchr(weight, '.') - weight), weight);
    bool has_bias = clr_safetensors_find(file, bias), wants_bias = network->cosine_scale == 0;
    if (has_bias != wants_bias)
        clr_fail(context, CLR_BAD_INPUT,
                 "%s: has %s tensor '%s', so its head is not %s; change model.head, or save the file without "
                 "its head",
                 file->path, has_bias ? "a" : "no", bias, wants_bias ? "linear" : "a cosine head");
}

static bool may_be_left(const char *name)
{
    return fnmatch("*.num_batches_tracked", name, 0) == 0 || fnmatch("fc.*", name, 0) == 0 ||
           fnmatch("heads.*", name, 0) == 0;
}

clr_loaded_weights clr_load_weights(clr_context *context, const clr_network *network, float *values)
{
    clr_safetensors file = read_file(context, network);
    bool *loaded = CLR_NEW(context, bool, network->all.count), *used = CLR_NEW(context, bool, file.count);
    for (int s = 0; s < network->all.count; s++) {
        const clr_slice *slice = &network->all.slices[s];
        const clr_stored_tensor *found = clr_safetensors_find(&file, slice->name);
        if (s >= network->frozen.count + network->first_head &&
            (slice->role == CLR_ROLE_BIAS ? !loaded[s - 1] : !found || found->sizes[0] != slice->cols))
            continue;
        if (!found)
            refuse_missing(context, &file, slice->name);
        load_slice(context, &file, found, slice, values);
        if (s >= network->frozen.count + network->first_head && slice->role == CLR_ROLE_WEIGHT)
            require_same_kind_of_head(context, &file, network, slice->name);
        loaded[s] = used[found - file.tensors] = true;
    }
    for (int i = 0; i < file.count; i++)
        if (!used[i] && !may_be_left(file.tensors[i].name))
            clr_fail(context, CLR_BAD_INPUT,
                     "%s: the model has no place for '%s', so these are another model's weights", file.path,
                     file.tensors[i].name);
    return (clr_loaded_weights){loaded, clr_hash_bytes((clr_hash){""}, file.bytes, file.size)};
}

clr_safetensors clr_store_weights(clr_context *context, const clr_network *network, const float *values)
{
    const clr_layout *all = &network->all;
    clr_safetensors file = {.tensors = CLR_NEW(context, clr_stored_tensor, all->count), .count = all->count};
    for (int s = 0; s < all->count; s++)
        file.tensors[s] = as_stored(&all->slices[s]);
    clr_safetensors_lay_out(context, &file);
    for (int s = 0; s < all->count; s++) {
        const clr_slice *slice = &all->slices[s];
        reverse_axes((void *)file.tensors[s].values, values + slice->offset, clr_slice_taps(slice),
                     slice->rows / clr_slice_taps(slice), slice->cols);
    }
    return file;
}
