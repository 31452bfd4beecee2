/* Checks that compare two small runs. */
#include "selftest/selftest.h"

#include "config/experiment.h"
#include "config/sections.h"

#include <clr/check.h>

#include <stdlib.h>

#define CPU_TOLERANCE 1e-4
#define TF32_TOLERANCE 0.02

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
                             (clr_observer){0});
}

/* Between them: bytes and floats, one head and several, each optimizer, dropout, convolutions,
 * and a short last batch.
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
    {CLR_IN_CLASS,
     "dataset: {name: synthetic, classes: 4, shape: [5, 4, 2], train: 36, test: 12},"
     " scenario: {name: split, tasks: 2}, optimizer: {name: sgd, lr: 0.02},"
     " train: {batch: 6, augment: {crop: 1, flip: true}},"
     " model: {name: convnet, layers: [conv: {filters: 4, kernel: 2}, batch_norm, relu, max_pool,"
     " residual: {layers: [conv: {kernel: 1, groups: 2}, layer_norm]}]}"},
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

static const float *scores_on(clr_learner *learner, int task)
{
    clr_feed *feed = learner->feed;
    return clr_host_values(clr_scores_of(learner, clr_batch_of(feed, task, feed->stream->tasks[task].test)));
}

/* Scores come out of a solve and of sums that cancel, so their error goes with the largest of them. */
static void compare_scores(clr_learner *learner, clr_learner *peer, int task, double tolerance,
                           const char *when)
{
    clr_mark mark = clr_mark_scratch(learner->engine), peer_mark = clr_mark_scratch(peer->engine);
    const float *actual = scores_on(learner, task), *expected = scores_on(peer, task);
    int outputs = peer->feed->stream->outputs, count = peer->feed->stream->tasks[task].test.count * outputs;
    double largest = 0;
    for (int i = 0; i < count; i++)
        largest = fabsf(expected[i]) < 1e20F ? fmax(largest, fabsf(expected[i])) : largest; /* not masked */
    for (int i = 0; i < count; i++)
        if (actual[i] != expected[i] && !(fabsf(actual[i] - expected[i]) <= 20 * tolerance * largest))
            clr_fail(peer->engine->context, CLR_FAILED,
                     "%s: the score [%d, %d] in task %d is %.9g and should be %.9g", when, i / outputs,
                     i % outputs, task + 1, actual[i], expected[i]);
    clr_rewind(learner->engine, mark);
    clr_rewind(peer->engine, peer_mark);
}

/* Unless the two must agree exactly, near ties may change one prediction, or three under TF32. */
static void learn_side_by_side(clr_learner *learner, clr_learner *peer, double tolerance, const char *name)
{
    clr_context *context = peer->engine->context;
    int tasks = peer->feed->stream->task_count, ties = tolerance > CPU_TOLERANCE ? 3 : tolerance > 0;
    for (int task = clr_first_task(peer); task < tasks; task++) {
        const char *when = clr_format(context, "%s, after task %d", name, task + 1);
        clr_learn_task(learner, task);
        clr_learn_task(peer, task);
        compare_weights(learner, peer, tolerance, when);
        for (int tested = 0; tested < tasks; tested++) {
            CLR_EACH_WITH(step, entry, &peer->stack) /* it learns something other than the weights */
                compare_scores(learner, peer, tested, tolerance, when);
            int correct = clr_evaluate(learner, tested).correct,
                expected = clr_evaluate(peer, tested).correct;
            if (abs(correct - expected) > ties)
                clr_fail(context, CLR_FAILED, "%s: %d are right in task %d, and %d should be", when, correct,
                         tested + 1, expected);
        }
    }
}

/* Returns how many more graphs the subject launched than its peer. */
static int64_t compare_devices(clr_subject subject, clr_device_choice peer, double tolerance)
{
    int64_t graphs = 0;
    for (int i = 0; i < CLR_COUNT(recipes); i++) {
        if (!clr_serves(subject.strategy, recipes[i].setting))
            continue;
        clr_subject scoped = {clr_context_child(subject.context), subject.device, subject.strategy};
        clr_learner *learner = learner_on(scoped, recipes[i].yaml, subject.device);
        clr_learner *other = learner_on(scoped, recipes[i].yaml, peer);
        learn_side_by_side(learner, other, tolerance, clr_format(scoped.context, "run %d", i + 1));
        graphs += learner->engine->device->graph_launches - other->engine->device->graph_launches;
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

void clr_check_tf32(clr_subject subject)
{
    subject.device.cuda.tf32 = true;
    learn_side_by_side(learner_on(subject, recipes[0].yaml, subject.device),
                       learner_on(subject, recipes[0].yaml, (clr_device_choice){.cpu.threads = 1}),
                       TF32_TOLERANCE, "TF32");
}

/* Its data takes 3.8 MB. `memory` is a cap, or 0. */
static clr_learner *learner_under(clr_subject subject, double memory)
{
    const char *recipe =
        clr_format(subject.context,
                   "dataset: {name: synthetic, classes: 4, shape: [16], train: 60000, test: 40},"
                   " scenario: {name: permuted, tasks: 2, examples: 70, setting: %s}, model: {hidden: [16]}, "
                   "train: {batch: 8}",
                   clr_serves(subject.strategy, CLR_IN_CLASS) ? "class" : "task");
    subject.device.cuda.memory = memory;
    return learner_on(subject, recipe, subject.device);
}

void clr_check_streaming(clr_subject subject)
{
    clr_learner *streaming = learner_under(subject, 3e6);
    if (streaming->feed->examples)
        clr_fail(subject.context, CLR_FAILED, "the data is on the device in spite of device_memory");
    learn_side_by_side(streaming, learner_under(subject, 0), 0, "streamed");
}

static bool is_late_in_last_task(const clr_learner *learner, double done)
{
    return learner->feed->task == learner->feed->stream->task_count - 1 && done >= 0.5;
}

static void crowd_out_data(void *listener, double done)
{
    const clr_learner *learner = listener;
    clr_device *device = learner->engine->device;
    if (!learner->feed->examples && learner->feed->task == 0)
        clr_fail(learner->engine->context, CLR_FAILED, "the data is not on the device, though there is room");
    while (learner->feed->examples && is_late_in_last_task(learner, done))
        device->allocate(device, 1 << 20);
}

void clr_check_eviction(clr_subject subject)
{
    clr_learner *crowded = learner_under(subject, 16e6);
    crowded->observer = (clr_observer){NULL, crowd_out_data, crowded};
    learn_side_by_side(crowded, learner_under(subject, 0), 0, "evicted");
}

typedef struct {
    clr_learner *learner;
    clr_archive archive;
} saver;

static void save_once(void *listener, double done)
{
    saver *s = listener;
    if (!s->archive.bytes && is_late_in_last_task(s->learner, done))
        clr_learner_archive(s->learner, &s->archive);
}

void clr_check_resuming(clr_subject subject)
{
    const char *recipe = recipes[clr_serves(subject.strategy, recipes[1].setting)].yaml;
    saver s = {learner_on(subject, recipe, subject.device), {.context = subject.context}};
    s.learner->observer = (clr_observer){NULL, save_once, &s};
    int last = s.learner->feed->stream->task_count - 1;
    for (int task = clr_first_task(s.learner); task <= last; task++)
        clr_learn_task(s.learner, task);
    clr_learner *resumed = learner_on(subject, recipe, subject.device);
    clr_learner_archive(resumed, &(clr_archive){.context = subject.context,
                                                .loading = true,
                                                .bytes = s.archive.bytes,
                                                .size = s.archive.at});
    clr_learn_task(resumed, last);
    compare_weights(resumed, s.learner, 0, "resumed");
    for (int task = 0; task <= last; task++)
        compare_scores(resumed, s.learner, task, 0, "resumed");
}
