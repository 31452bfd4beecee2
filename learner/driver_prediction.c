/* Predictions for examples that are in no dataset. */
#include "driver_state.h"

/* The task, from 0, whose head is meant. */
static int task_to_predict(const clr_driver *driver, int task)
{
    clr_context *context = driver->engine->context;
    int begun = clr_driver_where(driver).task;
    if (!driver->open)
        clr_fail(context, CLR_FAILED, "a stream that is known ahead predicts for its own test sets alone");
    if (begun == 0)
        clr_fail(context, CLR_BAD_INPUT, "no task has been learnt yet");
    if (driver->stream->setting != CLR_TASK_SETTING)
        return begun - 1;
    if (task < 1 || task > begun)
        clr_fail(context, CLR_BAD_INPUT,
                 "the task setting needs the examples' task, from 1 to %d, and not %d", begun, task);
    return task - 1;
}

clr_names clr_driver_labels(clr_context *context, const clr_driver *driver, int task)
{
    const clr_stream *stream = driver->stream;
    const clr_stream_task *taught = &stream->tasks[task_to_predict(driver, task)];
    clr_names labels = {0};
    for (int output = 0; output < taught->seen; output++)
        clr_names_add(
            context, &labels,
            stream->data->class_names[stream->own_outputs ? taught->classes.items[output] : output]);
    return labels;
}

typedef struct {
    clr_driver *driver;
    int task; /* from 0 */
    const char *inputs;
    int rows;
    int32_t *outputs;
    float *scores;
} prediction;

/* As in a test, the first of equals wins, and minus infinity rules a class out. */
static void take_row(const prediction *p, int row, const float *scores)
{
    int classes = p->driver->stream->tasks[p->task].seen, best = -1;
    for (int c = 0; c < classes; c++) {
        if (!(scores[c] < INFINITY))
            clr_fail(p->driver->engine->context, CLR_DIVERGED,
                     "a score for example %d is not a finite number", row + 1);
        if (scores[c] > (best < 0 ? -INFINITY : scores[best]))
            best = c;
    }
    if (p->outputs)
        p->outputs[row] = best;
    if (p->scores)
        memcpy(p->scores + (ptrdiff_t)row * classes, scores, (size_t)classes * sizeof *scores);
}

static void predict_in_pieces(void *argument)
{
    const prediction *p = argument;
    clr_open_stream *open = p->driver->open;
    clr_learner *learner = p->driver->learner;
    for (int first = 0, rows; first < p->rows; first += rows) {
        rows = CLR_MIN(clr_tested_rows(learner), p->rows - first);
        clr_mark mark = clr_mark_scratch(learner->engine);
        int index = clr_lend_examples(open, p->task,
                                      p->inputs + (size_t)first * clr_example_bytes(&open->data), rows);
        clr_batch *batch = clr_batch_new(learner->feed, rows);
        for (int i = 0; i < rows; i++)
            batch->examples[i] = (clr_example){index + i, p->task};
        const clr_tensor *scores = clr_scores_of(learner, batch);
        const float *values = clr_host_values(scores);
        for (int i = 0; i < rows; i++)
            take_row(p, first + i, values + (ptrdiff_t)i * scores->cols);
        clr_take_back_examples(open, index);
        clr_rewind(learner->engine, mark);
    }
}

void clr_driver_predict(clr_driver *driver, int task, const void *inputs, int rows, int32_t *outputs,
                        float *scores)
{
    prediction p = {.driver = driver, .task = task_to_predict(driver, task), .inputs = inputs, .rows = rows};
    p.outputs = outputs;
    p.scores = scores;
    clr_require_finite_inputs(driver->open, inputs, rows);
    /* The lent examples are neither on the device nor in the cache, and may move the others in memory. */
    clr_learner *learner = driver->learner;
    clr_feature_cache *cache = learner->cache;
    learner->cache = NULL;
    learner->feed->placed.examples = NULL;
    int count = driver->open->data.count;
    clr_mark mark = clr_mark_scratch(driver->engine);
    clr_context *context = driver->engine->context;
    clr_status status = clr_try(context, predict_in_pieces, &p);
    learner->cache = cache;
    if (status == CLR_OK)
        return;
    clr_take_back_examples(driver->open, count);
    clr_enter_phase(learner, CLR_AT_STEP, 0);
    clr_rewind(driver->engine, mark);
    clr_fail(context, status, "%s", clr_error(context));
}
