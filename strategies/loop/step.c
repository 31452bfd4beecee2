/* One step of training, and what strategies can do within it. */
#include "loop/learner.h"

/* Each member is NULL until its phase of the step. */
struct clr_step {
    clr_learner *learner;
    clr_batch *own;
    const clr_batch *batch;
    clr_tensor *logits, *loss, *gradient;
    bool gradient_is_whole;
};

static void require_phase(const clr_step *step, bool in_phase, const char *function, const char *phase)
{
    if (!in_phase)
        clr_fail(step->learner->engine->context, CLR_FAILED, "%s works only %s", function, phase);
}

clr_task *clr_step_task(const clr_step *step)
{
    return &step->learner->task;
}

const clr_batch *clr_step_batch(const clr_step *step)
{
    return step->batch;
}

clr_tensor *clr_step_logits(const clr_step *step)
{
    require_phase(step, step->logits, "clr_step_logits", "after the `batch` hook");
    return step->logits;
}

clr_tensor *clr_step_gradient(clr_step *step)
{
    require_phase(step, step->gradient, "clr_step_gradient", "after the `loss` hook");
    if (!step->gradient_is_whole)
        clr_zero_unreached(step->gradient);
    step->gradient_is_whole = true;
    return step->gradient;
}

void clr_append(clr_step *step, const clr_batch *more)
{
    require_phase(step, !step->logits, "clr_append", "in the `batch` hook");
    if (more->rows > 0)
        step->batch = clr_batch_concat(step->batch, more);
}

void clr_append_with_share(clr_step *step, const clr_batch *more, double share)
{
    require_phase(step, !step->logits, "clr_append_with_share", "in the `batch` hook");
    if (more->rows > 0)
        step->batch = clr_batch_mix(step->batch, more, share);
}

clr_tensor *clr_logits(clr_step *step, const clr_batch *batch)
{
    const clr_learner *learner = step->learner;
    return clr_network_logits(learner->network, learner->weights, clr_inputs(batch), clr_batch_heads(batch),
                              CLR_TRAINING);
}

void clr_add_loss(clr_step *step, const char *name, double weight, clr_tensor *term)
{
    require_phase(step, step->loss && !step->gradient, "clr_add_loss", "in the `loss` hook");
    clr_journal_add(step->learner->journal, name, term);
    /* Left out at weight 0, so that it cannot wake an idle head or change a rounding. */
    if (weight != 0)
        step->loss = clr_add(step->loss, clr_scale(term, weight));
}

void clr_store_column(clr_step *step, const char *name, const clr_tensor *values)
{
    clr_require_fit(values->rows >= step->own->rows, "clr_store_column", values, NULL);
    clr_batch_add_column(step->own, name, clr_detach(values));
}

static clr_tensor *base_loss(clr_step *step)
{
    CLR_EACH_WITH(criterion, entry, &step->learner->stack)
        return entry->hooks->criterion(entry->self, step);
    return clr_cross_entropy(step->logits, step->batch);
}

void clr_take_step(clr_learner *learner, clr_batch *examples, clr_position position)
{
    const clr_stack *stack = &learner->stack;
    clr_step step = {.learner = learner, .own = examples, .batch = examples};
    CLR_EACH_WITH(batch, entry, stack)
        entry->hooks->batch(entry->self, &step);
    step.logits = clr_logits(&step, step.batch);
    step.loss = base_loss(&step);
    CLR_EACH_WITH(loss, entry, stack)
        entry->hooks->loss(entry->self, &step);
    clr_journal_add_loss(learner->journal, step.loss);

    step.gradient = clr_partial_gradient(step.loss, learner->weights);
    CLR_EACH_WITH(regularize, entry, stack)
        entry->hooks->regularize(entry->self, &step);
    CLR_EACH_WITH(project, entry, stack)
        entry->hooks->project(entry->self, &step);
    clr_optimizer_step(learner->optimizer, step.gradient, position);

    if (position.epoch == 0)
        clr_stack_offer(stack, CLR_UPDATE_AT_STEP, examples);
    CLR_EACH_WITH(after_step, entry, stack)
        entry->hooks->after_step(entry->self, &step);
    learner->engine->step++;
}
