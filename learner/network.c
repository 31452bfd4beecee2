/* What strategies can ask of the run's network. */
#include "learner.h"

clr_tensor *clr_weights(const clr_task *task)
{
    if (!task->learner->weights)
        clr_fail(task->learner->engine->context, CLR_FAILED,
                 "the network has no weights yet; they come before `setup`");
    return task->learner->weights;
}

int clr_input_width(const clr_task *task)
{
    return clr_values_in(task->learner->network->shape.inputs);
}

int clr_feature_width(const clr_task *task)
{
    return task->learner->network->features;
}

clr_shape clr_input_shape(const clr_task *task)
{
    return task->learner->network->shape.inputs;
}

int clr_head_count(const clr_task *task)
{
    return task->learner->network->shape.heads;
}

int clr_output_count(const clr_task *task)
{
    return task->learner->network->shape.outputs;
}

clr_tensor *clr_as_logits(const clr_task *task, clr_tensor *scores)
{
    CLR_REQUIRE_TENSORS(scores);
    int missing = clr_output_count(task) - scores->cols;
    if (missing < 0)
        clr_fail(scores->engine->context, CLR_FAILED,
                 "clr_as_logits: the scores have %d columns, for %d outputs", scores->cols,
                 clr_output_count(task));
    return missing ? clr_concat_cols((clr_tensor *[]){scores, clr_full(scores, scores->rows, missing, 0)}, 2)
                   : scores;
}

/* However large the batch, only one evaluation batch of inputs and activations exists at a time. */
static clr_tensor *in_pieces(const clr_learner *learner, __typeof__(clr_features_in) *forward,
                             clr_tensor *weights, const clr_batch *batch, int width)
{
    int piece = clr_tested_rows(learner);
    if (clr_batch_size(batch) <= piece)
        return forward(learner, weights, batch, CLR_EVALUATION);
    if (learner->stack.forwarder) /* whose features have a width of their own */
        width = forward(learner, weights, clr_batch_slice(batch, 0, 1), CLR_EVALUATION)->cols;
    clr_tensor *all = clr_scratch_tensor(learner->engine, batch->rows, width);
    clr_scope *scope = clr_scope_begin(all);
    for (int first = 0; first < batch->rows; first += piece) {
        clr_set_rows(all, first,
                     forward(learner, weights, clr_batch_slice(batch, first, piece), CLR_EVALUATION));
        clr_scope_clear(scope);
    }
    return all;
}

clr_tensor *clr_features(clr_task *task, const clr_batch *batch)
{
    return clr_frozen_features(task, clr_weights(task), batch);
}

clr_tensor *clr_frozen_features(clr_task *task, clr_tensor *weights, const clr_batch *batch)
{
    CLR_REQUIRE_TENSORS(weights);
    return in_pieces(task->learner, clr_features_in, weights, batch, task->learner->network->features);
}

clr_tensor *clr_plain_features(clr_task *task, clr_tensor *weights, const clr_batch *batch)
{
    bool was_in_hook = task->learner->in_site_hook;
    task->learner->in_site_hook = true;
    clr_tensor *features = clr_frozen_features(task, weights, batch);
    task->learner->in_site_hook = was_in_hook;
    return features;
}

clr_tensor *clr_frozen_logits(clr_task *task, clr_tensor *weights, const clr_batch *batch)
{
    CLR_REQUIRE_TENSORS(weights);
    return in_pieces(task->learner, clr_logits_in, weights, batch, task->learner->network->shape.outputs);
}

bool clr_uses_features(const clr_network *network, int use)
{
    enum { USE_INPUTS, USE_FEATURES, USE_AUTO };
    bool has_backbone = network->weights_file || network->backbone.size > 0;
    return use == USE_FEATURES || (use == USE_AUTO && has_backbone);
}

clr_tensor *clr_representation(clr_task *task, const clr_batch *batch, int use)
{
    return clr_uses_features(task->learner->network, use) ? clr_features(task, batch) : clr_inputs(batch);
}

clr_tensor *clr_probe_logits(clr_task *task, const clr_batch *batch)
{
    return clr_logits_in(task->learner, clr_weights(task), batch, CLR_PROBING);
}

/* Where single examples' gradients may take a backward pass each, that is over few examples. */
int clr_probe_rows(const clr_task *task)
{
    enum { PROBED_VALUES = 1 << 25, FEW = 8 };
    const clr_learner *learner = task->learner;
    const clr_structure *structure = &learner->network->structure;
    if (structure->has_slow_example_gradients)
        return 1;
    int first = learner->hooked_sites.sites ? 0 : learner->network->backbone_blocks;
    int64_t each = clr_count_activations(structure, first, structure->block_count).total;
    int most = learner->derives_weights || learner->stack.forwarder ? FEW : INT32_MAX;
    return (int)CLR_MAX(1, CLR_MIN(CLR_MIN(most, clr_tested_rows(learner)), PROBED_VALUES / (each + 1)));
}

int clr_gradient_rows(const clr_network *network, int batch)
{
    enum { KEPT_VALUES = 1 << 24 };
    int64_t each = clr_count_activations(&network->structure, 0, network->structure.block_count).total;
    return (int)CLR_MAX(batch, KEPT_VALUES / (each + 1));
}

clr_tensor *clr_batch_gradient(clr_task *task, const clr_batch *batch)
{
    clr_require_examples(batch, "clr_batch_gradient");
    const clr_learner *learner = task->learner;
    int pieces = CLR_CEIL_DIV(batch->rows, clr_gradient_rows(learner->network, learner->train->batch));
    clr_tensor *total = clr_full(clr_weights(task), 1, learner->network->layout.size, 0);
    total->flat.layout = learner->weights->flat.layout;
    total->flat.reached = clr_host_scratch(total, (size_t)total->flat.layout->count);
    clr_scope *scope = clr_scope_begin(total);
    for (int first = 0, rows; first < batch->rows; first += rows) {
        rows = (batch->rows - first) / pieces--; /* even, so that batch norm meets no tiny one */
        const clr_batch *piece = clr_batch_slice(batch, first, rows);
        clr_tensor *logits =
            clr_logits_in(learner, learner->weights, piece, clr_mode_for(learner, learner->weights));
        clr_add_scaled(total, clr_full(total, 1, 1, (double)rows / batch->rows),
                       clr_gradient(clr_base_loss(logits, piece), learner->weights));
        clr_scope_clear(scope);
    }
    return total;
}

static clr_pass *bare_pass(const clr_task *task, clr_tensor *weights, const clr_tensor *x)
{
    clr_pass *pass =
        clr_begin_pass(task->learner, weights, x->rows, clr_mode_for(task->learner, weights), CLR_NO_SITES);
    pass->is_recorded |= x->tracked;
    return pass;
}

/* Another strategy would act on a network that is not the one that is trained and tested. */
static void refuse_bypass(const clr_learner *learner, const char *function, const char *replaced)
{
    clr_context *context = learner->engine->context;
    const char *hook = NULL, *caller = clr_noted_hook(context, &hook),
               *forwarder = learner->stack.forwarder->hooks->component.name;
    if (caller && caller != forwarder)
        clr_fail(context, CLR_BAD_INPUT,
                 "%s and %s cannot be stacked: %s passes by the `forward` hook of %s, which gives its own %s",
                 caller, forwarder, function, forwarder, replaced);
}

clr_tensor *clr_body(clr_task *task, clr_tensor *weights, clr_tensor *inputs)
{
    CLR_REQUIRE_TENSORS(weights, inputs);
    if (task->learner->stack.has_own_features)
        refuse_bypass(task->learner, __func__, "features");
    clr_pass *pass = bare_pass(task, weights, inputs);
    return clr_run_trained_stages(pass, clr_run_backbone(pass, inputs));
}

clr_tensor *clr_head(clr_task *task, clr_tensor *weights, clr_tensor *features, int number)
{
    CLR_REQUIRE_TENSORS(weights, features);
    if (task->learner->stack.has_own_logits)
        refuse_bypass(task->learner, __func__, "logits");
    int head = clr_numbered_task(task, "clr_head", number)->head;
    return clr_run_heads(bare_pass(task, weights, features), features, &head, true);
}
