/* The stand-in and the suite must notice bugs that a GPU would punish. The linker sends one of the plug-in's
 * calls through here, to be spoilt on the way. */
#include "support/support.h"

#include "planted_kernels.h"
#include "selftest/suite.h"
#include "standin/standin.h"
#include "standin/threads.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static enum { NO_BUG, MISSING_WAIT } bug;

// NOLINTBEGIN(clang-diagnostic-reserved-identifier)
__typeof__(cudaStreamSynchronize) __real_cudaStreamSynchronize, __wrap_cudaStreamSynchronize;

cudaError_t __wrap_cudaStreamSynchronize(cudaStream_t stream)
{
    return bug == MISSING_WAIT ? cudaSuccess : __real_cudaStreamSynchronize(stream);
}
// NOLINTEND(clang-diagnostic-reserved-identifier)

static clr_op_suite *new_suite(clr_context *context)
{
    standin_reset();
    return clr_op_suite_new(context, clr_cuda.open(context, (clr_cuda_options){0}));
}

static void run_all_cases(void *suite)
{
    for (int i = 0; clr_op_case_at(i).name; i++)
        clr_op_suite_run(suite, clr_op_case_at(i));
}

static void a_missing_wait(clr_context *context)
{
    bug = MISSING_WAIT;
    assert_fails_with(context, run_all_cases, new_suite(context), "compare [67, 1031]");
    bug = NO_BUG;
}

static void a_host_read_of_device_memory(clr_context *context)
{
    const clr_tensor *x = clr_draw_matrix(new_suite(context), 1, 1, true).tensor;
    assert_true(clr_item(x) > 0);
    pid_t child = fork();
    if (child == 0) {
        signal(SIGSEGV, SIG_DFL);
        _exit(*(volatile float *)x->data > 0);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
}

static void read_back(void *x)
{
    values_of(x);
}

static void two_writers_of_one_output(clr_context *context)
{
    clr_tensor *x = clr_draw_matrix(new_suite(context), 3, 5, false).tensor, *out = clr_full(x, 3, 5, 0);
    CLR_LAUNCH(x->engine, move_rows, {3, 5, 0}, .x = x->data,
               .to = clr_stage(x->engine, (int32_t[]){2, 0, 2}, 12), .out = out->data);
    assert_fails_with(context, read_back, out, "the kernel move_rows has two writers of one output");
}

static void a_transpose_in_place(clr_context *context)
{
    clr_tensor *x = clr_draw_matrix(new_suite(context), 3, 3, false).tensor;
    CLR_LAUNCH(x->engine, copy, {3, 3, 0}, .x = {x->data, 1, 3}, .scale = 1, .out = x->data, .out_step = 3);
    assert_fails_with(context, read_back, x, "what another of its threads");
}

static void a_host_address_in_a_kernel(clr_context *context)
{
    clr_tensor *x = clr_draw_matrix(new_suite(context), 1, 2, false).tensor;
    assert_fails_with(context, read_back, clr_relu(clr_tensor_over(x->engine, (float[]){1, 2}, 1, 2)),
                      "the kernel unary touches the host's memory");
}

static void a_write_past_the_end(clr_context *context)
{
    clr_tensor *x = clr_lasting_tensor(new_suite(context)->engine, 1, 7);
    clr_fill(x->engine, x->data, 8, 0);
    assert_fails_with(context, read_back, x, "the kernel fill goes outside its allocation");
}

static void a_read_of_fresh_memory(clr_context *context)
{
    assert_true(isnan(clr_item(clr_sum(clr_lasting_tensor(new_suite(context)->engine, 1, 7)))));
}

typedef struct {
    planted_bug bug;
    dim3 blocks, threads;
    size_t shared_bytes;
} planted_launch;

/* What the stand-in holds against the launch, or "". Without a bug, each block sums its threads' numbers. */
static const char *verdict_on(clr_context *context, planted_launch launch)
{
    clr_context *scope = clr_context_child(context);
    clr_op_suite *suite = new_suite(scope);
    clr_tensor *out = clr_lasting_tensor(suite->engine, 1, 2);
    cudaStream_t stream = ((clr_gpu *)suite->engine->device)->stream;
    clr_kernel_args args = {.fill = {.grid.depth = (int)launch.bug, .out = out->data}};
    cudaLaunchKernel(planted_kernel(), launch.blocks, launch.threads, (void *[]){&args}, launch.shared_bytes,
                     stream);
    cudaStreamSynchronize(stream);
    const char *verdict = clr_format(context, "%s", standin.violation);
    for (int block = 0; !*verdict && block < 2; block++)
        assert_near(values_of(out)[block], launch.threads.x * (launch.threads.x - 1) / 2.0, 0);
    *standin.violation = 0;
    clr_context_free(scope);
    return verdict;
}

static void assert_verdict(clr_context *context, planted_launch launch, const char *words)
{
    const char *verdict = verdict_on(context, launch);
    if (!strstr(verdict, words))
        fail_msg("bug %d gave '%s', not '%s'", launch.bug, verdict, words);
}

static void threads_that_cooperate_badly(clr_context *context)
{
    static const char *const words[] = {
        [NO_BARRIER_AFTER_WRITING] = "shared memory",
        [NO_BARRIER_BEFORE_WRITING] = "another of its threads",
        [ONE_SLOT_FOR_ALL_WARPS] = "has two writers of one output, in shared memory",
        [UNSET_SHARED_MEMORY] = "reads a value that its block has not set, in shared memory",
        [PAST_SHARED_MEMORY] = "goes outside what its launch asked for, in shared memory",
        [GLOBAL_RACE_IN_A_BLOCK] = "another of its threads",
        [WRITE_OF_ANOTHER_BLOCKS_OUTPUT] = "has two writers of one output",
        [READ_OF_ANOTHER_BLOCKS_OUTPUT] = "another of its threads",
        [TWO_WRITERS_OF_AN_UPPER_HALF] = "has two writers of one output",
        [SKIPPED_BARRIER] = "has a barrier that not all of its block reach",
        [TWO_BARRIERS] = "has threads of one block at different barriers",
        [MASK_WITHOUT_ITSELF] = "shuffles with a mask that lacks the lane itself",
        [MASK_WITHOUT_THE_SOURCE] = "shuffles from a lane outside the mask",
        [MASKS_THAT_DIFFER] = "shuffles with masks that differ",
        [EXITED_LANE] = "shuffles with a lane that has exited or never comes",
    };
    for (int planted = 1; planted < CLR_COUNT(words); planted++) {
        assert_verdict(context, (planted_launch){(planted_bug)planted, {2, 1, 1}, {64, 1, 1}, 24},
                       words[planted]);
        assert_string_equal(verdict_on(context, (planted_launch){SOUND, {2, 1, 1}, {64, 1, 1}, 24}), "");
    }
    assert_verdict(context, (planted_launch){SOUND, {2, 1, 1}, {48, 1, 1}, 24}, words[EXITED_LANE]);
}

/* Old accesses then have larger numbers than new ones, and must not pass for a race. */
static void the_threads_numbers_start_again(clr_context *context)
{
    standin_now.phase = STANDIN_LAST_START - CLR_MOST_THREADS;
    clr_matrix x = clr_draw_matrix(new_suite(context), 1, 2000, true);
    double sum = clr_item(clr_sum(clr_abs(x.tensor)));
    assert_true(standin_now.phase < STANDIN_LAST_START / 2);
    assert_near(clr_item(clr_sum(x.tensor)), sum, 0);
}

static void launches_past_the_limits(clr_context *context)
{
    const planted_launch refused[] = {
        {SOUND, {0, 1, 1}, {64, 1, 1}, 24},     {SOUND, {1U << 31, 1, 1}, {64, 1, 1}, 24},
        {SOUND, {2, 65536, 1}, {64, 1, 1}, 24}, {SOUND, {2, 1, 1}, {64, 17, 1}, 24},
        {SOUND, {2, 1, 1}, {64, 0, 1}, 24},     {SOUND, {2, 1, 1}, {64, 1, 1}, (48 << 10) + 1}};
    for (int i = 0; i < CLR_COUNT(refused); i++)
        assert_verdict(context, refused[i], "is past CUDA's limits");
    assert_string_equal(verdict_on(context, (planted_launch){SOUND, {2, 1, 1}, {1024, 1, 1}, 48 << 10}), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_missing_wait),
        TEST(a_host_read_of_device_memory),
        TEST(two_writers_of_one_output),
        TEST(a_transpose_in_place),
        TEST(a_host_address_in_a_kernel),
        TEST(a_write_past_the_end),
        TEST(a_read_of_fresh_memory),
        TEST(threads_that_cooperate_badly),
        TEST(launches_past_the_limits),
        TEST(the_threads_numbers_start_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
