/* Frozen features on a GPU, and runs that share one. */
#include "runs.h"

enum { TRAINING = 1200, TESTING = 40, WIDTH = 32 };

/* Each task has TRAINING and TESTING examples, whose features take 0.3 MB in all. */
#define FROZEN                                                                                      \
    "dataset: {name: synthetic, classes: 4, shape: [4], train: 2400, test: 80}, strategy: replay, " \
    "scenario: {name: split, tasks: 2}, model: {hidden: [32], freeze: all}, train: {batch: 8, steps: 12}"
#define VIT_BASE "{name: vit, resize: 224, patch: 16, width: 768, depth: 1, heads: 12, freeze: all}"

static void features_come_in_full_groups_with_few_waits(clr_context *context)
{
    clr_learner *learner = clr_quiet_learner(context, FROZEN, gpu);
    learner->feed->task = 0;
    const clr_batch *all = clr_task_examples(&learner->task);
    standin_counts before = standin.counts;
    clr_features(&learner->task, clr_batch_slice(all, 5, 1));
    standin_counts first = counts_since(before);
    assert_in_range(first.library_calls, 10, 11); /* a product for each group of 128 */
    assert_int_equal(first.waits, 2);
    assert_true(first.graph_launches > 0);

    before = standin.counts;
    const float *cached = values_of(clr_features(&learner->task, all));
    standin_counts later = counts_since(before);
    assert_int_equal(later.library_calls, 0);
    assert_in_range(later.uploaded_bytes, 1, 2 * TRAINING * sizeof(int32_t));
    assert_all_near(cached, values_of(clr_body(&learner->task, learner->weights, clr_inputs(all))),
                    TRAINING * WIDTH, 1e-5);
}

typedef struct {
    clr_learner *learner;
    size_t bytes; /* that the run takes in its last task */
} crowding;

static void crowd(void *listener, double done)
{
    const crowding *c = listener;
    clr_device *device = c->learner->engine->device;
    if (c->learner->feed->task == 1 && done == 0.5 && c->bytes)
        device->allocate(device, c->bytes);
}

static clr_hash weights_under(clr_context *context, double cap, size_t crowded, int cached_arrays)
{
    clr_context *scope = clr_context_child(context);
    crowding c = {clr_quiet_learner(scope, FROZEN, (clr_device_choice){&clr_cuda, .cuda.memory = cap}),
                  crowded};
    c.learner->observer = (clr_observer){.progress = crowd, .listener = &c};
    learn_all_tasks(c.learner);
    assert_int_equal(((clr_gpu *)c.learner->engine->device)->cached_count, cached_arrays);
    clr_hash hash = clr_weights_hash(c.learner);
    clr_context_free(scope);
    return hash;
}

/* Scratch memory and staging take 2.1 MB. */
static void features_that_do_not_fit_stream_with_the_same_bits(clr_context *context)
{
    clr_hash resident = weights_under(context, 3e6, 0, 2);
    assert_string_equal(weights_under(context, 3e6, 700000, 0).hex, resident.hex);
    assert_string_equal(weights_under(context, 2.3e6, 0, 0).hex, resident.hex);
}

static void a_freed_cache_gives_its_room_back(clr_context *context)
{
    clr_learner *learner = clr_quiet_learner(context, FROZEN, gpu);
    clr_evaluate(learner, 0);
    size_t before = standin.allocated;
    clr_feature_cache_free(learner->cache);
    assert_int_equal(before - standin.allocated, 2 * (TRAINING + TESTING) * WIDTH * sizeof(float));
}

static int library_calls_of_a_test(clr_context *context, const char *settings, int examples)
{
    const char *yaml =
        clr_format(context,
                   "dataset: {name: synthetic, classes: 2, shape: [4, 4, 3], train: 1024, test: %d},"
                   "scenario: {name: split, tasks: 1}, model: " VIT_BASE ", %s",
                   examples, settings);
    clr_learner *learner = clr_quiet_learner(context, yaml, gpu);
    standin_counts before = standin.counts;
    clr_evaluate(learner, 0);
    return counts_since(before).library_calls;
}

static void a_large_vit_takes_many_images_at_a_time(clr_context *context)
{
    standin.only_logs = true;
    standin.memory = (size_t)16 << 30;
    /* A pass makes about ten calls, so pieces of 6 would make over 100. */
    assert_in_range(library_calls_of_a_test(context, "strategy: naive", 64), 1, 25);
    assert_in_range(library_calls_of_a_test(context, "strategy: l2p", 64), 1, 50);
}

static bool places_data(clr_context *context, int neighbours)
{
    clr_learner *learner = clr_quiet_learner(
        context, "dataset: {name: synthetic, shape: [256], train: 3000, test: 20}, scenario: {name: split}",
        (clr_device_choice){&clr_cuda, .cuda.neighbours = neighbours});
    return learner->feed->placed.examples;
}

static void runs_that_share_a_gpu_sleep_and_cache_within_their_shares(clr_context *context)
{
    standin.memory =
        ((size_t)3 << 30) + (6 << 20); /* a third has room for a context, but not for 3 MB more */
    assert_true(places_data(context, 0));
    assert_false(standin.sleeps_in_waits);
    assert_true(places_data(context, 1));
    assert_true(standin.sleeps_in_waits);
    assert_false(places_data(context, 2));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        GPU_TEST(features_come_in_full_groups_with_few_waits),
        GPU_TEST(features_that_do_not_fit_stream_with_the_same_bits),
        GPU_TEST(a_freed_cache_gives_its_room_back),
        GPU_TEST(a_large_vit_takes_many_images_at_a_time),
        GPU_TEST(runs_that_share_a_gpu_sleep_and_cache_within_their_shares),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
