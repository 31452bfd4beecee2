/* Checks that compare two small runs. */
#include "selftest/selftest.h"

#include "config/experiment.h"

#include <clr/check.h>

#include <stdlib.h>

const clr_value *clr_settings_of(clr_context *context, const clr_registry *registry, const char *yaml)
{
    return clr_settings_with(context, registry, yaml, (clr_names){0});
}

const char *clr_tiny_strategy(clr_context *context, const clr_strategy *strategy)
{
    const char *yaml = clr_format(context, "name: %s", strategy->component.name);
    for (const clr_field *field = strategy->component.table(); field->kind != CLR_FIELD_END; field++)
        if (field->table == clr_buffer_options)
            yaml = clr_format(context, "%s, %s: {size: 24}", yaml, field->name);
    /* Merged in, so that they may name a buffer too. */
    return clr_format(context, "{<<: {%s}, %s}", yaml,
                      strategy->check_options ? strategy->check_options : "");
}

static void ignore_metric(void *listener, const char *name, double mean)
{
    (void)listener, (void)name, (void)mean;
}

static void ignore_progress(void *listener, double done)
{
    (void)listener, (void)done;
}

clr_learner *clr_small_learner(clr_context *context, const clr_registry *registry, const clr_value *settings,
                               clr_device_choice device, clr_observer observer)
{
    const clr_dataset *data = clr_dataset_load(context, clr_value_get(settings, "dataset"),
                                               &(clr_data_access){.folder = "", .offline = true});
    const clr_stream *stream = clr_stream_new(context, clr_value_get(settings, "scenario"), data, 0);
    return clr_learner_new(clr_engine_new(context, clr_open_device(context, device), 0), registry, settings,
                           stream, observer);
}

clr_learner *clr_quiet_learner(clr_context *context, const char *yaml, clr_device_choice device)
{
    return clr_small_learner(context, &clr_built_ins, clr_settings_of(context, &clr_built_ins, yaml), device,
                             (clr_observer){ignore_metric, ignore_progress, NULL});
}

/* Between them: bytes and floats, one head and several, each optimizer, dropout, and a short last batch.
 * Adam's eps is large, or it would magnify rounding in gradients near zero. */
static const struct {
    int setting;
    const char *yaml;
} recipes[] = {
    {CLR_IN_CLASS, "dataset: {name: synthetic, classes: 6, shape: [9, 9, 1], train: 204, test: 66},"
                   " scenario: {name: split, tasks: 3}, model: {hidden: [33, 17]}, optimizer: {name: sgd, "
                   "lr: 0.05}, train: {batch: 12}"},
    {CLR_IN_TASK,
     "dataset: {name: synthetic, classes: 6, shape: [19], train: 120, test: 60, standardize: true},"
     " scenario: {name: split, tasks: 3, setting: task}, model: {hidden: [24], dropout: 0.25},"
     " optimizer: {name: adam, lr: 0.01, eps: 0.001}, train: {batch: 7}"},
    {CLR_IN_DOMAIN,
     "dataset: {name: synthetic, classes: 3, shape: [6, 6, 3], train: 300, test: 30},"
     " scenario: {name: rotated, tasks: 2}, model: {hidden: [16]},"
     " optimizer: {name: sgd, lr: 0.05, momentum: 0.5, clip: 1}, train: {batch: 130, epochs: 2}"},
};

static clr_learner *learner_on(clr_subject subject, const char *recipe, clr_device_choice device)
{
    const char *strategy = clr_tiny_strategy(subject.context, subject.strategy);
    return clr_quiet_learner(subject.context,
                             clr_format(subject.context, "%s, strategy: %s", recipe, strategy), device);
}

static void compare_weights(clr_learner *learner, clr_learner *peer, double tolerance, const char *when)
{
    const clr_layout *layout = &peer->network->layout;
    float *values = CLR_NEW(peer->engine->context, float, layout->size);
    clr_to_host(learner->weights, values);
    for (int s = 0; s < layout->count; s++) {
        const clr_slice *slice = &layout->slices[s];
        clr_mismatch worst;
        if (!clr_allclose(clr_from_host(peer->weights, slice->rows, slice->cols, values + slice->offset),
                          clr_weights_slice(peer->weights, s), (clr_tolerance){tolerance, tolerance, false},
                          &worst))
            clr_fail(peer->engine->context, CLR_FAILED,
                     "%s, %s: %d of [%d, %d] differ; the worst, at [%d, %d], is %.9g and should be %.9g",
                     when, slice->name, worst.count, slice->rows, slice->cols, worst.row, worst.col,
                     worst.actual, worst.expected);
    }
}

/* Unless the two must agree exactly, a near tie may change one prediction. */
static void learn_side_by_side(clr_learner *learner, clr_learner *peer, double tolerance, const char *name)
{
    clr_context *context = peer->engine->context;
    int tasks = peer->feed->stream->task_count;
    for (int task = clr_first_task(peer); task < tasks; task++) {
        const char *when = clr_format(context, "%s, after task %d", name, task + 1);
        clr_learn_task(learner, task);
        clr_learn_task(peer, task);
        compare_weights(learner, peer, tolerance, when);
        for (int tested = 0; tested < tasks; tested++) {
            int correct = clr_evaluate(learner, tested).correct,
                expected = clr_evaluate(peer, tested).correct;
            if (abs(correct - expected) > (tolerance > 0))
                clr_fail(context, CLR_FAILED, "%s: %d are right in task %d, and %d should be", when, correct,
                         tested + 1, expected);
        }
    }
}

static void compare_devices(clr_subject subject, clr_device_choice peer, double tolerance)
{
    for (int i = 0; i < CLR_COUNT(recipes); i++) {
        if (!clr_serves(subject.strategy, recipes[i].setting))
            continue;
        clr_subject scoped = {clr_context_child(subject.context), subject.device, subject.strategy};
        clr_learner *learner = learner_on(scoped, recipes[i].yaml, subject.device);
        learn_side_by_side(learner, learner_on(scoped, recipes[i].yaml, peer), tolerance,
                           clr_format(scoped.context, "run %d", i + 1));
        clr_context_free(scoped.context);
    }
}

void clr_check_in_step_with_cpu(clr_subject subject)
{
    clr_device_choice cpu = {.cpu.threads = 1};
    for (int i = 0; !subject.device.plugin && clr_cpu_kernel_set(i); i++)
        cpu.cpu.kernels = clr_cpu_kernel_set(i);
    compare_devices(subject, cpu, 1e-4);
}

void clr_check_repeats(clr_subject subject)
{
    clr_device_choice again = subject.device;
    again.cpu.threads++;
    compare_devices(subject, again, 0);
}

void clr_check_graphs(clr_subject subject)
{
    clr_device_choice plain = subject.device;
    plain.cuda.no_graphs = true;
    compare_devices(subject, plain, 0);
}

void clr_check_streaming(clr_subject subject)
{
    const char *recipe =
        clr_format(subject.context,
                   "dataset: {name: synthetic, classes: 4, shape: [16], train: 60000, test: 40},"
                   " scenario: {name: permuted, tasks: 2, examples: 70, setting: %s}, model: {hidden: [16]}, "
                   "train: {batch: 8}",
                   clr_serves(subject.strategy, CLR_IN_CLASS) ? "class" : "task");
    clr_device_choice capped = subject.device;
    capped.cuda.memory = 3e6;
    clr_learner *streaming = learner_on(subject, recipe, capped),
                *resident = learner_on(subject, recipe, subject.device);
    if (streaming->feed->examples)
        clr_fail(subject.context, CLR_FAILED, "the data is on the device in spite of device_memory");
    learn_side_by_side(streaming, resident, 0, "streamed");
}
