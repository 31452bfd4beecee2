#include "runs.h"

const clr_device_choice gpu = {.plugin = &clr_cuda};

int start_afresh(void **state)
{
    (void)state;
    standin_reset();
    return 0;
}

int leave_nothing(void **state)
{
    (void)state;
    if (standin.resources || *standin.violation)
        print_error("%d resources are left; %s\n", standin.resources, standin.violation);
    return standin.resources || *standin.violation;
}

standin_counts counts_since(standin_counts before)
{
#define MORE(field) .field = standin.counts.field - before.field
    return (standin_counts){MORE(calls),    MORE(allocations),    MORE(waits),
                            MORE(uploads),  MORE(launches),       MORE(graph_launches),
                            MORE(captures), MORE(uploaded_bytes), MORE(downloaded_bytes),
                            MORE(kernels),  MORE(library_calls)};
}

typedef struct {
    const clr_learner *learner;
    int steps;
    FILE *log;
    standin_counts before, counted;
} step_counter;

static void note_step(void *listener, double done)
{
    (void)done;
    step_counter *counter = listener;
    const clr_learner *learner = counter->learner;
    int64_t left = learner->position.steps - learner->position.step;
    if (left == counter->steps) {
        counter->before = standin.counts;
        standin.log = learner->feed->task == learner->feed->stream->task_count - 1 ? counter->log : NULL;
    } else if (left == 0 && learner->position.steps > counter->steps) {
        counter->counted = counts_since(counter->before);
        standin.log = NULL;
    }
}

standin_counts count_last_steps(clr_learner *learner, int steps, FILE *log)
{
    step_counter counter = {learner, steps, .log = log};
    learner->observer = (clr_observer){.progress = note_step, .listener = &counter};
    learn_all_tasks(learner);
    learner->observer = (clr_observer){0};
    return counter.counted;
}
