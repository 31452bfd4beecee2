/* Strategies that use no gradients. */
#include "support/support.h"

static clr_learner *learn_two_tasks(clr_context *context, const char *settings, const clr_dataset *data)
{
    const char *yaml = clr_format(context, "scenario: {tasks: 3, outputs: all}, %s", settings);
    clr_learner *learner = new_learner(context, (learner_recipe){.yaml = yaml, .data = data, .threads = 1});
    clr_learn_task(learner, 0);
    clr_learn_task(learner, 1);
    return learner;
}

/* Two classes with the means (0, 0) and (2, 1) and the covariance [1, 1/2; 1/2, 1/2], and a third that is not
 * learnt. The second's score less the first's must be (x - (1, 1/2)) . direction, wherever the origin is. */
static void assert_boundary(clr_context *context, const char *strategy, const double *direction)
{
    static const float points[9][2] = {{1, 1}, {-1, -1}, {1, 0}, {-1, 0}, {3, 2},
                                       {1, 0}, {3, 1},   {1, 1}, {9, 9}};
    static const char *const trainings[] = {"batch: 128", "batch: 3", "batch: 1, epochs: 50"};
    for (int i = 0; i < 2 * CLR_COUNT(trainings); i++) {
        float values[18];
        for (int v = 0; v < 18; v++)
            values[v] = points[v / 2][v % 2] + (i % 2 ? 1000001.0F : 0);
        clr_learner *learner = learn_two_tasks(
            context, clr_format(context, "train: {%s}, strategy: %s", trainings[i / 2], strategy),
            tiny_table(context, 9, 2, (int[]){0, 0, 0, 0, 1, 1, 1, 1, 2}, values));
        for (int e = 0; e < 8; e++) {
            const float *scores = test_scores(learner, e / 4) + 3 * (e % 4);
            assert_near(scores[1] - scores[0],
                        (points[e][0] - 1) * direction[0] + (points[e][1] - 0.5) * direction[1], 1e-4);
        }
        assert_int_equal(clr_evaluate(learner, 2).correct, 0);
    }
}

static void ncm_splits_along_the_difference_of_the_means(clr_context *context)
{
    assert_boundary(context, "ncm", (double[]){2, 1});
}

/* The shrunk covariance is [1, 1/4; 1/4, 3/4], and its inverse takes (2, 1) to (20, 8) / 11. */
static void slda_turns_that_by_the_shrunk_covariance(clr_context *context)
{
    assert_boundary(context, "{name: slda, shrinkage: 0.5}", (double[]){20 / 11.0, 8 / 11.0});
}

/* The one feature is relu(2 x - 1), so the means are 1/2 and 5, and the scores differ by 4.5 (f - 2.75). */
static void features_come_from_the_model_which_does_not_move(clr_context *context)
{
    static const float weights[] = {2, -1, 1, 1, 1, 1};
    clr_learner *learner = new_learner(
        context, (learner_recipe){.yaml = "model: {hidden: [1], dropout: 0.5}, scenario: {tasks: 2}, "
                                          "strategy: {name: ncm, use: features}",
                                  .data = tiny_dataset(context, 3, (int[]){0, 0, 1}, (float[]){0, 1, 3})});
    set_values(learner->weights, weights);
    learn_all_tasks(learner);
    assert_near(test_scores(learner, 1)[1] - test_scores(learner, 1)[0], 4.5 * 2.25, 1e-5);
    assert_all_near(values_of(learner->weights), weights, 6, 0);
}

/* Positive inputs project to x u for one vector u, so whatever u is, a class scores x (its inputs' sum) /
 * (the sum of all squares (1 + ridge / width)). That is x (3, 4) / (21 * 1.25). A negative input projects to
 * a vector at right angles to u. */
static void ranpac_regresses_on_a_rectified_projection(clr_context *context)
{
    clr_learner *learner =
        learn_two_tasks(context, "train: {batch: 1}, strategy: {name: ranpac, width: 16, ridge: 4}",
                        tiny_dataset(context, 5, (int[]){0, 0, 1, 2, 2}, (float[]){1, 2, 4, 7, -7}));
    assert_all_near(test_scores(learner, 2), ((float[]){0.8F, 3.2F / 3, 0, 0, 0, 0}), 6, 1e-5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(ncm_splits_along_the_difference_of_the_means),
        TEST(slda_turns_that_by_the_shrunk_covariance),
        TEST(features_come_from_the_model_which_does_not_move),
        TEST(ranpac_regresses_on_a_rectified_projection),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
