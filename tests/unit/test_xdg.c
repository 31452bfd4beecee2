/* Context-dependent gating. */
#include "support/support.h"

enum { UNITS = 20, TASKS = 3 };

/* Every unit is 1 before its gate, so the features of a task's examples are its gates. */
static clr_learner *all_active(clr_context *context, int tasks, uint64_t seed)
{
    const char *yaml = clr_format(context,
                                  "model: {hidden: [%d]}, scenario: {tasks: %d, setting: task}, optimizer: "
                                  "{lr: 0}, strategy: {name: xdg, share: 0.77}",
                                  UNITS, tasks);
    int classes[2 *
                TASKS]; /* as many examples with fewer tasks, so that one stream can stand in for another */
    for (int i = 0; i < 2 * TASKS; i++)
        classes[i] = i % (2 * tasks);
    clr_learner *learner = new_learner(
        context, (learner_recipe){.yaml = yaml,
                                  .seed = seed,
                                  .data = tiny_dataset(context, 2 * TASKS, classes, (float[2 * TASKS]){0})});
    clr_set_rows(learner->weights, 0, clr_full(learner->weights, 1, clr_cols(learner->weights), 1));
    return learner;
}

static const clr_batch *examples_of(clr_learner *learner, int task)
{
    return clr_batch_slice(clr_batch_of(learner->feed, task, learner->feed->stream->tasks[task].train), 0, 1);
}

static const float *gates_of(clr_learner *learner, int task)
{
    return values_of(clr_features(&learner->task, examples_of(learner, task)));
}

static void each_task_silences_its_own_share_for_good(clr_context *context)
{
    clr_learner *learner = all_active(context, TASKS, 0);
    const float *gates[TASKS];
    for (int task = 0; task < TASKS; task++) {
        gates[task] = gates_of(learner, task);
        int silent = 0, active = 0;
        for (int unit = 0; unit < UNITS; unit++)
            silent += gates[task][unit] == 0, active += gates[task][unit] == 1;
        assert_int_equal(silent, 15);
        assert_int_equal(active, 5);
    }
    assert_memory_not_equal(gates[0], gates[1], sizeof(float[UNITS]));
    assert_memory_not_equal(gates[0], gates_of(all_active(context, TASKS, 1), 0), sizeof(float[UNITS]));
    learn_all_tasks(learner);
    const float *mixed = values_of(
        clr_features(&learner->task, clr_batch_concat(examples_of(learner, 2), examples_of(learner, 0))));
    assert_all_near(mixed, gates[2], UNITS, 0);
    assert_all_near(mixed + UNITS, gates[0], UNITS, 0);
}

static void a_task_that_comes_unannounced_gets_the_same_gates(clr_context *context)
{
    clr_learner *known = all_active(context, TASKS, 0), *open = all_active(context, TASKS - 1, 0);
    clr_learn_task(open, 0);
    open->feed->stream = known->feed->stream;
    clr_grow_learner(open, TASKS, 2);
    for (int task = 0; task < TASKS; task++)
        assert_all_near(gates_of(open, task), gates_of(known, task), UNITS, 0);
}

static void a_silent_unit_learns_nothing(clr_context *context)
{
    clr_learner *learner = all_active(context, TASKS, 0);
    clr_tensor *head = clr_part_of(&learner->task, learner->weights, 2);
    clr_set_rows(head, 0, clr_mul(head, tensor_of(learner->engine, 1, 2, (float[]){0, 1})));
    clr_learn_task(learner, 0);
    const float *slopes = values_of(
        clr_part_of(&learner->task, clr_batch_gradient(&learner->task, examples_of(learner, 0)), 1));
    const float *gates = gates_of(learner, 0);
    for (int unit = 0; unit < UNITS; unit++)
        assert_near(slopes[unit], gates[unit] * sigmoid(5), 1e-6);
}

static void a_spared_bias_is_all_that_a_silent_unit_gives(clr_context *context)
{
    clr_learner *learner = new_learner(
        context, (learner_recipe){.yaml = "model: {hidden: [20]}, scenario: {tasks: 1, setting: task}, "
                                          "strategy: {name: xdg, share: 0.75, spare_bias: true}",
                                  .data = tiny_dataset(context, 2, (int[]){0, 1}, (float[]){3, 3})});
    clr_set_rows(learner->weights, 0, clr_full(learner->weights, 1, clr_cols(learner->weights), 1));
    assert_near(clr_item(clr_sum(clr_features(&learner->task, examples_of(learner, 0)))),
                15 * 1 + 5 * (3 + 1), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(each_task_silences_its_own_share_for_good),
        TEST(a_task_that_comes_unannounced_gets_the_same_gates),
        TEST(a_silent_unit_learns_nothing),
        TEST(a_spared_bias_is_all_that_a_silent_unit_gives),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
