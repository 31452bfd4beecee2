/* The CUDA device on the stand-in: what a step costs, memory, and every way to fail. `clrun selftest`, which
 * test_command_line.py runs, covers each op and strategy. */
#include "runs.h"

#include "selftest/suite.h"

#include <stdio.h>
#include <unistd.h>

#define TINY                                                                                          \
    "dataset: {name: synthetic, classes: 4, shape: [6, 6, 1], train: 64, test: 8}, scenario: {name: " \
    "permuted, tasks: 2},"                                                                            \
    "model: {hidden: [8]}"

static standin_counts last_twenty_steps(clr_context *context, const char *settings, clr_device_choice device)
{
    const char *yaml = clr_format(context, "<<: {" TINY "}, train: {batch: 8, steps: 40}, %s", settings);
    return count_last_steps(clr_quiet_learner(context, yaml, device), 20, NULL);
}

static void a_steady_step_is_one_small_upload_and_one_graph(clr_context *context)
{
    static const char *const settings[] = {
        "strategy: replay", "strategy: agem", "strategy: icarl",
        "strategy: {name: replay, weight: by_task, buffer: {size: 20, update: step, select: reservoir}}",
        "strategy: agem, optimizer: {name: adam, clip: 1, schedule: cosine}",
        /* All of its steps are in the first pass, so they count online accuracy. */
        "strategy: replay, dataset: {name: synthetic, classes: 4, shape: [6, 6, 1], train: 320, test: 8}"};
    for (int i = 0; i < CLR_COUNT(settings); i++) {
        standin_counts counts = last_twenty_steps(context, settings[i], gpu);
        assert_int_equal(counts.uploads, 20);
        assert_int_equal(counts.graph_launches, 20);
        assert_int_equal(counts.calls, 40); /* so nothing is allocated, waited for or launched singly */
        assert_in_range(counts.uploaded_bytes / 20, 1, 4096);
    }
}

static void without_graphs_a_step_still_allocates_and_waits_for_nothing(clr_context *context)
{
    standin_counts counts =
        last_twenty_steps(context, "strategy: agem", (clr_device_choice){&clr_cuda, .cuda.no_graphs = true});
    assert_int_equal(counts.uploads, 20);
    assert_int_equal(counts.calls, counts.uploads + counts.launches);
    assert_int_equal(standin.counts.captures, 0);
}

static void the_data_is_uploaded_once_as_bytes(clr_context *context)
{
    enum { DATA_BYTES = 2020 * 28 * 28 };
    learn_all_tasks(clr_quiet_learner(context,
                                      "dataset: {name: synthetic, shape: [28, 28, 1], train: 2000, test: 20},"
                                      "scenario: {name: split}, model: {hidden: []}, strategy: replay",
                                      gpu));
    assert_in_range(standin.counts.uploaded_bytes, DATA_BYTES, 1.2 * DATA_BYTES);
}

static void the_work_of_a_tasks_end_is_done_when_it_is_timed(clr_context *context)
{
    clr_learner *learner = clr_quiet_learner(context, TINY ", strategy: ewc", gpu);
    clr_learn_task(learner, 0);
    assert_false(standin_is_busy());
    assert_int_equal(((clr_gpu *)learner->engine->device)->command_count, 0);
}

static void check_graphs_without_any(void *context)
{
    clr_check_graphs((clr_subject){context,
                                   {&clr_cuda, .cuda.no_graphs = true},
                                   (const clr_strategy *)clr_family_find(&clr_strategies, "packnet")});
}

static void the_graph_check_needs_a_graph(clr_context *context)
{
    assert_fails_with(context, check_graphs_without_any, context, "no graph was launched");
}

/* More different lists than graphs are kept, more commands than a list holds, and more bytes than are pinned,
 * with no wait asked for in between. */
static void work_past_every_capacity_keeps_its_order(clr_context *context)
{
    enum { WIDTH = 1 << 16, LISTS = CLR_MOST_GRAPHS + 6, REPEATS = 4, LARGE = CLR_PINNED_BYTES / 4 + 5 };
    clr_engine *engine = clr_engine_new(context, clr_open_device(context, gpu), 0);
    clr_tensor *total = clr_full(&(clr_tensor){.engine = engine}, 1, 1, 0), *one = clr_full(total, 1, 1, 1);
    float *values = CLR_NEW(context, float, LARGE), *back = CLR_NEW(context, float, LARGE);
    double expected = 0;
    for (int i = 0; i < LISTS * REPEATS; i++) {
        int position = i / REPEATS;
        clr_mark mark = clr_mark_scratch(engine);
        expected += values[position] = (float)i;
        clr_add_scaled(total, one, clr_slice_cols(clr_staged_tensor(engine, 1, WIDTH, values), position, 1));
        clr_rewind(engine, mark);
    }
    for (int i = 0; i < 3 * CLR_MOST_COMMANDS; i++, expected++)
        clr_add_scaled(total, one, one);
    assert_near(clr_item(total), expected, 0);
    assert_true(standin.counts.captures >= LISTS);

    for (int i = 0; i < LARGE; i++)
        values[i] = (float)i;
    clr_to_host(clr_staged_tensor(engine, 1, LARGE, values), back);
    assert_memory_equal(values, back, LARGE * sizeof *values);
}

static clr_hash weights_under(clr_context *context, double cap, bool placed_at_first, bool placed_at_last)
{
    clr_context *scope = clr_context_child(context);
    clr_learner *learner = clr_quiet_learner(scope,
                                             "dataset: {name: synthetic, shape: [256], train: 3000, test: "
                                             "20}, scenario: {name: split, examples: 30},"
                                             "model: {hidden: [8]}, train: {batch: 8}, strategy: replay",
                                             (clr_device_choice){&clr_cuda, .cuda.memory = cap});
    assert_int_equal(learner->feed->placed.examples != NULL, placed_at_first);
    learn_all_tasks(learner);
    assert_int_equal(learner->feed->placed.examples != NULL, placed_at_last);
    clr_hash hash = clr_weights_hash(learner);
    clr_context_free(scope);
    return hash;
}

/* The data is 3.1 MB. Scratch memory and then staging take 1 MB each. */
static void data_that_does_not_fit_streams_with_the_same_bits(clr_context *context)
{
    clr_hash resident = weights_under(context, 0, true, true);
    assert_string_equal(weights_under(context, 3e6, false, false).hex, resident.hex);
    assert_string_equal(weights_under(context, 4e6, true, false).hex, resident.hex);
    assert_string_equal(weights_under(context, 5e6, true, false).hex, resident.hex);
    standin.memory = 100 << 20;
    assert_string_equal(weights_under(context, 0, false, false).hex, resident.hex);
}

typedef struct {
    clr_context *context;
    const char *yaml;
    clr_device_choice device;
} attempt;

static void run_through(void *argument)
{
    const attempt *a = argument;
    clr_learner *learner = clr_quiet_learner(a->context, a->yaml, a->device);
    learn_all_tasks(learner);
    clr_evaluate(learner, 0);
    clr_weights_hash(learner);
}

static void assert_run_fails(clr_context *context, const char *yaml, clr_cuda_options options,
                             const char *words)
{
    attempt a = {clr_context_child(context), yaml, {&clr_cuda, .cuda = options}};
    assert_fails_with(context, run_through, &a, words);
    clr_context_free(a.context);
    assert_int_equal(standin.resources, 0);
    standin_reset();
}

static void running_out_of_memory_says_how_much_and_what_to_reduce(clr_context *context)
{
    const char *wide =
        "dataset: {name: synthetic, shape: [999]}, scenario: {tasks: 1}, model: {hidden: [2000]}";
    enum { BEFORE_WEIGHTS = 4 * (4096 + 2 * 999) }; /* the journal, and the inputs' scales and shifts */
    assert_run_fails(context, wide, (clr_cuda_options){.memory = 5e6 + BEFORE_WEIGHTS},
                     "8080040 bytes wanted, 5000000 bytes free under device_memory; reduce train.batch");
    standin.memory = (5 << 20) + BEFORE_WEIGHTS + 1234; /* beside cuBLAS's workspace and the lanes' sums */
    assert_run_fails(context, wide, (clr_cuda_options){0}, "8080040 bytes wanted, 1234 bytes free; reduce");
    standin.memory = 1000;
    assert_run_fails(context, wide, (clr_cuda_options){0}, "1000 bytes free; run fewer programs on it");
}

static void what_is_missing_is_named(clr_context *context)
{
    standin.driver = 0;
    assert_run_fails(context, TINY, (clr_cuda_options){0}, "no NVIDIA driver is installed");
    standin.driver = 10020;
    assert_run_fails(context, TINY, (clr_cuda_options){0}, "too old: it supports CUDA 10.2");
    standin.gpus = 0;
    assert_run_fails(context, TINY, (clr_cuda_options){0}, "finds no GPU");
    assert_run_fails(context, TINY, (clr_cuda_options){.index = 2}, "there is no GPU 2: the driver finds 2");
    standin.lacks_code = true;
    assert_run_fails(context, TINY, (clr_cuda_options){0}, "-DCMAKE_CUDA_ARCHITECTURES=86");
}

/* Closes a run, and says whether that wrote a warning. */
static bool closing_warns(clr_context *scope)
{
    FILE *warnings = tmpfile();
    int error_stream = dup(STDERR_FILENO);
    dup2(fileno(warnings), STDERR_FILENO);
    clr_context_free(scope);
    dup2(error_stream, STDERR_FILENO);
    close(error_stream);
    bool warned = lseek(fileno(warnings), 0, SEEK_END) > 0;
    fclose(warnings);
    return warned;
}

static void failing_any_call_gives_a_clean_error_and_no_leak(clr_context *context)
{
    /* The run captures graphs, and its cap evicts the data. */
    attempt a = {
        .yaml =
            "dataset: {name: synthetic, classes: 2, shape: [64], train: 300, test: 2}, model: {hidden: []},"
            "scenario: {name: permuted, tasks: 2}, train: {batch: 4, steps: 4}, strategy: agem",
        .device = {&clr_cuda, .cuda.memory = 2.15e6}};
    int calls = 1;
    for (int failing = 0; failing <= calls; failing++) {
        standin_reset();
        standin.failing_call = failing;
        a.context = clr_context_child(context);
        clr_status status = clr_try(context, run_through, &a);
        bool in_the_run = failing > 0 && standin.counts.calls >= failing;
        assert_int_equal(status, in_the_run ? CLR_FAILED : CLR_OK);
        assert_true(!in_the_run || strstr(clr_error(context), "failed: the stand-in failed this call"));
        assert_int_equal(closing_warns(a.context), failing > 0 && !in_the_run);
        assert_int_equal(standin.resources, 0);
        assert_string_equal(standin.violation, "");
        calls = failing == 0 ? standin.counts.calls : calls;
        assert_true(failing > 0 || standin.counts.captures > 0);
    }
    print_message("failed each of %d calls\n", calls);
}

#define CONVNET \
    "model: {name: convnet, layers: [conv: {filters: 4, stride: 2}, batch_norm, relu, conv: {kernel: 2}]}"

static void convnets_and_transformers_steps_are_one_graph_at_each_precision(clr_context *context)
{
    static const char *const models[] = {
        CONVNET, "model: {name: vit, resize: 6, patch: 3, width: 4, depth: 1, heads: 2}"};
    for (int i = 0; i < CLR_COUNT(models) * CLR_PRECISIONS; i++) {
        standin_counts counts =
            last_twenty_steps(context, clr_format(context, "scenario: {tasks: 1}, %s", models[i % 2]),
                              (clr_device_choice){&clr_cuda, .cuda.precision = (clr_precision)(i / 2)});
        assert_int_equal(counts.graph_launches, 20);
        assert_int_equal(counts.calls, 40);
    }
}

/* So the self-test tries each of them on hardware. The cases that go to NVIDIA's libraries are slow here. */
static void the_op_cases_reach_every_kernel_that_cooperates(clr_context *context)
{
    clr_op_suite *suite = clr_op_suite_new(context, clr_open_device(context, gpu));
    for (int i = 0; clr_op_case_at(i).name; i++)
        if (!strstr(clr_op_case_at(i).name, "product") && !strstr(clr_op_case_at(i).name, "convolution"))
            clr_op_suite_run(suite, clr_op_case_at(i));
    for (int kernel = CLR_FIRST_COOPERATIVE; kernel < CLR_KERNEL_COUNT; kernel++)
        if (!standin.ran[kernel])
            fail_msg("no case launches %s", standin_kernel_name(kernel));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        GPU_TEST(a_steady_step_is_one_small_upload_and_one_graph),
        GPU_TEST(without_graphs_a_step_still_allocates_and_waits_for_nothing),
        GPU_TEST(the_data_is_uploaded_once_as_bytes),
        GPU_TEST(the_work_of_a_tasks_end_is_done_when_it_is_timed),
        GPU_TEST(the_graph_check_needs_a_graph),
        GPU_TEST(the_op_cases_reach_every_kernel_that_cooperates),
        GPU_TEST(convnets_and_transformers_steps_are_one_graph_at_each_precision),
        GPU_TEST(work_past_every_capacity_keeps_its_order),
        GPU_TEST(data_that_does_not_fit_streams_with_the_same_bits),
        GPU_TEST(running_out_of_memory_says_how_much_and_what_to_reduce),
        GPU_TEST(what_is_missing_is_named),
        GPU_TEST(failing_any_call_gives_a_clean_error_and_no_leak),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
