/* A task from its beginning to its end. */
#include "learner.h"

#include "arrival.h"
#include "base/clock.h"
#include "online.h"

int clr_first_task(const clr_learner *learner)
{
    return learner->stack.trains_once ? learner->feed->stream->task_count - 1 : 0;
}

static void report_metrics(clr_learner *learner)
{
    clr_journal_report(learner->journal, learner->observer.metric, learner->observer.listener);
}

/* Earlier tasks' examples in a training set count as replayed, unless all tasks are trained at once. */
static void count_examples(const clr_learner *learner, const clr_batch *examples, clr_task_cost *cost)
{
    bool may_replay = learner->stack.chooses_set && !learner->stack.trains_once;
    for (int i = 0; i < examples->rows; i++) {
        bool stored = may_replay && examples->examples[i].task < learner->feed->task;
        cost->replayed += stored;
        cost->examples += !stored;
    }
}

/* With `epochs` a pass ends with whatever is left; with `steps` batches are full, if the set can fill one. */
static void train(clr_learner *learner)
{
    clr_engine *engine = learner->engine;
    const struct clr_train_settings *train = clr_training_of(learner, learner->feed->task);
    clr_divided_set divided = clr_hold_out(learner);
    const clr_batch *set = divided.trained;
    clr_position *position = &learner->position;
    int batch = CLR_MIN(train->batch, set->rows), epochs = learner->epochs ? learner->epochs : train->epochs;
    int64_t repeats = clr_repeats(train),
            steps_a_pass = repeats * (epochs ? CLR_CEIL_DIV(set->rows, batch) : set->rows / batch);
    bool in_order = learner->feed->stream->blurred && !learner->stack.chooses_set;
    position->steps = epochs ? epochs * steps_a_pass : repeats * train->steps * (clr_first_task(learner) + 1);
    position->epochs = CLR_CEIL_DIV(position->steps, steps_a_pass);
    learner->steps_a_pass = steps_a_pass;
    while (position->step < position->steps && !clr_is_out_of_patience(learner)) {
        position->epoch = position->step / steps_a_pass;
        clr_mark pass = clr_mark_scratch(engine);
        const clr_batch *order = in_order ? set : clr_batch_shuffled(set, position->epoch);
        for (int64_t i = position->step % steps_a_pass; i < steps_a_pass && position->step < position->steps;
             i++) {
            clr_mark step = clr_mark_scratch(engine);
            int first = (int)(i / repeats) * batch;
            clr_batch *examples =
                clr_batch_over(learner->feed, order->examples + first, CLR_MIN(batch, set->rows - first));
            count_examples(learner, examples, &learner->cost);
            clr_online_before_step(learner, examples);
            engine->fullness = train->last_batch == CLR_LAST_WHOLE ? 1 : (double)examples->rows / batch;
            engine->flops = 0; /* a test may have come between */
            clr_take_step(learner, examples);
            learner->flops += engine->flops;
            engine->fullness = 1;
            clr_rewind(engine, step);
            learner->cost.steps = ++position->step;
            bool is_last = position->step == position->steps,
                 is_judged = divided.held && (is_last || i + 1 == steps_a_pass);
            if (is_judged)
                clr_judge_pass(learner, divided.held, is_last);
            learner->cost.train_seconds = clr_seconds() - learner->started_at;
            if (is_judged || position->step % train->log_every == 0)
                report_metrics(learner);
            if (learner->observer.progress)
                learner->observer.progress(
                    learner->observer.listener,
                    clr_is_out_of_patience(learner) ? 1 : (double)position->step / (double)position->steps);
        }
        clr_rewind(engine, pass);
    }
}

static void offer_task(clr_learner *learner, int moment)
{
    for (int i = 0; i < learner->stack.buffer_count; i++) {
        if (learner->stack.buffers[i]->settings->update == moment) {
            clr_stack_offer(&learner->stack, moment,
                            clr_batch_shuffled(clr_task_examples(&learner->task), 0));
            return;
        }
    }
}

/* Steps and checkpoints take the set's examples alone. */
static const clr_batch *chosen_set(const clr_stack_entry *entry, clr_task *task)
{
    const clr_batch *set = entry->hooks->training_set(entry->self, task);
    if (set && set->views)
        clr_fail(
            task->learner->engine->context, CLR_FAILED,
            "a training set cannot have views, as each step draws its own; use them in `batch` or `loss`");
    return set;
}

/* Leaves the training set in scratch memory, and nothing on the tape. */
static void begin_task(clr_learner *learner, int task)
{
    const clr_stack *stack = &learner->stack;
    clr_mark mark = clr_mark_scratch(learner->engine);
    learner->flops = learner->engine->flops = 0;
    clr_online_before_task(learner, task);
    learner->feed->task = task;
    learner->epochs = learner->patience.waited = 0;
    learner->position = (clr_position){.steps = 1};
    learner->cost = (clr_task_cost){0};
    clr_follow_task(learner);
    clr_note_used_outputs(learner);
    clr_admit_outputs(learner);
    clr_meet_targets(learner->feed, task);
    clr_optimizer_begin_task(learner->optimizer);
    for (int i = 0; i < learner->own_count; i++)
        clr_optimizer_begin_task(learner->own[i].optimizer);
    for (int i = 0; i < stack->buffer_count; i++)
        clr_buffer_begin_task(stack->buffers[i]);
    clr_enter_phase(learner, CLR_AT_TASK_BEGIN, (uint64_t)task);
    offer_task(learner, CLR_UPDATE_AT_START);
    CLR_CALL_EACH(learner, task_begin, &learner->task);
    clr_end_hooks(learner, mark);

    clr_enter_phase(learner, CLR_AT_TRAINING_SET, (uint64_t)task);
    CLR_EACH_WITH(training_set, entry, stack)
        CLR_CALL(learner, entry, training_set, learner->set = chosen_set(entry, &learner->task));
    clr_enter_phase(learner, CLR_AT_STEP, 0);
    clr_stack_check_fields(stack, learner->engine->context);
    if (!learner->set)
        learner->set = clr_task_examples(&learner->task);
    clr_online_after_choice(learner);
    learner->flops += learner->engine->flops;
    learner->engine->tape = mark.tape;
}

/* Waits for the device, so that its work counts for the phase that asked for it. */
static double seconds_in_task(const clr_learner *learner)
{
    float weight = 0;
    clr_download(learner->engine, &weight, learner->weights->data, sizeof weight);
    return clr_seconds() - learner->started_at;
}

clr_task_cost clr_learn_task(clr_learner *learner, int task)
{
    const clr_stack *stack = &learner->stack;
    clr_mark mark = clr_mark_scratch(learner->engine);
    learner->started_at = clr_seconds() - (learner->set ? learner->cost.train_seconds : 0);
    if (!learner->set)
        begin_task(learner, task);
    if (learner->set->rows > 0)
        train(learner);
    learner->set = NULL;
    report_metrics(learner);
    clr_rewind(learner->engine, mark);
    clr_task_cost cost = learner->cost;
    cost.train_seconds = seconds_in_task(learner);

    clr_enter_phase(learner, CLR_AT_TASK_END, (uint64_t)task);
    learner->engine->flops = 0;
    offer_task(learner, CLR_UPDATE_AT_TASK);
    CLR_CALL_EACH(learner, task_end, &learner->task);
    learner->flops += learner->engine->flops;
    report_metrics(learner);
    clr_end_hooks(learner, mark);
    for (int i = 0; i < stack->buffer_count; i++) {
        cost.replayed += stack->buffers[i]->replayed;
        cost.buffer_bytes += clr_buffer_bytes(stack->buffers[i]);
    }
    cost.update_seconds = seconds_in_task(learner) - cost.train_seconds;
    return cost;
}
