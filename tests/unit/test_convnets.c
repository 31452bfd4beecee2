/* Convolutional networks in a run: statistics, recomputing, freezing, augmentation and memory. */
#include "support/support.h"

#include "autograd/images.h"
#include "config/sections.h"
#include "devices/counting.h"
#include "devices/cpu/cpu.h"

#include <clr/check.h>

#define IMAGES "dataset: {name: synthetic, classes: 4, shape: [6, 7, 2], train: 66, test: 24}"
#define LAYERS                                                                                             \
    "name: convnet, layers: [conv: {filters: 6, padding: 1}, batch_norm, relu, max_pool, dropout: {rate: " \
    "0.2},"                                                                                                \
    " residual: {layers: [conv: {kernel: 1, groups: 3}, group_norm: {groups: 2}]}, relu, dense: {width: "  \
    "5}, batch_norm]"

static clr_learner *learner_of(clr_context *context, const char *settings)
{
    return new_learner(
        context, (learner_recipe){
                     .yaml = clr_format(
                         context,
                         "<<: {" IMAGES
                         ", scenario: {name: split, tasks: 2}, train: {batch: 8}, model: {" LAYERS "}}, %s",
                         settings)});
}

static clr_hash trained_hash(clr_learner *learner)
{
    learn_all_tasks(learner);
    return clr_weights_hash(learner);
}

static clr_hash statistics_of(clr_learner *learner)
{
    clr_hash hash = {""};
    for (int s = 0; s < learner->network->layout.count; s++) {
        const clr_tensor *slice = clr_weights_slice(learner->weights, s);
        if (clr_is_statistic(&learner->network->layout.slices[s]))
            hash = clr_hash_bytes(hash, values_of(slice), (size_t)clr_size(slice) * sizeof(float));
    }
    return hash;
}

static void recomputing_changes_no_bit(clr_context *context)
{
    static const char *const settings[] = {
        "strategy: derpp",
        "strategy: derpp, scenario: {name: permuted, tasks: 2, examples: 17}",
        "strategy: agem",
        "strategy: ewc",
        "strategy: {name: dgr, hidden: [8]}",
        "model: {name: resnet18, width: 2, stem: imagenet, resize: 20}",
        "model: {name: resnet32, width: 2, freeze: 2}",
        "model: {name: mlp, hidden: [9, 8, 7], dropout: 0.3}"};
    for (int i = 0; i < CLR_COUNT(settings); i++) {
        clr_learner *recomputing =
            learner_of(context, clr_format(context, "%s, train: {batch: 8, recompute: true}", settings[i]));
        assert_true(recomputing->network->recomputes);
        assert_string_equal(trained_hash(recomputing).hex,
                            trained_hash(learner_of(context, settings[i])).hex);
    }
}

static double scratch_of_resnet(clr_context *context, int rows, clr_mode mode, bool recomputes)
{
    const clr_value *settings = clr_settings_of(context, &clr_built_ins, "model: resnet18");
    clr_network *network = clr_build_network(context, &clr_built_ins, clr_value_get(settings, "model"),
                                             (clr_network_shape){{2, {1, 32, 32}, 3}, 1, 10, NULL});
    network->recomputes = recomputes;
    clr_counting_device *counter = clr_counting_device_new(context);
    /* One endless block first, so that none is left part empty. */
    clr_arena_take(&counter->engine->device_scratch, (size_t)1 << 40);
    clr_rewind(counter->engine, (clr_mark){0});
    counter->engine->device_scratch.blocks[0].most_used = 0;
    clr_tensor *weights = clr_blank_weights(counter->engine, network),
               *inputs = clr_tensor_over(counter->engine, weights->data, rows, 3072);
    clr_tensor *features = network_features(network, weights, inputs, mode);
    if (!features->tracked)
        return clr_counted_scratch_bytes(counter) - 4.0 * clr_size(features);
    clr_backward(clr_sum(features), weights);
    return clr_counted_scratch_bytes(counter) - 4.0 * clr_size(weights);
}

static void recomputing_halves_the_activations_and_evaluation_keeps_none(clr_context *context)
{
    assert_true(scratch_of_resnet(context, 64, CLR_TRAINING, true) <
                scratch_of_resnet(context, 64, CLR_TRAINING, false) / 2);
    assert_near(scratch_of_resnet(context, 4096, CLR_EVALUATION, false),
                scratch_of_resnet(context, 64, CLR_EVALUATION, false), 0);
}

static double workspace_for(clr_context *context, int rows)
{
    clr_engine *engine = new_engine(context, 0);
    const clr_window window = {{{1, 1, 1, 1, 0, 1}, {12, 12, 3, 1, 1, 1}, {12, 12, 3, 1, 1, 1}}, 2, 3, 1};
    clr_tensor *one = clr_scratch_tensor(engine, 1, 1), *x = clr_full(one, rows, 288, 1),
               *weight = clr_full(one, 18, 3, 1);
    x->tracked = weight->tracked = true;
    clr_gradient(clr_sum(clr_convolve(x, &window, weight, NULL, false)), weight);
    const clr_arena *workspace = &((clr_cpu *)engine->device)->workspace;
    return (double)workspace->blocks[workspace->block_count - 1].size * workspace->block_count;
}

static void a_convolutions_workspace_does_not_grow_with_the_batch(clr_context *context)
{
    assert_near(workspace_for(context, 4000), workspace_for(context, 1), 0);
}

static void evaluating_in_pieces_gives_what_one_pass_does(clr_context *context)
{
    clr_learner *learner = learner_of(context, "model: {name: convnet, resize: 200, layers: [conv: {filters: "
                                               "4, kernel: 1}, relu, conv: {kernel: 1, stride: 50}]}");
    const clr_batch *batch =
        clr_batch_of(learner->feed, 0, (clr_indices){learner->feed->stream->tasks[0].train.items, 29});
    assert_true(clr_allclose(clr_frozen_logits(&learner->task, learner->weights, batch),
                             clr_probe_logits(&learner->task, batch), (clr_tolerance){0}, NULL));
}

static void wide_frozen_outputs_are_evaluated_a_few_at_a_time(clr_context *context)
{
    clr_learner *learner = learner_of(
        context,
        "model: {name: convnet, resize: 700, freeze: 1, layers: [conv: {kernel: 1}, conv: {stride: 99}]}");
    assert_int_equal(clr_evaluated_rows(learner->engine, learner->network, 512), 4);
}

static void a_mean_of_a_million_pixels_keeps_its_digits(clr_context *context)
{
    const clr_window whole = {
        {{1, 1, 1, 1, 0, 1}, {1000, 1, 1000, 1, 0, 1}, {1000, 1, 1000, 1, 0, 1}}, 1, 1, 1};
    clr_tensor *x = clr_full(clr_scratch_tensor(new_engine(context, 0), 1, 1), 1, 1000000, 0.7);
    assert_near(clr_item(clr_pool(x, &whole, false)), 0.7, 1e-7);
}

static void threads_change_no_bit(clr_context *context)
{
    const char *yaml =
        clr_format(context,
                   "%s, train: {batch: 33, augment: {zoom: 0.5}}, scenario: {name: split, tasks: 2}, model: "
                   "{name: convnet, layers: [%s]}",
                   IMAGES,
                   "conv: {filters: 32, padding: 2}, batch_norm, conv: {groups: 32}, conv: {filters: 90, "
                   "kernel: 2}, layer_norm, relu, conv: {filters: 16, kernel: 1},"
                   " conv: {filters: 1, kernel: 1, padding: 6}, conv: {kernel: 2}, average_pool");
    clr_hash alone = trained_hash(new_learner(context, (learner_recipe){.yaml = yaml, .threads = 1}));
    for (int threads = 2; threads <= 5; threads += 3) {
        clr_learner *learner = new_learner(context, (learner_recipe){.yaml = yaml, .threads = threads});
        ((clr_cpu *)learner->engine->device)->eager = true;
        assert_string_equal(trained_hash(learner).hex, alone.hex);
    }
}

static void only_training_moves_the_statistics(clr_context *context)
{
    clr_learner *learner = learner_of(context, "strategy: naive");
    clr_task *task = &learner->task;
    clr_hash untrained = statistics_of(learner);
    clr_learn_task(learner, 0);
    clr_hash trained = statistics_of(learner);
    assert_string_not_equal(trained.hex, untrained.hex);
    const clr_batch *batch = clr_task_examples(task);
    clr_tensor *teacher = NULL;
    clr_keep(&teacher, learner->weights);
    clr_fisher(task, batch, CLR_FISHER_EXACT);
    clr_features(task, batch);
    clr_frozen_logits(task, teacher, batch);
    clr_body(task, teacher, clr_inputs(batch));
    clr_evaluate(learner, 1);
    assert_string_equal(statistics_of(learner).hex, trained.hex);
    assert_true(clr_allclose(teacher, learner->weights, (clr_tolerance){0}, NULL));

    /* Nor does the optimizer decay them, even if a loss reaches the whole row. */
    const clr_value *settings =
        clr_settings_of(context, &clr_built_ins, "optimizer: {name: sgd, lr: 0.1, weight_decay: 1}");
    clr_optimizer_step(clr_optimizer_new(clr_value_get(settings, "optimizer"), learner->weights),
                       clr_gradient(clr_sum(learner->weights), learner->weights), (clr_position){.steps = 1});
    assert_string_equal(statistics_of(learner).hex, trained.hex);
    assert_false(clr_allclose(teacher, learner->weights, (clr_tolerance){0}, NULL));
}

static void a_last_batch_of_one_trains_on_the_stored_statistics(clr_context *context)
{
    const char *settings = "scenario: {name: permuted, tasks: 1, examples: 33}, model: {name: convnet, "
                           "layers: [dense: {width: 5}, batch_norm]}";
    clr_learner *learner = learner_of(context, clr_format(context, "%s, train: {batch: 32}", settings));
    clr_learner *without =
        learner_of(context, clr_format(context, "%s, train: {batch: 32, steps: 1}", settings));
    assert_int_equal(clr_learn_task(learner, 0).steps, 2);
    clr_learn_task(without, 0);
    assert_string_equal(statistics_of(learner).hex, statistics_of(without).hex);
    assert_string_not_equal(clr_weights_hash(learner).hex,
                            clr_weights_hash(without).hex); /* and both are finite */
}

static void example_gradients_are_those_of_single_examples(clr_context *context)
{
    for (int size = 0; size < 2; size++) {
        clr_learner *learner =
            learner_of(context, size ? "model: {" LAYERS ", head: cosine}" : "strategy: naive");
        clr_task *task = &learner->task;
        clr_learn_task(learner, 0);
        const clr_batch *batch = clr_batch_slice(clr_task_examples(task), 0, 5);
        clr_tensor *expected = NULL;
        for (int i = 0; i < 5; i++) {
            const clr_batch *one = clr_batch_slice(batch, i, 1);
            clr_tensor *gradient =
                clr_gradient(clr_cross_entropy(clr_probe_logits(task, one), one), learner->weights);
            clr_accumulate(&expected, size ? clr_abs(gradient) : clr_square(gradient));
        }
        clr_tensor *sizes = clr_example_gradients(clr_example_losses(clr_probe_logits(task, batch), batch),
                                                  learner->weights, size ? CLR_ABSOLUTE : CLR_SQUARED);
        assert_true(clr_item(clr_sum(expected)) > 0.1);
        assert_true(clr_allclose(sizes, expected, (clr_tolerance){1e-3, 1e-5, false}, NULL));
    }
}

static void packnet_forgets_nothing_with_batch_normalisation(clr_context *context)
{
    clr_learner *learner =
        learner_of(context, "strategy: packnet, scenario: {name: split, tasks: 2, setting: task}");
    clr_learn_task(learner, 0);
    const float *before = test_scores(learner, 0);
    clr_learn_task(learner, 1);
    assert_all_near(test_scores(learner, 0), before, 2 * learner->feed->stream->tasks[0].test.count, 0);
}

static void resnet32_has_the_papers_variants(clr_context *context)
{
    clr_learner *learner =
        learner_of(context, "dataset: {name: synthetic, classes: 4, shape: [4, 4, 3], train: 8, test: 4}, "
                            "model: {name: resnet32, shortcut: padding, end: linear}");
    enum { PARAMETERS = 463504, STATISTICS = 2 * (11 * 16 + 10 * 32 + 10 * 64) };
    assert_int_equal(clr_size_before_heads(learner->network), PARAMETERS + STATISTICS);
    clr_task *task = &learner->task;
    clr_tensor *scale = clr_part_of(task, learner->weights, clr_find_part(task, "layer2.0.bn2.weight"));
    clr_set_rows(scale, 0, clr_scale(scale, 0));
    clr_sites sites = clr_find_sites(task, "layer1.end layer2.0.output");
    const clr_batch *example =
        clr_batch_slice(clr_batch_of(learner->feed, 0, learner->feed->stream->tasks[0].train), 0, 1);
    clr_pass *pass = clr_probe(task, example, sites);
    const float *in = values_of(clr_value_at(pass, sites.items[0])),
                *out = values_of(clr_value_at(pass, sites.items[1]));
    for (ptrdiff_t pixel = 0; pixel < 4; pixel++) {
        assert_all_near(out + 32 * pixel, in + 16 * (pixel / 2 * 8 + pixel % 2 * 2), 16, 0);
        assert_all_near(out + 32 * pixel + 16, (float[16]){0}, 16, 0);
    }
    assert_true(clr_item(clr_sum(clr_relu(clr_scale(clr_pass_features(pass), -1)))) > 0);
}

static int gathered_rows;
static void (*plain_launch)(clr_device *device, clr_op op, const void *args);

static void count_gathering(clr_device *device, clr_op op, const void *args)
{
    gathered_rows += op == CLR_OP_gather ? ((const clr_grid *)args)->rows : 0;
    plain_launch(device, op, args);
}

static void frozen_stages_stay_and_see_each_example_once(clr_context *context)
{
    const char *settings = "model: {" LAYERS ", freeze: layers.5}, train: {batch: 8, epochs: 3}, strategy: "
                           "[lwf, replay], scenario: {name: rotated, tasks: 2}";
    clr_learner *cached = learner_of(context, settings), *plain = learner_of(context, settings);
    const clr_tensor *frozen = cached->network->backbone_weights;
    const float *before = clr_all_weights(context, cached->network, cached->weights);
    plain->cache = NULL;
    plain_launch = cached->engine->device->launch;
    cached->engine->device->launch = count_gathering;
    assert_string_equal(trained_hash(cached).hex, trained_hash(plain).hex);
    assert_near(mean_accuracy(cached), mean_accuracy(plain), 0);
    assert_int_equal(gathered_rows, 2 * (66 + 24));
    assert_all_near(values_of(frozen), before, clr_size(frozen), 0);
    assert_string_equal(cached->network->layout.slices[0].name, "layers.7.weight");
}

/* Which shift and mirroring of `plain` gives `changed`, as a number below 50; or -1. */
static int change_between(const float *plain, const float *changed)
{
    for (int way = 0; way < 50; way++) {
        bool same = true;
        for (int i = 0; i < 6 * 7 * 2; i++) {
            int y = i / 14 + way % 5 - 2, x = (way < 25 ? i / 2 % 7 : 6 - i / 2 % 7) + way / 5 % 5 - 2;
            same &= changed[i] == (y < 0 || y >= 6 || x < 0 || x >= 7 ? 0 : plain[(y * 7 + x) * 2 + i % 2]);
        }
        if (same)
            return way;
    }
    return -1;
}

extern const clr_strategy clr_strategy_naive;
static int ways_seen[2][50]; /* among new examples, and replayed ones */

static void note_changes(clr_self *self, clr_step *step)
{
    (void)self;
    const clr_batch *batch = clr_step_batch(step);
    const float *plain = values_of(clr_plain_inputs(batch)), *changed = values_of(clr_inputs(batch));
    assert_all_near(values_of(clr_inputs(clr_batch_slice(batch, 1, 1))), changed + 84, 84, 0);
    for (ptrdiff_t row = 0; row < batch->rows; row++) {
        int way = change_between(plain + 84 * row, changed + 84 * row);
        assert_in_range(way, 0, 49);
        ways_seen[row >= step->own->rows][way]++;
    }
}

static void new_and_replayed_images_are_cropped_and_mirrored_in_every_way(clr_context *context)
{
    const clr_strategy watcher = {
        {CLR_ABI, "strategy", "watcher", .table = clr_strategy_naive.component.table}, .loss = note_changes};
    clr_learner *learner = new_learner(
        context, (learner_recipe){
                     IMAGES ", scenario: {name: split, tasks: 2}, model: {hidden: []}, strategy: [replay, "
                            "watcher], train: {batch: 16, steps: 50, augment: {crop: 2, flip: true}}",
                     .extra = &watcher.component});
    learn_all_tasks(learner);
    for (int way = 0; way < 100; way++)
        assert_in_range(ways_seen[way / 50][way % 50], 3, 60); /* 32 and 16 are expected */
    const clr_batch *batch = clr_task_examples(&learner->task);
    assert_true(clr_allclose(clr_inputs(batch), clr_plain_inputs(batch), (clr_tolerance){0}, NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(recomputing_changes_no_bit),
        TEST(recomputing_halves_the_activations_and_evaluation_keeps_none),
        TEST(a_convolutions_workspace_does_not_grow_with_the_batch),
        TEST(evaluating_in_pieces_gives_what_one_pass_does),
        TEST(wide_frozen_outputs_are_evaluated_a_few_at_a_time),
        TEST(a_mean_of_a_million_pixels_keeps_its_digits),
        TEST(threads_change_no_bit),
        TEST(only_training_moves_the_statistics),
        TEST(a_last_batch_of_one_trains_on_the_stored_statistics),
        TEST(example_gradients_are_those_of_single_examples),
        TEST(resnet32_has_the_papers_variants),
        TEST(packnet_forgets_nothing_with_batch_normalisation),
        TEST(frozen_stages_stay_and_see_each_example_once),
        TEST(new_and_replayed_images_are_cropped_and_mirrored_in_every_way),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
