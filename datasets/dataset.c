#include "dataset.h"

#include <clr/random.h>

#include <string.h>

#define COMMON(OPTION, STATE)                                                                          \
    OPTION(flag, standardize, false,                                                                   \
           "zero mean and unit deviation over the training part, by channel for images and by column " \
           "otherwise",                                                                                \
           .inherits = "dataset.standardize")                                                          \
    OPTION(integer, pad, none, "zero pixels added on each side of an image", .range = "[1, 10000]")    \
    OPTION(real, test_fraction, none,                                                                  \
           "share of each class held out where the data has no test part; 0.2 if not set",             \
           .range = "(0, 1)")                                                                          \
    OPTION(component, fallback, none, "a dataset to use, announced, when this one cannot be had",      \
           .family = "dataset")
CLR_STRUCT(dataset_options, COMMON);
static CLR_TABLE(common_options, dataset_options, COMMON);

#define DEFAULT_TEST_FRACTION 0.2

const clr_family clr_datasets = {
    "dataset", "datasets", common_options,
    (const clr_component *const[]){&clr_source_mnist.component, &clr_source_mnist_sample.component,
                                   &clr_source_fashion_mnist.component, &clr_source_idx.component,
                                   &clr_source_synthetic.component, NULL}};

clr_indices clr_index_range(clr_context *context, int first, int count)
{
    clr_indices range = {CLR_NEW(context, int32_t, count), count};
    for (int i = 0; i < count; i++)
        range.items[i] = first + i;
    return range;
}

void clr_dataset_allocate(clr_context *context, clr_dataset *data, const char *what, int64_t count,
                          int64_t features, bool as_bytes)
{
    if (count > CLR_MOST_EXAMPLES || features > CLR_MOST_FEATURES ||
        (double)count * (double)features * (as_bytes ? 1 : 4) > CLR_MOST_DATA_BYTES)
        clr_fail(
            context, CLR_BAD_INPUT,
            "%s: %lld examples of %lld values are past the limits (%d examples, %d values each, %.0f GB)",
            what, (long long)count, (long long)features, CLR_MOST_EXAMPLES, CLR_MOST_FEATURES,
            CLR_MOST_DATA_BYTES / 1e9);
    data->count = (int)count;
    data->features = (int)features;
    data->labels = CLR_NEW(context, int32_t, count);
    if (as_bytes)
        data->bytes = CLR_NEW(context, uint8_t, count * features);
    else
        data->floats = clr_alloc(context, (size_t)(count * features), sizeof(float));
}

static void pad_images(clr_context *context, const clr_value *setting, clr_dataset *data)
{
    if (!data->channels)
        CLR_REJECT(context, setting, "needs images, and the examples of %s are vectors", data->name);
    const clr_dataset old = *data;
    int pad = (int)setting->number;
    data->height += 2 * pad;
    data->width += 2 * pad;
    clr_dataset_allocate(context, data, setting->path, old.count,
                         (int64_t)data->height * data->width * data->channels, old.bytes);
    clr_free(data->labels);
    data->labels = old.labels;
    size_t pixel = clr_example_bytes(&old) / (size_t)(old.height * old.width),
           line = pixel * (size_t)old.width;
    const char *from = clr_stored_examples(&old);
    for (int64_t image = 0; image < old.count; image++)
        for (int row = pad; row < pad + old.height; row++, from += line)
            memcpy(clr_stored_examples(data) +
                       pixel * (size_t)((image * data->height + row) * data->width + pad),
                   from, line);
    clr_free(clr_stored_examples(&old));
}

static int first_not_below(const int32_t *sorted, int count, int32_t label)
{
    int low = 0;
    for (int high = count; low < high;) {
        int middle = (low + high) / 2;
        if (sorted[middle] < label)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Classes are numbered in the order of their labels. */
static void index_classes(clr_context *context, const clr_value *settings, clr_dataset *data)
{
    int32_t *sorted = CLR_NEW(context, int32_t, CLR_MOST_CLASSES);
    for (int i = 0; i < data->count; i++) {
        int at = first_not_below(sorted, data->classes, data->labels[i]);
        if (at < data->classes && sorted[at] == data->labels[i])
            continue;
        if (data->classes == CLR_MOST_CLASSES)
            CLR_REJECT(context, settings, "has more than %d different labels, the limit", CLR_MOST_CLASSES);
        memmove(sorted + at + 1, sorted + at, (size_t)(data->classes++ - at) * sizeof *sorted);
        sorted[at] = data->labels[i];
    }
    for (int i = 0; i < data->count; i++)
        data->labels[i] = first_not_below(sorted, data->classes, data->labels[i]);
    data->class_names = CLR_NEW(context, const char *, data->classes);
    for (int c = 0; c < data->classes; c++)
        data->class_names[c] = clr_format(context, "%d", sorted[c]);
    clr_free(sorted);
}

/* The same for every seed, so that all runs are tested on the same examples. A class of two or more gives at
 * least one example to each part. */
static void hold_out(clr_context *context, clr_dataset *data, clr_indices pool, double fraction,
                     const char *purpose)
{
    int *wanted = CLR_NEW(context, int, data->classes), *left = CLR_NEW(context, int, data->classes);
    for (int i = 0; i < pool.count; i++)
        left[data->labels[pool.items[i]]]++;
    for (int c = 0; c < data->classes; c++)
        wanted[c] = (int)fmin(fmax(round(fraction * left[c]), 1), left[c] - 1);
    data->train = (clr_indices){CLR_NEW(context, int32_t, pool.count), 0};
    data->test = (clr_indices){CLR_NEW(context, int32_t, pool.count), 0};
    clr_random random = clr_random_stream(0, purpose, 0);
    for (int i = 0; i < pool.count; i++) {
        int c = data->labels[pool.items[i]];
        bool held = clr_random_below(&random, left[c]--) < wanted[c];
        wanted[c] -= held;
        clr_indices *part = held ? &data->test : &data->train;
        part->items[part->count++] = pool.items[i];
    }
}

static clr_hash checksum(const clr_dataset *data)
{
    const int shape[] = {data->height, data->width, data->channels, data->features, data->bytes != NULL};
    size_t values = (size_t)data->count * (size_t)data->features;
    clr_hash hash = clr_hash_bytes((clr_hash){""}, shape, sizeof shape);
    hash = data->bytes ? clr_hash_bytes(hash, data->bytes, values)
                       : clr_hash_bytes(hash, data->floats, values * sizeof(float));
    hash = clr_hash_bytes(hash, data->labels, (size_t)data->count * sizeof(int32_t));
    for (int c = 0; c < data->classes; c++)
        hash = clr_hash_text(hash, data->class_names[c]);
    return clr_hash_bytes(hash, data->test.items, (size_t)data->test.count * sizeof(int32_t));
}

clr_dataset *clr_dataset_load(clr_context *context, const clr_value *settings, const clr_data_access *access)
{
    const clr_source *source = (const clr_source *)clr_component_of(&clr_datasets, settings);
    const struct dataset_options *options = clr_bind(context, common_options, settings);
    clr_dataset *data = CLR_NEW(context, clr_dataset, 1);
    data->name = source->component.name;
    source->load(context, settings, access, data);
    if (options->pad)
        pad_images(context, clr_value_get(settings, "pad"), data);
    index_classes(context, settings, data);
    if (data->test_count == 0) {
        hold_out(context, data, clr_index_range(context, 0, data->count),
                 options->test_fraction > 0 ? options->test_fraction : DEFAULT_TEST_FRACTION, "test split");
    } else if (options->test_fraction > 0) {
        CLR_REJECT(context, clr_value_get(settings, "test_fraction"),
                   "this dataset has a test part of its own; remove the option");
    } else {
        data->train = clr_index_range(context, 0, data->count - data->test_count);
        data->test = clr_index_range(context, data->train.count, data->test_count);
    }
    clr_dataset_measure(context, data, options->standardize);
    data->checksum = checksum(data);
    return data;
}

clr_dataset *clr_dataset_for_tuning(clr_context *context, const clr_dataset *data, double fraction)
{
    clr_dataset *view = memcpy(CLR_NEW(context, clr_dataset, 1), data, sizeof *data);
    hold_out(context, view, data->train, fraction, "validation split");
    clr_dataset_measure(context, view, data->standardized);
    view->is_for_tuning = true;
    return view;
}
