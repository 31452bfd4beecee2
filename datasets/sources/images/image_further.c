/* Images of further data, brought to the size and the channels of the earlier ones. */
#include "further.h"
#include "label_table.h"
#include "sources/images/image_layout.h"
#include "sources/images/image_workers.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct {
    const clr_reading *reading;
    clr_dataset *data;
    const char **paths;
    clr_image_shape *shapes; /* each one's own */
} loading;

static bool store_image(void *argument, int index, clr_image *image)
{
    const loading *l = argument;
    clr_input_form form = l->reading->form;
    if (!clr_image_inspect(l->paths[index], image))
        return false;
    l->shapes[index] = image->shape;
    clr_image_shape shape = {form.height, form.width, form.channels,
                             form.are_bytes ? image->shape.sample_bytes : 2};
    bool is_sound = clr_image_read(l->paths[index], shape, l->reading->background, image) &&
                    clr_image_resize(image, shape, l->reading->fitting);
    uint32_t white = clr_brightest_sample(shape.sample_bytes),
             unit = l->reading->range == CLR_UP_TO_ONE ? white : white / UINT8_MAX;
    size_t first = (size_t)index * (size_t)form.features;
    for (size_t i = 0; is_sound && i < (size_t)form.features; i++) {
        uint32_t sample = clr_sample_at(image->pixels, shape.sample_bytes, i);
        if (form.are_bytes)
            l->data->bytes[first + i] = (uint8_t)((sample * UINT8_MAX + white / 2) / white);
        else
            l->data->floats[first + i] = (float)sample / (float)unit;
    }
    free(image->pixels);
    return is_sound;
}

static void require_images(clr_context *context, const clr_further *further)
{
    clr_input_form form = further->reading->form;
    if (form.depth || (form.channels != 1 && form.channels != 3))
        clr_fail(context, CLR_BAD_INPUT, "%s: is an image or a folder, and the learner takes %s; give %s",
                 further->given.path,
                 form.depth      ? "volumes"
                 : form.channels ? clr_format(context, "%d channels", form.channels)
                                 : "rows of numbers",
                 further->reading->table ? "a CSV file" : "an array");
    if (!form.are_bytes && further->reading->range == CLR_ANY_NUMBERS)
        clr_fail(context, CLR_BAD_INPUT,
                 "%s: the learner's images were floats on a scale of their own, which image files do not "
                 "have; give an array",
                 further->given.path);
}

static void list_images(clr_context *context, const clr_image_node *folder, clr_names *paths)
{
    for (const clr_image_node *node = folder->first; node; node = node->next) {
        if (node->kind == CLR_NODE_OTHER_FORMAT)
            clr_fail(context, CLR_BAD_INPUT, "%s: only PNG and JPEG can be read; convert or remove it",
                     node->path);
        if (node->kind == CLR_NODE_IMAGE)
            clr_names_add(context, paths, node->path);
        list_images(context, node, paths);
    }
}

/* Each image's label is the name of the folder that it is in. */
static void label_by_folders(clr_context *context, const clr_further_data *given, clr_dataset *data)
{
    clr_label_table *table = clr_label_table_new(context);
    data->labels = CLR_NEW(context, int32_t, data->count);
    for (int i = 0; i < data->count; i++) {
        clr_names parts = clr_names_split(context, data->example_names.items[i], "/");
        data->labels[i] = parts.count < 2 ? -1 : clr_label_id(table, parts.items[parts.count - 2]);
        if (data->labels[i] < 0)
            clr_fail(context, CLR_UNAVAILABLE, "%s: has images in no class's folder", given->path);
    }
    data->label_texts = table->texts;
}

/* Sets the count, the names and any labels. Of a folder with parts, only the training part is learnt. */
static const char **find_images(clr_context *context, const clr_further_data *given, clr_dataset *data)
{
    struct stat status;
    bool needs_labels = given->is_to_be_learnt && given->labels.count == 0;
    if (stat(given->path, &status) == 0 && !S_ISDIR(status.st_mode)) {
        if (clr_reads_labels(given))
            clr_fail(context, clr_lack_of_labels(given),
                     "%s: has no label; to learn images, give a folder with a folder for each class",
                     given->path);
        data->count = 1;
        clr_names_add(context, &data->example_names, given->path);
        return data->example_names.items;
    }
    const clr_image_tree tree = clr_read_image_tree(context, given->access, given->path);
    clr_names paths = {0};
    if (needs_labels) {
        paths.items = clr_label_images(context, &tree, CLR_FURTHER_CLASSES, data);
        paths.count = data->count - data->validation_count - data->test_count;
        if (paths.count < data->count)
            CLR_NOTE(context, data, "%s: only its training part is learnt", given->path);
        data->validation_count = data->test_count = 0;
    } else {
        list_images(context, tree.root, &paths);
        clr_note_tally(context, data, tree.strays, "ignored files not named .png, .jpg or .jpeg", NULL);
    }
    if ((data->count = paths.count) == 0)
        clr_fail(context, CLR_BAD_INPUT, "%s: holds no files named .png, .jpg or .jpeg", given->path);
    for (int i = 0; i < paths.count; i++)
        clr_names_add(context, &data->example_names, paths.items[i] + strlen(tree.root->path) + 1);
    if (given->is_to_be_scored)
        label_by_folders(context, given, data);
    return paths.items;
}

void clr_read_further_images(clr_context *context, const clr_further *further, clr_dataset *data)
{
    require_images(context, further);
    const clr_further_data *given = &further->given;
    clr_input_form form = further->reading->form;
    loading l = {further->reading, data, .paths = find_images(context, given, data)};
    int32_t *labels = data->labels;
    clr_dataset_allocate(context, data, given->path, data->count, form.features, form.are_bytes);
    data->labels = labels ? labels : data->labels;
    l.shapes = CLR_NEW(context, clr_image_shape, data->count);
    clr_image_job job = {"decoding", given->path, data->count, store_image, &l};
    clr_require_no_image_faults(context, given->path, l.paths,
                                clr_run_image_job(context, given->access, job));
    clr_path_tally resized = {0}, greyed = {0};
    for (int i = 0; i < data->count; i++) {
        if (l.shapes[i].height != form.height || l.shapes[i].width != form.width)
            clr_count_path(&resized, l.paths[i]);
        if (l.shapes[i].channels > form.channels)
            clr_count_path(&greyed, l.paths[i]);
    }
    clr_note_tally(context, data, resized,
                   clr_format(context, "images resized to %d x %d", form.height, form.width), NULL);
    clr_note_tally(context, data, greyed, "colour images made grey", NULL);
}
