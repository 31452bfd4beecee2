/* One step of training, and what strategies can do within it. */
#include "learner.h"

#include "online.h"

#include <string.h>

static void require_phase(const clr_step *step, bool in_phase, const char *function, const char *phase)
{
    if (!in_phase)
        clr_fail(step->learner->engine->context, CLR_FAILED, "%s works only %s", function, phase);
}

clr_task *clr_step_task(const clr_step *step)
{
    return &step->learner->task;
}

double clr_step_progress(const clr_step *step)
{
    clr_require_boundaries(step->learner->feed, "clr_step_progress");
    return (double)step->learner->position.step / (double)step->learner->position.steps;
}

double clr_epoch_progress(const clr_step *step)
{
    clr_require_boundaries(step->learner->feed, "clr_epoch_progress");
    int64_t steps = step->learner->steps_a_pass;
    return steps > 1 ? (double)(step->learner->position.step % steps) / (double)steps
                     : clr_step_progress(step);
}

double clr_step_fullness(const clr_step *step)
{
    return step->learner->engine->fullness;
}

double clr_learning_rate(const clr_step *step)
{
    return clr_optimizer_rate(step->learner->optimizer, step->learner->position);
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

clr_tensor *clr_step_features(const clr_step *step)
{
    require_phase(step, step->features, "clr_step_features", "after the `batch` hook");
    return step->features;
}

clr_pass *clr_step_pass(const clr_step *step)
{
    require_phase(step, step->logits, "clr_step_pass", "after the `batch` hook");
    return step->pass;
}

void clr_keep_sites(clr_step *step, clr_sites sites)
{
    require_phase(step, !step->logits && !step->updated, "clr_keep_sites", "in the `batch` hook");
    clr_engine *engine = step->learner->engine;
    clr_require_sites(step->learner, sites);
    clr_hold_scratch(engine, "clr_keep_sites");
    int count = step->kept.count + CLR_MAX(sites.count, 0);
    const clr_site **all = CLR_HOST_SCRATCH(engine, const clr_site *, count);
    for (int i = 0; i < count; i++)
        all[i] = i < step->kept.count ? step->kept.items[i] : sites.items[i - step->kept.count];
    step->kept = (clr_sites){count, all};
}

clr_tensor *clr_step_gradient(clr_step *step)
{
    require_phase(step, step->gradient, "clr_step_gradient", "after the `loss` hook");
    if (!step->gradient_is_whole)
        clr_complete_gradient(step->gradient);
    step->gradient_is_whole = true;
    return step->gradient;
}

void clr_append(clr_step *step, const clr_batch *more)
{
    CLR_REQUIRE_GIVEN(more);
    require_phase(step, !step->logits && !step->updated, "clr_append", "in the `batch` hook");
    clr_hold_scratch(step->learner->engine, "clr_append");
    if (more->rows > 0)
        step->batch = clr_batch_concat(step->batch, more);
}

void clr_append_with_share(clr_step *step, const clr_batch *more, double share)
{
    CLR_REQUIRE_GIVEN(more);
    require_phase(step, !step->logits && !step->updated, "clr_append_with_share", "in the `batch` hook");
    clr_hold_scratch(step->learner->engine, "clr_append_with_share");
    if (more->rows > 0)
        step->batch = clr_batch_weigh(step->batch, 1 - share, more, share);
}

void clr_append_as_mean(clr_step *step, const clr_batch *more)
{
    CLR_REQUIRE_GIVEN(more);
    require_phase(step, !step->logits && !step->updated, "clr_append_as_mean", "in the `batch` hook");
    clr_hold_scratch(step->learner->engine, "clr_append_as_mean");
    if (more->rows > 0)
        step->batch = clr_batch_weigh(step->batch, 1, more, 1);
}

void clr_hold_statistics(clr_step *step)
{
    require_phase(step, !step->logits && !step->updated, "clr_hold_statistics", "in the `batch` hook");
    step->learner->training_mode = CLR_TUNING;
}

clr_tensor *clr_logits(clr_step *step, const clr_batch *batch)
{
    return clr_logits_in(step->learner, step->learner->weights, batch, step->learner->training_mode);
}

static void note_term(clr_step *step, const char *name, clr_tensor *value)
{
    clr_term *term = CLR_HOST_SCRATCH(value->engine, clr_term, 1);
    *term = (clr_term){name, value, step->terms};
    step->terms = term;
}

/* A zero may stand for a term that does not apply yet. */
static void require_recorded(const clr_tensor *loss, const char *name)
{
    if (!loss->tracked && clr_item(loss) != 0)
        clr_fail(loss->engine->context, CLR_FAILED,
                 "'%s' reaches no weight, so nothing would be learnt from it. clr_detach, clr_keep, "
                 "clr_part_of, clr_features "
                 "and clr_frozen_logits stop gradients; use clr_step_logits, clr_logits or clr_body",
                 name);
}

void clr_add_loss(clr_step *step, const char *name, double weight, clr_tensor *term)
{
    CLR_REQUIRE_GIVEN(name);
    require_phase(step, step->loss && !step->gradient, "clr_add_loss", "in the `loss` hook");
    clr_require_scalar(clr_step_task(step), "clr_add_loss", name, term);
    if (weight != 0 && step->features->tracked) /* under a frozen body, a term on the features is constant */
        require_recorded(term, name);
    clr_hold_scratch(step->learner->engine, "clr_add_loss");
    clr_journal_add(step->learner->journal, name, term);
    note_term(step, name, term);
    /* Left out at weight 0, so that it cannot wake an idle head or change a rounding. */
    if (weight != 0)
        step->loss = clr_add(step->loss, clr_scale(term, weight));
}

void clr_log_loss(clr_step *step, const clr_tensor *loss)
{
    clr_require_scalar(clr_step_task(step), "clr_log_loss", "loss", loss);
    bool replaces_step = false;
    CLR_EACH_WITH(step, entry, &step->learner->stack)
        replaces_step = true;
    require_phase(step, replaces_step && !step->updated, "clr_log_loss", "in the `step` hook");
    clr_journal_add_loss(step->learner->journal, loss);
}

/* Cuts the importance so that the step's penalties together, whose curvature is `factor` times that, do not
 * overshoot. The earlier ones are served first. */
static clr_tensor *within_reach(clr_step *step, clr_tensor *importance, double factor, double steepest)
{
    clr_learner *learner = step->learner;
    importance = clr_at_most(clr_detach(importance), steepest / factor);
    clr_tensor *curvature = clr_scale(importance, factor);
    if (step->has_penalty) {
        clr_tensor *room =
            clr_at_least(clr_shift(clr_scale(learner->curvature, -1), steepest), steepest * 1e-12);
        importance = clr_div(importance, clr_at_least(clr_div(curvature, room), 1));
        curvature = clr_add(learner->curvature, clr_scale(importance, factor));
    }
    clr_keep(&learner->curvature, curvature);
    return importance;
}

static clr_tensor *room_for_curvature(clr_learner *learner)
{
    if (!learner->curvature || learner->curvature->cols != learner->weights->cols)
        clr_keep(&learner->curvature, clr_full(learner->weights, 1, learner->weights->cols, 0));
    return learner->curvature;
}

void clr_add_penalty(clr_step *step, const char *name, double weight, clr_tensor *importance,
                     clr_tensor *anchor)
{
    CLR_REQUIRE_TENSORS(importance, anchor);
    CLR_REQUIRE_GIVEN(name);
    require_phase(step, step->gradient && !step->updated, "clr_add_penalty", "in the `regularize` hook");
    clr_tensor *gradient = clr_step_gradient(step);
    clr_scope *scope = clr_scope_begin(gradient);
    if (clr_size(anchor) == 1)
        anchor = clr_add(clr_full(gradient, 1, gradient->cols, 0), clr_detach(anchor));
    clr_require_fit(anchor->rows == 1 && anchor->cols == gradient->cols, __func__, gradient, anchor);
    clr_require_fit(importance->rows == 1 && (importance->cols == 1 || importance->cols == gradient->cols),
                    __func__, gradient, importance);
    double factor = 2 * weight, ceiling = INFINITY,
           steepest = weight > 0 ? clr_optimizer_steepest(step->learner->optimizer) : INFINITY;
    clr_tensor *curvature = NULL;
    if (isfinite(steepest)) {
        if (step->has_penalty || importance->cols == 1) {
            importance = within_reach(step, importance, factor, steepest);
        } else { /* the pull does the same in its own pass */
            ceiling = steepest / factor;
            curvature = room_for_curvature(step->learner);
        }
        step->has_penalty = true;
    }
    clr_tensor *pulled = weight != 0 ? gradient : clr_full(gradient, 1, gradient->cols, 0);
    clr_journal_add(step->learner->journal, name,
                    clr_pull(step->learner->weights, importance, anchor, factor, pulled, ceiling, curvature));
    clr_scope_clear(scope);
}

void clr_store_column(clr_step *step, const char *name, const clr_tensor *values)
{
    CLR_REQUIRE_TENSORS(values);
    CLR_REQUIRE_GIVEN(name);
    require_phase(step, !step->updated, "clr_store_column",
                  "before `after_step`, which follows the buffers' update");
    clr_hold_scratch(step->learner->engine, "clr_store_column");
    clr_require_fit(values->rows >= step->own->rows, "clr_store_column", values, NULL);
    size_t size = strlen(name) + 1;
    clr_batch_add_column(step->own, memcpy(clr_host_scratch(values, size), name, size), clr_detach(values));
}

void clr_step_gather(clr_step *step)
{
    CLR_CALL_EACH(step->learner, batch, step);
}

static clr_tensor *own_criterion(const clr_stack_entry *entry, clr_step *step)
{
    clr_tensor *loss = entry->hooks->criterion(entry->self, step);
    if (loss) {
        clr_require_scalar(clr_step_task(step), "its result", "the base loss", loss);
        require_recorded(loss, "the base loss");
    }
    return loss;
}

static clr_tensor *base_loss(clr_step *step)
{
    clr_tensor *loss = NULL;
    CLR_EACH_WITH(criterion, entry, &step->learner->stack)
        CLR_CALL(step->learner, entry, criterion, loss = own_criterion(entry, step));
    return loss ? loss : clr_base_loss(step->logits, step->batch);
}

void clr_step_forward(clr_step *step)
{
    clr_learner *learner = step->learner;
    const clr_engine *engine = learner->engine;
    uint64_t acts = engine->training_acts;
    int masks = engine->masks;
    learner->in_forward = true;
    step->pass = clr_whole_pass(learner, learner->weights, step->batch, learner->training_mode, step->kept);
    step->features = step->pass->features;
    step->logits = step->pass->logits;
    clr_online_after_forward(step, engine->training_acts == acts && engine->masks == masks &&
                                       !clr_is_augmented(step->own));
    step->loss = base_loss(step);
    note_term(step, "the base loss", step->loss);
    CLR_CALL_EACH(learner, loss, step);
    learner->in_forward = false;
}

clr_tensor *clr_weighed_for_step(clr_tensor *loss)
{
    return loss->engine->fullness < 1 ? clr_scale(loss, loss->engine->fullness) : loss;
}

static bool has_hooks_after_backward(const clr_stack *stack)
{
    for (const clr_stack_entry *entry = stack->entries; entry < stack->entries + stack->count; entry++)
        if (entry->hooks->regularize || entry->hooks->project || entry->hooks->after_step)
            return true;
    return false;
}

static void update_weights(clr_step *step)
{
    clr_learner *learner = step->learner;
    CLR_EACH_WITH(step, entry, &learner->stack) {
        CLR_CALL(learner, entry, step, entry->hooks->step(entry->self, step));
        return;
    }
    clr_step_gather(step);
    clr_step_forward(step);
    clr_journal_add_loss(learner->journal, step->loss);
    step->gradient = clr_gradient_for_update(clr_weighed_for_step(step->loss), learner->weights,
                                             has_hooks_after_backward(&learner->stack));
    learner->step_gradient = step->gradient;
    clr_own_weights_after_backward(learner);
    CLR_CALL_EACH(learner, regularize, step);
    CLR_CALL_EACH(learner, project, step);
    clr_optimizer_step(learner->optimizer, step->gradient, learner->position);
}

static void set_in_step(const clr_stack *stack, bool in_step)
{
    for (int i = 0; i < stack->buffer_count; i++)
        stack->buffers[i]->in_step = in_step;
}

void clr_take_step(clr_learner *learner, clr_batch *examples)
{
    const clr_stack *stack = &learner->stack;
    clr_step step = {.learner = learner, .own = examples, .batch = examples};
    set_in_step(stack, true);
    learner->feed->augment = learner->augment;
    update_weights(&step);
    learner->feed->augment = NULL;
    learner->training_mode = CLR_TRAINING;
    bool is_last_repeat = (learner->position.step + 1) % clr_repeats(learner->train) == 0;
    for (int i = 0; is_last_repeat && i < stack->buffer_count; i++)
        if (clr_buffer_takes_step(stack->buffers[i], examples, learner->position.epoch))
            clr_buffer_update(stack->buffers[i], examples);
    step.updated = true;
    CLR_CALL_EACH(learner, after_step, &step);
    clr_own_weights_after_step(learner);
    learner->step_gradient = NULL;
    set_in_step(stack, false);
    clr_stack_check_fields(stack, learner->engine->context);
    learner->engine->step++;
}
