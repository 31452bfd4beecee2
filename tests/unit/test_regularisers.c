/* Penalties on the weights, and the importances behind them. */
#include "support/support.h"

static const float zeros[8];

static const float *fisher_of(clr_learner *learner, int kind)
{
    return values_of(clr_fisher(&learner->task, clr_task_examples(&learner->task), (clr_fisher_kind)kind));
}

/* Either label's gradient is 1/2 or -1/2 on every weight. The batch's mean gradient is 0. */
static void the_fisher_squares_single_examples_at_any_batch_size(clr_context *context)
{
    clr_dataset *data = tiny_dataset(context, 2, (int[]){0, 1}, (float[]){1, 1});
    for (int batch = 1; batch <= 3; batch++) {
        const char *settings = clr_format(
            context, "optimizer: {lr: 0}, scenario: {tasks: 1}, train: {batch: %d}, evaluate: {batch: %d}",
            batch, batch);
        clr_learner *learner = probed_linear(context, settings, "naive", data, zeros);
        clr_learn_task(learner, 0);
        for (int kind = CLR_FISHER_EXACT; kind <= CLR_FISHER_EMPIRICAL; kind++)
            assert_all_near(fisher_of(learner, kind), ((float[]){0.25F, 0.25F, 0.25F, 0.25F}), 4, 1e-6);
    }
}

/* With p = (3/4, 1/4), a bias's squared gradient is 1/16 under the label 0 and 9/16 under the label 1. The
 * labels are half and half, x is 2, and the third class is not yet seen. */
static void each_kind_of_fisher_takes_its_own_labels(clr_context *context)
{
    enum { COUNT = 2001 };
    static const float sixteenths[] = {3, 3, 1, 5};
    int classes[COUNT];
    float values[COUNT];
    for (int i = 0; i < COUNT; i++) {
        classes[i] = i ? i % 2 : 2;
        values[i] = 2;
    }
    clr_learner *learner =
        frozen_linear(context, "tasks: 2", "naive", tiny_dataset(context, COUNT, classes, values),
                      (float[]){0, 0, 0, logf(3), 0, 5});
    clr_learn_task(learner, 0);
    for (int kind = CLR_FISHER_EXACT; kind <= CLR_FISHER_EMPIRICAL; kind++) {
        float f = sixteenths[kind] / 16;
        /* 0.06 is three standard errors of the drawn labels' mean. */
        assert_all_near(fisher_of(learner, kind), ((float[]){4 * f, 4 * f, 0, f, f, 0}), 6,
                        kind == CLR_FISHER_SAMPLED ? 0.06 : 1e-4);
    }
}

static clr_tensor *losses_of(clr_learner *learner, const clr_batch *batch)
{
    return clr_example_losses(clr_probe_logits(&learner->task, batch), batch);
}

static void compare_example_gradients(clr_context *context, const char *dataset, clr_gradient_size size)
{
    const char *yaml = clr_format(context,
                                  "dataset: {name: synthetic, classes: 7, train: 21, %s}, model: {hidden: "
                                  "[9, 6], dropout: 0.5}, scenario: {tasks: 3, setting: task}",
                                  dataset);
    clr_learner *learner = new_learner(context, (learner_recipe){.yaml = yaml, .threads = 1});
    learn_all_tasks(learner);
    const clr_batch *batch = clr_batch_shuffled(clr_examples_so_far(&learner->task), 0);
    int count = clr_size(learner->weights);
    float *expected = CLR_NEW(context, float, count);
    for (int row = 0; row < batch->rows; row++) {
        const float *own =
            values_of(clr_gradient(losses_of(learner, clr_batch_slice(batch, row, 1)), learner->weights));
        for (int i = 0; i < count; i++)
            expected[i] += size == CLR_SQUARED ? own[i] * own[i] : fabsf(own[i]);
    }
    assert_all_near(values_of(clr_example_gradients(losses_of(learner, batch), learner->weights, size)),
                    expected, count, 1e-5);
}

static void example_gradients_agree_with_a_loop_over_examples(clr_context *context)
{
    static const char *const datasets[] = {"shape: [5]", "shape: [8, 8, 1], pad: 4",
                                           "shape: [8, 8, 1], pad: 4, standardize: true"};
    for (int i = 0; i < CLR_COUNT(datasets); i++) {
        compare_example_gradients(context, datasets[i], CLR_SQUARED);
        compare_example_gradients(context, datasets[i], CLR_ABSOLUTE);
    }
}

/* Four tasks on one head of two outputs. Example i has x = inputs[i], the output i % 2 and the task i / 2. */
#define FOUR_DOMAINS "tasks: 4, setting: domain"
static const float inputs[] = {1, -2, 0.5F, 3, -1, 1.5F, 2, 1};

static clr_dataset *four_domains(clr_context *context)
{
    return tiny_dataset(context, 8, (int[]){0, 1, 2, 3, 4, 5, 6, 7}, inputs);
}

/* The square of what weight i multiplies. */
static double squared_input(double x, int i)
{
    return i < 2 ? x * x : 1;
}

/* The gradient is lambda sum_t gamma^age F_t (w - anchor_t), and an example's exact F is p (1 - p) x^2. */
static void ewc_pulls_as_the_sum_of_every_tasks_penalty(clr_context *context)
{
    static const float weights[][4] = {
        {1, 0, 0, 0.5F}, {-0.5F, 0.25F, 1, 0}, {0, 1, -1, 2}, {2, -1, 0.5F, 1}};
    for (int variant = 0; variant < 4; variant++) {
        bool online = variant % 2;
        double gamma = variant / 2 ? 0.5 : 1;
        const char *ewc = clr_format(context, "{name: ewc, lambda: 3, online: %s, gamma: %g}",
                                     online ? "true" : "false", gamma);
        clr_learner *learner = frozen_linear(context, FOUR_DOMAINS, ewc, four_domains(context), zeros);
        probe.planted = zeros;
        for (int task = 0; task < 4; task++) {
            set_values(learner->weights, weights[task]);
            clr_learn_task(learner, task);
        }
        float expected[4] = {0};
        for (int e = 0; e < 6; e++) {
            int task = e / 2;
            double p = plain_probability((plain_head){weights[task], 2, 2, 1}, inputs[e], 0);
            for (int i = 0; i < 4; i++)
                expected[i] += (float)(3 * pow(gamma, 2 - task) * p * (1 - p) * squared_input(inputs[e], i) /
                                       2 * (weights[3][i] - weights[online ? 2 : task][i]));
        }
        assert_used(4, expected);
    }
}

/* Each task is two steps at the rate 1/2 with g = (1, -2), so its second gradient is g + 2 Omega (-g / 2).
 * Task 1: omega = g^2 and the change is -g, so Omega = (1/2, 4/5).
 * Task 2: the second gradient is (0.5, -0.4); omega = (0.625, 2.08) and the change is (-0.75, 1.2). The
 * second Omega is then 1.65, and is cut to the 1 at which a step reaches the anchor. */
static void si_weighs_by_the_path_integral_with_the_penalty_in_it(clr_context *context)
{
    clr_learner *learner =
        probed_linear(context, "optimizer: {lr: 0.5}, train: {steps: 2}, scenario: {" FOUR_DOMAINS "}",
                      "{name: si, c: 1, xi: 1}", four_domains(context), zeros);
    probe.planted = (const float[]){1, -2, 0, 0};
    clr_learn_task(learner, 0);
    clr_learn_task(learner, 1);
    assert_used(4, (float[]){0.5F, -0.4F, 0, 0});
    clr_learn_task(learner, 2);
    assert_used(4, (float[]){1 - 0.5F - 0.625F / 1.5625F, 0, 0, 0});
}

/* Task 1 gives Omega = 3.4 and leaves a velocity. With it, task 2's two steps go on against their gradient,
 * and add -8.6. A negative sum would push the weight away from its anchor in task 3. */
static void si_keeps_no_negative_importance(clr_context *context)
{
    clr_learner *learner = probed_linear(
        context, "optimizer: {lr: 0.1, momentum: 0.9}, train: {steps: 2}, scenario: {" FOUR_DOMAINS "}",
        "{name: si, c: 0.001, xi: 1e-9}", four_domains(context), zeros);
    static const float gradients[][4] = {{1}, {-0.8F}, {0}};
    for (int task = 0; task < 3; task++) {
        probe.planted = gradients[task];
        clr_learn_task(learner, task);
    }
    assert_true(probe.used[0] == 0);
}

/* However steep the penalties, and however many, they take a weight to its anchor and no further. */
static void penalties_never_overshoot(clr_context *context)
{
    static const char *const stacks[] = {"{name: ewc, lambda: 1e9}",
                                         "{name: mas, lambda: 1e9}, {name: ewc, lambda: 1e9}"};
    static const float anchor[] = {1, -1, 0.5F, 2};
    for (int i = 0; i < CLR_COUNT(stacks); i++) {
        const char *yaml = clr_format(context,
                                      "model: {hidden: []}, optimizer: {lr: 0.25}, scenario: {" FOUR_DOMAINS
                                      "}, strategy: [%s]",
                                      stacks[i]);
        clr_learner *learner =
            new_learner(context, (learner_recipe){.yaml = yaml, .data = four_domains(context)});
        set_values(learner->weights, anchor);
        clr_learn_task(learner, 0);
        const float *learnt = values_of(learner->weights);
        set_values(learner->weights, (float[]){1000, 1000, -1000, -1000});
        clr_learn_task(learner, 1);
        assert_all_near(values_of(learner->weights), learnt, 4, 0.5); /* the task's own step is shorter */
    }
}

/* At x = 1 and -2 the outputs are (1, 0) and (-2, 3). The gradients 2 z x and 2 z are (2, 0, 2, 0) and (8,
 * -12, -4, 6), so each task adds (5, 6, 3, 3) to Omega. */
static void mas_weighs_by_the_absolute_gradient_of_the_outputs_norm(clr_context *context)
{
    enum { COUNT = 900 };
    int classes[COUNT];
    float values[COUNT];
    for (int i = 0; i < COUNT; i++) {
        classes[i] = i % 6;
        values[i] = i % 2 ? -2 : 1;
    }
    clr_learner *learner =
        frozen_linear(context, "tasks: 3, setting: domain", "{name: mas, lambda: 0.05}",
                      tiny_dataset(context, COUNT, classes, values), (float[]){1, -1, 0, 1});
    probe.planted = zeros;
    clr_learn_task(learner, 0);
    clr_learn_task(learner, 1);
    set_values(learner->weights, (float[]){2, 0, -1, 3}); /* a move of (1, 1, -1, 2) */
    clr_learn_task(learner, 2);
    assert_used(4, (float[]){1, 1.2F, -0.6F, 1.2F});
}

/* RWalk at the rate 0.1, with alpha 0.75 and epsilon 0.01. At lambda 8 some steps go uphill, and some
 * penalties are cut. */
typedef struct {
    float weights[4], used[4];
    double fisher[4], task_score[4], score[4], importance[4], anchor[4];
} plain_walk;

static void walk_interval(plain_walk *w, int task, int steps, const float *gradient, double alpha)
{
    double fisher[4] = {0}, change[4] = {0};
    for (int step = 0; step < steps; step++) {
        for (int e = 2 * task; e < 2 * task + 2; e++) {
            double miss = 1 - plain_probability((plain_head){w->weights, 2, 2, 1}, inputs[e], e % 2);
            for (int i = 0; i < 4; i++)
                fisher[i] += miss * miss * squared_input(inputs[e], i) / 2 / steps;
        }
        for (int i = 0; i < 4; i++) {
            w->used[i] =
                (float)(gradient[i] + fmin(2 * 8 * w->importance[i], 10) * (w->weights[i] - w->anchor[i]));
            w->weights[i] -= 0.1F * w->used[i];
            change[i] -= 0.1 * w->used[i];
        }
    }
    for (int i = 0; i < 4; i++) {
        w->fisher[i] = alpha * fisher[i] + (1 - alpha) * w->fisher[i];
        w->task_score[i] +=
            fmax(0, -gradient[i] * change[i] / (w->fisher[i] * change[i] * change[i] / 2 + 0.01));
    }
}

static double largest(const double *x)
{
    return fmax(fmax(x[0], x[1]), fmax(x[2], x[3]));
}

static void rwalk_weighs_by_a_running_fisher_and_an_averaged_score(clr_context *context)
{
    static const float gradients[][4] = {{1, -2, 0.5F, 0}, {-1, 0.5F, 2, 1}, {1, 1, -1, 2}};
    clr_learner *learner = probed_linear(
        context, "optimizer: {lr: 0.1}, train: {steps: 3}, scenario: {" FOUR_DOMAINS "}",
        "{name: rwalk, lambda: 8, alpha: 0.75, interval: 2, epsilon: 0.01}", four_domains(context), zeros);
    plain_walk w = {0};
    for (int task = 0; task < 3; task++) {
        probe.planted = gradients[task];
        clr_learn_task(learner, task);
        walk_interval(&w, task, 2, gradients[task], task ? 0.75 : 1);
        walk_interval(&w, task, 1, gradients[task], 0.75 / 2); /* half an interval */
        assert_used(4, w.used);
        for (int i = 0; i < 4; i++) {
            w.score[i] = task ? (w.score[i] + w.task_score[i]) / 2 : w.task_score[i];
            w.task_score[i] = 0;
            w.anchor[i] = w.weights[i];
        }
        for (int i = 0; i < 4; i++)
            w.importance[i] = w.fisher[i] / largest(w.fisher) + w.score[i] / largest(w.score);
    }
}

/* Task 1 leaves F = 1/4 at zero weights. Task 2 takes the mean over its own two examples and the two stored.
 */
static void replay_stacked_with_ewc_does_both(clr_context *context)
{
    static const float weights[] = {1, 0, 0, -2}, x[] = {1, -1, 2, 3};
    clr_learner *learner =
        frozen_linear(context, "tasks: 2, setting: domain", "replay, {name: ewc, lambda: 4}",
                      tiny_dataset(context, 4, (int[]){0, 1, 2, 3}, x), zeros);
    clr_learn_task(learner, 0);
    set_values(learner->weights, weights);
    assert_int_equal(clr_learn_task(learner, 1).replayed, 2);
    float expected[] = {1, 0, 0, -2}; /* lambda F (w - 0) */
    for (int e = 0; e < 4; e++)
        plain_cross_entropy((plain_head){weights, 2, 2, 1}, x[e], e % 2, 0.25, expected);
    assert_used(4, expected);
}

static clr_hash weights_after(clr_context *context, const char *settings, const char *strategy)
{
    clr_context *scope = clr_context_child(context);
    const char *yaml = clr_format(scope,
                                  "dataset: {name: synthetic, classes: 6, shape: [5], train: 60}, train: "
                                  "{batch: 8}, %s, strategy: {name: %s}",
                                  settings, strategy);
    clr_learner *learner = new_learner(scope, (learner_recipe){.yaml = yaml, .threads = 1});
    learn_all_tasks(learner);
    clr_hash hash = clr_weights_hash(learner);
    clr_context_free(scope);
    return hash;
}

static void strength_zero_is_naive_bit_for_bit_and_any_other_is_not(clr_context *context)
{
    static const char *const settings[] = {
        "model: {hidden: [8]}, scenario: {tasks: 3, outputs: all}",
        "model: {hidden: [8], dropout: 0.2}, optimizer: adam, scenario: {name: permuted, tasks: 3}",
        "model: {hidden: [8, 8], dropout: 0.2}, optimizer: adamw, scenario: {tasks: 3, setting: task}",
    };
    static const char *const strengths[] = {"ewc, lambda",
                                            "ewc, fisher: sampled, examples: 9, lambda",
                                            "ewc, online: true, gamma: 0.9, lambda",
                                            "si, c",
                                            "mas, lambda",
                                            "rwalk, lambda",
                                            "lwf, alpha",
                                            "der, alpha",
                                            "derpp, alpha: 0, beta",
                                            "derpp, beta: 0, alpha"};
    for (int s = 0; s < CLR_COUNT(settings); s++) {
        clr_hash naive = weights_after(context, settings[s], "naive");
        for (int i = 0; i < 2 * CLR_COUNT(strengths); i++) {
            const char *strategy = clr_format(context, "%s: %d", strengths[i / 2], i % 2);
            if ((strcmp(weights_after(context, settings[s], strategy).hex, naive.hex) != 0) != i % 2)
                fail_msg("%s, with %s", strategy, settings[s]);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_fisher_squares_single_examples_at_any_batch_size),
        TEST(each_kind_of_fisher_takes_its_own_labels),
        TEST(example_gradients_agree_with_a_loop_over_examples),
        TEST(ewc_pulls_as_the_sum_of_every_tasks_penalty),
        TEST(si_weighs_by_the_path_integral_with_the_penalty_in_it),
        TEST(si_keeps_no_negative_importance),
        TEST(penalties_never_overshoot),
        TEST(mas_weighs_by_the_absolute_gradient_of_the_outputs_norm),
        TEST(rwalk_weighs_by_a_running_fisher_and_an_averaged_score),
        TEST(replay_stacked_with_ewc_does_both),
        TEST(strength_zero_is_naive_bit_for_bit_and_any_other_is_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
