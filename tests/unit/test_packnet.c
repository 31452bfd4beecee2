/* PackNet's pruning and freezing. */
#include "support/support.h"

/* A strategy that counts the forward passes in which the first weight is zero. */
#define FIELDS(OPTION, STATE)
CLR_DECLARE(FIELDS);

static int sparse_steps;

static void count_sparse_steps(clr_self *self, clr_step *step)
{
    (void)self;
    sparse_steps += clr_host_values(clr_weights(clr_step_task(step)))[0] == 0;
}

CLR_STRATEGY(counter, .loss = count_sparse_steps);

/* Six weights in the body, then their biases. */
static clr_learner *six_units(clr_context *context, const char *training, const char *options)
{
    const char *yaml = clr_format(context,
                                  "model: {hidden: [6]}, scenario: {tasks: 3, setting: task}, %s, strategy: "
                                  "[{name: packnet, %s}, counter]",
                                  training, options);
    clr_learner *learner = new_learner(
        context, (learner_recipe){.yaml = yaml,
                                  .extra = &clr_strategy_counter.component,
                                  .data = tiny_dataset(context, 6, (int[]){0, 1, 2, 3, 4, 5}, NULL)});
    set_values(clr_weights_slice(learner->weights, 0), (float[]){1, -6, 3, -2, 5, 4});
    return learner;
}

/* Tasks take a third of six weights and then half of four; or half of six and then 1.5, rounded, of three. */
static void a_task_keeps_the_largest_free_weights(clr_context *context)
{
    static const struct {
        const char *options;
        float first[6], second[6];
    } cases[] = {{"", {0, -6, 0, 0, 5, 0}, {-9, -6, 0, 8, 5, 0}},
                 {"prune: 0.5", {0, -6, 0, 0, 5, 4}, {-9, -6, 0, 8, 5, 4}}};
    for (int i = 0; i < CLR_COUNT(cases); i++) {
        clr_learner *learner = six_units(context, "optimizer: {lr: 0}", cases[i].options);
        clr_learn_task(learner, 0);
        assert_all_near(values_of(learner->weights), cases[i].first, 6, 0);
        set_values(clr_weights_slice(learner->weights, 0), (float[]){-9, -6, 1, 8, 5, cases[i].first[5]});
        clr_learn_task(learner, 1);
        assert_all_near(values_of(learner->weights), cases[i].second, 6, 0);
    }
}

static void retrain_is_the_share_of_steps_after_the_pruning(clr_context *context)
{
    for (int quarters = 0; quarters < 4; quarters++) {
        clr_learner *learner =
            six_units(context, "train: {steps: 4}", clr_format(context, "retrain: %g", quarters / 4.0));
        sparse_steps = 0;
        clr_learn_task(learner, 0);
        assert_int_equal(sparse_steps, quarters);
    }
}

static void earlier_tasks_keep_their_bits_under_momentum_and_decay(clr_context *context)
{
    static const char *const optimizers[] = {"adam, lr: 0.02", "adamw, lr: 0.02",
                                             "sgd, lr: 0.05, momentum: 0.9"};
    for (int i = 0; i < CLR_COUNT(optimizers); i++) {
        const char *yaml =
            clr_format(context,
                       "dataset: {name: synthetic, classes: 6, shape: [16], test: 60}, model: {hidden: [24, "
                       "24], dropout: 0.1}, scenario: {tasks: 3, setting: task}, train: {steps: 40, batch: "
                       "16}, optimizer: {name: %s, weight_decay: 0.01}, strategy: packnet",
                       optimizers[i]);
        clr_learner *learner = new_learner(context, (learner_recipe){.yaml = yaml, .threads = 1});
        const float *scores[3];
        for (int task = 0; task < 3; task++) {
            clr_learn_task(learner, task);
            scores[task] = test_scores(learner, task);
        }
        for (int task = 0; task < 2; task++)
            assert_memory_equal(test_scores(learner, task), scores[task], sizeof(float[20][2]));
        assert_true(mean_accuracy(learner) > 0.95);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_task_keeps_the_largest_free_weights),
        TEST(retrain_is_the_share_of_steps_after_the_pruning),
        TEST(earlier_tasks_keep_their_bits_under_momentum_and_decay),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
