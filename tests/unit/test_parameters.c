/* Freezing, rates, resets and steps of the optimizer, as strategies ask for them. */
#include "support/support.h"

#include <clr/check.h>

#define FIELDS(OPTION, STATE)
CLR_DECLARE(FIELDS);

static void plain_step(clr_self *self, clr_step *step)
{
    (void)self;
    clr_task *task = clr_step_task(step);
    const clr_batch *batch = clr_step_batch(step);
    clr_apply_gradient(task,
                       clr_gradient(clr_cross_entropy(clr_logits(step, batch), batch), clr_weights(task)));
}

CLR_STRATEGY(stepper, .step = plain_step);

#define NORMED "model: {name: convnet, layers: [conv, batch_norm, relu, dense: {width: 5}, batch_norm]}"
#define DECAYING "optimizer: {name: sgd, lr: 0.1, momentum: 0.5, weight_decay: 0.1}"

static clr_learner *learner_of(clr_context *context, const char *settings)
{
    const char *yaml = clr_format(
        context,
        "<<: {dataset: {name: synthetic, classes: 4, shape: [4, 4, 2], train: 40, test: 8}, "
        "scenario: {name: split, tasks: 2, setting: task}, train: {batch: 8}, " NORMED ", " DECAYING "}, %s",
        settings);
    return new_learner(context, (learner_recipe){.yaml = yaml, .extra = &clr_strategy_stepper.component});
}

static clr_tensor *change_by_task(clr_learner *learner, int task)
{
    clr_tensor *before = clr_scale(clr_detach(learner->weights), 1);
    clr_learn_task(learner, task);
    return clr_sub(clr_detach(learner->weights), before);
}

static int count_nonzero(clr_tensor *x, clr_tensor *mask)
{
    return (int)clr_item(clr_sum(clr_mul(clr_above(clr_abs(x), 0), mask)));
}

static void frozen_parts_stay_under_momentum_and_decay_with_their_statistics(clr_context *context)
{
    clr_learner *learner = learner_of(context, "strategy: naive");
    clr_task *task = &learner->task;
    clr_learn_task(learner, 0);
    clr_set_rate(task, "layers.0.*, layers.1.*", 0);
    clr_tensor *change = change_by_task(learner, 1);
    assert_int_equal(count_nonzero(change, clr_parts_mask(task, "layers.[01].*")), 0);
    assert_int_equal(count_nonzero(change, clr_parts_mask(task, "layers.4.*")), 4 * 5);
    clr_set_rate(task, "*", 1);
    assert_int_equal(count_nonzero(change_by_task(learner, 1), clr_parts_mask(task, "layers.1.*")), 4 * 2);
}

static void a_rate_multiplies_its_parts_steps(clr_context *context)
{
    const char *settings = "train: {batch: 8, steps: 1}";
    clr_learner *plain = learner_of(context, settings), *slow = learner_of(context, settings);
    clr_set_rate(&slow->task, "layers.3.weight", 0.25);
    clr_tensor *factors = clr_shift(clr_scale(clr_parts_mask(&plain->task, "layers.3.weight"), -0.75), 1);
    clr_tensor *expected = clr_mul(change_by_task(plain, 0), factors);
    assert_all_near(values_of(change_by_task(slow, 0)), values_of(expected), expected->cols, 1e-7);
}

static void single_weights_stay_under_any_optimizer(clr_context *context)
{
    clr_learner *learner = learner_of(context, "optimizer: adamw, model: {hidden: [6]}");
    clr_learn_task(learner, 0);
    clr_tensor *free = clr_above(clr_detach(learner->weights), 0);
    clr_set_weight_rates(&learner->task, free);
    clr_tensor *change = change_by_task(learner, 1);
    assert_int_equal(count_nonzero(change, clr_shift(free, -1)), 0);
    assert_true(count_nonzero(change, free) > 50);
}

static void a_reset_part_has_new_values_and_no_moments(clr_context *context)
{
    clr_learner *learner = learner_of(context, "optimizer: adam");
    clr_task *task = &learner->task;
    clr_learn_task(learner, 0);
    clr_tensor *before = clr_scale(clr_detach(learner->weights), 1),
               *moment = clr_optimizer_moment(task, CLR_SECOND_MOMENT);
    clr_tensor *dense = clr_parts_mask(task, "layers.3.weight"),
               *conv = clr_parts_mask(task, "layers.0.weight");
    clr_reset_parts(task, "layers.3.weight");
    assert_int_equal(count_nonzero(clr_sub(before, learner->weights), dense), 8 * 5);
    assert_int_equal(count_nonzero(clr_sub(before, learner->weights), clr_shift(dense, -1)), 0);
    assert_int_equal(count_nonzero(moment, dense), 0);
    assert_int_equal(count_nonzero(moment, conv), 36);
    clr_reset_optimizer(task, conv);
    assert_int_equal(count_nonzero(moment, conv), 0);
    assert_int_equal(count_nonzero(moment, clr_parts_mask(task, "heads.0.bias")), 2);
    assert_null(clr_optimizer_moment(&learner_of(context, DECAYING)->task, CLR_SECOND_MOMENT));
}

/* The last batch is short, and the other task's head must not decay. */
static void a_strategy_that_steps_the_optimizer_does_what_the_loop_does(clr_context *context)
{
    clr_learner *loop = learner_of(context, "strategy: naive"),
                *own = learner_of(context, "strategy: stepper");
    learn_all_tasks(loop);
    learn_all_tasks(own);
    assert_all_near(values_of(own->weights), values_of(loop->weights), loop->weights->cols, 1e-5);
}

static void a_pass_under_derived_weights_moves_the_networks_statistics(clr_context *context)
{
    clr_learner *learner = learner_of(context, "strategy: naive");
    learner->feed->task = 0;
    clr_task *task = &learner->task;
    clr_tensor *before = clr_scale(clr_detach(learner->weights), 1);
    clr_forward(task, clr_scale(learner->weights, 2), clr_task_examples(task), CLR_NO_SITES);
    assert_int_equal(count_nonzero(clr_sub(before, learner->weights), clr_parts_mask(task, "*.running_*")),
                     2 * (2 + 5));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(frozen_parts_stay_under_momentum_and_decay_with_their_statistics),
        TEST(a_rate_multiplies_its_parts_steps),
        TEST(single_weights_stay_under_any_optimizer),
        TEST(a_reset_part_has_new_values_and_no_moments),
        TEST(a_strategy_that_steps_the_optimizer_does_what_the_loop_does),
        TEST(a_pass_under_derived_weights_moves_the_networks_statistics),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
