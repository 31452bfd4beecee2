#include "run/diagnosis.h"

#include "objectives/objective.h"
#include "report/statistics/tally.h"
#include "report/text.h"
#include "results/learning.h"
#include "results/recorder.h"
#include "scaling/scaling.h"
#include "stack.h"

#include <math.h>
#include <string.h>

enum {
    FEW_STEPS = 10,
    FEW_STEPS_A_TASK = 3,
    STEPS_OF_A_SHORT_STREAM = 30,
    STEPS_OF_A_SHORT_RUN = 100,
    SAMPLED_VALUES = 1 << 20
};

typedef struct {
    clr_context *context;
    const clr_run *run;
    clr_learning learning;
    bool uses_optimizer; /* it learns by the optimizer's steps */
    bool predicts;       /* a strategy may give scores of its own */
    bool holds_back;     /* a strategy may keep it from fitting new tasks, on purpose */
    bool pretrained;
} examined_run;

/* Of a setting such as "optimizer.lr"; 0 if it is not set. */
static double number_of(const examined_run *e, const char *path)
{
    const clr_value *value = clr_setting_at(e->context, e->run->settings, path);
    return value ? value->number : 0;
}

static const char *text_of(const examined_run *e, const char *path)
{
    const clr_value *value = clr_setting_at(e->context, e->run->settings, path);
    return value && value->text ? value->text : "";
}

/* The online error that the best fixed answer has on these examples: each target's mean, or for labels the
 * commoner value of each. */
static double error_of_a_constant(clr_context *context, const clr_dataset *data, clr_indices examples)
{
    clr_tally *targets = CLR_NEW(context, clr_tally, data->target_count), errors = {0};
    for (int i = 0; i < examples.count; i++)
        for (int k = 0; k < data->target_count; k++)
            if (!isnan(clr_targets_at(data, examples.items[i])[k]))
                clr_tally_add(&targets[k], clr_targets_at(data, examples.items[i])[k]);
    bool has_units = clr_objective_of(data)->has_units;
    for (int i = 0; i < examples.count; i++) {
        clr_tally squares = {0};
        for (int k = 0; k < data->target_count; k++) {
            double miss = clr_targets_at(data, examples.items[i])[k] -
                          (has_units ? targets[k].mean : round(targets[k].mean));
            if (!isnan(miss))
                clr_tally_add(&squares, miss * miss);
        }
        if (squares.count > 0)
            clr_tally_add(&errors, has_units ? squares.mean : squares.mean > 0);
    }
    clr_free(targets);
    return errors.mean;
}

static void judge_untested_targets(examined_run *e, clr_database *database, int64_t id)
{
    const clr_stream *stream = clr_run_stream(e->context, e->run);
    double *errors = CLR_NEW(e->context, double, stream->task_count);
    for (int t = 0; t < stream->task_count; t++)
        errors[t] = error_of_a_constant(e->context, stream->data, stream->tasks[t].train);
    clr_judge_online_targets(database, id, errors, stream->task_count, &e->learning);
}

static examined_run examine(clr_context *context, const clr_session *session, clr_database *database,
                            const clr_run *run, int64_t id)
{
    examined_run e = {context, run, .uses_optimizer = true};
    e.pretrained = *text_of(&e, "model.weights");
    e.learning = clr_judge_learning(database, id, !e.pretrained);
    if (e.learning.is_by_online && run->data->objective != CLR_CLASS_OBJECTIVE)
        judge_untested_targets(&e, database, id);
    const clr_value *stack = clr_value_get(run->settings, "strategy");
    for (int i = 0; i < clr_stack_size(stack); i++) {
        const clr_strategy *strategy = clr_strategy_of(session->registry, clr_stack_member(stack, i));
        e.uses_optimizer &= !strategy->step || !isnan(e.learning.last_loss); /* its own step may log one */
        e.holds_back |= strategy->criterion || strategy->loss || strategy->regularize || strategy->project ||
                        strategy->after_step;
        e.predicts |= strategy->predict != NULL;
        if (e.learning.is_by_online &&
            (strategy->predict || strategy->training_set)) { /* it may learn only at a task's end */
            e.learning.only_guesses = false;
            e.learning.does_well = true;
        }
    }
    return e;
}

/* Random weights that never move can beat the commonest class by luck. */
static bool learnt_nothing(const examined_run *e)
{
    double reach = number_of(e, "optimizer.lr") * (double)e->learning.steps;
    bool stands_still = reach == 0 || (reach < 1e-6 && !e->learning.does_well);
    return e->learning.only_guesses || (e->uses_optimizer && !e->predicts && !e->pretrained && stands_still);
}

/* A long stream of tiny tasks has many steps in all. */
static bool took_few_steps(const examined_run *e)
{
    int64_t steps = e->learning.steps;
    return e->uses_optimizer && !e->learning.does_well &&
           steps <=
               CLR_MAX(FEW_STEPS, CLR_MIN(FEW_STEPS_A_TASK * e->learning.tasks, STEPS_OF_A_SHORT_STREAM));
}

static bool needs_a_warning(const examined_run *e)
{
    return learnt_nothing(e) || took_few_steps(e) ||
           ((e->learning.falls_behind || e->learning.has_stopped) && !e->holds_back);
}

/* Each of the causes gives a sentence or two, or NULL if it is not the likely one. */

static const char *zero_rate(const examined_run *e)
{
    return e->uses_optimizer && number_of(e, "optimizer.lr") == 0
               ? "The learning rate is 0: raise optimizer.lr."
               : NULL;
}

/* As the network gets them, in an evenly spaced sample of the training examples. */
static const char *bad_inputs(const examined_run *e)
{
    const clr_scaling *scaling = clr_stream_scaling(e->context, clr_run_stream(e->context, e->run));
    const clr_dataset *data = scaling->values;
    int samples = CLR_MIN(data->train.count, CLR_MAX(SAMPLED_VALUES / data->features, 16));
    const void *first = clr_example_at(data, data->train.items[0]);
    double largest = 0, spread = 0;
    for (int64_t i = 0; i < samples; i++) {
        const void *example = clr_example_at(data, data->train.items[i * data->train.count / samples]);
        for (int f = 0; f < data->features; f++) {
            double value = clr_value_in(data, example, f), origin = clr_value_in(data, first, f);
            largest = fmax(largest, fabs(value * scaling->scale[f] + scaling->shift[f]));
            spread = fmax(spread, fabs((value - origin) * scaling->scale[f]));
        }
    }
    if (spread == 0)
        return "Every example has the same inputs: check them with `clrun data inspect`.";
    if (data->standardized || (largest < 50 && spread > 0.05))
        return NULL;
    return clr_format(e->context, "The inputs are not scaled, and %s %.3g: set dataset.standardize=true.",
                      largest < 50 ? "differ by at most" : "reach", largest < 50 ? spread : largest);
}

static const char *rate_out_of_range(const examined_run *e)
{
    double rate = number_of(e, "optimizer.lr"),
           usual = strcmp(text_of(e, "optimizer.name"), "sgd") == 0 ? 0.1 : 0.001;
    double pace = rate / (1 - number_of(e, "optimizer.momentum")) / usual;
    bool too_low = pace < 0.15 && pace * (double)e->learning.steps / (double)e->learning.tasks < 5;
    if (!e->uses_optimizer || (!too_low && pace < 20))
        return NULL;
    return clr_format(e->context, "The learning rate, %g, is probably too %s: try optimizer.lr=%g.", rate,
                      too_low ? "low" : "high", usual * (1 - number_of(e, "optimizer.momentum")));
}

static const char *few_steps(const examined_run *e)
{
    if (!took_few_steps(e))
        return NULL;
    if (number_of(e, "train.steps") > 0)
        return "Raise train.steps.";
    double batch = number_of(e, "train.batch");
    if ((double)e->learning.steps <= number_of(e, "train.epochs") * (double)e->learning.tasks)
        return clr_format(e->context,
                          "A batch of %.0f holds a whole task: lower train.batch, or raise train.epochs.",
                          batch);
    return clr_format(e->context,
                      "The tasks are small for batches of %.0f: raise train.epochs, or lower train.batch.",
                      batch);
}

static const char *extreme_setting(const examined_run *e)
{
    static const struct {
        const char *path;
        double from, to;
        bool needs_optimizer;
        const char *advice;
    } extremes[] = {
        {"scenario.label_noise", 0.4, 1, false, "makes too many labels wrong: lower it"},
        {"model.dropout", 0.85, 1, true, "drops nearly every unit: lower it"},
        {"optimizer.weight_decay", 0.5, INFINITY, true, "holds the weights near zero: lower it"},
        {"optimizer.clip", 1e-300, 0.01, true, "leaves almost no gradient: raise it"},
    };
    for (int i = 0; i < CLR_COUNT(extremes); i++) {
        double value = number_of(e, extremes[i].path);
        if (value >= extremes[i].from && value <= extremes[i].to &&
            (e->uses_optimizer || !extremes[i].needs_optimizer))
            return clr_format(e->context, "%s=%g %s.", extremes[i].path, value, extremes[i].advice);
    }
    return NULL;
}

static const char *frozen_random_weights(const examined_run *e)
{
    const char *frozen = text_of(e, "model.freeze");
    if (!*frozen || strcmp(frozen, "0") == 0 || e->pretrained)
        return NULL;
    return "model.freeze keeps layers at their random start: set model.freeze=none, or load model.weights.";
}

static const char *anything_else(const examined_run *e)
{
    const char *labels = "labels may be unrelated to the inputs: check both with `clrun data inspect`.";
    if (e->uses_optimizer && e->learning.last_loss < 0.1)
        return clr_format(e->context,
                          "It fits its training examples, so the test examples differ from them, or the %s",
                          labels);
    const char *longer = number_of(e, "train.steps") > 0 ? "train.steps" : "train.epochs";
    if (e->uses_optimizer && e->learning.steps < STEPS_OF_A_SHORT_RUN)
        return clr_format(e->context,
                          "Training is short, at %lld steps: raise %s. If that does not help, the %s",
                          (long long)e->learning.steps, longer, labels);
    const char *otherwise =
        !e->uses_optimizer ? "try a strategy that trains a network"
        : *text_of(e, "model.freeze")
            ? "freeze less with model.freeze"
            : clr_format(e->context, "raise %s, or try another optimizer.lr or model", longer);
    return clr_format(e->context, "The %s If they are right, %s.", labels, otherwise);
}

static const char *likely_cause(const examined_run *e)
{
    static const char *(*const causes[])(const examined_run *) = {
        zero_rate, bad_inputs,   rate_out_of_range, extreme_setting, frozen_random_weights,
        few_steps, anything_else};
    const char *cause = NULL;
    for (int i = 0; !cause; i++)
        cause = causes[i](e);
    /* Its steps are too few, whatever else is wrong. */
    const char *steps = few_steps(e);
    return steps && strcmp(steps, cause) != 0 ? clr_format(e->context, "%s %s", cause, steps) : cause;
}

static const char *score_of_classes(const examined_run *e)
{
    clr_context *context = e->context;
    const clr_learning *l = &e->learning;
    const char *guess = l->commonest < 1
                            ? clr_format(context, ", where always naming the commonest class scores %.1f%%",
                                         100 * l->commonest)
                            : "";
    if (learnt_nothing(e) && l->accuracy > l->commonest)
        guess = clr_format(context, "%s; luck can explain the difference", guess);
    return clr_format(context, "It scores %.1f%% on the tasks that it has just learnt%s.", 100 * l->accuracy,
                      guess);
}

static const char *score_of_targets(const examined_run *e)
{
    if (e->learning.finds_no_label)
        return "It finds no label on the tasks that it has just learnt.";
    bool has_units = clr_objective_of(e->run->data)->has_units;
    if (e->learning.is_by_online && isnan(e->learning.skill))
        return "It was not tested.";
    if (e->learning.is_by_online)
        return clr_format(e->context, "Its online %s is %.2f times that of always giving each task's %s.",
                          has_units ? "squared error" : "error rate", 1 - e->learning.skill,
                          has_units ? "mean" : "commonest labels");
    return clr_format(e->context, "Its %s is %.2f on the tasks that it has just learnt, where %s.",
                      has_units ? "R2" : "AUC", e->learning.skill,
                      has_units ? "each one's mean has 0" : "guessing has 0.5");
}

static void print_diagnosis(const clr_progress *progress, const examined_run *e, const clr_method *method,
                            int affected, int runs)
{
    clr_context *context = e->context;
    const clr_learning *l = &e->learning;
    const char *what = learnt_nothing(e)                    ? "learnt nothing"
                       : l->has_stopped && !l->falls_behind ? "stopped learning"
                                                            : "learnt little";
    if (took_few_steps(e))
        what = clr_format(context, "%s in only %lld step%s", what, (long long)l->steps,
                          l->steps == 1 ? "" : "s");
    if (affected < runs || *e->run->variant)
        what = clr_format(context, "%s (%d of its %d runs, such as %s%sseed %d)", what, affected, runs,
                          e->run->variant, *e->run->variant ? ", " : "", e->run->seed);
    const char *finding =
        clr_format(context, "%s %s. %s", method->label, what,
                   (e->run->data->objective == CLR_CLASS_OBJECTIVE ? score_of_classes : score_of_targets)(e));
    if (clr_progress_tell(progress, "warning", clr_format(context, "%s\n%s", finding, likely_cause(e))))
        return;
    FILE *out = progress->quiet ? stderr : stdout; /* which then has the table alone */
    fflush(stdout);
    fputs("\nWarning: ", out);
    clr_write_plain(out, finding);
    fprintf(out, "\n%s\n", likely_cause(e));
}

/* The cells of one method. Its first affected run speaks for all. */
static void diagnose_method(const clr_session *session, clr_database *database, const clr_cell *cells,
                            int count, int seeds)
{
    clr_context *scope = clr_context_child(session->context);
    examined_run first = {0};
    int affected = 0, runs = 0;
    for (int i = 0; i < count * seeds; i++) {
        const clr_run *run = &cells[i / seeds].finals[i % seeds];
        int64_t id = run->state == CLR_RUN_FINISHED ? clr_finished_run(database, run->key.hex) : 0;
        if (!id)
            continue;
        runs++;
        clr_context *brief = clr_context_child(scope);
        examined_run e = examine(brief, session, database, run, id);
        if (needs_a_warning(&e) && affected++ == 0)
            first = e;
        else
            clr_context_free(brief);
    }
    if (affected > 0)
        print_diagnosis(&session->progress, &first, cells->method, affected, runs);
    clr_context_free(scope);
}

void clr_print_diagnoses(const clr_session *session, clr_database *database, const clr_experiment *experiment,
                         const clr_cell *cells)
{
    for (int first = 0, last = 0; first < experiment->method_count; first = last) {
        while (last < experiment->method_count &&
               cells[last].method->position == cells[first].method->position)
            last++;
        diagnose_method(session, database, cells + first, last - first, experiment->seed_count);
    }
}
