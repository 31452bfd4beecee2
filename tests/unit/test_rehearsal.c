/* Strategies that train on stored examples, or are constrained by them. */
#include "base/random.h"
#include "support/support.h"

/* With zero logits, the biases' gradient is 1/3 less each class's share of the examples so far. */
static void cumulative_trains_on_all_examples_so_far(clr_context *context)
{
    clr_learner *learner =
        frozen_linear(context, "tasks: 4", "cumulative",
                      tiny_dataset(context, 7, (int[]){0, 1, 1, 2, 2, 2, 3}, (float[7]){0}), (float[8]){0});
    for (int task = 0; task < 3; task++)
        clr_learn_task(learner, task);
    assert_used(8, (float[]){0, 0, 0, 0, 1 / 6.0F, 0, -1 / 6.0F, 0});
}

/* The memory's gradient is r = (0, 0, -1/2, 1/2), so v = max(margin, -g.r / 0.501). */
static void gem_corrects_only_a_conflicting_gradient_by_at_least_the_margin(clr_context *context)
{
    static const struct {
        float bias, v;
    } cases[] = {{-1, 0}, {0, 0}, {0.1F, 0.5F}, {1, 1 / 0.501F}};
    for (int i = 0; i < CLR_COUNT(cases); i++) {
        clr_learner *learner = frozen_linear(context, "tasks: 2", "gem",
                                             tiny_dataset(context, 2, (int[]){0, 1}, NULL), (float[4]){0});
        clr_learn_task(learner, 0);
        float bias = cases[i].bias, corrected = bias - cases[i].v / 2;
        probe.planted = (const float[]){1, 0, bias, -bias};
        clr_learn_task(learner, 1);
        assert_used(4, (float[]){1, 0, corrected, -corrected});
    }
}

enum { MOST_MEMORIES = 5, WEIGHTS = 2 * (MOST_MEMORIES + 1) };

typedef struct {
    int memories;
    float rows[MOST_MEMORIES][WEIGHTS], gradient[WEIGHTS];
    double margin;
} program;

static double dot(const float *x, const float *y)
{
    double sum = 0;
    for (int i = 0; i < WEIGHTS; i++)
        sum += (double)x[i] * y[i];
    return sum;
}

/* Solves with the v in `held` at the margin and the others' slopes zero, by Gauss-Jordan elimination. That is
 * the minimum if the others are above the margin and no held one's slope is negative. */
static bool is_minimum(const program *p, int held, double *v)
{
    int n = p->memories;
    double m[MOST_MEMORIES][MOST_MEMORIES + 1] = {{0}};
    for (int i = 0; i < n; i++) {
        for (int j = 0; j < n; j++)
            m[i][j] = held >> i & 1 ? i == j : dot(p->rows[i], p->rows[j]) + 0.001 * (i == j);
        m[i][n] = held >> i & 1 ? p->margin : -dot(p->rows[i], p->gradient);
    }
    for (int k = 0; k < n; k++)
        for (int i = 0; i < n; i++)
            for (int j = n; i != k && j >= k; j--)
                m[i][j] -= m[i][k] / m[k][k] * m[k][j];
    for (int i = 0; i < n; i++)
        v[i] = m[i][n] / m[i][i];
    for (int i = 0; i < n; i++) {
        double slope = dot(p->rows[i], p->gradient) + 0.001 * v[i];
        for (int j = 0; j < n; j++)
            slope += dot(p->rows[i], p->rows[j]) * v[j];
        if (held >> i & 1 ? slope < 0 : v[i] < p->margin)
            return false;
    }
    return true;
}

/* Task t has one example, at x[t], and its own class. The last task's gradient is p's. */
static void assert_gem_solves(clr_context *context, program p, const float *x)
{
    static const float zeros[WEIGHTS];
    int tasks = p.memories + 1, held = 0;
    clr_learner *learner = frozen_linear(context, clr_format(context, "tasks: %d", tasks),
                                         clr_format(context, "{name: gem, margin: %g}", p.margin),
                                         tiny_dataset(context, tasks, (int[]){0, 1, 2, 3, 4, 5}, x), zeros);
    probe.planted = p.gradient;
    learn_all_tasks(learner);
    bool conflict = false;
    for (int i = 0; i < p.memories; i++) {
        plain_cross_entropy((plain_head){zeros, tasks, tasks, 1}, x[i], i, 1, p.rows[i]);
        conflict |= dot(p.rows[i], p.gradient) < 0;
    }
    double v[MOST_MEMORIES] = {0};
    while (conflict && !is_minimum(&p, held, v))
        assert_true(++held < 1 << p.memories);
    for (int i = 0; i < p.memories; i++)
        for (int w = 0; w < WEIGHTS; w++)
            p.gradient[w] += (float)(v[i] * p.rows[i][w]);
    assert_all_near(probe.used, p.gradient, 2 * tasks, 1e-4);
}

static void gem_solves_the_quadratic_program_of_several_memories(clr_context *context)
{
    clr_random random = clr_random_stream(0, "programs", 0);
    for (int trial = 0; trial < 40; trial++) {
        program p = {.memories = 2 + trial % 4, .margin = trial < 20 ? 0.5 : 0};
        float x[MOST_MEMORIES + 1] = {0};
        for (int i = 0; i < p.memories; i++)
            x[i] = (float)clr_random_normal(&random);
        for (int w = 0; w < 2 * (p.memories + 1); w++)
            p.gradient[w] = (float)(3 * clr_random_normal(&random));
        assert_gem_solves(context, p, x);
    }
}

/* The memories' gradients are (-1/2, 1/2, 0, 0) on their own heads, and g conflicts with the first alone. */
static void gem_sends_each_memory_through_its_own_head(clr_context *context)
{
    clr_learner *learner = frozen_linear(
        context, "tasks: 3, setting: task", "gem",
        tiny_dataset(context, 6, (int[]){0, 1, 2, 3, 4, 5}, (float[]){1, -1, 1, -1, 1, -1}), (float[12]){0});
    probe.planted = (const float[12]){1, -1, [8] = 1};
    learn_all_tasks(learner);
    float left = 1 - 0.5F / 0.501F;
    assert_used(12, (float[12]){left, -left, 0, 0, -0.25F, 0.25F, 0, 0, 1});
}

/* With zero logits the new examples share a softmax of two classes, and the stored one has all three. */
static void er_ace_restricts_only_the_new_datas_softmax(clr_context *context)
{
    clr_learner *learner =
        frozen_linear(context, "classes: [1, 2]", "er_ace",
                      tiny_dataset(context, 5, (int[]){0, 1, 2, 2, 2}, (float[5]){0}), (float[6]){0});
    learn_all_tasks(learner);
    assert_near(last_metric(learner, "loss"), log(2) + log(3), 1e-6);
    assert_used(6, (float[]){0, 0, 0, -2 / 3.0F, 1 / 3.0F + 0.25F, 1 / 3.0F - 0.25F});
}

/* A step on (x = 1, class 1) lowers the margin of class 0 in proportion to x + 1. So the stored loss rises
 * most at x = 2, though it is highest at x = -3. */
static void mir_replays_what_the_step_hurts_most_and_steps_from_the_real_weights(clr_context *context)
{
    static const float weights[] = {0.25F, 0, 0, 0}, x[] = {-3, 2, 0, 1};
    clr_learner *learner =
        probed_linear(context, "optimizer: {lr: 0.5}, scenario: {tasks: 2}", "{name: mir, batch: 1}",
                      tiny_dataset(context, 4, (int[]){0, 0, 0, 1}, x), weights);
    learn_all_tasks(learner); /* a softmax of one class moves nothing */
    float expected[] = {0.25F, 0, 0, 0};
    plain_cross_entropy((plain_head){weights, 2, 2, 1}, 1, 1, -0.5, expected);
    plain_cross_entropy((plain_head){weights, 2, 2, 1}, 2, 0, -0.5, expected);
    assert_all_near(values_of(learner->weights), expected, 4, 1e-6);
}

static void mir_replays_earlier_tasks_only(clr_context *context)
{
    clr_learner *learner =
        probed_linear(context, "scenario: {tasks: 2}, train: {batch: 1}", "{name: mir, candidates: 9}",
                      tiny_dataset(context, 6, (int[]){0, 0, 1, 1, 1, 1}, NULL), (float[4]){0});
    assert_int_equal(clr_learn_task(learner, 0).replayed, 0);
    assert_int_equal(clr_learn_task(learner, 1).replayed, 4 * 2);
}

/* A plain example is a candidate once; one with logits, in every pass. */
static void step_buffers_take_later_passes_only_with_columns(clr_context *context)
{
    static const struct {
        const char *strategy;
        int count;
    } cases[] = {{"der", 3 * 5},
                 {"{name: derpp, buffer: {size: 11}}", 11},
                 {"{name: der, buffer: {passes: first}}", 3},
                 {"er_ace", 3},
                 {"{name: er_ace, buffer: {passes: all}}", 3 * 5}};
    for (int i = 0; i < CLR_COUNT(cases); i++) {
        clr_learner *learner =
            probed_linear(context, "scenario: {tasks: 1}, train: {epochs: 5}", cases[i].strategy,
                          tiny_dataset(context, 3, (int[]){0, 1, 1}, NULL), (float[4]){0});
        clr_learn_task(learner, 0);
        assert_int_equal(learner->stack.buffers[0]->count, cases[i].count);
    }
}

/* 2,000 activations an example and 2^24 in a piece: the 10,000 examples pass in two. */
static void a_large_batchs_gradient_is_that_of_its_mean(clr_context *context)
{
    clr_learner *learner = new_learner(
        context,
        (learner_recipe){.yaml = "dataset: {name: synthetic, classes: 2, shape: [2], train: 10001}, model: "
                                 "{hidden: [2000]}, scenario: {tasks: 1}, train: {steps: 1}"});
    clr_learn_task(learner, 0);
    const clr_batch *all = clr_task_examples(&learner->task);
    assert_true(clr_gradient_rows(learner->network, 1) < all->rows);
    const float *whole = values_of(
        clr_gradient(clr_cross_entropy(clr_probe_logits(&learner->task, all), all), learner->weights));
    assert_all_near(values_of(clr_batch_gradient(&learner->task, all)), whole, clr_size(learner->weights),
                    1e-4);
}

/* The buffer holds one example of each class. Neither the weights nor the momentum of task 1 remain. */
static void gdumb_trains_a_fresh_model_on_a_balanced_buffer(clr_context *context)
{
    static const float x[] = {1, -2, -2, -2, 3, 3};
    clr_learner *learner = new_learner(
        context, (learner_recipe){
                     .yaml = "model: {hidden: []}, optimizer: {lr: 0.5, momentum: 0.9}, scenario: {tasks: "
                             "2}, train: {epochs: 9}, strategy: {name: gdumb, epochs: 1, buffer: {size: 3}}",
                     .data = tiny_dataset(context, 6, (int[]){0, 1, 1, 1, 2, 2}, x)});
    plain_head initial = {values_of(learner->weights), 3, 3, 1};
    float expected[6];
    memcpy(expected, initial.weights, sizeof expected);
    learn_all_tasks(learner);
    for (int c = 0; c < 3; c++)
        plain_cross_entropy(initial, x[2 * c], c, -0.5 / 3, expected);
    assert_all_near(values_of(learner->weights), expected, 6, 1e-6);
}

static void a_start_buffer_holds_the_task_before_its_first_step(clr_context *context)
{
    clr_learner *learner = probed_linear(
        context, "scenario: {tasks: 2}, train: {epochs: 2}", "{name: replay, buffer: {update: start}}",
        tiny_dataset(context, 5, (int[]){0, 0, 0, 1, 1}, NULL), (float[4]){0});
    for (int task = 0; task < 2; task++) {
        int stored = task ? 5 : 3;
        assert_int_equal(clr_learn_task(learner, task).replayed, 2 * stored);
        assert_int_equal(learner->stack.buffers[0]->count, stored);
        assert_int_equal(learner->stack.buffers[0]->updates, 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(cumulative_trains_on_all_examples_so_far),
        TEST(gem_corrects_only_a_conflicting_gradient_by_at_least_the_margin),
        TEST(gem_solves_the_quadratic_program_of_several_memories),
        TEST(gem_sends_each_memory_through_its_own_head),
        TEST(er_ace_restricts_only_the_new_datas_softmax),
        TEST(mir_replays_what_the_step_hurts_most_and_steps_from_the_real_weights),
        TEST(mir_replays_earlier_tasks_only),
        TEST(step_buffers_take_later_passes_only_with_columns),
        TEST(a_large_batchs_gradient_is_that_of_its_mean),
        TEST(gdumb_trains_a_fresh_model_on_a_balanced_buffer),
        TEST(a_start_buffer_holds_the_task_before_its_first_step),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
