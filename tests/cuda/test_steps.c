/* Which steps are graphs, with no wait and no allocation. */
#include "runs.h"

enum { STEPS = 4 }; /* that are counted */

#define DATA "dataset: {name: synthetic, classes: 6, shape: [2, 2, 3], train: 384, test: 6}"
#define VIT "name: vit, resize: 4, patch: 2, width: 4, depth: 1, heads: 1"

/* docs/gpu.md gives the reasons. */
static const char *const waiting = " gem mir continual_backprop redo ";
static const char *const varying = " fecam rwalk cls_er ";
static const char *const copying = " der derpp ";

static bool is_among(const char *names, const char *name)
{
    const char *found = strstr(names, name);
    return found && found[-1] == ' ' && found[strlen(name)] == ' ';
}

static standin_counts last_steps(clr_context *context, const char *yaml, int steps)
{
    clr_context *scope = clr_context_child(context);
    standin_counts counts = count_last_steps(clr_quiet_learner(scope, yaml, gpu), steps, NULL);
    clr_context_free(scope);
    return counts;
}

static bool is_one_graph_each(standin_counts counts)
{
    return counts.graph_launches == STEPS && counts.uploads == STEPS && counts.calls == 2 * STEPS;
}

/* In the task setting where it can, as stored examples then mix the heads. But a batch from a strategy's own
 * training set may lack some head, and the set may be small. */
static const char *settings_for(clr_context *context, const clr_strategy *strategy)
{
    bool mixes = clr_serves(strategy, CLR_IN_TASK) && !strategy->training_set;
    return clr_format(context,
                      DATA ", scenario: {name: split, tasks: 2, setting: %s}, train: {batch: %d, steps: 16}, "
                           "strategy: %s, model: {%s}",
                      mixes || !clr_serves(strategy, CLR_IN_CLASS) ? "task" : "class",
                      strategy->training_set ? 4 : 12, clr_tiny_strategy(context, strategy),
                      strategy->needs_transformer ? VIT ", freeze: all" : "hidden: [4]");
}

static bool is_as_listed(const char *name, standin_counts counts)
{
    if (is_among(waiting, name))
        return counts.waits > 0;
    if (is_among(varying, name))
        return counts.waits == 0 && counts.kernels > 0;
    if (is_among(copying, name))
        return counts.graph_launches == STEPS && counts.launches <= STEPS && !counts.waits &&
               !counts.allocations;
    return is_one_graph_each(counts);
}

static void each_strategys_step_is_one_graph_or_is_listed(clr_context *context)
{
    int wrong = 0;
    for (const clr_component *const *member = clr_strategies.members; *member; member++) {
        const char *name = (*member)->name;
        standin_counts counts =
            last_steps(context, settings_for(context, (const clr_strategy *)*member), STEPS);
        if (is_as_listed(name, counts))
            continue;
        print_error("%s: %d graphs, %d single launches, %d waits and %d allocations in %d steps\n", name,
                    counts.graph_launches, counts.launches, counts.waits, counts.allocations, STEPS);
        wrong++;
    }
    assert_int_equal(wrong, 0);
}

static void augmented_and_resized_steps_are_one_graph(clr_context *context)
{
    static const char *const settings[] = {
        "model: {hidden: [4]}, train: {batch: 4, steps: 8, augment: {crop: 1, flip: true, zoom: 0.5}}",
        "model: {" VIT "}, train: {batch: 4, steps: 8, augment: {resized_crop: [0.1, 1], grey: 0.5,"
        " jitter: {brightness: 0.4, contrast: 0.4, saturation: 0.4, hue: 0.1, chance: 0.5}}}",
        "model: {" VIT ", freeze: all}, strategy: coda_prompt, train: {batch: 4, steps: 8, recompute: true,"
        " augment: {flip: true}}"};
    standin.only_logs = true;
    for (int i = 0; i < CLR_COUNT(settings); i++) {
        const char *yaml = clr_format(context, DATA ", scenario: {name: split, tasks: 2}, %s", settings[i]);
        assert_true(is_one_graph_each(last_steps(context, yaml, STEPS)));
    }
}

#define MANY_HEADS                                                                                  \
    "dataset: {name: synthetic, classes: 24, shape: [4], train: 960, test: 24}, strategy: replay, " \
    "scenario: {name: split, tasks: 12, setting: task}, optimizer: {name: sgd, momentum: 0.5}, "

static void where_heads_come_and_go_the_body_is_still_graphs(clr_context *context)
{
    enum { COUNTED = 20 };
    standin.only_logs = true;
    standin_counts counts = last_steps(
        context,
        MANY_HEADS "model: {hidden: [4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4]}, train: {batch: 4, steps: 60}",
        COUNTED);
    assert_int_equal(counts.waits, 0);
    assert_in_range(counts.graph_launches, 1.8 * COUNTED, 4 * COUNTED);
    assert_in_range(counts.launches, 1, (counts.kernels + counts.library_calls) / 2);
}

static void mixed_heads_learn_and_count_as_on_the_cpu(clr_context *context)
{
    const char *yaml = MANY_HEADS "model: {hidden: [4]}, train: {batch: 4, steps: 2}";
    clr_learner *ours = clr_quiet_learner(context, yaml, gpu),
                *peer = clr_quiet_learner(context, yaml, (clr_device_choice){.cpu.threads = 1});
    learn_all_tasks(ours);
    learn_all_tasks(peer);
    assert_all_near(values_of(ours->weights), values_of(peer->weights), ours->weights->cols, 1e-5);
    assert_near(ours->flops, peer->flops, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        GPU_TEST(each_strategys_step_is_one_graph_or_is_listed),
        GPU_TEST(augmented_and_resized_steps_are_one_graph),
        GPU_TEST(where_heads_come_and_go_the_body_is_still_graphs),
        GPU_TEST(mixed_heads_learn_and_count_as_on_the_cpu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
