/* Learnable random data: each class is a random centre plus normal noise. */
#include "base/random.h"
#include "dataset.h"

#define FIELDS(OPTION, STATE)                                                                            \
    OPTION(integer, classes, 10, "number of classes", .range = "[2, 100000]")                            \
    OPTION(integers, shape, 8 8 1, "an example's shape: [D] for vectors, or [H, W, C] for 8-bit images", \
           .range = "[1, inf)")                                                                          \
    OPTION(integer, train, 1000, "training examples in all", .range = "[1, inf)")                        \
    OPTION(integer, test, 200, "test examples in all", .range = "[1, inf)")                              \
    OPTION(real, noise, 0.5,                                                                             \
           "standard deviation of the examples around their class's centre; that of the centres is 1",   \
           .range = "[0, 1000000]")                                                                      \
    OPTION(integer, seed, 0,                                                                             \
           "the seed that generates the data, which is the same for all of the runs' seeds",             \
           .range = "[0, inf)")
CLR_STRUCT(synthetic, FIELDS);
static CLR_TABLE(synthetic_options, synthetic, FIELDS);

static void allocate(clr_context *context, const clr_value *settings, const struct synthetic *options,
                     clr_dataset *data)
{
    clr_integers shape = options->shape;
    const clr_value *setting = clr_value_get(settings, "shape");
    double features = 1;
    for (int i = 0; i < shape.count; i++)
        features *= shape.items[i];
    if (shape.count != 1 && shape.count != 3)
        CLR_REJECT(context, setting, "must be [D] or [H, W, C]");
    if (features > CLR_MOST_FEATURES)
        CLR_REJECT(context, setting, "%.0f values are past the limit of %d", features, CLR_MOST_FEATURES);
    if (options->train < options->classes)
        CLR_REJECT(context, clr_value_get(settings, "train"), "%d examples cannot cover %d classes",
                   options->train, options->classes);
    if (shape.count == 3) {
        data->height = shape.items[0];
        data->width = shape.items[1];
        data->channels = shape.items[2];
    }
    data->test_count = options->test;
    clr_dataset_allocate(context, data, "dataset synthetic", (int64_t)options->train + options->test,
                         (int64_t)features, shape.count == 3);
}

static void draw_example(clr_dataset *data, int example, const double *centre, double noise,
                         clr_random random)
{
    ptrdiff_t first = (ptrdiff_t)example * data->features;
    for (int f = 0; f < data->features; f++) {
        double value = centre[f] + noise * clr_random_normal(&random);
        if (data->bytes)
            data->bytes[first + f] = (uint8_t)fmin(fmax(64 + 96 * value, 0), 255);
        else
            data->floats[first + f] = (float)value;
    }
}

static void load(clr_context *context, const clr_value *settings, const clr_data_access *access,
                 clr_dataset *data)
{
    (void)access;
    const struct synthetic *options = clr_bind(context, synthetic_options, settings);
    allocate(context, settings, options, data);
    uint64_t seed = (uint64_t)options->seed;
    double *centre = CLR_NEW(context, double, data->features);
    for (int label = 0; label < options->classes; label++) {
        clr_random random = clr_random_stream(seed, "synthetic centre", (uint64_t)label);
        for (int f = 0; f < data->features; f++)
            centre[f] = clr_random_normal(&random);
        for (int is_test = 0; is_test < 2; is_test++) {
            for (int i = label; i < (is_test ? options->test : options->train); i += options->classes) {
                int example = is_test ? options->train + i : i;
                data->labels[example] = label;
                draw_example(
                    data, example, centre, options->noise,
                    clr_random_stream(seed, is_test ? "synthetic test" : "synthetic train", (uint64_t)i));
            }
        }
    }
    clr_free(centre);
}

const clr_source clr_source_synthetic = {
    {.family = "dataset",
     .name = "synthetic",
     .summary = "Learnable random data with balanced classes",
     .table = synthetic_options},
    .load = load,
};
