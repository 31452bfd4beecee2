/* The tape, and the two public checks. */
#include "support/support.h"

#include "devices/counting.h"

#include <clr/check.h>

#include <stdio.h>
#include <unistd.h>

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

#define ROWS(count) clr_full(x, count, 3, 0)
#define ATTEND(keys, values, ...) clr_attention(x, keys, values, (clr_attention_options){__VA_ARGS__})
#define NOT_FINITE clr_full(x, 2, 2, NAN)
// clang-format off
#define MISUSES(X) \
    X(add, clr_add(x, clr_transpose(x)), "clr_add: the shapes [2, 3] and [3, 2] do not fit") \
    X(slice, clr_slice_cols(x, 2, 2), "clr_slice_cols: cannot take 2 from position 2 of 3") \
    X(reshape, clr_reshape(x, 4, 2), "clr_reshape: the shape [2, 3] cannot become [4, 2]") \
    X(image, clr_reshape_as(x, (clr_shape){2, {1, 2, 2}, 1}), "clr_reshape_as: the shape [2, 3] cannot") \
    X(vectors, clr_sum_along(x, CLR_WIDTH), "clr_sum_along: the rows of [2, 3] are not images") \
    X(axis, clr_sum_along(clr_reshape_as(x, (clr_shape){2, {1, 2, 3}, 1}), 4), "CLR_CHANNELS, not 4") \
    X(scale, clr_normalize_rows(x, x, NULL, 0), "clr_normalize_rows's scale: the shapes [2, 3] and [2, 3]") \
    X(shift, clr_normalize_rows(x, NULL, x, 0), "clr_normalize_rows's shift") \
    X(epsilon, clr_normalize_rows(x, NULL, NULL, -1), "epsilon must be at least 0") \
    X(heights, clr_concat_cols((clr_tensor *[]){x, ROWS(1)}, 2), "clr_concat_cols: the shapes [2, 3] and") \
    X(no_parts, clr_concat_rows(NULL, 0), "clr_concat_rows: there must be at least one part") \
    X(null_part, clr_concat_cols((clr_tensor *[]){x, NULL}, 2), "'parts[i]' is NULL") \
    X(never, clr_repeat_rows(x, 0), "clr_repeat_rows: cannot repeat [2, 3] 0 times") \
    X(often, clr_repeat_rows(x, INT32_MAX), "clr_repeat_rows: the result is too large") \
    X(top, clr_top_mask(x, 4), "clr_top_mask: cannot choose 4 from each row of [2, 3]") \
    X(pool, clr_take_top_rows(x, x, 1), "clr_take_top_rows: the shapes [2, 3] and [2, 3]") \
    X(join, clr_join_tokens(x, ROWS(3), 2), "the rows of [3, 3] cannot be the tokens of 2 examples") \
    X(tokens, clr_slice_tokens(x, 2, 1, 1), "clr_slice_tokens: cannot take 1 from position 1 of 1") \
    X(nobody, clr_mean_token(x, 0), "clr_mean_token: the rows of [2, 3] cannot be the tokens of 0") \
    X(spread, clr_spread(x, ROWS(3)), "spread over: the shapes [2, 3] and [3, 3]") \
    X(pixels, clr_concat_channels(x, clr_reshape_as(x, (clr_shape){2, {1, 1, 3}, 1})), "the same pixels") \
    X(heads, ATTEND(x, x, .examples = 1, .heads = 2), "columns of [2, 3] cannot be shared among 2 heads") \
    X(values, ATTEND(x, ROWS(4), .examples = 1, .heads = 1), "keys and values: the shapes [2, 3] and [4, 3]") \
    X(keys, ATTEND(ROWS(3), ROWS(3), .examples = 2, .heads = 1), "clr_attention: the rows of [3, 3]") \
    X(one_prefix, ATTEND(x, x, 1, 1, x, NULL), "'options.value_prefixes' is NULL") \
    X(prefixes, ATTEND(x, x, 2, 1, ROWS(1), ROWS(1)), "clr_attention's prefixes: the rows of [1, 3]") \
    X(oblong, clr_eigen(x), "clr_eigen: the shape [2, 3] is not square") \
    X(eigen, clr_eigen(NOT_FINITE), "clr_eigen: a value is not finite") \
    X(svd, clr_svd(NOT_FINITE), "clr_svd: a value is not finite") \
    X(cholesky, clr_cholesky(NOT_FINITE), "clr_cholesky: a value is not finite") \
    X(singular, clr_cholesky(ROWS(3)), "clr_cholesky: the matrix of [3, 3] is not positive definite")
#define DEFINE(name, call, message) static void misuse_##name(void *x) { (void)x, call; }
MISUSES(DEFINE)
// clang-format on

static void misuses_are_named(clr_context *context)
{
    clr_tensor *x = clr_full(&(clr_tensor){.engine = new_engine(context, 0)}, 2, 3, 0);
    clr_enter_hook(context, "test", "loss");
#define TRY(name, call, message) assert_fails_with(context, misuse_##name, x, message);
    MISUSES(TRY)
}

static void images_keep_their_shape(clr_context *context)
{
    const clr_shape image = {2, {1, 2, 3}, 4}, summed = {2, {1, 1, 3}, 4};
    clr_tensor *x = clr_full(&(clr_tensor){.engine = new_engine(context, 0)}, 1, 48, 1);
    x = clr_tracked(clr_reshape_as(x, image));
    clr_tensor *y = clr_sum_along(clr_repeat_rows(clr_gelu(x), 2), CLR_HEIGHT);
    const clr_shape found[] = {clr_shape_of(y), clr_shape_of(clr_gradient(clr_sum(y), x))};
    assert_int_equal(clr_rows(y), 4);
    assert_memory_equal(found, ((clr_shape[]){summed, image}), sizeof found);
    assert_int_equal(clr_shape_of(clr_reshape(x, 2, 24)).dimensions, 0);
}

static void channels_are_joined_and_spread_at_each_pixel(clr_context *context)
{
    clr_engine *engine = new_engine(context, 0);
    clr_tensor *x =
        clr_reshape_as(tensor_of(engine, 2, 2, (float[]){1, 2, 3, 4}), (clr_shape){2, {1, 1, 2}, 1});
    clr_tensor *y = clr_concat_channels(x, clr_spread(tensor_of(engine, 2, 1, (float[]){8, 9}), x));
    assert_all_near(values_of(y), ((float[]){1, 8, 2, 8, 3, 9, 4, 9}), 8, 0);
    assert_int_equal(clr_shape_of(y).channels, 2);
    assert_int_equal(clr_rows(y), 2);
}

static void a_tracked_tensor_is_a_new_start(clr_context *context)
{
    clr_tensor *x = clr_tracked(tensor_of(new_engine(context, 0), 1, 1, (float[]){3}));
    clr_tensor *middle = clr_tracked(clr_square(x)), *y = clr_mul(middle, x);
    assert_near(clr_item(clr_gradient(y, middle)), 3, 0);
    assert_near(clr_item(clr_gradient(y, x)), 9, 0);
}

static double attention_bytes(clr_context *context, int tokens)
{
    clr_counting_device *counter = clr_counting_device_new(context);
    clr_tensor *x = clr_tracked(clr_full(&(clr_tensor){.engine = counter->engine}, 2 * tokens, 8, 0));
    clr_gradient(clr_sum(clr_attention(x, x, x, (clr_attention_options){2, 2, x, x})), x);
    return clr_counted_scratch_bytes(counter);
}

static void attention_takes_memory_in_line_with_the_tokens(clr_context *context)
{
    assert_near(attention_bytes(context, 1 << 17) / attention_bytes(context, 1 << 14), 8, 2);
}

static void printing_shows_the_corners(clr_context *context)
{
    float values[7 * 8] = {NAN};
    for (int i = 1; i < CLR_COUNT(values); i++)
        values[i] = (float)i;
    clr_tensor *x = tensor_of(new_engine(context, 0), 7, 8, values);
    FILE *file = tmpfile();
    int standard = dup(STDERR_FILENO);
    dup2(fileno(file), STDERR_FILENO);
    clr_print("maps", clr_tracked(clr_reshape_as(x, (clr_shape){2, {1, 4, 1}, 2})));
    clr_print(NULL, clr_full(x, 1, 2, INFINITY));
    clr_print("teacher", NULL);
    dup2(standard, STDERR_FILENO);
    close(standard);
    char text[1024] = "";
    rewind(file);
    assert_true(fread(text, 1, sizeof text - 1, file) > 0);
    fclose(file);
    assert_string_equal(
        text, "maps: [7, 8], each row 4 x 1 x 2, gradients flow to it; min 1, mean 28, max 55, 1 not finite\n"
              "[[        nan           1           2 ...           5           6           7]\n"
              " [          8           9          10 ...          13          14          15]\n"
              " [         16          17          18 ...          21          22          23]\n"
              " ...\n"
              " [         32          33          34 ...          37          38          39]\n"
              " [         40          41          42 ...          45          46          47]\n"
              " [         48          49          50 ...          53          54          55]]\n"
              "tensor: [1, 2], no gradient flows to it; 2 not finite\n"
              "[[        inf         inf]]\n"
              "teacher: NULL\n");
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
        TEST(misuses_are_named),
        TEST(images_keep_their_shape),
        TEST(channels_are_joined_and_spread_at_each_pixel),
        TEST(a_tracked_tensor_is_a_new_start),
        TEST(attention_takes_memory_in_line_with_the_tokens),
        TEST(printing_shows_the_corners),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
