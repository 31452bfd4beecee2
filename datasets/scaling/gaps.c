/* Filling gaps with their columns' means. */
#include "scaling/scaling.h"

/* Adds to the columns that have no count yet. Says whether any is left without. */
static bool add_task(const clr_dataset *data, const float *values, clr_indices task, double *sums,
                     int *counts, bool *settled)
{
    for (const int32_t *example = task.items; example < task.items + task.count; example++) {
        const float *row = values + (ptrdiff_t)*example * data->features;
        for (int f = 0; f < data->features; f++) {
            bool counts_here = !settled[f] && !clr_is_gap(data, *example, f);
            sums[f] += counts_here ? row[f] : 0;
            counts[f] += counts_here;
        }
    }
    bool any_left = false;
    for (int f = 0; f < data->features; f++) {
        settled[f] = counts[f] > 0;
        any_left |= !settled[f];
    }
    return any_left;
}

/* Each column takes the mean of the first of the tasks that has a value in it, or else zero. */
static void fill(clr_context *context, const clr_dataset *data, float *values, const clr_indices *tasks,
                 int count)
{
    clr_context *scope = clr_context_child(context);
    double *sums = CLR_NEW(scope, double, data->features);
    int *counts = CLR_NEW(scope, int, data->features);
    bool *settled = CLR_NEW(scope, bool, data->features);
    for (int t = 0; t < count && add_task(data, values, tasks[t], sums, counts, settled);)
        t++;
    for (int i = 0; i < data->count; i++)
        for (int f = 0; f < data->features; f++, values++)
            if (clr_is_gap(data, i, f))
                *values = (float)(sums[f] / CLR_MAX(counts[f], 1));
    clr_context_free(scope);
}

void clr_dataset_fill_gaps(clr_context *context, clr_dataset *data)
{
    int64_t total = (int64_t)data->count * data->features;
    uint8_t *gaps = CLR_NEW(context, uint8_t, CLR_CEIL_DIV(total, 8));
    for (int64_t i = 0; i < total; i++)
        gaps[i / 8] |= (uint8_t)((isnan(data->floats[i]) != 0) << i % 8);
    data->gaps = gaps;
    fill(context, data, data->floats, &data->train, 1);
}

/* A later task's mean may fill a column only if the column is held at zero until then. */
void clr_refill_gaps(clr_context *context, const clr_dataset *data, clr_evidence evidence,
                     clr_scaling *scaling)
{
    bool waits = data->standardized && clr_scaled_groups(data) == data->features;
    fill(context, data, clr_own_values(context, data, scaling), evidence.tasks, waits ? evidence.count : 1);
}
