/* Checks that compare two small runs. */
#include "selftest/selftest.h"

#include "config/experiment.h"
#include "config/sections.h"
#include "config/writer.h"
#include "config/yaml_reader.h"

#include <clr/check.h>

#include <stdlib.h>

#define CPU_TOLERANCE 1e-4
#define TF32_TOLERANCE 0.02
#define BF16_TOLERANCE 0.05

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

const char *clr_tiny_settings(clr_context *context, const clr_strategy *strategy, const char *yaml)
{
    if (!strategy->needs_transformer)
        return yaml;
    const clr_value *data = clr_value_get(
                        clr_yaml_read_text(context, clr_format(context, "{%s}", yaml), "check"), "dataset"),
                    *shape = clr_value_get(data, "shape");
    if (shape->count == 1) /* images of as many bytes */
        data = clr_value_with(
            context, data, "shape",
            clr_yaml_read_text(context, clr_format(context, "[4, %s, 1]", shape->entries->value->text),
                               "check"));
    return clr_format(
        context,
        "<<: {%s}, dataset: %s, model: {name: vit, resize: 4, patch: 2, width: 8, depth: 2, heads: 2}", yaml,
        clr_to_json(context, data, true));
}

clr_driver *clr_small_driver(clr_context *context, const clr_registry *registry, const clr_value *settings,
                             clr_device_choice device, clr_observer observer)
{
    const clr_dataset *data = clr_dataset_load(context, clr_value_get(settings, "dataset"),
                                               &(clr_data_access){.folder = "", .offline = true});
    const clr_stream *stream = clr_stream_new(context, clr_value_get(settings, "scenario"), data, 0);
    return clr_driver_new(clr_engine_new(context, clr_open_device(context, device), 0), registry, settings,
                          stream, observer);
}

clr_driver *clr_quiet_driver(clr_context *context, const char *yaml, clr_device_choice device)
{
    return clr_small_driver(context, &clr_built_ins, clr_settings_of(context, &clr_built_ins, yaml), device,
                            (clr_observer){0});
}

/* Between them: bytes and floats, one head and several, each optimizer, dropout, convolutions,
 * and a short last batch. Each has hidden units that can be replaced.
 * Adam's eps is large, or it would magnify rounding in gradients near zero. */
static const struct {
    int setting;
    const char *yaml;
} recipes[] = {
    {CLR_IN_CLASS, "dataset: {name: synthetic, classes: 6, shape: [7, 7, 1], train: 150, test: 36},"
                   " scenario: {name: split, tasks: 3}, model: {hidden: [33, 17]}, optimizer: {name: sgd, "
                   "lr: 0.05}, train: {batch: 12}"},
    {CLR_IN_TASK,
     "dataset: {name: synthetic, classes: 6, shape: [19], train: 120, test: 60, standardize: true},"
     " scenario: {name: split, tasks: 3, setting: task}, model: {hidden: [24], dropout: 0.25},"
     " optimizer: {name: adam, lr: 0.01, eps: 0.001}, train: {batch: 7}"},
    {CLR_IN_DOMAIN,
     "dataset: {name: synthetic, classes: 3, shape: [4, 4, 3], train: 140, test: 12},"
     " scenario: {name: rotated, tasks: 2}, model: {hidden: [16]},"
     " optimizer: {name: sgd, lr: 0.05, momentum: 0.5, clip: 1}, train: {batch: 130, epochs: 2}"},
    {CLR_IN_CLASS,
     "dataset: {name: synthetic, classes: 4, shape: [5, 4, 2], train: 36, test: 12},"
     " scenario: {name: split, tasks: 2}, optimizer: {name: sgd, lr: 0.02},"
     " train: {batch: 6, augment: {crop: 1, flip: true}},"
     " model: {name: convnet, layers: [conv: {filters: 4, kernel: 2}, batch_norm, relu, max_pool,"
     " residual: {layers: [conv: {kernel: 1}, elu, conv: {kernel: 1, groups: 2}, layer_norm]}]}"},
};

enum { CONVNET = 3 };

static bool can_run(clr_subject subject, int recipe)
{
    const clr_cuda_plugin *gpu = subject.device.plugin;
    const clr_window grouped = {.groups = 2};
    return clr_serves(subject.strategy, recipes[recipe].setting) &&
           (recipe != CONVNET || !gpu || !gpu->refusal(&grouped));
}

static clr_driver *observed_driver(clr_subject subject, const char *recipe, clr_observer observer)
{
    clr_context *context = subject.context;
    const char *yaml =
        clr_format(context, "%s, strategy: %s", clr_tiny_settings(context, subject.strategy, recipe),
                   clr_tiny_strategy(context, subject.strategy));
    return clr_small_driver(context, &clr_built_ins, clr_settings_of(context, &clr_built_ins, yaml),
                            subject.device, observer);
}

static clr_driver *driver_on(clr_subject subject, const char *recipe, clr_device_choice device)
{
    subject.device = device;
    return observed_driver(subject, recipe, (clr_observer){0});
}

/* Two runs that should agree. */
typedef struct {
    clr_context *context;
    clr_driver *driver, *peer;
    double tolerance;
} pair;

static void compare_weights(pair p, const char *when)
{
    clr_tensor *expected = clr_driver_weights(p.peer);
    const clr_layout *layout = expected->flat.layout;
    float *values = CLR_NEW(p.context, float, layout->size);
    clr_to_host(clr_driver_weights(p.driver), values);
    for (int s = 0; s < layout->count; s++) {
        const clr_slice *slice = &layout->slices[s];
        clr_mismatch worst;
        if (!clr_allclose(clr_from_host(expected, slice->rows, slice->cols, values + slice->offset),
                          clr_weights_slice(expected, s), (clr_tolerance){p.tolerance, p.tolerance, false},
                          &worst))
            clr_fail(p.context, CLR_FAILED,
                     "%s, %s: %d of [%d, %d] differ; the worst, at [%d, %d], is %.9g and should be %.9g",
                     when, slice->name, worst.count, slice->rows, slice->cols, worst.row, worst.col,
                     worst.actual, worst.expected);
    }
}

/* Scores come out of a solve and of sums that cancel, so their error goes with the largest of them. */
static void compare_scores(pair p, int task, const char *when)
{
    const float *actual = clr_driver_test_scores(p.context, p.driver, task),
                *expected = clr_driver_test_scores(p.context, p.peer, task);
    const clr_stream *stream = clr_driver_describe(p.peer).stream;
    int outputs = stream->outputs, count = stream->tasks[task - 1].test.count * outputs;
    double largest = 0;
    for (int i = 0; i < count; i++)
        largest = fabsf(expected[i]) < 1e20F ? fmax(largest, fabsf(expected[i])) : largest; /* not masked */
    for (int i = 0; i < count; i++)
        if (actual[i] != expected[i] && !(fabsf(actual[i] - expected[i]) <= 20 * p.tolerance * largest))
            clr_fail(p.context, CLR_FAILED, "%s: the score [%d, %d] in task %d is %.9g and should be %.9g",
                     when, i / outputs, i % outputs, task, actual[i], expected[i]);
}

/* Unless the two must agree exactly, near ties may change one prediction, or three if one rounds operands. */
static void learn_side_by_side(pair p, const char *name)
{
    clr_driver_facts facts = clr_driver_describe(p.peer);
    int ties = p.tolerance > CPU_TOLERANCE ? 3 : p.tolerance > 0;
    while (clr_driver_learn(p.driver, NULL)) {
        clr_driver_learn(p.peer, NULL);
        const char *when = clr_format(p.context, "%s, after task %d", name, clr_driver_where(p.peer).task);
        compare_weights(p, when);
        for (int tested = 1; tested <= facts.stream->task_count; tested++) {
            if (facts.replaces_step)
                compare_scores(p, tested, when);
            int correct = clr_driver_evaluate(p.driver, tested, (clr_test_request){0}).correct,
                expected = clr_driver_evaluate(p.peer, tested, (clr_test_request){0}).correct;
            if (abs(correct - expected) > ties)
                clr_fail(p.context, CLR_FAILED, "%s: %d are right in task %d, and %d should be", when,
                         correct, tested, expected);
        }
    }
}

/* Returns how many more graphs the subject launched than its peer. */
static int64_t compare_devices(clr_subject subject, clr_device_choice peer, double tolerance)
{
    int64_t graphs = 0;
    for (int i = 0; i < CLR_COUNT(recipes); i++) {
        if (!can_run(subject, i))
            continue;
        clr_subject scoped = {clr_context_child(subject.context), subject.device, subject.strategy};
        clr_driver *driver = driver_on(scoped, recipes[i].yaml, subject.device);
        clr_driver *other = driver_on(scoped, recipes[i].yaml, peer);
        learn_side_by_side((pair){scoped.context, driver, other, tolerance},
                           clr_format(scoped.context, "run %d", i + 1));
        graphs += clr_driver_device(driver)->graph_launches - clr_driver_device(other)->graph_launches;
        clr_context_free(scoped.context);
    }
    return graphs;
}

void clr_check_in_step_with_cpu(clr_subject subject)
{
    clr_device_choice cpu = {.cpu.threads = 1};
    for (int i = 0; !subject.device.plugin && clr_cpu_kernel_set(i); i++)
        cpu.cpu.kernels = clr_cpu_kernel_set(i);
    compare_devices(subject, cpu, CPU_TOLERANCE);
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
    if (compare_devices(subject, plain, 0) <= 0)
        clr_fail(subject.context, CLR_FAILED, "no graph was launched");
}

void clr_check_near_cpu(clr_subject subject)
{
    compare_devices(subject, (clr_device_choice){.cpu.threads = 1},
                    subject.device.cuda.precision == CLR_BF16 ? BF16_TOLERANCE : TF32_TOLERANCE);
}

/* Its data takes 3.8 MB. `memory` is a cap, or 0. */
static clr_driver *driver_under(clr_subject subject, double memory, clr_observer observer)
{
    const char *recipe =
        clr_format(subject.context,
                   "dataset: {name: synthetic, classes: 4, shape: [16], train: 60000, test: 40},"
                   " scenario: {name: permuted, tasks: 2, examples: 70, setting: %s}, model: {hidden: [16]}, "
                   "train: {batch: 8}, evaluate: {batch: 32}",
                   clr_serves(subject.strategy, CLR_IN_CLASS) ? "class" : "task");
    subject.device.cuda.memory = memory;
    return observed_driver(subject, recipe, observer);
}

static void compare_with_uncapped(clr_subject subject, clr_driver *capped, const char *name)
{
    learn_side_by_side((pair){subject.context, capped, driver_under(subject, 0, (clr_observer){0}), 0}, name);
}

void clr_check_streaming(clr_subject subject)
{
    clr_driver *streaming = driver_under(subject, 3e6, (clr_observer){0});
    if (clr_driver_has_placed_data(streaming))
        clr_fail(subject.context, CLR_FAILED, "the data is on the device in spite of device_memory");
    compare_with_uncapped(subject, streaming, "streamed");
}

/* A run that is disturbed from its observer. */
typedef struct {
    clr_driver *driver;
    clr_archive archive;
    int saved_task;
    clr_context *context;
} observed;

static bool is_late_in_last_task(const clr_driver *driver, double done)
{
    clr_driver_position now = clr_driver_where(driver);
    return now.task == now.last && done >= 0.5;
}

static void crowd_out_data(void *listener, double done)
{
    const observed *o = listener;
    clr_device *device = clr_driver_device(o->driver);
    if (!clr_driver_has_placed_data(o->driver) && clr_driver_where(o->driver).task == 1)
        clr_fail(o->context, CLR_FAILED, "the data is not on the device, though there is room");
    while (clr_driver_has_placed_data(o->driver) && is_late_in_last_task(o->driver, done))
        device->allocate(device, 1 << 20);
}

void clr_check_eviction(clr_subject subject)
{
    observed crowded = {.context = subject.context};
    crowded.driver = driver_under(subject, 16e6, (clr_observer){NULL, crowd_out_data, &crowded});
    compare_with_uncapped(subject, crowded.driver, "evicted");
}

/* Keeps the middle of the last task that has steps. */
static void save_in_mid_task(void *listener, double done)
{
    observed *o = listener;
    int task = clr_driver_where(o->driver).task;
    if (task == o->saved_task || done < 0.5)
        return;
    o->saved_task = task;
    o->archive = (clr_archive){.context = o->context};
    clr_driver_save(o->driver, &o->archive);
}

void clr_check_resuming(clr_subject subject)
{
    const char *recipe = recipes[clr_serves(subject.strategy, recipes[1].setting)].yaml;
    observed saved = {.context = subject.context};
    saved.driver = observed_driver(subject, recipe, (clr_observer){NULL, save_in_mid_task, &saved});
    while (clr_driver_learn(saved.driver, NULL)) {
    }
    pair p = {subject.context, driver_on(subject, recipe, subject.device), saved.driver, 0};
    clr_driver_load(p.driver, &(clr_archive){.context = subject.context,
                                             .loading = true,
                                             .bytes = saved.archive.bytes,
                                             .size = saved.archive.at});
    while (clr_driver_learn(p.driver, NULL)) {
    }
    compare_weights(p, "resumed");
    for (int task = 1; task <= clr_driver_where(p.peer).last; task++)
        compare_scores(p, task, "resumed");
}
