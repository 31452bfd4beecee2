/* A user's NumPy arrays: an .npz file, a folder of .npy files, or an .npy file and those beside it. */
#include "sources/npz/npz.h"

#include <string.h>

#define FIELDS(OPTION, STATE)                                                                           \
    OPTION(path, path, "an .npz file, a folder of .npy files, or an .npy file of inputs beside others") \
    OPTION(text, x, none, "key of the training inputs, if not x, x_train, train_images or the like")    \
    OPTION(text, y, none, "key of the training labels, if not y, y_train, train_labels or the like")    \
    OPTION(text, task, none,                                                                            \
           "key of the training examples' tasks, if not task, t or the like; ignore leaves them out")   \
    OPTION(text, x_validation, none, "key of the validation inputs; ignore leaves that part out")       \
    OPTION(text, y_validation, none, "key of the validation labels")                                    \
    OPTION(text, task_validation, none, "key of the validation examples' tasks")                        \
    OPTION(text, x_test, none, "key of the test inputs; ignore leaves that part out")                   \
    OPTION(text, y_test, none, "key of the test labels")                                                \
    OPTION(text, task_test, none, "key of the test examples' tasks")                                    \
    OPTION(choice, layout, none, "what the axes of an example are, where its shape does not show it",   \
           .choices = CLR_NPZ_LAYOUTS)                                                                  \
    CLR_IMAGE_OPTIONS(OPTION)
CLR_STRUCT(npz, FIELDS);
static CLR_TABLE(npz_options, npz, FIELDS);

void clr_npz_check_inputs(clr_context *context, const clr_npy *array, const clr_npy *training)
{
    if (!array->number)
        CLR_NPY_REJECT(context, array,
                       "holds texts ('%s'), and inputs are numbers; save it with .astype(np.float32)",
                       array->type);
    if (array->rank != training->rank ||
        memcmp(array->shape + 1, training->shape + 1, (CLR_NPY_MOST_AXES - 1) * sizeof(int64_t)) != 0)
        CLR_NPY_REJECT(context, array, "is shaped %s, and %s %s; the examples of all parts need one shape",
                       array->shape_text, training->key, training->shape_text);
    if (clr_npy_is(array, 'u', 1) != clr_npy_is(training, 'u', 1))
        CLR_NPY_REJECT(context, array,
                       "has the type '%s', and %s '%s'; uint8 alone is scaled to [0, 1], so save "
                       "both in one type",
                       array->type, training->key, training->type);
}

static void count_examples(const clr_npz *npz)
{
    const clr_npy *const *parts = npz->chosen[CLR_NPZ_INPUTS], *training = parts[CLR_NPZ_TRAIN];
    int64_t counts[CLR_NPZ_PARTS] = {0}, total = 0, features = training->values / training->shape[0];
    for (int part = 0; part < CLR_NPZ_PARTS; part++) {
        if (!parts[part])
            continue;
        clr_npz_check_inputs(npz->context, parts[part], training);
        total += counts[part] = parts[part]->shape[0];
        clr_dataset_check_size(npz->context, npz->path, total, features, clr_npy_is(training, 'u', 1));
    }
    npz->data->count = (int)total;
    npz->data->validation_count = (int)counts[CLR_NPZ_VALIDATION];
    npz->data->test_count = (int)counts[CLR_NPZ_TEST];
    npz->data->features = (int)features;
}

static bool is_used_sibling(const clr_npz *npz, const clr_npy *array)
{
    return npz->named && array != npz->named && clr_npz_uses(npz, array);
}

static bool is_unused_test(const clr_npz *npz, const clr_npy *array)
{
    return !clr_npz_uses(npz, array) && npz->data->test_count == 0 && strcasestr(array->key, "test");
}

static bool is_unused_other(const clr_npz *npz, const clr_npy *array)
{
    return !clr_npz_uses(npz, array) && !is_unused_test(npz, array);
}

static void note_choices(const clr_npz *npz)
{
    const char *siblings = clr_npz_describe(npz, is_used_sibling);
    const char *tests = clr_npz_describe(npz, is_unused_test),
               *others = clr_npz_describe(npz, is_unused_other);
    const clr_npy *tasks = npz->chosen[CLR_NPZ_TASKS][CLR_NPZ_TRAIN];
    if (*siblings)
        CLR_NOTE(npz->context, npz->data, "%s: read with the files beside it: %s", npz->path, siblings);
    if (tasks && !strcasestr(tasks->key, "task") && !clr_value_get(npz->settings, "task"))
        CLR_NOTE(npz->context, npz->data, "%s: %s is read as the examples' tasks; task: ignore leaves it out",
                 npz->path, tasks->key);
    if (*tests)
        CLR_NOTE(npz->context, npz->data,
                 "%s: what looks like a test part is not used: %s. The options x_test and "
                 "y_test name its arrays",
                 npz->path, tests);
    if (*others)
        CLR_NOTE(npz->context, npz->data, "%s: arrays not used: %s", npz->path, others);
}

static void load(clr_context *context, const clr_value *settings, const clr_data_access *access,
                 clr_dataset *data)
{
    clr_npz npz = {.context = context,
                   .scope = clr_context_child(context),
                   .settings = settings,
                   .access = access,
                   .data = data,
                   .path = clr_value_get(settings, "path")->text};
    clr_npz_list_arrays(&npz);
    clr_npz_choose_arrays(&npz);
    count_examples(&npz);
    clr_npz_load_inputs(&npz, clr_npz_choose_layout(&npz));
    clr_npz_load_labels(&npz);
    note_choices(&npz);
    clr_context_free(npz.scope);
}

const clr_source clr_source_npz = {
    {.family = "dataset",
     .name = "npz",
     .summary = "Your own NumPy arrays, in .npz or .npy files",
     .table = npz_options},
    .load = load,
};
