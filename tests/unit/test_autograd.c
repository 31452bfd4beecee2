/* The tape, and the two public checks. */
#include "support/support.h"

#include <clr/check.h>

static void allclose_follows_numpy(clr_context *context)
{
    static const struct {
        float actual, expected;
        clr_tolerance tolerance;
        bool close;
    } cases[] = {
        {9, 10, {0.1, 0, false}, true},
        {10, 9, {0.1, 0, false}, false}, /* the tolerance scales with `expected` only */
        {1.5F, 1, {0.25, 0.25, false}, true},
        {1.51F, 1, {0.25, 0.25, false}, false},
        {0, -0.0F, {0, 0, false}, true},
        {NAN, NAN, {1, 1, false}, false},
        {NAN, NAN, {0, 0, true}, true},
        {NAN, 1, {1, 1, true}, false},
        {1, NAN, {1, 1, true}, false},
        {INFINITY, INFINITY, {0, 0, false}, true},
        {-INFINITY, INFINITY, {1, 1, false}, false},
        {1, INFINITY, {1, 1, false}, false},
    };
    clr_engine *engine = new_engine(context, 0);
    for (int i = 0; i < CLR_COUNT(cases); i++)
        if (clr_allclose(tensor_of(engine, 1, 1, &cases[i].actual),
                         tensor_of(engine, 1, 1, &cases[i].expected), cases[i].tolerance,
                         NULL) != cases[i].close)
            fail_msg("case %d", i);
}

static size_t downloaded;
static void (*real_download)(clr_device *, void *, const void *, size_t);

static void count_download(clr_device *device, void *host, const void *from, size_t bytes)
{
    downloaded += bytes;
    real_download(device, host, from, bytes);
}

static clr_tensor *counted_tanh(clr_tensor *x, void *calls)
{
    ++*(int *)calls;
    return clr_tanh(x);
}

static void the_checks_bring_back_only_a_verdict(clr_context *context)
{
    clr_engine *engine = new_engine(context, 0);
    real_download = engine->device->download;
    engine->device->download = count_download;
    clr_tensor *x = clr_full(&(clr_tensor){.engine = engine}, 1000, 1000, 0.5);
    int calls = 0;
    assert_true(clr_allclose(x, x, (clr_tolerance){0}, NULL));
    assert_true(clr_check_gradient(
        x, (clr_gradient_check){.function = counted_tanh, .argument = &calls, .reach = CLR_REACHES_ELEMENT},
        NULL));
    assert_in_range(downloaded, 1, 16384);
}

static void the_gradient_check_batches_its_perturbations(clr_context *context)
{
    static const int expected[] = {
        [CLR_REACHES_ALL] = 1 + 2 * 35, [CLR_REACHES_ROW] = 1 + 2 * 7, [CLR_REACHES_ELEMENT] = 3};
    clr_tensor *x = clr_full(&(clr_tensor){.engine = new_engine(context, 0)}, 5, 7, 0.5);
    for (clr_reach reach = CLR_REACHES_ALL; reach <= CLR_REACHES_ELEMENT; reach++) {
        int calls = 0;
        assert_true(clr_check_gradient(
            x, (clr_gradient_check){.function = counted_tanh, .argument = &calls, .reach = reach}, NULL));
        assert_int_equal(calls, expected[reach]);
    }
}

/* The value of x, with its gradient multiplied by `factors`. */
static clr_tensor *with_wrong_gradient(clr_tensor *x, void *factors)
{
    clr_tensor *scaled = clr_mul(x, factors);
    return clr_add(clr_detach(x), clr_sub(scaled, clr_detach(scaled)));
}

static void the_gradient_check_finds_one_wrong_sign(clr_context *context)
{
    clr_engine *engine = new_engine(context, 0);
    clr_tensor *factors = tensor_of(engine, 2, 3, (float[]){1, 1, 1, 1, -1, 1});
    for (clr_reach reach = CLR_REACHES_ALL; reach <= CLR_REACHES_ELEMENT; reach++) {
        clr_mismatch worst;
        assert_false(clr_check_gradient(
            clr_full(factors, 2, 3, 1),
            (clr_gradient_check){.function = with_wrong_gradient, .argument = factors, .reach = reach},
            &worst));
        assert_true(worst.count == 1 && worst.row == 1 && worst.col == 1);
        assert_near(worst.actual, -worst.expected, 1e-3);
    }
}

static void the_tape_can_be_walked_again(clr_context *context)
{
    clr_tensor *x = tensor_of(new_engine(context, 0), 1, 1, (float[]){3}), *unused = clr_detach(x);
    x->tracked = unused->tracked = true;
    clr_tensor *square = clr_square(x), *cube = clr_mul(square, x);
    clr_tensor *first = clr_gradient(cube, x), *second = clr_gradient(square, x);
    assert_near(clr_item(first), 27, 0);
    assert_near(clr_item(second), 6, 0);
    assert_near(clr_item(clr_gradient(cube, square)), 3, 0);
    assert_near(clr_item(clr_gradient(cube, unused)), 0, 0);
}

static void huge_logits_give_finite_losses(clr_context *context)
{
    clr_engine *engine = new_engine(context, 0);
    clr_tensor *logits = tensor_of(engine, 1, 2, (float[]){10000, -10000});
    logits->tracked = true;
    clr_tensor *loss = clr_softmax_losses(logits, clr_stage(engine, &(clr_target){1, 2}, sizeof(clr_target)));
    assert_near(clr_item(loss), 20000, 0);
    assert_memory_equal(values_of(clr_gradient(loss, logits)), ((float[]){1, -1}), 2 * sizeof(float));
    loss = clr_sum(clr_sigmoid_cross_entropy(logits, tensor_of(engine, 1, 2, (float[]){0, 1})));
    assert_near(clr_item(loss), 20000, 0);
    assert_memory_equal(values_of(clr_gradient(loss, logits)), ((float[]){1, -1}), 2 * sizeof(float));
    assert_near(values_of(clr_log_softmax(logits))[1], -20000, 0);
}

static void nan_passes_through_relu(clr_context *context)
{
    clr_tensor *x = tensor_of(new_engine(context, 0), 1, 1, (float[]){NAN});
    assert_true(isnan(clr_item(clr_relu(x))));
    assert_true(isnan(clr_item(clr_linear(x, x, NULL, true))));
}

static void dropout_keeps_the_mean_and_draws_new_masks(clr_context *context)
{
    clr_engine *engine = new_engine(context, 0);
    clr_tensor *ones = clr_full(&(clr_tensor){.engine = engine}, 100, 1000, 1);
    clr_mark mark = clr_mark_scratch(engine);
    clr_tensor *first = NULL;
    clr_keep(&first, clr_dropout(ones, 0.2));
    assert_near(clr_item(clr_mean(first)), 1, 0.01);
    assert_near(clr_item(clr_mean(clr_square(first))), 1.25, 0.01);
    assert_near(clr_item(clr_mean(clr_mul(first, clr_dropout(ones, 0.2)))), 1, 0.01);
    clr_rewind(engine, mark);
    engine->step++;
    assert_near(clr_item(clr_mean(clr_mul(first, clr_dropout(ones, 0.2)))), 1, 0.01);
}

static void add_misfits(void *x)
{
    clr_add(x, clr_transpose(x));
}

static void slice_past_the_end(void *x)
{
    clr_slice_cols(x, 2, 2);
}

static void shapes_that_do_not_fit_are_named(clr_context *context)
{
    clr_tensor *x = clr_full(&(clr_tensor){.engine = new_engine(context, 0)}, 2, 3, 0);
    assert_fails_with(context, add_misfits, x, "clr_add: the shapes [2, 3] and [3, 2] do not fit");
    assert_fails_with(context, slice_past_the_end, x, "clr_slice_cols: cannot take 2 from position 2 of 3");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(allclose_follows_numpy),
        TEST(the_checks_bring_back_only_a_verdict),
        TEST(the_gradient_check_batches_its_perturbations),
        TEST(the_gradient_check_finds_one_wrong_sign),
        TEST(the_tape_can_be_walked_again),
        TEST(huge_logits_give_finite_losses),
        TEST(nan_passes_through_relu),
        TEST(dropout_keeps_the_mean_and_draws_new_masks),
        TEST(shapes_that_do_not_fit_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
