/* The training loop and evaluation, seen through a strategy that uses every hook. */
#include "support/support.h"

#include <clr/check.h>

#define FIELDS(OPTION, STATE)                                                                 \
    OPTION(buffer, buffer, "", .preset = "size=0 group_by=none select=reservoir update=step") \
    OPTION(real, alpha, 0, "weight of remembered logits")                                     \
    OPTION(real, pull, 0, "strength of a penalty on the weights")
CLR_DECLARE(FIELDS);

enum { MOST_EXAMPLES = 1200 };

static struct {
    char hooks[64];
    int uses[2][MOST_EXAMPLES]; /* by the example's task, in the latest task */
    clr_hash order;
    const float *gradient; /* of the latest step */
} seen;

static void note(char hook)
{
    if (strlen(seen.hooks) + 1 < sizeof seen.hooks)
        seen.hooks[strlen(seen.hooks)] = hook;
}

static void task_begin(clr_self *self, clr_task *task)
{
    (void)self;
    if (clr_task_number(task) == 1)
        memset(&seen, 0, sizeof seen);
    memset(seen.uses, 0, sizeof seen.uses);
    note('(');
}

static void batch(clr_self *self, clr_step *step)
{
    (void)self;
    const clr_batch *own = clr_step_batch(step);
    seen.order = clr_hash_bytes(seen.order, own->examples, (size_t)own->rows * sizeof *own->examples);
    note('b');
}

static void loss(clr_self *self, clr_step *step)
{
    const clr_batch *all = clr_step_batch(step);
    for (int i = 0; i < all->rows; i++)
        seen.uses[all->examples[i].task % 2][all->examples[i].index]++;
    note('l');
    clr_store_column(step, "logits", clr_step_logits(step));
    if (clr_buffer_count(self->buffer) == 0)
        return;
    const clr_batch *old = clr_buffer_sample(self->buffer, 8);
    clr_add_loss(step, "remembered", self->alpha, clr_mse(clr_logits(step, old), clr_column(old, "logits")));
}

static void regularize(clr_self *self, clr_step *step)
{
    clr_tensor *weights = clr_weights(clr_step_task(step));
    clr_add_scaled(clr_step_gradient(step), clr_full(weights, 1, 1, self->pull), weights);
    note('r');
}

static void after_step(clr_self *self, clr_step *step)
{
    (void)self;
    clr_free((void *)seen.gradient);
    seen.gradient = values_of(clr_step_gradient(step));
    note('a');
}

static void task_end(clr_self *self, clr_task *task)
{
    clr_log_metric(task, "stored", clr_full(clr_weights(task), 1, 1, clr_buffer_count(self->buffer)));
    note(')');
}

CLR_STRATEGY(spy, .task_begin = task_begin, .batch = batch, .loss = loss, .regularize = regularize,
             .after_step = after_step, .task_end = task_end);

static clr_learner *spied(clr_context *context, const char *yaml, const clr_dataset *data)
{
    return new_learner(context, (learner_recipe){yaml, &clr_strategy_spy.component, data, 0, 1});
}

static void zero_weights(clr_learner *learner)
{
    clr_fill(learner->engine, learner->weights->data, clr_size(learner->weights), 0);
}

#define SMALL "dataset: synthetic, model: {hidden: [8]}, "

static void hooks_run_in_their_order(clr_context *context)
{
    clr_learner *learner = spied(
        context, SMALL "scenario: {tasks: 2}, train: {steps: 2}, strategy: {name: spy, buffer: {size: 9}}",
        NULL);
    learn_all_tasks(learner);
    assert_string_equal(seen.hooks, "(blrablra)(blrablra)");
    assert_near(last_metric(learner, "stored"), 9, 0);
    assert_true(last_metric(learner, "remembered") > 0);
}

static void the_new_data_alone_sets_the_number_of_steps(clr_context *context)
{
    clr_learner *learner = spied(context,
                                 SMALL "scenario: {name: permuted, tasks: 2}, train: {batch: 10},"
                                       "strategy: [{name: replay, buffer: {size: 20}}, spy]",
                                 NULL);
    assert_int_equal(clr_learn_task(learner, 0).steps, 100);
    clr_task_cost cost = clr_learn_task(learner, 1);
    assert_true(cost.steps == 100 && cost.examples == 1000 && cost.replayed == 1000);
    for (int i = 0; i < 1000; i++)
        assert_int_equal(seen.uses[1][i], 1);

    learner = spied(
        context,
        SMALL
        "scenario: {classes: [9, 1]}, train: {batch: 10}, strategy: {name: replay, buffer: {size: 1000}}",
        NULL);
    clr_learn_task(learner, 0);
    ((clr_stream *)learner->feed->stream)->tasks[1].train.count = 10;
    assert_int_equal(clr_learn_task(learner, 1).steps, 1);
}

static void steps_take_full_batches_and_epochs_take_all(clr_context *context)
{
    clr_task_cost cost = clr_learn_task(spied(context, SMALL "train: {steps: 7, batch: 64}", NULL), 0);
    assert_true(cost.steps == 7 && cost.examples == 448);
    cost = clr_learn_task(spied(context, SMALL "train: {epochs: 2, batch: 64}", NULL), 0);
    assert_true(cost.steps == 8 && cost.examples == 400);
    cost = clr_learn_task(spied(context, SMALL "train: {steps: 7, batch: 64}, strategy: joint", NULL), 4);
    assert_true(cost.steps == 35 && cost.replayed == 0);
}

static void old_examples_come_from_the_buffer_only(clr_context *context)
{
    static const char *const strategies[] = {"replay", "icarl"};
    for (int s = 0; s < CLR_COUNT(strategies); s++) {
        clr_learner *learner = spied(
            context,
            clr_format(context, SMALL "train: {batch: 4}, strategy: [{name: %s, buffer: {size: 10}}, spy]",
                       strategies[s]),
            NULL);
        clr_learn_task(learner, 0);
        bool stored[MOST_EXAMPLES] = {false};
        for (int i = 0; i < 10; i++)
            stored[learner->stack.buffers[0]->cells[i].index] = true;
        clr_learn_task(learner, 1);
        for (int i = 0; i < MOST_EXAMPLES; i++)
            assert_int_equal(seen.uses[0][i] > 0, stored[i]);
    }
}

static void a_step_buffer_takes_each_example_once(clr_context *context)
{
    clr_learner *learner =
        spied(context,
              SMALL "train: {epochs: 3, batch: 50}, strategy: {name: replay, buffer: {update: step}}", NULL);
    clr_learn_task(learner, 0);
    assert_int_equal(learner->stack.buffers[0]->count, 200);
    assert_int_equal(learner->stack.buffers[0]->updates, 4);
}

static void a_repeated_batch_is_stored_after_its_last_step(clr_context *context)
{
    clr_learner *learner = spied(
        context,
        SMALL
        "train: {repeats: 3, batch: 64}, strategy: [{name: replay, batch: 5, buffer: {update: step}}, spy]",
        NULL);
    clr_task_cost cost = clr_learn_task(learner, 0);
    assert_true(cost.steps == 3 * 4 && cost.examples == 3 * 200);
    assert_int_equal(learner->stack.buffers[0]->updates, 4);
    assert_int_equal(learner->stack.buffers[0]->count, 200);
    /* The first batch's steps have nothing to replay. */
    assert_int_equal(cost.replayed, 3 * 3 * 5);
    clr_indices examples = learner->feed->stream->tasks[0].train;
    for (int i = 0; i < examples.count; i++)
        assert_true(seen.uses[0][examples.items[i]] >= 3);
    assert_int_equal(clr_learn_task(spied(context, SMALL "train: {repeats: 3, steps: 7}", NULL), 0).steps,
                     21);
}

static void unseen_outputs_take_no_part(clr_context *context)
{
    for (int all = 0; all < 2; all++) {
        clr_learner *learner =
            spied(context,
                  clr_format(context,
                             "dataset: synthetic, model: {hidden: []}, optimizer: {lr: 0},"
                             "train: {steps: 1, batch: 1}, scenario: {outputs: %s}, strategy: spy",
                             all ? "all" : "seen"),
                  NULL);
        zero_weights(learner);
        clr_learn_task(learner, 0);
        assert_near(last_metric(learner, "loss"), log(all ? 10 : 2), 1e-6);
        int bias = learner->network->layout.slices[1].offset;
        for (int output = 2; output < 10; output++)
            assert_near(seen.gradient[bias + output], all ? 0.1 : 0, 1e-7);
        /* Output 9 has the highest logit, then 3, then 1. */
        clr_upload(learner->engine, learner->weights->data + bias, (float[]){0, 1, 0, 2, 0, 0, 0, 0, 0, 3},
                   10 * sizeof(float));
        assert_int_equal(clr_evaluate(learner, 0).correct, all ? 0 : 20);
        assert_int_equal(clr_evaluate(learner, 1).correct, all ? 0 : 20); /* its own classes are added */
    }
}

/* The logged loss is the batch's own mean either way. */
static void a_short_last_batch_weighs_its_share(clr_context *context)
{
    for (int whole = 0; whole < 2; whole++) {
        const char *yaml = clr_format(
            context,
            "dataset: synthetic, model: {hidden: []}, optimizer: {lr: 0}, scenario: {examples: 33},"
            "train: {batch: 32, log_every: 1%s}, strategy: spy",
            whole ? ", last_batch: whole" : "");
        clr_learner *learner = spied(context, yaml, NULL);
        zero_weights(learner);
        assert_int_equal(clr_learn_task(learner, 0).steps, 2);
        assert_near(last_metric(learner, "loss"), log(2), 1e-6);
        assert_near(fabsf(seen.gradient[learner->network->layout.slices[1].offset]), whole ? 0.5 : 0.5 / 32,
                    1e-7);
    }
}

/* Every input is 1. A full batch moves the stored mean from 0 by a tenth, and half a batch by a twentieth. */
static void a_short_last_batch_moves_the_statistics_by_its_share(clr_context *context)
{
    clr_learner *learner = new_learner(
        context,
        (learner_recipe){
            .yaml = "model: {name: convnet, layers: [batch_norm]}, scenario: {tasks: 1}, train: {batch: 4}",
            .data = tiny_dataset(context, 6, (int[]){0, 1, 0, 1, 0, 1}, (float[]){1, 1, 1, 1, 1, 1})});
    clr_learn_task(learner, 0);
    const clr_slice *mean = learner->network->layout.slices;
    while (mean->role != CLR_ROLE_MEAN)
        mean++;
    assert_near(values_of(learner->weights)[mean->offset], 0.1 + 0.9 * 0.05, 1e-6);
}

static void tasks_weigh_the_same_at_any_evaluation_batch(clr_context *context)
{
    int classes[100];
    for (int i = 0; i < 100; i++)
        classes[i] = i < 10 ? i / 9 : 2 + i % 2;
    for (int batch = 1; batch < 200; batch = 2 * batch + 5) {
        clr_learner *learner = spied(
            context,
            clr_format(
                context,
                "model: {hidden: []}, scenario: {classes: [2, 2], setting: task}, evaluate: {batch: %d}",
                batch),
            tiny_dataset(context, 100, classes, NULL));
        zero_weights(learner);
        assert_int_equal(clr_evaluate(learner, 0).correct, 9);
        assert_int_equal(clr_evaluate(learner, 1).correct, 45);
        assert_near(mean_accuracy(learner), 0.7, 1e-12);
    }
}

static clr_hash final_weights(clr_context *context, const char *strategy, bool evaluating)
{
    clr_learner *learner =
        spied(context,
              clr_format(context,
                         "dataset: synthetic, model: {hidden: [8], dropout: 0.2}, optimizer: adam,"
                         "scenario: {setting: task}, strategy: %s",
                         strategy),
              NULL);
    for (int task = 0; task < 5; task++) {
        if (evaluating)
            mean_accuracy(learner);
        clr_learn_task(learner, task);
    }
    return clr_weights_hash(learner);
}

static void a_regulariser_at_strength_zero_changes_no_bit(clr_context *context)
{
    static const struct {
        const char *strategy;
        bool same;
    } cases[] = {{"{name: spy, buffer: {size: 20}}", true},
                 {"{name: spy, buffer: {size: 20}, alpha: 0.5}", false},
                 {"{name: spy, pull: 0.1}", false},
                 {"{name: replay, buffer: {size: 0}}", true},
                 {"{name: agem, buffer: {size: 0}}", true}};
    clr_hash naive = final_weights(context, "naive", false);
    for (int i = 0; i < CLR_COUNT(cases); i++) {
        clr_hash other = final_weights(context, cases[i].strategy, true);
        assert_int_equal(strcmp(other.hex, naive.hex) == 0, cases[i].same);
    }
}

static void the_strategy_does_not_shift_the_order_of_examples(clr_context *context)
{
    final_weights(context, "spy", false);
    clr_hash alone = seen.order;
    final_weights(context, "[spy, replay, agem]", true);
    assert_string_equal(seen.order.hex, alone.hex);
}

static void idle_heads_do_not_move(clr_context *context)
{
    clr_learner *learner =
        spied(context, SMALL "scenario: {setting: task}, optimizer: {name: adamw, weight_decay: 0.5}", NULL);
    clr_learn_task(learner, 0);
    clr_tensor *before = NULL;
    clr_keep(&before, learner->weights);
    clr_learn_task(learner, 1);
    for (int slice = 0; slice < learner->network->layout.count; slice++)
        assert_int_equal(clr_allclose(clr_part_of(&learner->task, before, slice),
                                      clr_weights_slice(learner->weights, slice), (clr_tolerance){0}, NULL),
                         slice / 2 != 0 && slice / 2 != 2); /* the body and the second head move */
}

static void learn_first_task(void *learner)
{
    clr_learn_task(learner, 0);
}

static void divergence_names_its_step(clr_context *context)
{
    clr_learner *learner =
        spied(context, "model: {hidden: []}, optimizer: {lr: 1e30}, train: {steps: 50}, scenario: {tasks: 1}",
              tiny_dataset(context, 2, (int[]){0, 1}, (float[]){1e6F, 1e6F}));
    assert_fails_with(context, learn_first_task, learner, "at step 2;");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(hooks_run_in_their_order),
        TEST(the_new_data_alone_sets_the_number_of_steps),
        TEST(steps_take_full_batches_and_epochs_take_all),
        TEST(old_examples_come_from_the_buffer_only),
        TEST(a_step_buffer_takes_each_example_once),
        TEST(a_repeated_batch_is_stored_after_its_last_step),
        TEST(unseen_outputs_take_no_part),
        TEST(a_short_last_batch_weighs_its_share),
        TEST(a_short_last_batch_moves_the_statistics_by_its_share),
        TEST(tasks_weigh_the_same_at_any_evaluation_batch),
        TEST(a_regulariser_at_strength_zero_changes_no_bit),
        TEST(the_strategy_does_not_shift_the_order_of_examples),
        TEST(idle_heads_do_not_move),
        TEST(divergence_names_its_step),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
