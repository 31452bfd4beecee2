/* A user's folder of images, with a folder for each class. */
#include "sources/images/image_cache.h"
#include "sources/images/image_layout.h"
#include "sources/images/image_target.h"
#include "sources/images/image_workers.h"

#include <stdlib.h>
#include <string.h>

#define FIELDS(OPTION, STATE)                                                                             \
    OPTION(path, path,                                                                                    \
           "a folder with a subfolder of PNG or JPEG files for each class, or with train, val and test "  \
           "folders that have those")                                                                     \
    OPTION(integers, size, none,                                                                          \
           "resize images to N x N or [H, W] pixels; if not set, photos get the size that the model "     \
           "resizes to",                                                                                  \
           .range = "[1, 65536]")                                                                         \
    OPTION(choice, fit, crop,                                                                             \
           "how an image of other proportions is made to fit `size`: by keeping its middle, or by "       \
           "stretching it",                                                                               \
           .choices = "crop|stretch")                                                                     \
    OPTION(choice, interpolation, none,                                                                   \
           "how pixels are interpolated when images are resized to `size`; bilinear if not set",          \
           .choices = "bilinear|bicubic")                                                                 \
    OPTION(integer, channels, none, "1 for grey or 3 for RGB; if not set, 1 only if every image is grey", \
           .range = "[1, 3]")                                                                             \
    OPTION(choice, background, none,                                                                      \
           "what shows through transparent pixels; if not set white, or black for an image that white "   \
           "would hide",                                                                                  \
           .choices = "white|black")                                                                      \
    OPTION(flag, nested, none,                                                                            \
           "count all images below a class's folder as that class, even if several classes have "         \
           "subfolders of the same names")
CLR_STRUCT(image_folder, FIELDS);
static CLR_TABLE(image_folder_options, image_folder, FIELDS);

enum { CROP, STRETCH };
enum { BILINEAR, BICUBIC };

typedef struct {
    clr_image_shape shape;
    bool is_transparent, is_on_black;
    int contrast; /* from its darkest 16-bit sample to its brightest */
} finding;

typedef struct {
    clr_context *context;
    const clr_data_access *access;
    clr_dataset *data;
    const char *folder, **paths;
    clr_image_shape shape; /* 0 where the images are yet to decide */
    clr_image_target target;
    clr_image_fitting fitting;
    clr_background background;
    char *images;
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
    return (clr_image_shape){options->size.items[0], options->size.items[size->count - 1], options->channels,
                             0};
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
    bool is_sound = clr_image_inspect(l->paths[index], image) &&
                    clr_image_read(l->paths[index], image->shape, l->background, image);
    free(image->pixels);
    return is_sound;
}

/* Returns the contrast. */
static int store_as_floats(const uint16_t *samples, size_t count, float *into)
{
    int darkest = UINT16_MAX, brightest = 0;
    for (size_t i = 0; i < count; i++) {
        into[i] = (float)samples[i] / UINT16_MAX;
        darkest = CLR_MIN(darkest, samples[i]);
        brightest = CLR_MAX(brightest, samples[i]);
    }
    return brightest - darkest;
}

static bool store_image(void *argument, int index, clr_image *image)
{
    const loading *l = argument;
    finding *found = &l->findings[index];
    bool is_sound = clr_image_read(l->paths[index], l->shape, l->background, image) &&
                    clr_image_resize(image, l->shape, l->fitting);
    found->is_transparent = image->is_transparent;
    found->is_on_black = image->is_on_black;
    void *example = l->images + (size_t)index * clr_stored_image_bytes(l->shape);
    if (is_sound && l->shape.sample_bytes == 1)
        memcpy(example, image->pixels, clr_image_samples(l->shape));
    else if (is_sound)
        found->contrast = store_as_floats(image->pixels, clr_image_samples(l->shape), example);
    free(image->pixels);
    return is_sound;
}

static const clr_image_faults *for_each_image(loading *l, const char *verb,
                                              bool (*work)(void *, int, clr_image *))
{
    return clr_run_image_job(l->context, l->access,
                             (clr_image_job){verb, l->folder, l->data->count, work, l});
}

static void require_no_faults(const loading *l, const clr_image_faults *faults)
{
    clr_require_no_image_faults(l->context, l->folder, l->paths, faults);
}

static void read_headers(loading *l)
{
    const clr_image_faults *faults = for_each_image(l, "checking", inspect_image);
    if (faults->count > 0) /* other files may be damaged past their headers */
        require_no_faults(l, for_each_image(l, "decoding", check_image));
    require_no_faults(l, faults); /* one that did not recur has still left its shape unknown */
}

static clr_image_shape settle_shape(const loading *l)
{
    const clr_image_target *target = &l->target;
    clr_image_shape common = l->findings[0].shape;
    bool differ = false;
    for (int i = 1; i < l->data->count; i++) {
        clr_image_shape own = l->findings[i].shape;
        differ |= own.height != common.height || own.width != common.width;
        if (differ && !l->shape.height && !target->height)
            clr_fail(
                l->context, CLR_BAD_INPUT,
                "%s is %d high and %d wide, but %s is %d and %d; set size, to N or [H, W], to resize all",
                l->paths[0], common.height, common.width, l->paths[i], own.height, own.width);
        common.channels = CLR_MAX(common.channels, own.channels);
        common.sample_bytes = CLR_MAX(common.sample_bytes, own.sample_bytes);
    }
    bool are_larger = (int64_t)common.height * common.width > (int64_t)target->height * target->width;
    if (target->height && (differ || (are_larger && target->shrinks_all))) {
        common.height = target->height;
        common.width = target->width;
    }
    clr_image_shape shape = l->shape.height ? l->shape : common;
    shape.channels = l->shape.channels ? l->shape.channels : common.channels;
    shape.sample_bytes = common.sample_bytes;
    return shape;
}

static clr_image_fitting fitting_to(const loading *l, clr_image_shape shape)
{
    return shape.height == l->target.height && shape.width == l->target.width ? l->target.fitting
                                                                              : l->fitting;
}

/* The pixels belong to `owner`. */
static clr_image_facts decode_all(loading *l, clr_context *owner)
{
    int count = l->data->count;
    l->findings = CLR_NEW(l->context, finding, count);
    read_headers(l);
    l->shape = settle_shape(l);
    l->fitting = fitting_to(l, l->shape);
    const char *what = clr_format(l->context, "%s: at %d x %d pixels (set a smaller size)", l->folder,
                                  l->shape.height, l->shape.width);
    clr_dataset_check_size(l->context, what, count, (int64_t)clr_image_samples(l->shape),
                           l->shape.sample_bytes == 1);
    l->images = clr_alloc(owner, (size_t)count, clr_stored_image_bytes(l->shape));
    require_no_faults(l, for_each_image(l, "decoding", store_image));
    clr_image_facts facts = {.shape = l->shape};
    for (int i = 0; i < count; i++) {
        clr_image_tally *tally = l->findings[i].is_on_black ? &facts.on_black : &facts.on_white;
        if (l->findings[i].is_transparent && tally->count++ == 0)
            tally->first = i;
        bool is_deep = l->findings[i].shape.sample_bytes > 1;
        facts.deep += is_deep;
        facts.dim += is_deep && l->findings[i].contrast <= UINT16_MAX / 4;
    }
    return facts;
}

static void note_facts(clr_context *context, const loading *l, clr_image_facts facts)
{
    if (l->data->needs_standardizing)
        CLR_NOTE(context, l->data,
                 "%s: its 16-bit images use little of their range, so they are standardised unless "
                 "standardize is false",
                 l->data->name);
    if (l->background != CLR_ON_WHAT_SHOWS_IT)
        return;
    clr_note_tally(context, l->data, (clr_path_tally){facts.on_white.count, l->paths[facts.on_white.first]},
                   "transparent images, shown on white", NULL);
    clr_note_tally(context, l->data, (clr_path_tally){facts.on_black.count, l->paths[facts.on_black.first]},
                   "transparent images that white would hide, shown on black",
                   "background sets one colour for all");
}

static const char *cache_variant(const loading *l, const clr_value *settings)
{
    const char *own =
        clr_format(l->context, "%d %d %d %d%s%s", l->shape.height, l->shape.width, l->shape.channels,
                   !l->fitting.stretches, l->fitting.is_cubic ? "bicubic" : "",
                   l->background == CLR_ON_WHAT_SHOWS_IT ? "" : clr_value_get(settings, "background")->text);
    const clr_image_target t = l->target;
    return !t.height ? own
                     : clr_format(l->context, "%s for %d %d %d %d %d %d %d %d", own, t.height, t.width,
                                  t.fitting.stretches, t.fitting.is_cubic, t.fitting.later_crop[0],
                                  t.fitting.later_crop[1], t.fitting.rounds_down, t.shrinks_all);
}

static void load(clr_context *context, const clr_value *settings, const clr_data_access *access,
                 clr_dataset *data)
{
    const struct image_folder *options = clr_bind(context, image_folder_options, settings);
    loading l = {.context = clr_context_child(context), .access = access, .data = data};
    l.shape = wanted_shape(context, settings, options);
    l.target = clr_image_target_in(settings);
    l.fitting = (clr_image_fitting){.stretches = options->fit == STRETCH,
                                    .is_cubic = options->interpolation == BICUBIC};
    l.background =
        clr_value_get(settings, "background") ? (clr_background)options->background : CLR_ON_WHAT_SHOWS_IT;
    const clr_image_tree tree = clr_read_image_tree(l.context, access, options->path);
    l.folder = tree.root->path;
    l.paths =
        clr_label_images(context, &tree, options->nested ? CLR_NESTED_CLASSES : CLR_PLAIN_CLASSES, data);

    clr_image_cache cache = clr_image_cache_of(context, access, &tree, cache_variant(&l, settings), data);
    clr_image_facts facts;
    void *images = (void *)clr_image_cache_load(context, cache, data->count, &facts);
    data->is_mapped = images;
    if (!images) {
        facts = decode_all(&l, context);
        images = clr_image_cache_save(context, cache, l.images, facts, data);
    }
    data->bytes = facts.shape.sample_bytes == 1 ? images : NULL;
    data->floats = data->bytes ? NULL : images;
    data->fitting = fitting_to(&l, facts.shape);
    data->height = facts.shape.height;
    data->width = facts.shape.width;
    data->channels = facts.shape.channels;
    data->features = (int)clr_image_samples(facts.shape);
    data->needs_standardizing = facts.dim > facts.deep / 2;
    note_facts(context, &l, facts);
    clr_free(l.paths);
    clr_context_free(l.context);
}

const clr_source clr_source_image_folder = {
    {.family = "dataset",
     .name = "image_folder",
     .summary = "Your own PNG and JPEG files, in a folder for each class",
     .table = image_folder_options},
    .load = load,
};
