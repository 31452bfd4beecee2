/* The selectors that compare features with the group's mean feature. */
#include "buffer.h"

static void select_herding(clr_selection *selection)
{
    enum { CHUNK = 256 };
    clr_tensor *features = clr_candidate_features(selection), *mean = clr_mean_row(features);
    clr_engine *engine = features->engine;
    int count = selection->count, chunks = CLR_CEIL_DIV(count, CHUNK);
    float *target = clr_scale(mean, 1)->data, *taken = clr_full(features, count, 1, 0)->data;
    float *closeness = CLR_DEVICE_SCRATCH(engine, float, count);
    int32_t *winners = CLR_DEVICE_SCRATCH(engine, int32_t, chunks);
    int32_t *picks = CLR_DEVICE_SCRATCH(engine, int32_t, selection->quota);
    for (int i = 0; i < selection->quota; i++) {
        CLR_LAUNCH(engine, closeness, {count, 1, features->cols}, .x = features->data, .target = target,
                   .taken = taken, .out = closeness);
        CLR_LAUNCH(engine, argmax, {chunks, 1, CHUNK}, .total = count, .x = closeness, .out = winners);
        CLR_LAUNCH(engine, herd, {1, 1, chunks}, .chunk = CHUNK, .width = features->cols, .x = features->data,
                   .mean = mean->data, .closeness = closeness, .winners = winners, .target = target,
                   .taken = taken, .out = picks + i);
    }
    int *best = CLR_HOST_SCRATCH(engine, int, selection->quota);
    clr_download(engine, best, picks, (size_t)selection->quota * sizeof *best);
    clr_rank_candidates(selection, best);
}

static void select_closest(clr_selection *selection)
{
    clr_tensor *features = clr_candidate_features(selection), *mean = clr_mean_row(features);
    clr_engine *engine = features->engine;
    clr_tensor *on_device = clr_scratch_tensor(engine, selection->count, 1);
    CLR_LAUNCH(engine, closeness, {features->rows, 1, features->cols}, .x = features->data,
               .target = mean->data, .out = on_device->data);
    clr_rank_candidates(selection, clr_descending_order(on_device));
}

const clr_selector clr_selector_herding = {
    {.family = "selector",
     .name = "herding",
     .summary = "Examples picked one by one to keep their mean feature closest to the group's",
     .paper = "Rebuffi et al. 2017, iCaRL: Incremental Classifier and Representation Learning"},
    select_herding};

const clr_selector clr_selector_closest = {
    {.family = "selector", .name = "closest", .summary = "The examples nearest to the group's mean feature"},
    select_closest};
