/* Reading and changing what passes the network's sites. */
#include "support/site_user.h"

static void kept_sites_hold_what_each_layer_read_and_gave(clr_context *context)
{
    clr_learner *learner = learner_with(context, "optimizer: sgd", NULL, (clr_strategy){0});
    clr_task *task = &learner->task;
    clr_pass *pass = clr_probe(task, some_examples(learner), clr_find_sites(task, "*"));
    clr_layer layer = clr_layer_at(task, 1);
    assert_string_equal(layer.name, "hidden.1");
    assert_int_equal(clr_part_at(task, layer.bias).layer, 1);
    clr_tensor *expected = clr_add(
        clr_matmul(clr_value_at(pass, layer.input), clr_part_of(task, learner->weights, layer.weight)),
        value_named(pass, "hidden.1.bias"));
    assert_true(
        clr_allclose(clr_value_at(pass, layer.output), expected, (clr_tolerance){.atol = 1e-6}, NULL));
    assert_false(equal(clr_value_at(pass, layer.output), clr_value_at(pass, layer.activation)));
    assert_true(equal(clr_relu(clr_value_at(pass, layer.output)), clr_pass_features(pass)));
    assert_true(equal(value_named(pass, "hidden.0.activation"), clr_value_at(pass, layer.input)));
    assert_true(equal(value_named(pass, "inputs"), clr_inputs(some_examples(learner))));
    assert_true(equal(value_named(pass, "logits"),
                      clr_frozen_logits(task, learner->weights, some_examples(learner))));
}

static void a_convolutions_rows_times_its_weight_are_its_output(clr_context *context)
{
    clr_learner *learner = learner_with(context, RESNET, NULL, (clr_strategy){0});
    clr_task *task = &learner->task;
    clr_pass *pass =
        clr_forward(task, clr_detach(learner->weights), some_examples(learner), clr_find_sites(task, "*"));
    int checked = 0;
    for (int i = 0; i < clr_layer_count(task); i++) {
        clr_layer layer = clr_layer_at(task, i);
        if (layer.kind != CLR_CONV_LAYER)
            continue;
        clr_tensor *product = clr_matmul(clr_layer_rows(task, i, clr_value_at(pass, layer.input)),
                                         clr_part_of(task, learner->weights, layer.weight));
        assert_true(clr_allclose(clr_reshape_as(product, layer.output->shape),
                                 clr_value_at(pass, layer.output), (clr_tolerance){.atol = 1e-5}, NULL));
        checked++;
    }
    assert_int_equal(checked, 20);
}

static void many_rows_are_condensed_to_the_same_gram_matrix(clr_context *context)
{
    clr_learner *learner =
        learner_with(context, "model: {name: convnet, layers: [conv: {kernel: 2, padding: 1, groups: 2}]}",
                     NULL, (clr_strategy){0});
    const clr_batch *all = clr_batch_of(learner->feed, 0, learner->feed->stream->tasks[0].train);
    clr_tensor *expected = NULL, *condensed = clr_layer_inputs(&learner->task, 0, all);
    for (int first = 0; first < all->rows; first += 4) {
        clr_tensor *rows = clr_layer_inputs(&learner->task, 0, clr_batch_slice(all, first, 4));
        assert_int_equal(rows->rows, 4 * 2 * 49);
        clr_accumulate(&expected, clr_matmul(clr_transpose(rows), rows));
    }
    assert_int_equal(condensed->rows, 4 + 1);
    assert_true(clr_allclose(clr_matmul(clr_transpose(condensed), condensed), expected,
                             (clr_tolerance){1e-4, 1e-2, false}, NULL));
}

static void a_derived_parameter_takes_the_place_of_the_stored_one(clr_context *context)
{
    clr_learner *plain = learner_with(context, "optimizer: sgd", NULL, (clr_strategy){0});
    clr_learner *derived =
        learner_with(context, "optimizer: sgd", "hidden.1.weight", (clr_strategy){.site = doubled});
    int part = clr_find_part(&plain->task, "hidden.1.weight");
    clr_tensor *weight = clr_part_of(&plain->task, plain->weights, part), *sizes[2];
    clr_set_rows(weight, 0, clr_scale(weight, 2));
    for (int i = 0; i < 2; i++) {
        clr_learner *learner = i ? derived : plain;
        learner->feed->task = 0;
        sizes[i] = clr_part_of(&learner->task,
                               clr_fisher(&learner->task, some_examples(learner), CLR_FISHER_EXACT), part);
    }
    assert_true(clr_item(clr_sum(sizes[0])) > 1e-5);
    assert_all_near(values_of(sizes[1]), values_of(clr_scale(sizes[0], 4)), clr_size(weight), 1e-7);
}

static clr_tensor *count_training(clr_self *self, clr_pass *pass, const clr_site *site, clr_tensor *x)
{
    (void)site;
    self->calls += clr_is_training(pass);
    clr_log_metric(clr_pass_task(pass), "trains", clr_full(x, 1, 1, clr_is_training(pass)));
    return x;
}

static void note_least(void *least, const char *name, double value)
{
    if (strcmp(name, "trains") == 0)
        *(double *)least = fmin(*(double *)least, value);
}

static void a_hook_in_frozen_stages_tells_training_from_tests(clr_context *context)
{
    clr_learner *learner = learner_with(context, "model: {hidden: [7, 5], freeze: all}", "hidden.0.output",
                                        (clr_strategy){.site = count_training});
    double least = 2;
    learner->observer = (clr_observer){.metric = note_least, .listener = &least};
    clr_learn_task(learner, 0);
    clr_evaluate(learner, 0);
    clr_learn_task(learner, 1);
    assert_int_equal(learner->stack.entries->self->calls, 6);
    assert_near(least, 1, 0);
}

/* The strategy's own parameters are a factor for each weight. */
static clr_tensor *scored(clr_self *self, clr_pass *pass, const clr_site *site, clr_tensor *x)
{
    clr_task *task = clr_pass_task(pass);
    return clr_mul(x, clr_recorded_part(task, self->own, clr_find_part(task, site->name)));
}

static void own_parameters_mask_frozen_weights_and_get_their_gradient(clr_context *context)
{
    for (int way = 0; way < 3; way++) {
        clr_learner *learner = learner_with(context, "optimizer: sgd", way ? NULL : "hidden.*.weight",
                                            (clr_strategy){.site = scored});
        clr_task *task = &learner->task;
        learner->feed->task = 0;
        clr_tensor *own = learner->stack.entries->self->own, *weights = learner->weights;
        clr_enter_phase(learner, CLR_AT_TASK_BEGIN, 0);
        clr_resize_parameters(task, own, 1, weights->cols);
        clr_set_rows(own, 0, way == 2 ? weights : clr_full(own, 1, own->cols, 1));
        const clr_layout *layout = own->flat.layout;
        const clr_batch *batch = some_examples(learner);
        clr_tensor *hidden = clr_parts_mask(task, "hidden.*.weight"),
                   *expected = clr_mul(clr_batch_gradient(task, batch), hidden);
        clr_set_rate(task, "hidden.*", 0);
        clr_tensor *derived[] = {weights, clr_mul(weights, own), own};
        clr_tensor *loss =
            clr_cross_entropy(clr_pass_logits(clr_forward(task, derived[way], batch, CLR_NO_SITES)), batch);
        assert_true(clr_item(clr_sum(clr_abs(expected))) > 0.01);
        assert_true(clr_allclose(clr_mul(clr_gradient(loss, own), hidden),
                                 way == 2 ? expected : clr_mul(expected, weights),
                                 (clr_tolerance){.atol = 1e-6}, NULL));
        assert_near(clr_item(clr_dot(clr_abs(clr_gradient(loss, weights)), hidden)), 0, 0);
        assert_ptr_equal(own->flat.layout, layout);
    }
}

static void a_hook_in_frozen_stages_goes_round_the_cache(clr_context *context)
{
    clr_learner *learner = learner_with(context, "model: {hidden: [7, 5], freeze: all}",
                                        "hidden.1.activation", (clr_strategy){.site = doubled});
    assert_non_null(learner->cache);
    assert_int_equal(clr_layer_at(&learner->task, 1).weight_rows, 7);
    assert_string_equal(clr_layer_at(&learner->task, 1).weight_site->name, "hidden.1.weight");
    clr_tensor *plain = clr_plain_features(&learner->task, learner->weights, some_examples(learner));
    assert_true(clr_item(clr_sum(plain)) > 0);
    assert_true(equal(clr_features(&learner->task, some_examples(learner)), clr_scale(plain, 2)));
}

static void gradients_reach_the_inputs_through_preparation_and_frozen_stages(clr_context *context)
{
    clr_learner *learner =
        learner_with(context,
                     "dataset: {name: synthetic, classes: 4, shape: [6, 6, 1], train: 48, test: 24}, "
                     "model: {name: convnet, normalize: imagenet, resize: 4, freeze: 1, layers: [conv, "
                     "dense: {width: 3}]}",
                     NULL, (clr_strategy){0});
    /* Scaled off the 8-bit levels, whose resizing is rounded. */
    clr_tensor *x = clr_tracked(clr_scale(clr_inputs(some_examples(learner)), 0.9973)),
               *teacher = clr_detach(learner->weights);
    clr_tensor *sum = clr_sum(clr_body(&learner->task, teacher, x)), *gradient = clr_gradient(sum, x);
    /* The body is affine. */
    double rise = clr_item(clr_sum(clr_body(&learner->task, teacher, clr_add(clr_detach(x), gradient)))) -
                  clr_item(sum);
    assert_true(rise > 0.01);
    assert_near(rise / clr_item(clr_dot(gradient, gradient)), 1, 1e-3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(kept_sites_hold_what_each_layer_read_and_gave),
        TEST(a_convolutions_rows_times_its_weight_are_its_output),
        TEST(many_rows_are_condensed_to_the_same_gram_matrix),
        TEST(a_derived_parameter_takes_the_place_of_the_stored_one),
        TEST(a_hook_in_frozen_stages_tells_training_from_tests),
        TEST(own_parameters_mask_frozen_weights_and_get_their_gradient),
        TEST(a_hook_in_frozen_stages_goes_round_the_cache),
        TEST(gradients_reach_the_inputs_through_preparation_and_frozen_stages),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
