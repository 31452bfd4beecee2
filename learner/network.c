/* What strategies can ask of the run's network. */
#include "learner.h"

clr_tensor *clr_weights(const clr_task *task)
{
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

void clr_reset_weights(clr_task *task)
{
    clr_draw_weights(task->learner->weights, task->learner->network);
    clr_optimizer_forget(task->learner->optimizer);
}

clr_tensor *clr_features_in(const clr_learner *learner, clr_tensor *weights, const clr_batch *batch,
                            clr_mode mode)
{
    if (learner->cache && !clr_is_augmented(batch))
        return clr_trained_stages(learner->network, weights, clr_cached_features(learner->cache, batch),
                                  mode);
    return clr_network_features(learner->network, weights, clr_inputs(batch), mode);
}

clr_tensor *clr_logits_in(const clr_learner *learner, clr_tensor *weights, const clr_batch *batch,
                          clr_mode mode)
{
    clr_tensor *features = clr_features_in(learner, weights, batch, mode);
    return clr_network_heads(learner->network, weights, features, clr_batch_heads(batch), mode);
}

/* However large the batch, only one evaluation batch of inputs and activations exists at a time. */
static clr_tensor *in_pieces(const clr_learner *learner, __typeof__(clr_features_in) *forward,
                             clr_tensor *weights, const clr_batch *batch, int width)
{
    int piece = clr_evaluated_rows(learner->network, learner->evaluate->batch);
    if (batch->rows <= piece)
        return forward(learner, weights, batch, CLR_EVALUATION);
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
    return clr_frozen_features(task, task->learner->weights, batch);
}

clr_tensor *clr_frozen_features(clr_task *task, clr_tensor *weights, const clr_batch *batch)
{
    CLR_REQUIRE_TENSORS(weights);
    return in_pieces(task->learner, clr_features_in, weights, batch, task->learner->network->features);
}

clr_tensor *clr_frozen_logits(clr_task *task, clr_tensor *weights, const clr_batch *batch)
{
    CLR_REQUIRE_TENSORS(weights);
    return in_pieces(task->learner, clr_logits_in, weights, batch, task->learner->network->shape.outputs);
}

clr_tensor *clr_representation(clr_task *task, const clr_batch *batch, int use)
{
    enum { USE_INPUTS, USE_FEATURES, USE_AUTO };
    const clr_network *network = task->learner->network;
    bool has_backbone = network->weights_file || network->frozen.size > 0;
    return use == USE_FEATURES || (use == USE_AUTO && has_backbone) ? clr_features(task, batch)
                                                                    : clr_inputs(batch);
}

clr_tensor *clr_probe_logits(clr_task *task, const clr_batch *batch)
{
    return clr_logits_in(task->learner, task->learner->weights, batch, CLR_PROBING);
}

int clr_probe_rows(const clr_task *task)
{
    enum { PROBED_VALUES = 1 << 25 };
    const clr_network *network = task->learner->network;
    int64_t each = clr_count_activations(network->blocks + network->frozen_blocks,
                                         network->block_count - network->frozen_blocks)
                       .total;
    return (int)CLR_MAX(
        1, CLR_MIN(clr_evaluated_rows(network, task->learner->evaluate->batch), PROBED_VALUES / (each + 1)));
}

int clr_gradient_rows(const clr_network *network, int batch)
{
    enum { KEPT_VALUES = 1 << 24 };
    int64_t each = clr_count_activations(network->blocks, network->block_count).total;
    return (int)CLR_MAX(batch, KEPT_VALUES / (each + 1));
}

clr_tensor *clr_batch_gradient(clr_task *task, const clr_batch *batch)
{
    clr_require_examples(batch, "clr_batch_gradient");
    const clr_learner *learner = task->learner;
    int pieces = CLR_CEIL_DIV(batch->rows, clr_gradient_rows(learner->network, learner->train->batch));
    clr_tensor *total = clr_full(learner->weights, 1, clr_size(learner->weights), 0);
    total->flat.layout = learner->weights->flat.layout;
    total->flat.reached = clr_host_scratch(total, (size_t)total->flat.layout->count);
    clr_scope *scope = clr_scope_begin(total);
    for (int first = 0, rows; first < batch->rows; first += rows) {
        rows = (batch->rows - first) / pieces--; /* even, so that batch norm meets no tiny one */
        const clr_batch *piece = clr_batch_slice(batch, first, rows);
        clr_tensor *logits = clr_logits_in(learner, learner->weights, piece, learner->training_mode);
        clr_add_scaled(total, clr_full(total, 1, 1, (double)rows / batch->rows),
                       clr_gradient(clr_cross_entropy(logits, piece), learner->weights));
        clr_scope_clear(scope);
    }
    return total;
}

static clr_mode mode_for(const clr_task *task, const clr_tensor *weights)
{
    return weights->tracked ? task->learner->training_mode : CLR_EVALUATION;
}

clr_tensor *clr_body(clr_task *task, clr_tensor *weights, clr_tensor *inputs)
{
    CLR_REQUIRE_TENSORS(weights, inputs);
    return clr_network_features(task->learner->network, weights, inputs, mode_for(task, weights));
}

clr_tensor *clr_head(clr_task *task, clr_tensor *weights, clr_tensor *features, int number)
{
    CLR_REQUIRE_TENSORS(weights, features);
    const clr_network *network = task->learner->network;
    int head = clr_numbered_task(task, "clr_head", number)->head;
    return clr_network_head(network, weights, features, head, mode_for(task, weights));
}

int clr_part_count(const clr_task *task)
{
    return task->learner->network->layout.count;
}

clr_part clr_part_at(const clr_task *task, int index)
{
    const clr_network *network = task->learner->network;
    if (index < 0 || index >= network->layout.count)
        clr_fail(task->learner->engine->context, CLR_FAILED, "the weights have no part %d among %d", index,
                 network->layout.count);
    const clr_slice *slice = &network->layout.slices[index];
    return (clr_part){slice->offset, slice->rows * slice->cols, slice->role != CLR_ROLE_WEIGHT,
                      index >= network->first_head};
}

clr_tensor *clr_part_of(const clr_task *task, clr_tensor *flat, int index)
{
    CLR_REQUIRE_TENSORS(flat);
    clr_part_at(task, index);
    return clr_weights_slice(clr_laid_out(task->learner->network, flat, CLR_EVALUATION), index);
}
