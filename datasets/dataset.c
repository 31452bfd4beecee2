#include "dataset.h"

#include "further.h"
#include "objectives/objective.h"

#include <string.h>

enum { STANDARDIZE_BY_ALL = 2 };

#define COMMON(OPTION, STATE)                                                                                \
    OPTION(flag, standardize, false,                                                                         \
           "scale inputs to zero mean and unit deviation, by channel or column; true measures those on "     \
           "the first task's training data, and all on every task's; true by default for a csv that is "     \
           "not pixels, and for dim 16-bit images",                                                          \
           .choices = "false|true|all", .inherits = "dataset.standardize")                                   \
    OPTION(integer, pad, none, "zero pixels added on each side of an image", .range = "[1, 10000]")          \
    OPTION(real, test_fraction, none,                                                                        \
           "share that is held out for testing if the data has no test part: of each class, or each "        \
           "task's last rows; 0.2 if not set",                                                               \
           .range = "(0, 1)")                                                                                \
    OPTION(integer, split_seed, none,                                                                        \
           "the seed that chooses the examples that `test_fraction` holds out; 0 if not set",                \
           .range = "[0, inf)")                                                                              \
    OPTION(labels, class_names, none, "a list of names for numeric labels, in the labels' order")            \
    OPTION(choice, letter_case, none,                                                                        \
           "whether labels such as Cat and cat are one class or two; such labels are an error if this is "   \
           "not set",                                                                                        \
           .choices = "merge|keep")                                                                          \
    OPTION(component, fallback, none, "a dataset to use instead, with a notice, if this one is unavailable", \
           .family = "dataset")                                                                              \
    OPTION(choice, objective, class, "what is predicted: one class, any number of labels, or numbers",       \
           .choices = "class|multi_label|regression", .formerly = "class")                                   \
    OPTION(flag, standardize_targets, none,                                                                  \
           "regression learns its targets at zero mean and unit deviation, and predicts in their own "       \
           "units; true if not set")
CLR_STRUCT(dataset_options, COMMON);
static CLR_TABLE(common_options, dataset_options, COMMON);

const clr_family clr_datasets = {
    "dataset", "datasets", common_options,
    (const clr_component *const[]){
        &clr_source_mnist.component, &clr_source_mnist_sample.component, &clr_source_fashion_mnist.component,
        &clr_source_cifar10.component, &clr_source_cifar100.component, &clr_source_npz.component,
        &clr_source_csv.component, &clr_source_image_folder.component, &clr_source_idx.component,
        &clr_source_synthetic.component, &clr_source_drifting_bits.component, NULL},
    NULL};

clr_indices clr_index_range(clr_context *context, int first, int count)
{
    clr_indices range = {CLR_NEW(context, int32_t, count), count};
    for (int i = 0; i < count; i++)
        range.items[i] = first + i;
    return range;
}

void clr_require_same_files(clr_context *context, const clr_dataset *data)
{
    for (int i = 0; i < CLR_COUNT(data->mapped_files); i++)
        if (clr_was_rewritten(data->mapped_files[i]))
            clr_fail_as_changed(context, data->mapped_files[i].path);
}

void clr_dataset_check_size(clr_context *context, const char *what, int64_t count, int64_t features,
                            bool as_bytes)
{
    if (count > CLR_MOST_EXAMPLES || features > CLR_MOST_FEATURES ||
        (double)count * (double)features * (as_bytes ? 1 : 4) > CLR_MOST_DATA_BYTES)
        clr_fail(
            context, CLR_BAD_INPUT,
            "%s: %lld examples of %lld values are past the limits (%d examples, %d values each, %.0f GB)",
            what, (long long)count, (long long)features, CLR_MOST_EXAMPLES, CLR_MOST_FEATURES,
            CLR_MOST_DATA_BYTES / 1e9);
}

void clr_dataset_allocate(clr_context *context, clr_dataset *data, const char *what, int64_t count,
                          int64_t features, bool as_bytes)
{
    clr_dataset_check_size(context, what, count, features, as_bytes);
    data->count = (int)count;
    data->features = (int)features;
    data->labels = CLR_NEW(context, int32_t, count);
    if (as_bytes)
        data->bytes = CLR_NEW(context, uint8_t, count * features);
    else
        data->floats = clr_alloc(context, (size_t)(count * features), sizeof(float));
}

/* Part by part, so that it does not depend on where they lie. */
static clr_hash checksum(const clr_dataset *data)
{
    const int shape[] = {data->depth,    data->height,   data->width,
                         data->channels, data->features, data->bytes != NULL};
    const int counts[] = {data->count - data->validation_count - data->test_count, data->validation_count,
                          data->test_count};
    clr_hash hash = clr_hash_bytes((clr_hash){""}, shape, sizeof shape);
    for (int part = 0, first = 0; part < CLR_COUNT(counts); first += counts[part++])
        hash =
            clr_hash_bytes(hash, clr_example_at(data, first), (size_t)counts[part] * clr_example_bytes(data));
    hash = clr_hash_bytes(hash, data->labels, (size_t)data->count * sizeof(int32_t));
    if (data->targets)
        hash = clr_hash_bytes(hash, data->targets, (size_t)data->count * clr_label_bytes(data));
    for (int c = 0; c < data->classes; c++)
        hash = clr_hash_text(hash, data->class_names[c]);
    if (data->tasks)
        hash = clr_hash_bytes(hash, data->tasks, (size_t)data->count * sizeof(int32_t));
    for (int t = 0; t < data->task_names.count; t++)
        hash = clr_hash_text(hash, data->task_names.items[t]);
    if (data->times)
        hash = clr_hash_bytes(hash, data->times, (size_t)data->count * sizeof *data->times);
    return clr_hash_bytes(hash, data->test.items, (size_t)data->test.count * sizeof(int32_t));
}

/* For a flag or a choice that nobody has moved from its first value. */
static const clr_value *with_default(clr_context *context, const clr_value *settings, const char *key,
                                     int number, const char *text)
{
    const clr_value *value = clr_value_get(settings, key);
    if (!value->is_default || value->number != 0)
        return settings;
    clr_value *usual = memcpy(CLR_NEW(context, clr_value, 1), value, sizeof *usual);
    usual->number = number;
    usual->text = text;
    return clr_value_with(context, settings, key, usual);
}

const clr_value *clr_standardizing_by_default(clr_context *context, const clr_value *settings)
{
    return with_default(context, settings, "standardize", 1, "true");
}

/* A table's columns come in any units. Pixels have one, and are scaled as they are from any other source.
 * Records that were kept over time have gaps as a rule. */
const clr_value *clr_dataset_settings(clr_context *context, const clr_value *settings)
{
    const clr_value *pixels = clr_value_get(settings, "pixels");
    bool is_table = clr_component_of(&clr_datasets, settings) == &clr_source_csv.component &&
                    !(pixels && pixels->number != 0);
    if (is_table && clr_value_get(settings, "time"))
        settings = with_default(context, settings, "missing", CLR_MISSING_IS_MEAN, "mean");
    return is_table ? clr_standardizing_by_default(context, settings) : settings;
}

static void check_objective(clr_context *context, const clr_source *source, const clr_value *settings)
{
    const clr_objective *objective = clr_objectives[clr_objective_in(settings)];
    const clr_value *scales = clr_value_get(settings, "standardize_targets"),
                    *targets = clr_value_get(settings, "targets");
    if (objective->has_targets && source != &clr_source_csv && source != &clr_source_npz &&
        source != &clr_source_drifting_bits)
        CLR_REJECT(context, clr_value_get(settings, "objective"), "%s has classes; %s needs a csv or npz",
                   source->component.name, objective->name);
    if (scales && !objective->has_units)
        CLR_REJECT(context, scales, "is for objective: regression");
    if (targets && !objective->has_targets)
        CLR_REJECT(context, targets, "needs objective: regression, or objective: multi_label");
}

clr_dataset *clr_dataset_load(clr_context *context, const clr_value *settings, const clr_data_access *access)
{
    const clr_source *source = (const clr_source *)clr_component_of(&clr_datasets, settings);
    clr_dataset *data = CLR_NEW(context, clr_dataset, 1);
    data->name = source->component.name;
    data->settings = settings = clr_dataset_settings(context, settings);
    double standardize = clr_value_get(settings, "standardize")->number;
    data->standardized = standardize != 0;
    data->measures_all = standardize == STANDARDIZE_BY_ALL;
    data->objective = clr_objective_in(settings);
    check_objective(context, source, settings);
    source->load(context, settings, access, data);
    if (data->needs_standardizing) {
        data->settings = clr_standardizing_by_default(context, settings);
        data->standardized = clr_value_get(data->settings, "standardize")->number != 0;
    }
    clr_dataset_shape(context, settings, data);
    clr_dataset_index_labels(context, settings, data);
    clr_dataset_divide(context, settings, data);
    if (data->fills_gaps)
        clr_dataset_fill_gaps(context, data);
    clr_dataset_measure(context, data);
    data->checksum = checksum(data);
    return data;
}

bool clr_dataset_differs_by_seed(const clr_dataset *data)
{
    const clr_source *source = (const clr_source *)clr_component_of(&clr_datasets, data->settings);
    return source->redraw && !clr_value_get(data->settings, "seed");
}

const clr_dataset *clr_dataset_for_seed(clr_context *context, const clr_dataset *data, uint64_t seed)
{
    const clr_source *source = (const clr_source *)clr_component_of(&clr_datasets, data->settings);
    clr_dataset own = *data;
    if (!clr_dataset_differs_by_seed(data) || !source->redraw(context, seed, &own))
        return data;
    own.checksum = clr_hash_bytes(data->checksum, &seed, sizeof seed);
    own.whole_scaling = NULL;
    return memcpy(CLR_NEW(context, clr_dataset, 1), &own, sizeof own);
}

void clr_dataset_may_be_rounded(clr_context *context, clr_dataset *data)
{
    data->rounded = CLR_NEW(context, bool, data->features);
    for (int f = 0; f < data->features; f++)
        data->rounded[f] = true;
}

void clr_keep_remainder(const clr_remainders *remainders, int64_t example, int feature, long double exact,
                        float stored)
{
    int place =
        example < remainders->count && feature < remainders->features ? remainders->places[feature] : -1;
    if (place >= 0)
        remainders->values[example * remainders->width + place] = (double)(exact - stored);
}

void clr_dataset_read_remainders(clr_context *context, const clr_dataset *data, clr_remainders *remainders)
{
    remainders->count = data->count;
    remainders->features = data->features;
    remainders->values = clr_alloc(context, (size_t)data->count, (size_t)remainders->width * sizeof(double));
    clr_context *scope = clr_context_child(context);
    clr_dataset again = {
        .remainders = remainders, .name = data->name, .table = data->table, .objective = data->objective};
    if (data->further)
        clr_read_further_values(scope, data->further, &again);
    else
        ((const clr_source *)clr_component_of(&clr_datasets, data->settings))
            ->load(scope, data->settings, &(clr_data_access){.threads = 1}, &again);
    if (strcmp(again.source_hash.hex, data->source_hash.hex) != 0 || again.count != data->count)
        clr_fail_as_changed(context,
                            data->further ? data->name : clr_value_get(data->settings, "path")->text);
    clr_context_free(scope);
}
