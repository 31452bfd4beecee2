/* The report. Each line has a device of its own, so one failure does not spoil the next. A fault on a GPU
 * spoils its whole process, so a child works through the lines, and after a fault or a crash a new one goes
 * on. */
#include "selftest/selftest.h"

#include "base/clock.h"
#include "host/build.h"
#include "host/processes.h"
#include "selftest/suite.h"

#include <string.h>

enum { MOST_PROCESSES = 30 }; /* each pays about a second to start CUDA */

/* Shared between the processes. */
typedef struct {
    int begun; /* lines and headings */
    bool in_line, finished;
    int passed, failed, skipped;
} tally;

typedef struct {
    clr_context *context;
    clr_device_choice device;
    FILE *out;
    tally *tally;
    int position; /* lines and headings that this process has come past */
    bool spoilt;  /* this process can no longer use the device */

    /* The line being worked on. */
    clr_subject subject;
    void (*check)(clr_subject subject);
    clr_op_case op_case;
    int hidden, batch;
    const char *remark;
} report;

/* Whether the next line or heading falls to this process. */
static bool take_turn(report *r)
{
    if (r->spoilt || r->position++ < r->tally->begun)
        return false;
    r->tally->begun++;
    return true;
}

static void add_heading(report *r, const char *title)
{
    if (take_turn(r))
        fprintf(r->out, "\n%s\n", title);
}

static void end_line(const report *r, bool passed, const char *remark)
{
    fprintf(r->out, "%s%s\n", passed ? "ok" : "FAILED: ", remark);
    fflush(r->out);
    r->tally->passed += passed;
    r->tally->failed += !passed;
    r->tally->in_line = false;
}

static void skip_line(const report *r, const char *cause)
{
    fprintf(r->out, "skipped: %s\n", r->tally->skipped++ ? "as above" : cause);
    fflush(r->out);
    r->tally->in_line = false;
}

static void open_device(void *argument)
{
    const report *r = argument;
    clr_open_device(r->subject.context, r->device);
}

static void add_line(report *r, const char *name, void (*body)(void *))
{
    if (!take_turn(r))
        return;
    r->tally->in_line = true;
    r->subject.context = clr_context_child(r->context);
    r->subject.device = r->device;
    r->remark = "";
    fprintf(r->out, "  %-44s", name);
    fflush(r->out);
    clr_status status = clr_try(r->context, body, r);
    bool passed = status == CLR_OK;
    const char *remark = passed ? r->remark : clr_format(r->context, "%s", clr_error(r->context));
    clr_context_free(r->subject.context);
    if (!passed) {
        r->subject.context = clr_context_child(r->context);
        r->spoilt = clr_try(r->context, open_device, r) != CLR_OK;
        clr_context_free(r->subject.context);
    }
    if (status == CLR_UNAVAILABLE && !r->spoilt) /* the device works, and lacks a library */
        skip_line(r, remark);
    else
        end_line(r, passed, remark);
}

static void run_op_case(void *argument)
{
    const report *r = argument;
    clr_context *context = r->subject.context;
    static const double slacks[CLR_PRECISIONS] = {
        [CLR_TF32] = 0x1p-9, [CLR_BF16] = 0x1p-6}; /* four roundings */
    clr_op_suite *suite = clr_op_suite_new(context, clr_open_device(context, r->device));
    suite->slack = slacks[r->device.cuda.precision];
    clr_op_suite_run(suite, r->op_case);
}

static void run_check(void *argument)
{
    const report *r = argument;
    r->check(r->subject);
}

static void check_strategies(report *r, const char *title, void (*check)(clr_subject))
{
    add_heading(r, title);
    r->check = check;
    for (const clr_component *const *strategy = clr_strategies.members; *strategy; strategy++) {
        r->subject.strategy = (const clr_strategy *)*strategy;
        add_line(r, (*strategy)->name, run_check);
    }
}

static void time_step(void *argument)
{
    report *r = argument;
    r->remark = clr_format(r->context, ", %.1f us", 1e6 * clr_time_step(r->subject, r->hidden, r->batch));
}

static void time_product(void *argument)
{
    report *r = argument;
    r->remark = clr_format(r->context, ", %.0f GFLOP/s", 1e-9 * clr_time_product(r->subject, r->hidden));
}

static void time_convolution(void *argument)
{
    report *r = argument;
    r->remark = clr_format(r->context, ", %.0f GFLOP/s", 1e-9 * clr_time_convolution(r->subject, 20, 8, 80));
}

static void add_timings(report *r)
{
    static const int shapes[][2] = {{256, 128}, {100, 10}};
    add_heading(r, "Timings, on dense inputs");
    r->hidden = 512;
    add_line(r, "product of 512 x 512", time_product);
    add_line(r, "convolution of 20 x 8 x 8 x 80", time_convolution);
    for (int i = 0; i < CLR_COUNT(shapes); i++) {
        r->hidden = shapes[i][0];
        r->batch = shapes[i][1];
        const char *name = clr_format(r->context, "replay step, width %d, batch %d", r->hidden, r->batch);
        add_line(r, name, time_step);
        r->device.cuda.no_graphs = true;
        if (r->device.plugin)
            add_line(r, "  without graphs", time_step);
        r->device.cuda.no_graphs = false;
    }
}

/* The subject's strategy is replay. */
static void check_precision(report *r, clr_precision precision)
{
    r->device.cuda.precision = precision;
    add_heading(r, clr_format(r->context, "With %s: true", clr_precision_name(precision)));
    for (int i = 0; (r->op_case = clr_op_case_at(i)).name; i++)
        if (clr_case_has_operands(r->op_case))
            add_line(r, r->op_case.name, run_op_case);
    r->check = clr_check_near_cpu;
    add_line(r, "runs near the CPU", run_check);
    r->check = clr_check_graphs;
    add_line(r, "the same bits with graphs", run_check);
    r->device.cuda.precision = CLR_SINGLE;
}

static void add_gpu_checks(report *r)
{
    check_strategies(r, "The same bits with graphs and with plain launches", clr_check_graphs);
    check_strategies(r, "The same bits with the data on the device and streamed", clr_check_streaming);
    check_strategies(r, "The same bits after a save and a load", clr_check_resuming);
    add_heading(r, "Replay under other conditions");
    r->subject.strategy = (const clr_strategy *)clr_family_find(&clr_strategies, "replay");
    r->check = clr_check_eviction;
    add_line(r, "data evicted in the middle of a run", run_check);
    check_precision(r, CLR_TF32);
    check_precision(r, CLR_BF16);
}

static void add_remaining_lines(void *argument)
{
    report *r = argument;
    if (take_turn(r)) {
        clr_context *scope = clr_context_child(r->context);
        const clr_device *opened = clr_open_device(scope, r->device);
        fprintf(r->out, "%s\n%s: %s; %s\n", clr_build_description(), opened->kind, opened->hardware,
                opened->kernels);
        clr_context_free(scope);
    }
    add_heading(r, "Ops and their gradients against a double-precision reference");
    for (int i = 0; (r->op_case = clr_op_case_at(i)).name; i++)
        add_line(r, r->op_case.name, run_op_case);
    check_strategies(r,
                     r->device.plugin ? "Strategies in step with the CPU"
                                      : "Strategies in step with the plainest kernels",
                     clr_check_in_step_with_cpu);
    check_strategies(r, "The same bits in a second run", clr_check_repeats);
    if (r->device.plugin)
        add_gpu_checks(r);
    add_timings(r);
    r->tally->finished = !r->spoilt;
}

bool clr_selftest(clr_context *context, clr_device_choice device, FILE *out)
{
    double start = clr_seconds();
    tally *t = clr_shared_memory(context, sizeof *t);
    report *r = &(report){.context = context, .device = device, .out = out, .tally = t};
    for (int i = 0; i < MOST_PROCESSES && !t->finished; i++) {
        const char *problem = clr_try_in_child(context, add_remaining_lines, r);
        if (problem && !t->in_line)
            clr_fail(context, CLR_FAILED, "%s", problem);
        if (problem)
            end_line(r, false, problem);
    }
    if (!t->finished)
        fprintf(out, "\nStopped after %d faults or crashes; the other lines were not run\n", MOST_PROCESSES);
    if (t->skipped)
        fprintf(out, "\n%d lines were skipped, and no run had a convnet\n", t->skipped);
    fprintf(out, "\n%d passed and %d failed, in %.0f s\n", t->passed, t->failed, clr_seconds() - start);
    return t->failed == 0;
}
