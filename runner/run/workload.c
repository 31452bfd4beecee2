#include "run/workload.h"

#include "run/measure.h"
#include "stack.h"

#include <math.h>

/* Training on an example costs about three times as much as testing it. */
#define MOST_TESTED_FOR_EACH_TRAINED 15.0
/* Fewer than these take too little time to mention. */
#define MANY_EXAMPLES 1e6
#define MANY_TEST_SETS 1e4

typedef struct {
    double examples, steps;
} training;

static training training_on(double examples, const struct clr_train_settings *train)
{
    double repeats = clr_repeats(train);
    if (train->steps)
        return (training){repeats * train->steps * fmin(train->batch, examples), repeats * train->steps};
    return (training){repeats * train->epochs * examples,
                      repeats * train->epochs * ceil(examples / train->batch)};
}

static struct clr_train_settings for_first_task(clr_context *context, struct clr_train_settings train)
{
    const struct clr_first_settings *first = clr_bind(context, clr_first_options, train.first);
    if (first->epochs || first->steps) {
        train.epochs = first->epochs;
        train.steps = first->steps;
    }
    train.batch = first->batch ? first->batch : train.batch;
    return train;
}

clr_workload clr_workload_of(clr_context *context, const clr_registry *registry, const clr_value *settings,
                             const clr_stream *stream)
{
    const struct clr_train_settings *train =
        clr_bind(context, clr_train_options, clr_value_get(settings, "train"));
    const struct clr_train_settings first_train = for_first_task(context, *train);
    const struct clr_evaluate_settings *evaluate =
        clr_bind(context, clr_evaluate_options, clr_value_get(settings, "evaluate"));
    const clr_value *stack = clr_value_get(settings, "strategy");
    bool trains_once = false, trains_on_all = false;
    for (int i = 0; i < clr_stack_size(stack); i++) {
        const clr_strategy *strategy = clr_strategy_of(registry, clr_stack_member(stack, i));
        trains_once |= strategy->trains_once;
        trains_on_all |= strategy->keeps_all_data && strategy->training_set;
    }
    int tasks = stream->task_count;
    double *tests_up_to = CLR_NEW(context, double, tasks + 1), so_far = 0;
    for (int t = 0; t < tasks; t++)
        tests_up_to[t + 1] = tests_up_to[t] + stream->tasks[t].test.count;
    clr_workload w = {tasks, stream->one_test_set,
                      .tests_only_current = stream->one_test_set || evaluate->tasks == CLR_CURRENT_TASK,
                      trains_once};
    for (int learnt = 0; learnt <= tasks; learnt++) {
        if (learnt == tasks || (evaluate->when == CLR_AFTER_EACH_TASK && !trains_once)) {
            clr_task_range range = clr_tested_tasks(stream, evaluate->tasks, trains_once, learnt, tasks);
            w.tested_after_tasks += tests_up_to[range.last] - tests_up_to[range.first - 1];
            w.test_sets += range.last - range.first + 1;
        }
        if (learnt == 0)
            continue;
        double own = stream->tasks[learnt - 1].train.count;
        so_far += own;
        training spent =
            training_on(trains_on_all && !trains_once ? so_far : own, learnt == 1 ? &first_train : train);
        w.trained += spent.examples;
        int now = trains_once ? tasks : learnt;
        clr_task_range range = clr_tested_tasks(stream, evaluate->tasks, trains_once, now, now);
        double moments = evaluate->every ? spent.steps / evaluate->every + !trains_once : 0;
        w.tested_within_tasks += moments * (tests_up_to[range.last] - tests_up_to[range.first - 1]);
        w.test_sets += moments * (range.last - range.first + 1);
    }
    return w;
}

static const char *rough_count(clr_context *context, double count)
{
    return count < 1e6   ? clr_format(context, "%.0f", count)
           : count < 1e9 ? clr_format(context, "%.1f million", count / 1e6)
                         : clr_format(context, "%.1f billion", count / 1e9);
}

const char *clr_advice_on_testing(clr_context *context, clr_workload w)
{
    double tested = w.tested_after_tasks + w.tested_within_tasks;
    if (tested <= MOST_TESTED_FOR_EACH_TRAINED * w.trained ||
        (tested < MANY_EXAMPLES && w.test_sets < MANY_TEST_SETS))
        return NULL;
    const char *remedy =
        w.tested_within_tasks > w.tested_after_tasks ? "Raise evaluate.every, or set it to none"
        : w.test_sets <= w.tasks && !w.tests_only_current
            ? "evaluate.tasks=none measures online accuracy alone"
        : w.tests_only_current
            ? "evaluate.when=final tests only at the end, and evaluate.tasks=none measures online accuracy "
              "alone"
            : "evaluate.tasks=current tests only the task just learnt, evaluate.when=final tests all tasks "
              "only at the end, and evaluate.tasks=none measures online accuracy alone";
    return clr_format(context, "will test %s examples, %.0f times as many as it trains on. %s",
                      rough_count(context, tested), tested / w.trained, remedy);
}
