/* What strategies can ask of the run's optimizer. */
#include "learner.h"

static clr_optimizer *optimizer_of(const clr_task *task)
{
    clr_weights(task); /* which fails before there is one */
    return task->learner->optimizer;
}

static void require_flat(const clr_task *task, const char *function, const clr_tensor *row)
{
    clr_require_fit(row->rows == 1 && row->cols == clr_weights(task)->cols, function, row, clr_weights(task));
}

clr_tensor *clr_flat_dot(const clr_task *task, const clr_tensor *x, const clr_tensor *y)
{
    CLR_REQUIRE_TENSORS(x, y);
    require_flat(task, __func__, x);
    require_flat(task, __func__, y);
    return clr_used_dot(&task->learner->network->layout, 0, x, y);
}

/* The step's backward pass needs the weights, and the freezing, that its forward pass had. */
void clr_require_outside_forward(const clr_task *task, const char *function)
{
    const clr_learner *learner = task->learner;
    if (learner->in_forward || learner->hooked_pass || learner->phase >= CLR_AT_PREDICT)
        clr_fail(learner->engine->context, CLR_FAILED,
                 "%s does not work in `site`, `forward`, `criterion` or `loss`, nor in a test", function);
}

void clr_set_rate(clr_task *task, const char *pattern, double factor)
{
    clr_require_outside_forward(task, __func__);
    if (!(factor >= 0 && isfinite(factor)))
        clr_fail(task->learner->engine->context, CLR_FAILED,
                 "clr_set_rate: the factor must be at least 0, not %g", factor);
    const bool *matches = clr_matching_parts(task, __func__, pattern);
    for (int s = 0; s < clr_part_count(task); s++)
        if (matches[s])
            clr_optimizer_set_rate(task->learner->optimizer, s, factor);
}

void clr_set_weight_rates(clr_task *task, const clr_tensor *factors)
{
    clr_require_outside_forward(task, __func__);
    if (factors)
        require_flat(task, __func__, factors);
    clr_optimizer_set_factors(optimizer_of(task), factors);
}

clr_tensor *clr_fresh_network_weights(const clr_network *network)
{
    const clr_engine *engine = network->weights->engine;
    /* Above the indices of a head's later outputs. */
    uint64_t index =
        clr_checksum((uint64_t[]){(uint64_t)engine->step, engine->occasion}, 2 * sizeof(uint64_t));
    return clr_drawn_row(network, 0, index | 1ULL << 63);
}

clr_tensor *clr_fresh_weights(clr_task *task)
{
    clr_weights(task); /* which fails before there are any */
    return clr_fresh_network_weights(task->learner->network);
}

/* A learner goes on without its weights file, and so keeps what a reset took from that. */
static void recall_first_body(clr_learner *learner)
{
    const clr_network *network = learner->network;
    int size = network->layout.slices[network->model_slices - network->backbone.count].offset;
    if (!network->weights_file || size == 0)
        return;
    clr_tensor *body = clr_tensor_over(learner->engine, learner->weights->data, 1, size);
    if (!network->file && !learner->first_body)
        clr_fail(learner->engine->context, CLR_FAILED,
                 "clr_reset_weights: the learner has not kept the weights of %s, as it had never been reset",
                 network->weights_file);
    if (!network->file)
        clr_set_rows(body, 0, learner->first_body);
    else if (learner->feed->stream->is_open || learner->feed->stream->may_go_on)
        clr_keep(&learner->first_body, body);
}

void clr_reset_weights(clr_task *task)
{
    clr_require_outside_forward(task, __func__);
    clr_optimizer_forget(optimizer_of(task));
    clr_draw_weights(task->learner->network);
    recall_first_body(task->learner);
    task->learner->was_reset = true;
}

void clr_archive_resets(clr_learner *learner, clr_archive *archive)
{
    if (clr_archive_has(archive, 2))
        CLR_ARCHIVE_WITHIN(archive, learner->was_reset, 0, 1);
    else
        learner->was_reset = true; /* it may have been */
    if (archive->loading && learner->was_reset && learner->network->file) {
        clr_draw_weights(learner->network);
        recall_first_body(learner);
    }
}

void clr_reset_parts(clr_task *task, const char *pattern)
{
    clr_require_outside_forward(task, __func__);
    clr_scope *scope = clr_scope_begin(clr_weights(task));
    const bool *matches = clr_matching_parts(task, __func__, pattern);
    clr_tensor *fresh = clr_fresh_weights(task);
    for (int s = 0; s < clr_part_count(task); s++) {
        if (!matches[s])
            continue;
        clr_set_rows(clr_part_of(task, clr_weights(task), s), 0, clr_part_of(task, fresh, s));
        clr_optimizer_forget_slice(task->learner->optimizer, s);
    }
    clr_scope_clear(scope);
}

void clr_reset_optimizer(clr_task *task, const clr_tensor *mask)
{
    clr_require_outside_forward(task, __func__);
    if (!mask) {
        clr_optimizer_forget(optimizer_of(task));
        return;
    }
    require_flat(task, __func__, mask);
    clr_scope *scope = clr_scope_begin(mask);
    for (int i = 0; i < CLR_OPTIMIZER_STATES; i++) {
        clr_tensor *state = clr_optimizer_state(task->learner->optimizer, i);
        if (state)
            clr_set_rows(state, 0, clr_mul(state, clr_one_minus(clr_detach(mask))));
    }
    clr_scope_clear(scope);
}

clr_tensor *clr_optimizer_moment(const clr_task *task, clr_moment which)
{
    return clr_optimizer_state(optimizer_of(task), which == CLR_SECOND_MOMENT);
}

void clr_apply_gradient(clr_task *task, clr_tensor *gradient)
{
    CLR_REQUIRE_TENSORS(gradient);
    const clr_learner *learner = task->learner;
    clr_require_outside_forward(task, __func__);
    require_flat(task, __func__, gradient);
    if (!gradient->flat.reached || gradient->flat.layout != &learner->network->layout)
        clr_fail(learner->engine->context, CLR_FAILED,
                 "clr_apply_gradient: this row does not tell which parts its loss reached. Put it into the "
                 "result of "
                 "clr_gradient, with clr_set_rows(gradient, 0, row), and give that");
    clr_scope *scope = clr_scope_begin(gradient);
    /* A copy, as clipping changes it. The step's own has been weighed already. */
    clr_tensor *weighed =
        clr_scale(gradient, gradient == learner->step_gradient ? 1 : learner->engine->fullness);
    weighed->flat = gradient->flat;
    clr_optimizer_step(learner->optimizer, weighed, learner->position);
    clr_scope_clear(scope);
}
