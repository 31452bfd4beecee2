/* Advice for a wrong name, and lists of names. */
#include "options/names.h"
#include "support/support.h"

static void only_a_near_miss_is_suggested(clr_context *context)
{
    clr_names names = clr_names_split(
        context, "l lr si auc accuracy batch weight_decay agem replay optimizer 10 --db", " ");
    static const char *const cases[][2] = {
        {"rl", "lr"},
        {"learning_rate", "lr"},
        {"acc", "accuracy"},
        {"acu", "auc"},
        {"batch_size", "batch"},
        {"decay", "weight_decay"},
        {"WeightDecay", "weight_decay"},
        {"A-GEM", "agem"},
        {"repaly", "replay"},
        {"optimiser", "optimizer"},
        {"", ""},
        {"label", ""},
        {"x", ""},
        {"sn", ""},
        {"11", ""},
        {"--", ""},
        {"foo", ""},
        {"rehearsal", ""},
        {"momentum", ""},
        {"adam", ""},
    };
    for (int i = 0; i < CLR_COUNT(cases); i++) {
        const char *guess = clr_near_miss(names, cases[i][0]);
        assert_string_equal(guess ? guess : "", cases[i][1]);
    }
}

static void otherwise_the_choices_are_listed(clr_context *context)
{
    clr_names names = clr_names_split(context, "lr momentum", " ");
    assert_string_equal(clr_names_advice(context, names, "colour"), "valid: lr, momentum");
    assert_string_equal(clr_names_advice(context, names, "moment"),
                        "did you mean 'momentum'? (valid: lr, momentum)");
    while (names.count < 100)
        clr_names_add(context, &names, "x");
    assert_true(clr_ends_with(clr_names_advice(context, names, "colour"), "x and 20 more"));
}

static void a_comma_within_a_known_name_does_not_split_it(clr_context *context)
{
    clr_names known = clr_names_split(context, "a|b|a, b|c (x=1, y=2)", "|");
    clr_names lists = clr_names_split(context, "c (x=1, y=2), b,z,|a|b|a, b", "|");
    assert_string_equal(clr_names_join(context, clr_names_listed(context, lists, known), "|"),
                        "c (x=1, y=2)|b|z|a|b|a, b");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(only_a_near_miss_is_suggested),
        TEST(otherwise_the_choices_are_listed),
        TEST(a_comma_within_a_known_name_does_not_split_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
