/* What a strategy has beside the run's network: a network of its own, arrays and parameters. */
#include "support/site_user.h"

static clr_outputs by_own_network(clr_self *self, clr_pass *pass)
{
    clr_tensor *inputs = clr_inputs(clr_pass_batch(pass));
    return (clr_outputs){inputs, clr_network_apply(clr_pass_task(pass), self->network,
                                                   clr_network_weights(self->network), inputs)};
}

static void an_own_network_learns_in_place_of_the_runs(clr_context *context)
{
    clr_learner *learner =
        learner_with(context, "scenario: {name: permuted, tasks: 1}, train: {batch: 8, epochs: 20}", NULL,
                     (clr_strategy){.forward = by_own_network});
    const float *before = values_of(learner->weights);
    assert_all_near(trained(learner), before, learner->weights->cols, 0);
    assert_true(mean_accuracy(learner) > 0.9);
    assert_int_equal(clr_cols(clr_features(&learner->task, some_examples(learner))), 72);
    /* Its dropout rests in a test. */
    const float *scores = test_scores(learner, 0);
    learner->engine->step++;
    assert_all_near(test_scores(learner, 0), scores, 24 * 4, 0);
    assert_string_equal(clr_own_predictor(learner), "user");
    const clr_network *network = learner->stack.entries->self->network;
    clr_set_rows(clr_network_weights(network), 0, clr_fresh_network_weights(network));
    assert_true(mean_accuracy(learner) < 0.7);
}

static void icarl_takes_the_features_of_a_forward_hook(clr_context *context)
{
    clr_learner *learner = learner_with(context, "strategy: [user, {name: icarl, buffer: {size: 20}}]", NULL,
                                        (clr_strategy){.forward = by_own_network});
    learn_all_tasks(learner);
    assert_true(mean_accuracy(learner) > 0.9);
}

static void keep_things(clr_self *self, clr_task *task)
{
    int number = clr_task_number(task);
    clr_keep_at(&self->list, 2 * number, clr_weights(task));
    clr_accumulate_at(&self->list, 0, clr_square(clr_weights(task)));
    clr_set_number(task, &self->numbers, 3 * number, number + 0.1);
    clr_resize_parameters(task, self->own, number + 1, 2);
    clr_set_rate(task, "hidden.0.*", 0);
    clr_set_weight_rates(task, clr_above(clr_weights(task), 0));
}

static void arrays_rates_and_resized_parameters_resume(clr_context *context)
{
    const clr_strategy hooks = {.task_end = keep_things};
    clr_learner *first = learner_with(context, "optimizer: adam", NULL, hooks),
                *second = learner_with(context, "optimizer: adam", NULL, hooks);
    clr_learn_task(first, 0);
    clr_archive saved = {.context = context};
    clr_learner_archive(first, &saved);
    clr_learner_archive(second, &(clr_archive){context, true, saved.bytes, saved.at, 0, 0});
    const clr_self *self = second->stack.entries->self;
    assert_int_equal(clr_rows(self->own), 2);
    assert_null(clr_kept_at(&self->list, 1));
    assert_near(clr_number_at(&self->numbers, 3), 1.1, 0);
    assert_int_equal(clr_int_at(&self->numbers, 3), 1);
    clr_numbers damaged = {.count = 3, .items = (double[]){1e300, -5, NAN}};
    for (int i = 0; i < damaged.count; i++)
        assert_int_equal(clr_int_at(&damaged, i), 0);
    int64_t weights = first->weights->cols, own = 4 + clr_cols(clr_network_weights(self->network));
    assert_int_equal(clr_state_bytes(second), 4 * (2 * weights + own) + 8 * 4);
    clr_learn_task(first, 1);
    clr_learn_task(second, 1);
    assert_all_near(values_of(second->weights), values_of(first->weights), (int)weights, 0);
    assert_all_near(values_of(clr_kept_at(&self->list, 0)),
                    values_of(clr_kept_at(&first->stack.entries->self->list, 0)), (int)weights, 0);
}

static void growing_keeps_every_value_in_its_place(clr_context *context)
{
    clr_learner *learner = learner_with(
        context,
        "optimizer: adam, scenario: {name: split, tasks: 2, setting: task}, train: {batch: 8, draw: at_once}",
        NULL, (clr_strategy){.task_end = keep_things});
    clr_task *task = &learner->task;
    learn_all_tasks(learner);
    const clr_self *self = learner->stack.entries->self;
    clr_tensor *rows[] = {learner->weights, clr_kept_at(&self->list, 4), clr_kept_at(&self->list, 0),
                          clr_optimizer_moment(task, CLR_SECOND_MOMENT)},
               *heads[CLR_COUNT(rows)];
    int part = clr_find_part(task, "heads.1.weight");
    for (int i = 0; i < CLR_COUNT(rows); i++)
        heads[i] = clr_scale(clr_part_of(task, rows[i], part), 1);
    clr_tensor *logits = clr_frozen_logits(task, learner->weights, some_examples(learner));
    clr_enter_phase(learner, CLR_AT_TASK_END, 1);
    clr_resize_parameters(task, self->own, 1, learner->weights->cols);
    clr_set_rows(self->own, 0, learner->weights);
    clr_keep(&learner->stack.entries->self->teacher, self->own);
    clr_grow_learner(learner, 3, 5);
    assert_int_equal(self->teacher->cols, learner->weights->cols);
    assert_true(equal(self->teacher, self->own));
    assert_true(
        clr_allclose(clr_slice_cols(clr_frozen_logits(task, learner->weights, some_examples(learner)), 0, 2),
                     logits, (clr_tolerance){.atol = 1e-6}, NULL));
    assert_true(equal(rows[1], learner->weights));
    for (int i = 0; i < CLR_COUNT(rows); i++) {
        clr_tensor *head = clr_part_of(task, rows[i], part);
        assert_true(equal(clr_slice_cols(head, 0, 2), heads[i]));
        assert_int_equal(clr_item(clr_sum(clr_abs(clr_slice_cols(head, 2, 3)))) > 0, i < 2);
    }
    assert_string_equal(clr_part_at(task, clr_part_count(task) - 1).name, "heads.2.bias");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_own_network_learns_in_place_of_the_runs),
        TEST(icarl_takes_the_features_of_a_forward_hook),
        TEST(arrays_rates_and_resized_parameters_resume),
        TEST(growing_keeps_every_value_in_its_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
