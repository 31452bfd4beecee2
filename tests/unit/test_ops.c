/* The op suite on every kernel set, and the promise that threads change no bit. */
#include "support/support.h"

#include "devices/cpu/cpu.h"
#include "selftest/suite.h"

/* Which ops the cases reach. One has a reference if a comparison follows it, outside a gradient check. */
static struct coverage {
    void (*launch)(clr_device *device, clr_op op, const void *args);
    bool is_in_check, is_differentiated;
    bool awaits_comparison[CLR_OP_COUNT], has_reference[CLR_OP_COUNT], has_gradient_case[CLR_OP_COUNT];
} coverage;

static void note_launch(clr_device *device, clr_op op, const void *args)
{
    coverage.has_gradient_case[op] |= coverage.is_differentiated;
    coverage.awaits_comparison[op] |= !coverage.is_in_check;
    for (int i = 0; op == CLR_OP_compare && i < CLR_OP_COUNT; i++) {
        coverage.has_reference[i] |= coverage.awaits_comparison[i] && !coverage.is_in_check;
        coverage.awaits_comparison[i] = false;
    }
    coverage.launch(device, op, args);
}

/* The linker sends the suite's gradient checks through here. The check's own ops do not count. */
// NOLINTBEGIN(clang-diagnostic-reserved-identifier)
__typeof__(clr_check_gradient) __real_clr_check_gradient, __wrap_clr_check_gradient;

bool __wrap_clr_check_gradient(const clr_tensor *x, clr_gradient_check check, clr_mismatch *mismatch)
{
    clr_mark mark = clr_mark_scratch(x->engine);
    clr_tensor *point = clr_tracked(x);
    coverage.is_in_check = coverage.is_differentiated = true;
    clr_gradient(clr_sum(check.function(point, check.argument)), point);
    coverage.is_differentiated = false;
    clr_rewind(x->engine, mark);
    bool close = __real_clr_check_gradient(x, check, mismatch);
    coverage.is_in_check = false;
    return close;
}
// NOLINTEND(clang-diagnostic-reserved-identifier)

static void check_coverage(void *context)
{
#define DESCRIBE(name, taped) {#name, taped},
    static const struct {
        const char *name;
        bool taped;
    } ops[] = { CLR_OPS(DESCRIBE) };
    for (int op = 0; op < CLR_OP_COUNT; op++)
        if (!coverage.has_reference[op] || (ops[op].taped && !coverage.has_gradient_case[op]))
            clr_fail(context, CLR_FAILED, "the op %s has no %s", ops[op].name,
                     coverage.has_reference[op] ? "gradient case" : "case with a reference");
}

static clr_op_suite *watched_suite(clr_context *context, clr_device *device)
{
    coverage = (struct coverage){.launch = device->launch};
    device->launch = note_launch;
    return clr_op_suite_new(context, device);
}

static void run_suite(clr_context *context, clr_device *device)
{
    clr_op_suite *suite = watched_suite(context, device);
    for (int i = 0; clr_op_case_at(i).name; i++)
        clr_op_suite_run(suite, clr_op_case_at(i));
    check_coverage(context);
    print_message("%s: %d comparisons\n", device->kernels, suite->comparisons);
}

static void every_kernel_set_matches_the_reference(clr_context *context)
{
    for (int i = 0; clr_cpu_kernel_set(i); i++)
        run_suite(context,
                  clr_cpu_device(context, (clr_cpu_options){i == 0 ? 3 : 1, clr_cpu_kernel_set(i), false}));
}

#ifdef HAS_EMULATED_LANES
static void sixteen_lanes_match_the_reference(clr_context *context)
{
    clr_device *device = clr_cpu_device(context, (clr_cpu_options){.threads = 1});
    ((clr_cpu *)device)->launch = clr_launch_emulated;
    device->kernels = "16 emulated lanes";
    run_suite(context, device);
}
#endif

static clr_tensor *attend_to_itself(clr_tensor *x, void *argument)
{
    (void)argument;
    return clr_attention(x, x, x, (clr_attention_options){.examples = 1, .heads = 1});
}

static void an_op_needs_both_kinds_of_case(clr_context *context)
{
    clr_op_suite *suite = watched_suite(context, new_engine(context, 0)->device);
    for (int op = 0; op < CLR_OP_COUNT; op++)
        coverage.has_reference[op] = coverage.has_gradient_case[op] = op != CLR_OP_attend;
    clr_matrix x = clr_draw_matrix(suite, 1, 3, false);
    clr_expect_gradient(suite, "one token", x.tensor, (clr_gradient_check){.function = attend_to_itself});
    assert_fails_with(context, check_coverage, context, "the op attend has no case with a reference");
    clr_expect_close(suite, "one token", attend_to_itself(x.tensor, NULL), x, 0);
    check_coverage(context);
    coverage.has_gradient_case[CLR_OP_attend] = false;
    assert_fails_with(context, check_coverage, context, "the op attend has no gradient case");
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
    clr_grid large = {300, 700, 850}; /* several slabs each way */
    clr_hash alone = layer_bits(context, (clr_cpu_options){.threads = 1}, large, 0);
    clr_hash shared = layer_bits(context, (clr_cpu_options){.threads = 3}, large, 0);
    assert_string_equal(shared.hex, alone.hex);
}

/* With one example and one head, threads share out the tokens, and so cut the spans elsewhere. */
static clr_hash token_bits(clr_context *context, int threads, int examples)
{
    clr_op_suite *suite =
        clr_op_suite_new(context, clr_cpu_device(context, (clr_cpu_options){threads, NULL, true}));
    clr_tensor *x = clr_tracked(clr_draw_matrix(suite, 53 * examples, 18 * examples, false).tensor);
    clr_tensor *z = clr_normalize_rows(x, NULL, NULL, 1e-5);
    clr_tensor *y =
        clr_attention(z, clr_gelu(z), x, (clr_attention_options){.examples = examples, .heads = examples});
    const clr_tensor *results[] = {y, clr_gradient(clr_sum(clr_square(clr_mean_token(y, examples))), x),
                                   clr_svd(y).left, clr_eigen(clr_matmul(clr_transpose(y), y)).vectors};
    clr_hash hash = {""};
    for (int i = 0; i < CLR_COUNT(results); i++)
        hash = clr_hash_bytes(hash, values_of(results[i]), (size_t)clr_size(results[i]) * sizeof(float));
    return hash;
}

static void threads_change_no_bit_of_tokens(clr_context *context)
{
    for (int examples = 1; examples <= 2; examples++) {
        clr_hash alone = token_bits(context, 1, examples), shared = token_bits(context, 3, examples);
        assert_string_equal(shared.hex, alone.hex);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_kernel_set_matches_the_reference),
#ifdef HAS_EMULATED_LANES
        TEST(sixteen_lanes_match_the_reference),
#endif
        TEST(an_op_needs_both_kinds_of_case),         TEST(threads_change_no_bit),
        TEST(threads_change_no_bit_of_tokens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
