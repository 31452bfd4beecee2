/* An estimator, through the library's public header alone. */
#include <clr/embed.h>

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#define REPLAY "strategy: replay\ntrain: {epochs: 50}\n"

static const float corners[] = {1, 0, 0, 1, -1, 0, 0, -1};

static clr_estimator *estimator_of(const char *settings)
{
    return clr_estimator_new(settings, (int[]){2}, 1, 0, "cpu", 1);
}

static void assert_error(const clr_estimator *estimator, const char *words)
{
    const char *error = clr_estimator_error(estimator);
    if (!error || !strstr(error, words))
        fail_msg("'%s' lacks '%s'", error ? error : "no error", words);
}

static void assert_labels(const char *const *labels, const char *const *expected, int count)
{
    for (int i = 0; i < count; i++)
        assert_string_equal(labels[i], expected[i]);
}

static void it_learns_new_classes_and_keeps_the_old(void **state)
{
    (void)state;
    clr_estimator *estimator = estimator_of(REPLAY);
    assert_int_equal(clr_estimator_learn(estimator, corners, (const char *[]){"10", "9"}, 2), 1);
    assert_int_equal(clr_estimator_learn(estimator, corners + 4, (const char *[]){"th\xC3\xA9"}, 1), 2);
    assert_int_equal(clr_estimator_learn(estimator, corners + 4, (const char *[]){"the\xCC\x81", "a"}, 2), 3);
    const char *labels[4] = {0};
    assert_int_equal(clr_estimator_classes(estimator, 0, labels, 1), 4);
    assert_null(labels[1]);
    clr_estimator_classes(estimator, 0, labels, 4);
    assert_labels(labels, (const char *[]){"9", "10", "th\xC3\xA9", "a"}, 4);
    float scores[4][4];
    assert_true(clr_estimator_predict(estimator, 0, corners, 4, labels, *scores));
    assert_labels(labels, (const char *[]){"10", "9", "th\xC3\xA9", "a"}, 4);
    assert_true(scores[0][1] > scores[0][0] && scores[3][3] > scores[3][2]);
    assert_null(clr_estimator_error(estimator));
    clr_estimator_free(estimator);
}

static void each_task_can_have_its_own_head(void **state)
{
    (void)state;
    clr_estimator *estimator = estimator_of(REPLAY "scenario: {setting: task}");
    clr_estimator_learn(estimator, corners, (const char *[]){"a", "b"}, 2);
    clr_estimator_learn(estimator, corners, (const char *[]){"b", "c", "a"}, 3);
    const char *labels[3];
    assert_int_equal(clr_estimator_classes(estimator, 1, NULL, 0), 2);
    assert_true(clr_estimator_predict(estimator, 1, corners, 2, labels, NULL));
    assert_labels(labels, (const char *[]){"a", "b"}, 2);
    assert_true(clr_estimator_predict(estimator, 2, corners, 3, labels, NULL));
    assert_labels(labels, (const char *[]){"b", "c", "a"}, 3);
    assert_false(clr_estimator_predict(estimator, 3, corners, 1, labels, NULL));
    assert_error(estimator, "from 1 to 2, and not 3");
    assert_int_equal(clr_estimator_learn(estimator, corners, (const char *[]){"d"}, 1), 0);
    assert_error(estimator, "has the one class 'd'");
    clr_estimator_free(estimator);
}

static void make_bad_calls(clr_estimator *estimator)
{
    assert_int_equal(clr_estimator_learn(estimator, (float[]){0, 0, 0, NAN}, (const char *[]){"x", "y"}, 2),
                     0);
    assert_error(estimator, "value 2 of example 2 is not a number");
    assert_int_equal(clr_estimator_learn(estimator, corners, (const char *[]){"x", ""}, 2), 0);
    assert_error(estimator, "the label of example 2 is empty");
    assert_int_equal(clr_estimator_learn(estimator, corners, (const char *[]){"\xFF"}, 1), 0);
    assert_error(estimator, "is not UTF-8");
    assert_int_equal(clr_estimator_learn(estimator, corners, NULL, 1), 0);
    assert_error(estimator, "is NULL");
    assert_int_equal(clr_estimator_learn(estimator, corners, NULL, 0), 0);
    assert_error(estimator, "rows is 1 or more");
    assert_false(clr_estimator_predict(estimator, 0, (float[]){INFINITY, 0}, 1, NULL, NULL));
    assert_error(estimator, "value 1 of example 1 is infinite");
    assert_false(clr_estimator_predict(estimator, 0, (float[]){3.4e38F, -3.4e38F}, 1, NULL, NULL));
    assert_error(estimator, "a score for example 1 is not a finite number");
}

static void bad_calls_change_nothing(void **state)
{
    (void)state;
    float scores[2][4 * 4];
    for (int is_troubled = 0; is_troubled < 2; is_troubled++) {
        clr_estimator *estimator = estimator_of(REPLAY);
        assert_false(clr_estimator_predict(estimator, 0, corners, 1, NULL, NULL));
        assert_error(estimator, "no task has been learnt yet");
        clr_estimator_learn(estimator, corners, (const char *[]){"a", "b"}, 2);
        if (is_troubled)
            make_bad_calls(estimator);
        assert_int_equal(clr_estimator_learn(estimator, corners + 4, (const char *[]){"c", "d"}, 2), 2);
        assert_true(clr_estimator_predict(estimator, 0, corners, 4, NULL, scores[is_troubled]));
        clr_estimator_free(estimator);
    }
    assert_memory_equal(scores[0], scores[1], sizeof scores[0]);
}

static void a_failure_to_start_or_to_learn_is_kept(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"optimizer: {rl: 1}", "did you mean 'lr'"},
        {"dataset: mnist", "takes only `standardize`"},
        {"scenario: {setting: task, blur: 0.5}", "takes only `setting`"},
        {"validation: {seeds: 2}", "has no meaning"},
        {"replay", "expected lines of KEY: VALUE"},
        {"strategy: joint", "trains once"},
        {"modules: [absent.c]", "absent.c"},
        {"train: {augment: {flip: true}}", "needs images"},
        {REPLAY "optimizer: {lr: 1e30}", "try a lower optimizer.lr"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        clr_estimator *estimator = estimator_of(cases[i][0]);
        assert_int_equal(clr_estimator_learn(estimator, corners, (const char *[]){"a", "b"}, 2), 0);
        assert_false(clr_estimator_predict(estimator, 0, corners, 1, NULL, NULL));
        assert_error(estimator, cases[i][1]);
        clr_estimator_free(estimator);
    }
    clr_estimator *estimator = clr_estimator_new(NULL, (int[]){70000, 70000}, 2, 0, "cpu", 1);
    assert_error(estimator, "size 2 of the shape is 70000");
    clr_estimator_free(estimator);
    assert_int_equal(clr_estimator_learn(NULL, corners, NULL, 1), 0);
    assert_error(NULL, "out of memory");
}

static void a_shape_of_several_sizes_is_an_images(void **state)
{
    (void)state;
    clr_estimator *estimator =
        clr_estimator_new("model: {name: convnet, layers: [conv: {filters: 8, kernel: 2}, relu]}\ntrain: "
                          "{epochs: 200}\ndataset: {standardize: true}",
                          (int[]){2, 2}, 2, 0, "cpu", 1);
    const char *labels[2] = {"up", "down"};
    assert_int_equal(clr_estimator_learn(estimator, corners, labels, 2), 1);
    assert_true(clr_estimator_predict(estimator, 0, corners + 4, 1, labels, NULL));
    assert_string_equal(labels[0], "down");
    clr_estimator_free(estimator);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_learns_new_classes_and_keeps_the_old),
        cmocka_unit_test(each_task_can_have_its_own_head),
        cmocka_unit_test(bad_calls_change_nothing),
        cmocka_unit_test(a_failure_to_start_or_to_learn_is_kept),
        cmocka_unit_test(a_shape_of_several_sizes_is_an_images),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
