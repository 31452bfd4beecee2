/* The op suite on every kernel set, and the promise that threads change no bit. */
#include "support/support.h"

#include "devices/cpu/cpu.h"
#include "selftest/suite.h"

static void run_suite(clr_context *context, clr_device *device)
{
    clr_op_suite *suite = clr_op_suite_new(context, device);
    for (int i = 0; clr_op_case_at(i).name; i++)
        clr_op_suite_run(suite, clr_op_case_at(i));
    clr_op_suite_check_coverage(suite);
    print_message("%s: %d comparisons\n", device->kernels, suite->comparisons);
}

static void every_kernel_set_matches_the_reference(clr_context *context)
{
    for (int i = 0; clr_cpu_kernel_set(i); i++)
        run_suite(context,
                  clr_cpu_device(context, (clr_cpu_options){i == 0 ? 3 : 1, clr_cpu_kernel_set(i), false}));
}

static void sixteen_lanes_match_the_reference(clr_context *context)
{
    clr_device *device = clr_cpu_device(context, (clr_cpu_options){.threads = 1});
    ((clr_cpu *)device)->launch = clr_launch_emulated;
    device->kernels = "16 emulated lanes";
    run_suite(context, device);
}

static void check_coverage(void *suite)
{
    clr_op_suite_check_coverage(suite);
}

static void an_op_without_a_case_fails_the_suite(clr_context *context)
{
    clr_op_suite *suite = clr_op_suite_new(context, new_engine(context, 0)->device);
    memset(suite->has_reference, true, sizeof suite->has_reference);
    assert_fails_with(context, check_coverage, suite, "the op fill has no gradient case");
    memset(suite->has_gradient_case, true, sizeof suite->has_gradient_case);
    suite->has_reference[CLR_OP_herd] = false;
    assert_fails_with(context, check_coverage, suite, "the op herd has no case with a reference");
}

static clr_hash layer_bits(clr_context *context, clr_cpu_options options, clr_grid shape, float sparse_share)
{
    clr_context *scope = clr_context_child(context);
    clr_op_suite *suite = clr_op_suite_new(scope, clr_cpu_device(scope, options));
    clr_tensor *x = clr_relu(clr_shift(clr_draw_matrix(suite, shape.rows, shape.depth, false).tensor, -1));
    clr_tensor *weight = clr_draw_matrix(suite, shape.depth, shape.cols, false).tensor;
    clr_tensor *bias = clr_draw_matrix(suite, 1, shape.cols, false).tensor;
    x = clr_shift(x, -0.5);
    x->sparsity = (clr_sparsity){-0.5F, sparse_share};
    x->tracked = weight->tracked = bias->tracked = true;
    clr_tensor *y = clr_linear(x, weight, bias, true), *loss = clr_dot(y, clr_log_softmax(y));
    const clr_tensor *results[] = {y, loss, clr_gradient(loss, x), clr_gradient(loss, weight),
                                   clr_gradient(loss, bias)};
    clr_hash hash = {""};
    for (int i = 0; i < CLR_COUNT(results); i++)
        hash = clr_hash_bytes(hash, values_of(results[i]), (size_t)clr_size(results[i]) * sizeof(float));
    clr_context_free(scope);
    return hash;
}

static void threads_change_no_bit(clr_context *context)
{
    static const clr_grid shapes[] = {{70, 301, 403}, {259, 100, 785}, {9, 1001, 600}};
    for (int set = 0; clr_cpu_kernel_set(set); set++) {
        for (int i = 0; i < 2 * CLR_COUNT(shapes); i++) {
            float share = i % 2 ? 0.8F : 0;
            clr_hash alone = layer_bits(context, (clr_cpu_options){1, clr_cpu_kernel_set(set), false},
                                        shapes[i / 2], share);
            for (int threads = 2; threads <= 5; threads += 3) {
                clr_hash shared =
                    layer_bits(context, (clr_cpu_options){threads, clr_cpu_kernel_set(set), false},
                               shapes[i / 2], share);
                assert_string_equal(shared.hex, alone.hex);
            }
        }
    }
    clr_grid large = {600, 1100, 520}; /* OpenBLAS's */
    clr_hash alone = layer_bits(context, (clr_cpu_options){.threads = 1}, large, 0);
    clr_hash shared = layer_bits(context, (clr_cpu_options){.threads = 3}, large, 0);
    assert_string_equal(shared.hex, alone.hex);
}

static void an_openblas_that_misjudges_the_processor_is_not_used(clr_context *context)
{
    (void)context;
    assert_false(clr_blas_keeps_up("Prescott", "avx2"));
    assert_false(clr_blas_keeps_up("PRESCOTT", "avx512"));
    assert_false(clr_blas_keeps_up("Zen", "avx512"));
    assert_false(clr_blas_keeps_up("Sandybridge", "avx2"));
    assert_true(clr_blas_keeps_up("Zen", "avx2"));
    assert_true(clr_blas_keeps_up("HASWELL", "avx2"));
    assert_true(clr_blas_keeps_up("SkylakeX", "avx512"));
    assert_true(clr_blas_keeps_up("SapphireRapids", "avx512"));
    assert_true(clr_blas_keeps_up("Prescott", "sse2"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_kernel_set_matches_the_reference),
        TEST(sixteen_lanes_match_the_reference),
        TEST(an_op_without_a_case_fails_the_suite),
        TEST(threads_change_no_bit),
        TEST(an_openblas_that_misjudges_the_processor_is_not_used),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
