/* La-MAML against plain arithmetic. */
#include "support/support.h"

enum { COUNT = 4 }; /* two weights and two biases */

static const float inputs[] = {1.5F, -2}, start[COUNT] = {0.3F, 0.8F, -0.2F, 0.1F};

typedef struct {
    double rate, lr, clip;
    float weights[COUNT], rates[COUNT];
    double loss;
} plain_maml;

static void limit_norm(float *values, double limit)
{
    double squares = 0;
    for (int i = 0; i < COUNT; i++)
        squares += (double)values[i] * values[i];
    for (int i = 0; i < COUNT; i++)
        values[i] *= (float)fmin(1, limit / sqrt(squares));
}

/* Example i has the label i. The inner steps take them one at a time, starting with `first`. */
static void plain_glance(plain_maml *m, int first)
{
    float ahead[COUNT], sum[COUNT] = {0}, for_weights[COUNT] = {0}, for_rates[COUNT] = {0};
    memcpy(ahead, m->weights, sizeof ahead);
    plain_head head = {ahead, 2, 2, 1};
    for (int k = 0; k < 2; k++) {
        float inner[COUNT] = {0}, outer[COUNT] = {0};
        plain_cross_entropy(head, inputs[first ^ k], first ^ k, 1, inner);
        for (int i = 0; i < COUNT; i++) {
            sum[i] += (float)fmax(-m->clip, fmin(m->clip, inner[i]));
            ahead[i] = m->weights[i] - m->rates[i] * sum[i];
        }
        for (int label = 0; label < 2; label++)
            m->loss += plain_cross_entropy(head, inputs[label], label, 0.25, outer) / 2;
        for (int i = 0; i < COUNT; i++)
            for_weights[i] += outer[i], for_rates[i] -= outer[i] * sum[i];
    }
    limit_norm(for_weights, m->clip);
    limit_norm(for_rates, m->clip);
    for (int i = 0; i < COUNT; i++) {
        m->rates[i] -= (float)m->lr * for_rates[i];
        m->weights[i] -= fmaxf(m->rates[i], 0) * for_weights[i];
    }
}

static clr_learner *linear(clr_context *context, const char *settings)
{
    const char *yaml =
        clr_format(context, "model: {hidden: []}, scenario: {tasks: 1}, train: {batch: 2}, %s", settings);
    clr_learner *learner = new_learner(
        context, (learner_recipe){.yaml = yaml, .data = tiny_dataset(context, 2, (int[]){0, 1}, inputs)});
    set_values(learner->weights, start);
    return learner;
}

static void rates_move_first_and_weights_then_move_at_them(clr_context *context)
{
    plain_maml cases[] = {{.rate = 0.1, .lr = 0.1, .clip = 100},
                          {.rate = 0.3, .lr = 2, .clip = 0.4},
                          {.rate = 0.05, .lr = 0, .clip = 2}};
    for (plain_maml *m = cases; m < cases + CLR_COUNT(cases); m++) {
        clr_learner *learner =
            linear(context, clr_format(context,
                                       "optimizer: {lr: %g}, strategy: {name: la_maml, glances: 2, rate: %g, "
                                       "clip: %g, optimizer: {lr: %g}}",
                                       m->rate, m->rate, m->clip, m->lr));
        clr_learn_task(learner, 0);
        int first = clr_batch_shuffled(clr_task_examples(&learner->task), 0)->examples[0].index;
        for (int i = 0; i < COUNT; i++)
            m->weights[i] = start[i], m->rates[i] = (float)m->rate;
        plain_glance(m, first);
        plain_glance(m, first);
        assert_all_near(values_of(learner->weights), m->weights, COUNT, 1e-5);
        assert_near(last_metric(learner, "loss"), m->loss, 1e-5);
    }
}

static void a_weight_whose_rate_is_negative_stands_still(clr_context *context)
{
    clr_learner *learner = linear(context, "optimizer: adamw, strategy: {name: la_maml, optimizer: {lr: 0}}");
    set_values(learner->own[0].weights, (float[]){-0.5F, 0, 0, 0});
    clr_learn_task(learner, 0);
    assert_near(values_of(learner->weights)[0], start[0], 0);
    assert_near(values_of(learner->weights)[1], start[1] - 0.001, 2e-5);
}

static void learn(void *learner)
{
    learn_all_tasks(learner);
}

static void a_loss_that_is_not_finite_ends_the_run(clr_context *context)
{
    clr_learner *learner = linear(context, "strategy: la_maml");
    set_values(learner->weights, (float[]){NAN, 0, 0, 0});
    assert_fails_with(context, learn, learner, "the loss is not a number");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(rates_move_first_and_weights_then_move_at_them),
        TEST(a_weight_whose_rate_is_negative_stands_still),
        TEST(a_loss_that_is_not_finite_ends_the_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
