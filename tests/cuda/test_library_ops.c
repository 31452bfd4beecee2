/* Products, convolutions, batch normalisation and attention on the stand-in: their precision, their
 * workspace, and what happens when cuDNN is missing or fails. `clrun selftest` checks their values. */
#include "support/support.h"

#include "autograd/images.h"
#include "devices/counting.h"
#include "selftest/suite.h"
#include "standin/standin.h"

static clr_engine *engine_at(clr_context *context, clr_precision precision)
{
    return clr_engine_new(context, clr_cuda.open(context, (clr_cuda_options){.precision = precision}), 0);
}

static clr_tensor *full(clr_engine *engine, int rows, int cols, float value)
{
    return clr_tracked(clr_full(&(clr_tensor){.engine = engine}, rows, cols, value));
}

static const clr_window window = {{{1, 1, 1, 1, 0, 1}, {3, 3, 3, 1, 1, 1}, {3, 3, 3, 1, 1, 1}}, 4, 8, 1};

/* A convolution, a batch normalisation, attention and a product, with their gradients. */
static void use_every_library(void *engine)
{
    clr_tensor *x = clr_convolve(full(engine, 8, 36, 0.5F), &window, full(engine, 36, 8, 0.25F), NULL, false);
    x = clr_normalize(
        x, (clr_norm){.scale = full(engine, 1, 8, 1), .shift = full(engine, 1, 8, 1), .relu = true});
    x = clr_attention(x, x, x, (clr_attention_options){.examples = 2, .heads = 2});
    clr_tensor *loss = clr_sum(clr_matmul(x, full(engine, 72, 3, 1)));
    clr_backward(loss, NULL);
    clr_item(loss);
}

static void each_precision_covers_every_call_and_no_other(clr_context *context)
{
    for (clr_precision asked = 0; asked < CLR_PRECISIONS; asked++) {
        clr_context *scope = clr_context_child(context);
        standin_reset();
        use_every_library(engine_at(scope, asked));
        for (clr_precision used = 0; used < CLR_PRECISIONS; used++) {
            assert_int_equal(standin.products[used], used == asked ? 2 + 5 + 3 : 0);
            /* Each has a trial. In single precision, the weight's gradient is ours. */
            assert_int_equal(standin.convolutions[used], used != asked ? 0 : asked == CLR_SINGLE ? 4 : 6);
        }
        assert_int_equal(standin.norms, 4);
        assert_int_equal(standin.unaligned_operands, 0);
        clr_context_free(scope);
    }
}

static void operands_are_rounded_to_the_nearest_and_sums_are_not(clr_context *context)
{
    const float x[] = {1 + 0x1p-7F + 0x1p-8F, 1 + 0x1p-8F, 1 + 0x1p-9F + 0x1p-20F, -INFINITY, NAN};
    const float rounded[CLR_PRECISIONS][3] = {
        {x[0], x[1], x[2]}, {x[0], x[1], 1 + 0x1p-9F}, {1 + 0x1p-6F, 1, 1}};
    standin_reset();
    for (clr_precision precision = 0; precision < CLR_PRECISIONS; precision++) {
        clr_engine *engine = engine_at(context, precision);
        const float *y = values_of(clr_matmul(tensor_of(engine, 5, 1, x), full(engine, 1, 1, 1)));
        assert_all_near(y, rounded[precision], 3, 0);
        assert_true(y[3] == -INFINITY && isnan(y[4]));
        assert_near(clr_item(clr_matmul(full(engine, 1, 4099, 1), full(engine, 4099, 1, 1))), 4099, 0);
    }
}

static void counting_bounds_the_workspace_and_the_cap_includes_it(clr_context *context)
{
    standin_reset();
    for (clr_precision precision = 0; precision < CLR_PRECISIONS; precision++) {
        clr_counting_device *counter = clr_counting_device_new(context);
        clr_count_as(counter, (clr_device_choice){&clr_cuda, .cuda.precision = precision});
        clr_engine *engines[] = {counter->engine, engine_at(context, precision)};
        clr_gpu *gpu = (clr_gpu *)engines[1]->device;
        size_t before = standin.allocated;
        for (int i = 0; i < 2; i++) {
            use_every_library(engines[i]);
            clr_tensor *tokens = full(engines[i], 150, 2, 1); /* the workspace grows for these */
            clr_item(clr_sum(
                clr_attention(tokens, tokens, tokens, (clr_attention_options){.examples = 1, .heads = 1})));
        }
        assert_int_equal(gpu->operands.bytes, counter->workspace.operands);
        assert_in_range(gpu->library_workspace.bytes, 1, counter->workspace.library);
        assert_int_equal(gpu->used, standin.allocated - before);
    }
}

static void run_case(clr_context *context, const char *name, clr_cuda_options options)
{
    clr_op_suite *suite = clr_op_suite_new(context, clr_cuda.open(context, options));
    for (int i = 0; clr_op_case_at(i).name; i++)
        if (strcmp(clr_op_case_at(i).name, name) == 0)
            clr_op_suite_run(suite, clr_op_case_at(i));
    assert_true(suite->comparisons > 0);
}

static void without_cudnn_all_but_sliding_windows_work(clr_context *context)
{
    standin_reset();
    clr_cudnn_absence = "there is no cuDNN";
    run_case(context, "patches", (clr_cuda_options){0});
    run_case(context, "batch_norm", (clr_cuda_options){0});
    assert_fails_with(context, use_every_library, engine_at(context, CLR_SINGLE), "there is no cuDNN");
    clr_cudnn_absence = NULL;
    assert_int_equal(standin.norms, 0);
}

static void a_convolution_that_cudnn_turns_down_is_still_right(clr_context *context)
{
    const float *values[2][3];
    for (int i = 0; i < 2; i++) {
        standin_reset();
        standin.lacks_engines = i;
        clr_engine *engine = engine_at(context, CLR_BF16);
        clr_tensor *x = full(engine, 2, 36, 0.5F), *weight = full(engine, 36, 8, 0.25F);
        clr_tensor *y = clr_convolve(x, &window, weight, full(engine, 1, 8, 1), true);
        clr_backward(clr_sum(y), NULL);
        values[i][0] = values_of(y);
        values[i][1] = values_of(clr_found_gradient(x));
        values[i][2] = values_of(clr_found_gradient(weight));
        assert_int_equal(standin.convolutions[CLR_BF16], i ? 0 : 6);
    }
    for (int i = 0; i < 3; i++)
        assert_all_near(values[1][i], values[0][i], 72, 0);
}

static void a_batch_norm_that_cudnn_turns_down_in_either_pass_is_still_right(clr_context *context)
{
    for (int pass = 0; pass < 2; pass++) {
        standin_reset();
        standin.refuses_norms[pass] = true;
        run_case(context, "batch_norm", (clr_cuda_options){0});
        assert_int_equal(standin.norms > 0, pass); /* a backward pass never follows our forward one */
    }
}

/* The stand-in ranks them first in these versions, and refuses to run them. */
static void engines_with_known_faults_are_passed_over(clr_context *context)
{
    static const int versions[] = {91002, 92301};
    static const clr_window volume = {{{3, 3, 3, 1, 1, 1}, {3, 3, 3, 1, 1, 1}, {3, 3, 3, 1, 1, 1}}, 1, 1, 1};
    for (int i = 0; i < CLR_COUNT(versions); i++) {
        standin_reset();
        standin.cudnn_version = versions[i];
        clr_engine *engine = engine_at(context, CLR_SINGLE);
        clr_tensor *x = full(engine, 1, 27, 1);
        clr_backward(clr_sum(clr_convolve(x, &volume, full(engine, 27, 1, 1), NULL, false)), NULL);
        assert_near(values_of(clr_found_gradient(x))[13], 27, 0);
        assert_int_equal(standin.convolutions[CLR_SINGLE], 4);
    }
}

static void a_lack_of_memory_does_not_change_the_algorithm(clr_context *context)
{
    standin_reset();
    clr_engine *engine = engine_at(context, CLR_SINGLE);
    full(engine, 1, 1, 0); /* so that the arena has its block */
    standin.memory = standin.allocated + (512 << 10);
    assert_fails_with(context, use_every_library, engine, "nearly out of memory");
}

static void failing_any_call_of_cudnn_is_an_error_and_leaks_nothing(clr_context *context)
{
    for (int failing = 1, calls = 2; failing < calls; failing += 7) {
        standin_reset();
        clr_context *scope = clr_context_child(context);
        clr_engine *engine = engine_at(scope, CLR_SINGLE);
        int opening = standin.counts.calls;
        standin.failing_call = failing > 1 ? opening + failing : 0;
        assert_int_equal(clr_try(context, use_every_library, engine), failing > 1 ? CLR_FAILED : CLR_OK);
        assert_true(failing == 1 || strstr(clr_error(context), "the stand-in failed this call"));
        calls = failing > 1 ? calls : standin.counts.calls - opening;
        clr_context_free(scope);
        assert_int_equal(standin.resources, 0);
    }
}

/* The case's heads then come one or a few at a time. */
static void attention_goes_through_a_small_workspace_in_pieces(clr_context *context)
{
    int products[2];
    for (int i = 0; i < 2; i++) {
        standin_reset();
        run_case(context, "attention", (clr_cuda_options){.scores_at_once = i ? 4 * 21 * 32 : 0});
        products[i] = standin.products[CLR_SINGLE];
    }
    assert_true(products[1] > products[0]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {TEST(each_precision_covers_every_call_and_no_other),
                                       TEST(operands_are_rounded_to_the_nearest_and_sums_are_not),
                                       TEST(counting_bounds_the_workspace_and_the_cap_includes_it),
                                       TEST(without_cudnn_all_but_sliding_windows_work),
                                       TEST(a_convolution_that_cudnn_turns_down_is_still_right),
                                       TEST(a_batch_norm_that_cudnn_turns_down_in_either_pass_is_still_right),
                                       TEST(engines_with_known_faults_are_passed_over),
                                       TEST(a_lack_of_memory_does_not_change_the_algorithm),
                                       TEST(failing_any_call_of_cudnn_is_an_error_and_leaks_nothing),
                                       TEST(attention_goes_through_a_small_workspace_in_pieces)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
