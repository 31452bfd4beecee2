/* Hooks at sites, in blocks that `train.recompute` computes again. */
#include "support/site_user.h"

static void extend(clr_self *self, clr_task *task)
{
    self->part = clr_add_part(task, "added", 1, 1, 0.5, 0);
}

static void a_hook_that_changes_nothing_changes_no_bit_and_is_called_once(clr_context *context)
{
    static const char *const models[] = {"model: {hidden: [7, 5], dropout: 0.2}", RESNET};
    for (int i = 0; i < CLR_COUNT(models); i++) {
        const char *recomputing = clr_format(context, "%s, train: {batch: 8, recompute: true}", models[i]);
        const float *expected = trained(learner_with(context, models[i], NULL, (clr_strategy){0}));
        clr_learner *learner = learner_with(context, recomputing, "*", (clr_strategy){.site = count_calls});
        assert_all_near(trained(learner), expected, learner->weights->cols, 0);
        assert_int_equal(learner->stack.entries->self->calls, 6 * learner->network->structure.site_count);
    }
}

/* With its own parameter, one that it added, and a tensor from before the blocks. */
static clr_tensor *adapt(clr_self *self, clr_pass *pass, const clr_site *site, clr_tensor *x)
{
    clr_tensor *added = clr_recorded_part(clr_pass_task(pass), clr_pass_weights(pass), self->part);
    if (strcmp(site->name, "inputs") == 0) {
        clr_remember(pass, "gain", clr_exp(clr_mul(self->own, added)));
        return x;
    }
    return clr_add(clr_mul(clr_dropout(x, clr_is_training(pass) ? 0.1 : 0), clr_recall(pass, "gain")),
                   clr_mul(self->own, added));
}

static void keep_a_stage(clr_self *self, clr_step *step)
{
    (void)self;
    clr_keep_sites(step, clr_find_sites(clr_step_task(step), "layer2.end"));
}

static void shrink_a_stage(clr_self *self, clr_step *step)
{
    (void)self;
    clr_add_loss(step, "size", 1, clr_mean(clr_square(value_named(clr_step_pass(step), "layer2.end"))));
}

static void recomputing_through_hooks_changes_no_bit(clr_context *context)
{
    const clr_strategy hooks = {
        .extend = extend, .site = adapt, .site_is_pure = true, .batch = keep_a_stage, .loss = shrink_a_stage};
    static const char *const models[] = {RESNET, "model: {name: resnet18, width: 2, freeze: all}"};
    const char *sites = "inputs layer?.0.bn1.output layer3.1.conv2.weight";
    for (int i = 0; i < CLR_COUNT(models); i++) {
        clr_learner *plain = learner_with(context, models[i], sites, hooks);
        clr_learner *recomputing = learner_with(
            context, clr_format(context, "%s, train: {batch: 8, recompute: true}", models[i]), sites, hooks);
        assert_all_near(trained(recomputing), trained(plain), plain->weights->cols, 0);
        const clr_self *self = plain->stack.entries->self;
        assert_near(clr_item(recomputing->stack.entries->self->own), clr_item(self->own), 0);
        assert_true(clr_item(self->own) != 0);
        assert_true(clr_item(clr_part_of(&plain->task, plain->weights, self->part)) != 0.5);
    }
}

static clr_tensor *by_side_network(clr_self *self, clr_pass *pass, const clr_site *site, clr_tensor *x)
{
    (void)site;
    clr_tensor *side =
        clr_network_apply(clr_pass_task(pass), self->network, clr_network_weights(self->network),
                          clr_inputs(clr_pass_batch(pass)));
    return clr_add(x, clr_row_sums(side));
}

static void a_network_in_a_recomputed_hook_moves_its_statistics_once(clr_context *context)
{
    clr_hash hashes[2];
    for (int i = 0; i < 2; i++) {
        const char *settings = clr_format(
            context,
            "strategy: {name: user, model: {name: convnet, layers: [conv, batch_norm, dense: {width: 3}]}}, "
            "train: {batch: 8, recompute: %s}",
            i ? "true" : "false");
        clr_learner *learner = learner_with(context, settings, "hidden.0.output",
                                            (clr_strategy){.site = by_side_network, .site_is_pure = true});
        learn_all_tasks(learner);
        hashes[i] = clr_weights_hash(learner);
    }
    assert_string_equal(hashes[0].hex, hashes[1].hex);
}

static clr_tensor *hand_on(clr_self *self, clr_pass *pass, const clr_site *site, clr_tensor *x)
{
    (void)self;
    clr_remember(pass, site->name, x);
    return x;
}

static void what_a_hook_hands_on_outlives_its_block(clr_context *context)
{
    const char *names = "layer1.1.conv1.input layer2.0.bn1.output";
    clr_learner *learner = learner_with(
        context, "model: {name: resnet18, width: 4, resize: 64}, train: {batch: 8, recompute: true}", names,
        (clr_strategy){.site = hand_on});
    clr_task *task = &learner->task;
    clr_sites sites = clr_find_sites(task, names);
    const clr_structure *structure = &learner->network->structure;
    assert_true(clr_count_activations(structure, 0, structure->block_count).total * 6 >
                CLR_EVALUATED_VALUES / 4);
    for (int trains = 0; trains < 2; trains++) {
        clr_tensor *weights = trains ? learner->weights : clr_detach(learner->weights);
        clr_pass *pass = clr_forward(task, weights, some_examples(learner), CLR_NO_SITES),
                 *keeping = clr_forward(task, weights, some_examples(learner), sites);
        for (int i = 0; i < sites.count; i++)
            assert_true(equal(clr_recall(pass, sites.items[i]->name), clr_value_at(keeping, sites.items[i])));
    }
}

static void train_with_a_false_claim(void *context)
{
    learn_all_tasks(learner_with(context, RESNET ", train: {batch: 8, recompute: true}", "layer1.end",
                                 (clr_strategy){.site = count_calls, .site_is_pure = true}));
}

static void a_hook_that_is_called_again_must_be_pure(clr_context *context)
{
    assert_fails_with(context, train_with_a_false_claim, context, "although the strategy says .site_is_pure");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_hook_that_changes_nothing_changes_no_bit_and_is_called_once),
        TEST(recomputing_through_hooks_changes_no_bit),
        TEST(a_network_in_a_recomputed_hook_moves_its_statistics_once),
        TEST(what_a_hook_hands_on_outlives_its_block),
        TEST(a_hook_that_is_called_again_must_be_pure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
