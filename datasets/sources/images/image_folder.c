/* A user's folder of images, with a folder for each class. */
#include "sources/images/image_cache.h"
#include "sources/images/image_layout.h"
#include "sources/images/image_workers.h"

#include <stdio.h>
#include <stdlib.h>

#define FIELDS(OPTION, STATE)                                                                             \
    OPTION(path, path,                                                                                    \
           "holds a folder of PNG or JPEG files for each class, or train, val and test folders that do")  \
    OPTION(integers, size, none, "resizes images to N x N or [H, W]; needed if they differ in size",      \
           .range = "[1, 65536]")                                                                         \
    OPTION(choice, fit, crop, "for images of other proportions: keep the middle, or stretch them",        \
           .choices = "crop|stretch")                                                                     \
    OPTION(integer, channels, none, "1 for grey or 3 for RGB; if not set, 1 only if every image is grey", \
           .range = "[1, 3]")                                                                             \
    OPTION(flag, nested, none,                                                                            \
           "use all images below a class's folder, though classes have subfolders of the same names")
CLR_STRUCT(image_folder, FIELDS);
static CLR_TABLE(image_folder_options, image_folder, FIELDS);

enum { CROP, STRETCH };

typedef struct {
    clr_image_shape shape;
    bool lost_low_bits, lost_transparency;
} finding;

typedef struct {
    clr_context *context;
    const clr_data_access *access;
    clr_dataset *data;
    const char *folder, **paths;
    clr_image_shape shape; /* 0 where the images are yet to decide */
    bool crop;
    finding *findings; /* for each example */
} loading;

static clr_image_shape wanted_shape(clr_context *context, const clr_value *settings,
                                    const struct image_folder *options)
{
    const clr_value *size = clr_value_get(settings, "size");
    if (options->channels == 2)
        CLR_REJECT(context, clr_value_get(settings, "channels"), "must be 1 or 3");
    if (!size)
        return (clr_image_shape){.channels = options->channels};
    if (size->count < 1 || size->count > 2)
        CLR_REJECT(context, size, "must be N or [H, W]; the option channels chooses grey or RGB");
    return (clr_image_shape){options->size.items[0], options->size.items[size->count - 1], options->channels};
}

static bool inspect_image(void *argument, int index, clr_image *image)
{
    const loading *l = argument;
    bool is_sound = clr_image_inspect(l->paths[index], image);
    l->findings[index].shape = image->shape;
    return is_sound;
}

static bool check_image(void *argument, int index, clr_image *image)
{
    const loading *l = argument;
    bool is_sound = clr_image_read(l->paths[index], l->findings[index].shape.channels, image);
    free(image->pixels);
    return is_sound;
}

static bool store_image(void *argument, int index, clr_image *image)
{
    const loading *l = argument;
    if (!clr_image_read(l->paths[index], l->shape.channels, image))
        return false;
    l->findings[index].lost_low_bits = image->lost_low_bits;
    l->findings[index].lost_transparency = image->lost_transparency;
    uint8_t *example = l->data->bytes + (size_t)index * clr_image_bytes(l->shape);
    bool fits = clr_image_resize(image, l->shape, l->crop, example);
    free(image->pixels);
    if (!fits)
        snprintf(image->fault, sizeof image->fault, "cannot be resized in the memory there is; shrink it");
    return fits;
}

static void require_success(const loading *l, clr_image_failure failure, int count)
{
    if (failure.index < count)
        clr_fail(l->context, CLR_BAD_INPUT, "%s: %s", l->paths[failure.index], failure.fault);
}

static void read_headers(loading *l)
{
    clr_image_job job = {"checking", l->folder, l->data->count, inspect_image, l};
    clr_image_failure failure = clr_run_image_job(l->context, l->access, job);
    if (failure.index < l->data->count) { /* an earlier file may be damaged past its header */
        job = (clr_image_job){"decoding", l->folder, failure.index, check_image, l};
        require_success(l, clr_run_image_job(l->context, l->access, job), job.count);
    }
    require_success(l, failure, l->data->count);
}

static clr_image_shape settle_shape(const loading *l)
{
    clr_image_shape common = l->findings[0].shape;
    for (int i = 1; i < l->data->count; i++) {
        clr_image_shape own = l->findings[i].shape;
        if (!l->shape.height && (own.height != common.height || own.width != common.width))
            clr_fail(
                l->context, CLR_BAD_INPUT,
                "%s is %d high and %d wide, but %s is %d and %d; set size, to N or [H, W], to resize all",
                l->paths[0], common.height, common.width, l->paths[i], own.height, own.width);
        common.channels = CLR_MAX(common.channels, own.channels);
    }
    clr_image_shape shape = l->shape.height ? l->shape : common;
    shape.channels = l->shape.channels ? l->shape.channels : common.channels;
    return shape;
}

static void count_loss(clr_image_loss *loss, bool is_lost, int index)
{
    if (is_lost && loss->count++ == 0)
        loss->first = index;
}

/* The pixels belong to `owner`. */
static clr_image_facts decode_all(loading *l, clr_context *owner)
{
    int count = l->data->count;
    l->findings = CLR_NEW(l->context, finding, count);
    read_headers(l);
    l->shape = settle_shape(l);
    const char *what = clr_format(l->context, "%s: at %d x %d pixels (set a smaller size)", l->folder,
                                  l->shape.height, l->shape.width);
    clr_dataset_check_size(l->context, what, count, (int64_t)clr_image_bytes(l->shape), true);
    l->data->bytes = clr_alloc(owner, (size_t)count, clr_image_bytes(l->shape));
    clr_image_job job = {"decoding", l->folder, count, store_image, l};
    require_success(l, clr_run_image_job(l->context, l->access, job), count);
    clr_image_facts facts = {.shape = l->shape};
    for (int i = 0; i < count; i++) {
        count_loss(&facts.low_bits, l->findings[i].lost_low_bits, i);
        count_loss(&facts.transparency, l->findings[i].lost_transparency, i);
    }
    return facts;
}

static void note_losses(clr_context *context, clr_dataset *data, const char **paths, clr_image_facts facts)
{
    clr_note_tally(context, data, (clr_tally){facts.low_bits.count, paths[facts.low_bits.first]},
                   "16-bit images, of which the high 8 bits are kept", "to keep all, use an npz file");
    clr_note_tally(context, data, (clr_tally){facts.transparency.count, paths[facts.transparency.first]},
                   "images whose transparency is dropped", "if it matters, save them on a background");
}

static void load(clr_context *context, const clr_value *settings, const clr_data_access *access,
                 clr_dataset *data)
{
    const struct image_folder *options = clr_bind(context, image_folder_options, settings);
    loading l = {.context = clr_context_child(context), .access = access, .data = data};
    l.shape = wanted_shape(context, settings, options);
    l.crop = options->fit == CROP;
    const clr_image_tree tree = clr_read_image_tree(l.context, access, options->path);
    l.folder = tree.root->path;
    l.paths = clr_label_images(context, &tree, options->nested, data);

    const char *variant =
        clr_format(l.context, "%d %d %d %d", l.shape.height, l.shape.width, l.shape.channels, l.crop);
    clr_image_cache cache = clr_image_cache_of(context, access, &tree, variant, data);
    clr_image_facts facts;
    if (!clr_image_cache_load(context, cache, data, &facts)) {
        facts = decode_all(&l, context);
        clr_image_cache_save(context, cache, data, facts);
    }
    data->height = facts.shape.height;
    data->width = facts.shape.width;
    data->channels = facts.shape.channels;
    data->features = (int)clr_image_bytes(facts.shape);
    note_losses(context, data, l.paths, facts);
    clr_free(l.paths);
    clr_context_free(l.context);
}

const clr_source clr_source_image_folder = {
    {.family = "dataset",
     .name = "image_folder",
     .summary = "Your own PNG and JPEG files, in a folder for each class",
     .table = image_folder_options},
    load,
};
