/* PODNet against plain arithmetic. */
#include "support/support.h"

enum { EXAMPLES = 6, PIXELS = 4, WIDTH = 2 * PIXELS, PROXIES = 2 };

/* One image for each class, of 2 x 2 pixels with two channels. */
static const float images[EXAMPLES][WIDTH] = {{1, 2, 0, -1, 3, 1, -2, 1}, {2, -1, 1, 1, 0, 2, 1, -3},
                                              {-1, 1, 2, 2, 1, 0, 1, 1},  {0, 3, -1, 2, 2, -2, 1, 0},
                                              {3, 1, 1, -2, -1, 1, 0, 2}, {1, 1, -3, 1, 2, 2, -1, -1}};

/* The body multiplies each channel by a gain. Nothing learns. */
static clr_learner *with_gains(clr_context *context, const char *scenario)
{
    clr_dataset *data =
        tiny_table(context, EXAMPLES, WIDTH, (int[]){0, 1, 2, 3, 4, 5}, (const float *)images);
    data->height = data->width = data->channels = 2;
    const char *yaml = clr_format(
        context,
        "model: {name: convnet, layers: [conv: {filters: 2, kernel: 1, groups: 2, bias: false}]}, "
        "scenario: {%s}, optimizer: {lr: 0}, strategy: {name: podnet, spatial: 5, scale: 3, proxies: %d}",
        scenario, PROXIES);
    clr_learner *learner = new_learner(context, (learner_recipe){.yaml = yaml, .data = data});
    set_values(clr_weights_slice(learner->weights, 0), (float[]){1, 1});
    return learner;
}

static double cosine(const float *x, const float *y)
{
    double xy = 0, xx = 0, yy = 0;
    for (int i = 0; i < WIDTH; i++)
        xy += (double)x[i] * y[i], xx += (double)x[i] * x[i], yy += (double)y[i] * y[i];
    return xy / sqrt(xx * yy);
}

/* Each channel's sums of squares: over the two rows, and over the two columns. */
static void pool(const float *image, float *sums)
{
    memset(sums, 0, sizeof(float[WIDTH]));
    for (int i = 0; i < WIDTH; i++) {
        sums[i / 4 * 2 + i % 2] += image[i] * image[i];
        sums[4 + i % 4] += image[i] * image[i];
    }
}

static double nca(const float *features, int label, float proxies[][WIDTH])
{
    double scores[EXAMPLES], best = -INFINITY, rivals = 0;
    for (int c = 0; c < EXAMPLES; c++) {
        double a = cosine(features, proxies[PROXIES * c]), b = cosine(features, proxies[PROXIES * c + 1]);
        scores[c] = 3 * (a * exp(a) + b * exp(b)) / (exp(a) + exp(b));
        best = fmax(best, scores[c]);
    }
    for (int c = 0; c < EXAMPLES; c++)
        rivals += exp(c == label ? best : scores[c]);
    return log(rivals) - scores[label];
}

static void the_loss_is_nca_and_two_distances_under_the_adaptive_factor(clr_context *context)
{
    clr_learner *learner = with_gains(context, "classes: [4, 2]");
    float proxies[EXAMPLES * PROXIES][WIDTH];
    clr_learn_task(learner, 0);
    clr_to_host(learner->own[0].weights, proxies[0]);
    set_values(clr_weights_slice(learner->weights, 0), (float[]){2, -0.5F});
    clr_learn_task(learner, 1);
    clr_to_host(learner->own[0].weights, proxies[4 * PROXIES]);
    double base = 0, flat = 0, spatial = 0;
    for (int e = 0; e < EXAMPLES; e++) {
        float features[WIDTH], now[WIDTH], before[WIDTH];
        for (int i = 0; i < WIDTH; i++)
            features[i] = images[e][i] * (i % 2 ? -0.5F : 2);
        pool(features, now);
        pool(images[e], before);
        base += nca(features, e, proxies) / EXAMPLES;
        flat += (1 - cosine(features, images[e])) / EXAMPLES;
        spatial += sqrt(2 - 2 * cosine(now, before)) / EXAMPLES;
    }
    assert_near(last_metric(learner, "flat"), flat, 1e-5);
    assert_near(last_metric(learner, "spatial"), spatial, 1e-5);
    assert_near(last_metric(learner, "loss"), base + sqrt(6.0 / 2) * (flat + 5 * spatial), 1e-5);
}

static void a_network_that_equals_its_teacher_has_no_distance_and_a_finite_gradient(clr_context *context)
{
    clr_learner *learner = with_gains(context, "classes: [4, 2]");
    learn_all_tasks(learner);
    assert_near(last_metric(learner, "spatial"), 0, 0);
    assert_all_near(values_of(learner->weights), ((float[]){1, 1}), 2, 0);
}

static void it_predicts_by_unit_means_and_only_what_it_was_taught(clr_context *context)
{
    clr_learner *learner = with_gains(context, "classes: [4, 2], outputs: all");
    clr_learn_task(learner, 0);
    const float *scores = test_scores(learner, 0);
    for (int c = 0; c < 4; c++)
        assert_near(scores[c], sqrt(21) * cosine(images[0], images[c]), 1e-5);
    assert_true(scores[4] < -1e6 && scores[5] < -1e6);
}

static void class_sums_add_up_plain_or_unit_features(clr_context *context)
{
    clr_learner *learner = with_gains(context, "tasks: 1");
    const clr_batch *all = clr_batch_of(learner->feed, 0, learner->feed->stream->tasks[0].train);
    int rows[1500] = {1}; /* more than one piece, and all others are the example 0 */
    for (int unit = 0; unit < 2; unit++) {
        const float *sums = values_of(clr_class_sums(&learner->task, clr_batch_take(all, rows, 1500), unit));
        for (int i = 0; i < EXAMPLES * WIDTH; i++)
            assert_near(sums[i] * (unit ? sqrt(21) : 1),
                        (i < WIDTH ? 1499.0 : i < 2 * WIDTH) * images[i / WIDTH][i % WIDTH], 0.1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_loss_is_nca_and_two_distances_under_the_adaptive_factor),
        TEST(a_network_that_equals_its_teacher_has_no_distance_and_a_finite_gradient),
        TEST(it_predicts_by_unit_means_and_only_what_it_was_taught),
        TEST(class_sums_add_up_plain_or_unit_features),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
