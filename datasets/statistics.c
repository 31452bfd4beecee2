/* What the training part says about gaps, about scaling the inputs, and about how many are zero. */
#include "dataset.h"

/* For each feature, over the training part. Values are taken from `origin`, which keeps the digits of a
 * small deviation around a large mean. */
typedef struct {
    double *origin, *sums, *squares;
    double zeros;
} moments;

static void sum_bytes(clr_context *context, const clr_dataset *data, moments *m)
{
    enum { ROWS_BEFORE_OVERFLOW = 65536 };
    const int features = data->features;
    uint32_t *restrict sums = CLR_NEW(context, uint32_t, features);
    uint32_t *restrict squares = CLR_NEW(context, uint32_t, features);
    for (int i = 0; i < data->train.count; i++) {
        const uint8_t *row = clr_example_at(data, data->train.items[i]);
        int zeros = 0;
        for (int f = 0; f < features; f++) {
            sums[f] += row[f];
            squares[f] += (uint16_t)(row[f] * row[f]);
            zeros += row[f] == 0;
        }
        m->zeros += zeros;
        bool flush = (i + 1) % ROWS_BEFORE_OVERFLOW == 0 || i + 1 == data->train.count;
        for (int f = 0; flush && f < features; f++) {
            m->sums[f] += sums[f];
            m->squares[f] += squares[f];
            sums[f] = squares[f] = 0;
        }
    }
}

static void sum_floats(const clr_dataset *data, int groups, moments *m)
{
    for (int i = 0; i < data->train.count; i++) {
        const float *row = clr_example_at(data, data->train.items[i]);
        for (int f = 0; i == 0 && f < data->features; f++)
            m->origin[f] = row[f % groups];
        for (int f = 0; f < data->features; f++) {
            double value = row[f] - m->origin[f];
            m->sums[f] += value;
            m->squares[f] += value * value;
            m->zeros += row[f] == 0;
        }
    }
}

/* The features group, group + groups, ... share one mean and deviation. A constant group becomes zero. */
static void standardize_group(clr_dataset *data, const moments *m, int group, int groups)
{
    double sum = 0, squares = 0, count = 0;
    for (int f = group; f < data->features; f += groups) {
        sum += m->sums[f];
        squares += m->squares[f];
        count += data->train.count;
    }
    double mean = sum / count, variance = squares / count - mean * mean;
    double scale = variance > 0 ? 1 / sqrt(variance) : data->scale[group];
    for (int f = group; f < data->features; f += groups) {
        data->scale[f] = (float)scale;
        data->shift[f] = (float)(-(mean + m->origin[f]) * scale);
    }
}

/* A column with no value in the training part gets zeros. */
void clr_dataset_fill_gaps(clr_context *context, clr_dataset *data)
{
    double *sums = CLR_NEW(context, double, data->features);
    int *counts = CLR_NEW(context, int, data->features);
    for (int i = 0; i < data->train.count; i++) {
        const float *row = clr_example_at(data, data->train.items[i]);
        for (int f = 0; f < data->features; f++) {
            sums[f] += isnan(row[f]) ? 0 : row[f];
            counts[f] += !isnan(row[f]);
        }
    }
    float *value = data->floats;
    for (int i = 0; i < data->count; i++)
        for (int f = 0; f < data->features; f++, value++)
            if (isnan(*value))
                *value = (float)(sums[f] / CLR_MAX(counts[f], 1));
    clr_free(sums);
    clr_free(counts);
}

void clr_dataset_measure(clr_context *context, clr_dataset *data, bool standardize)
{
    int features = data->features, groups = data->channels ? data->channels : features;
    data->scale = CLR_NEW(context, float, features);
    data->shift = CLR_NEW(context, float, features);
    for (int f = 0; f < features; f++)
        data->scale[f] = data->bytes ? 1 / 255.0F : 1;

    clr_context *scope = clr_context_child(context);
    moments m = {CLR_NEW(scope, double, features), CLR_NEW(scope, double, features),
                 CLR_NEW(scope, double, features), 0};
    if (data->bytes)
        sum_bytes(scope, data, &m);
    else
        sum_floats(data, groups, &m);
    for (int group = 0; standardize && group < groups; group++)
        standardize_group(data, &m, group, groups);
    data->standardized = standardize;
    data->uniform = !standardize || groups == 1;
    if (data->uniform)
        data->sparsity = (clr_sparsity){data->shift[0], (float)(m.zeros / data->train.count / features)};
    clr_context_free(scope);
}
