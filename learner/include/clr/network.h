/* The run's network, and a strategy's own.
 *
 * Weights are one flat row. A copy made by clr_keep serves wherever `weights` are asked for, and no gradient
 * flows to it: that is a teacher. The row includes batch normalisation's statistics, which have no gradient,
 * and leaves out frozen stages. */
#ifndef CLR_NETWORK_H
#define CLR_NETWORK_H

#include <clr/batch.h>
#include <clr/options.h>

#pragma GCC visibility push(default)

typedef struct clr_task clr_task;

/* The run's own weights, [1, count], and no copy: a change in place changes the network. */
clr_tensor *clr_weights(const clr_task *task);
/* The columns of clr_inputs, and of clr_features. */
int clr_input_width(const clr_task *task);
int clr_feature_width(const clr_task *task);
/* Back to the initial weights, with a fresh optimizer. */
void clr_reset_weights(clr_task *task);

/* What the heads read, [rows, features], in evaluation mode and not recorded. */
clr_tensor *clr_features(clr_task *task, const clr_batch *batch);
/* Likewise, but under `weights`: the features, and the logits, [rows, outputs]. */
clr_tensor *clr_frozen_features(clr_task *task, clr_tensor *weights, const clr_batch *batch);
clr_tensor *clr_frozen_logits(clr_task *task, clr_tensor *weights, const clr_batch *batch);
/* For strategies that do not train the network: the inputs or the features, as their option `use` says. */
#define CLR_USE_OPTION(OPTION)                                                                             \
    OPTION(choice, use, auto,                                                                              \
           "learn from the inputs or the model's features; auto takes those of a model with `weights` or " \
           "`freeze`",                                                                                     \
           .choices = "inputs|features|auto")
/* [rows, width]; `use` is that option's value. */
clr_tensor *clr_representation(clr_task *task, const clr_batch *batch, int use);
/* Recorded, but with no dropout and with the stored batch statistics: for measuring the network, not for
 * training it. Its activations stay, so probe at most clr_probe_rows examples at a time. */
clr_tensor *clr_probe_logits(clr_task *task, const clr_batch *batch);
int clr_probe_rows(const clr_task *task);

/* The network's two halves, for inputs that are not examples or heads that are not their own. With the run's
 * weights, or weights derived from them by ops, they are recorded and in training mode. The head is that of
 * the task `number`. */
clr_tensor *clr_body(clr_task *task, clr_tensor *weights, clr_tensor *inputs);
clr_tensor *clr_head(clr_task *task, clr_tensor *weights, clr_tensor *features, int number);

/* The gradient of the batch's mean cross-entropy, in training mode. A large batch passes in pieces, so that
 * the memory taken does not grow with it. */
clr_tensor *clr_batch_gradient(clr_task *task, const clr_batch *batch);

/* How the label of each example is chosen: every class by its probability, one drawn from the model, the
 * model's best, or the true one. */
typedef enum {
    CLR_FISHER_EXACT,
    CLR_FISHER_SAMPLED,
    CLR_FISHER_PREDICTED,
    CLR_FISHER_EMPIRICAL
} clr_fisher_kind;
#define CLR_FISHER_KINDS "exact|sampled|predicted|empirical"
/* The diagonal of the Fisher information: a mean of single examples' squared gradients. */
clr_tensor *clr_fisher(clr_task *task, const clr_batch *batch, clr_fisher_kind kind);

/* The flat weights are parts in a row: a weight, [inputs, outputs], or a single row, which is a bias or a
 * normalisation's scale, shift or statistic. The heads come last. */
typedef struct {
    int first, count; /* of its values in the flat row */
    bool is_bias;     /* any of the single rows */
    bool in_head;
} clr_part;

/* How many there are, and one of them by its index from 0. */
int clr_part_count(const clr_task *task);
clr_part clr_part_at(const clr_task *task, int index);
/* That part of any flat row, in its own shape. It shares the row's values, and is not recorded. */
clr_tensor *clr_part_of(const clr_task *task, clr_tensor *flat, int index);

/* A strategy's own weights are made in `setup`, each with an optimizer, and are saved with the run:
 *
 *     OPTION(optimizer, optimizer, adam, "help")  STATE(mlp, encoder)  STATE(parameters, temperature) */
typedef struct clr_mlp clr_mlp;
typedef const struct clr_value *clr_field_optimizer;
typedef clr_mlp *clr_field_mlp;
typedef clr_tensor *clr_field_parameters;
#define CLR_OPTION_optimizer(value, ...) \
    .kind = CLR_FIELD_COMPONENT, .family = "optimizer", .default_text = #value, .help = __VA_ARGS__
#define CLR_STATE_mlp CLR_FIELD_HANDLE_STATE
#define CLR_STATE_parameters CLR_FIELD_HANDLE_STATE

/* Zeros, to which gradients flow. */
clr_tensor *clr_parameters_new(clr_task *task, clr_field_optimizer optimizer, int rows, int cols);
/* Dense layers, with ReLU after the hidden ones, initialised as the model is. */
clr_mlp *clr_mlp_new(clr_task *task, clr_field_optimizer optimizer, int inputs, clr_integers hidden,
                     int outputs);
/* Its flat row, of which a copy serves too. */
clr_tensor *clr_mlp_weights(const clr_mlp *mlp);
/* [rows, inputs] to [rows, outputs]. With its own weights, or weights derived from them, it is recorded. */
clr_tensor *clr_mlp_apply(const clr_mlp *mlp, clr_tensor *weights, clr_tensor *inputs);
/* One optimizer step for all of the strategies' own weights that `loss` depends on. In `criterion` and
 * `loss` it waits until after the step's backward pass, and the same weights can take only one.
 *
 * Own weights that the step's loss reaches, and that no clr_descend moves in that step, take a step on that
 * loss after `after_step`. To hold them still, use them through clr_detach. */
void clr_descend(clr_task *task, clr_tensor *loss);

#pragma GCC visibility pop

#endif
