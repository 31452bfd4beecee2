/* What a hook at a site may not do, and how it is told. */
#include "support/site_user.h"

typedef clr_tensor *site_hook(clr_self *self, clr_pass *pass, const clr_site *site, clr_tensor *x);

static clr_tensor *nothing(clr_self *self, clr_pass *pass, const clr_site *site, clr_tensor *x)
{
    (void)pass, (void)site, (void)x;
    return self->teacher;
}

static clr_tensor *narrowed(clr_self *self, clr_pass *pass, const clr_site *site, clr_tensor *x)
{
    (void)self, (void)pass, (void)site;
    return clr_slice_cols(x, 0, 2);
}

static clr_tensor *twice(clr_self *self, clr_pass *pass, const clr_site *site, clr_tensor *x)
{
    (void)self, (void)pass, (void)site;
    return clr_repeat_rows(x, 2);
}

static clr_tensor *by_label(clr_self *self, clr_pass *pass, const clr_site *site, clr_tensor *x)
{
    (void)self, (void)site;
    return clr_mul(x, clr_row_sums(clr_one_hot(clr_pass_batch(pass))));
}

static clr_tensor *by_task(clr_self *self, clr_pass *pass, const clr_site *site, clr_tensor *x)
{
    (void)self, (void)site;
    return clr_scale(x, clr_example_task(clr_pass_batch(pass), 0));
}

static clr_tensor *resetting(clr_self *self, clr_pass *pass, const clr_site *site, clr_tensor *x)
{
    (void)self, (void)site;
    clr_reset_parts(clr_pass_task(pass), "*");
    return x;
}

static clr_tensor *gathering(clr_self *self, clr_pass *pass, const clr_site *site, clr_tensor *x)
{
    (void)pass, (void)site;
    clr_accumulate(&self->teacher, clr_mean_row(x));
    return x;
}

static clr_tensor *descending(clr_self *self, clr_pass *pass, const clr_site *site, clr_tensor *x)
{
    (void)site;
    clr_descend(clr_pass_task(pass), clr_square(self->own));
    return x;
}

static clr_tensor *assigning(clr_self *self, clr_pass *pass, const clr_site *site, clr_tensor *x)
{
    (void)pass, (void)site;
    self->own = clr_scale(self->own, 2);
    return x;
}

typedef struct {
    const char *pattern;
    site_hook *site;
    const char *message;
    clr_context *context;
} misuse;

static void commit(void *argument)
{
    const misuse *m = argument;
    clr_learner *learner =
        learner_with(m->context, "optimizer: sgd", m->pattern, (clr_strategy){.site = m->site});
    learn_all_tasks(learner);
    mean_accuracy(learner);
}

static void misuse_names_the_strategy_the_hook_and_the_cause(clr_context *context)
{
    misuse cases[] = {
        {"hiden.*", doubled,
         "user, in `setup`: clr_find_sites: no site matches 'hiden.*'. This network has inputs, "
         "hidden.0.input",
         context},
        {"features", twice, "it returned the shape [16, 5] at features", context},
        {"hidden.0.output", twice, "may add rows only to tokens", context},
        {"features featurs", doubled, "no site matches 'featurs'", context},
        {"features", count_calls, "user, in `site`: it changed a field or the weights, in a test", context},
        {"features", gathering, "it changed a field or the weights, in a test", context},
        {"features", descending, "clr_descend does not work in `site`", context},
        {"features", assigning, "the field own was assigned after `setup`", context},
        {"*", NULL, "CLR_STRATEGY names no .site hook", context},
        {"features", nothing, "user, in `site`: it returned NULL at features", context},
        {"hidden.0.output", narrowed, "it returned the shape [8, 2] at hidden.0.output, which has [8, 7]",
         context},
        {"features", by_label, "labels of test examples", context},
        {"features", by_task, "only in the task setting", context},
        {"features", resetting, "clr_reset_parts does not work in `site`", context},
    };
    for (int i = 0; i < CLR_COUNT(cases); i++)
        assert_fails_with(context, commit, &cases[i], cases[i].message);
}

static void evaluate(void *learner)
{
    clr_evaluate(learner, 0);
}

static void hooks_act_again_after_a_test_has_failed_in_one(clr_context *context)
{
    clr_learner *learner =
        learner_with(context, "optimizer: sgd", "features", (clr_strategy){.site = by_task});
    clr_learn_task(learner, 0);
    for (int i = 0; i < 2; i++)
        assert_fails_with(context, evaluate, learner, "only in the task setting");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(misuse_names_the_strategy_the_hook_and_the_cause),
        TEST(hooks_act_again_after_a_test_has_failed_in_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
