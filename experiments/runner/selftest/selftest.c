/* The report. Each line has a device of its own, so one failure does not spoil the next. */
#include "selftest/selftest.h"

#include "base/clock.h"
#include "run/session.h"
#include "selftest/trial.h"

typedef struct {
    clr_context *context;
    clr_device_choice device;
    FILE *out;
    int passed, failed;

    /* The line being worked on. */
    clr_subject subject;
    void (*check)(clr_subject subject);
    clr_op_case op_case;
    int hidden, batch;
    const char *remark;
} report;

static void add_line(report *r, const char *name, void (*body)(void *))
{
    r->subject.context = clr_context_child(r->context);
    r->subject.device = r->device;
    r->remark = "";
    fprintf(r->out, "  %-44s", name);
    fflush(r->out);
    bool passed = clr_try(r->context, body, r) == CLR_OK;
    fprintf(r->out, "%s%s\n", passed ? "ok" : "FAILED: ", passed ? r->remark : clr_error(r->context));
    r->passed += passed;
    r->failed += !passed;
    clr_context_free(r->subject.context);
}

static void run_op_case(void *argument)
{
    const report *r = argument;
    clr_context *context = r->subject.context;
    clr_trial_run(clr_trial_new(context, clr_open_device(context, r->device)), r->op_case);
}

static void run_check(void *argument)
{
    const report *r = argument;
    r->check(r->subject);
}

static void check_strategies(report *r, const char *title, void (*check)(clr_subject))
{
    fprintf(r->out, "\n%s\n", title);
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

static void add_timings(report *r)
{
    static const int shapes[][2] = {{256, 128}, {100, 10}};
    fputs("\nTimings, on dense inputs\n", r->out);
    r->hidden = 512;
    add_line(r, "product of 512 x 512", time_product);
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

bool clr_selftest(clr_context *context, clr_device_choice device, FILE *out)
{
    double start = clr_seconds();
    report r = {.context = context, .device = device, .out = out};
    clr_context *scope = clr_context_child(context);
    const clr_device *opened = clr_open_device(scope, device);
    fprintf(out, "%s\n%s: %s; %s\n", clr_build_description(), opened->kind, opened->hardware,
            opened->kernels);
    clr_context_free(scope);

    fputs("\nOps and their gradients against a double-precision reference\n", out);
    for (int i = 0; (r.op_case = clr_op_case_at(i)).name; i++)
        add_line(&r, r.op_case.name, run_op_case);
    check_strategies(&r,
                     device.plugin ? "Strategies in step with the CPU"
                                   : "Strategies in step with the plainest kernels",
                     clr_check_in_step_with_cpu);
    check_strategies(&r, "The same bits in a second run", clr_check_repeats);
    if (device.plugin) {
        check_strategies(&r, "The same bits with graphs and with plain launches", clr_check_graphs);
        check_strategies(&r, "The same bits with the data on the device and streamed", clr_check_streaming);
    }
    add_timings(&r);
    fprintf(out, "\n%d passed and %d failed, in %.0f s\n", r.passed, r.failed, clr_seconds() - start);
    return r.failed == 0;
}
