/* The run's network as a whole. sites.h and parameters.h reach inside it, and own.h gives a strategy others.
 *
 * Weights are one flat row. A copy made by clr_keep serves wherever `weights` are asked for, and no gradient
 * flows to it: that is a teacher. The row includes batch normalisation's statistics, which have no gradient,
 * and leaves out the stages of `model.freeze`. */
#ifndef CLR_NETWORK_H
#define CLR_NETWORK_H

#include <clr/batch.h>
#include <clr/options.h>
#include <clr/own.h>
#include <clr/parameters.h>
#include <clr/sites.h>

#pragma GCC visibility push(default)

typedef struct clr_task clr_task;

/* The run's own weights, [1, count], and no copy: a change in place changes the network. */
clr_tensor *clr_weights(const clr_task *task);
/* The columns of clr_inputs, and of clr_features unless a `forward` hook gives features of its own. */
int clr_input_width(const clr_task *task);
int clr_feature_width(const clr_task *task);
clr_shape clr_input_shape(const clr_task *task);
/* The columns of the logits, which every head has. */
int clr_output_count(const clr_task *task);
/* Scores of the first classes, such as a head of your own gives, with zeros for the other outputs. Recorded.
 */
clr_tensor *clr_as_logits(const clr_task *task, clr_tensor *scores);
/* One for each task in the task setting, and otherwise 1. In a stream that is not known ahead, those so far.
 */
int clr_head_count(const clr_task *task);
/* The dot product of two rows like the weights, such as gradients, not recorded. It leaves out the outputs
 * whose classes have not come, so that its rounding does not depend on how many will. */
clr_tensor *clr_flat_dot(const clr_task *task, const clr_tensor *x, const clr_tensor *y);
/* Back to the initial weights, with a fresh optimizer. */
void clr_reset_weights(clr_task *task);

/* What the heads read, [rows, features], in evaluation mode and not recorded. */
clr_tensor *clr_features(clr_task *task, const clr_batch *batch);
/* Likewise, but under `weights`: the features, and the logits, [rows, outputs]. */
clr_tensor *clr_frozen_features(clr_task *task, clr_tensor *weights, const clr_batch *batch);
clr_tensor *clr_frozen_logits(clr_task *task, clr_tensor *weights, const clr_batch *batch);
/* [outputs, features]: the sum of clr_features over each class's examples, which are all of one head. With
 * `unit`, each example's are first scaled to length 1. A large batch passes in pieces. */
clr_tensor *clr_class_sums(clr_task *task, const clr_batch *batch, bool unit);
/* Scores for `predict`, [rows, outputs]: the products of the examples' features with each class's row of
 * `prototypes`. A class whose row is zero, or that has none, is ruled out. */
clr_tensor *clr_prototype_scores(clr_task *task, const clr_batch *batch, const clr_tensor *prototypes);
/* Stored batch statistics lag behind the weights, far so after a short task. This brings them to those of the
 * batch. */
void clr_settle_statistics(clr_task *task, const clr_batch *batch);
/* For strategies that do not train the network: the inputs or the features, as their option `use` says. */
#define CLR_USE_OPTION(OPTION)                                                                   \
    OPTION(choice, use, auto,                                                                    \
           "learn from the raw inputs or from the model's features; auto takes the features if " \
           "model.weights or model.freeze is set",                                               \
           .choices = "inputs|features|auto")
/* [rows, width]; `use` is that option's value. */
clr_tensor *clr_representation(clr_task *task, const clr_batch *batch, int use);
/* [1, width]: factors that keep inputs in large units from drowning the others, measured on the task's
 * examples. NULL where that representation has no units of its own: features, pixels and standardised inputs.
 */
clr_tensor *clr_input_balance(clr_task *task, int use);
/* Recorded, but with no dropout and with the stored batch statistics: for measuring the network, not for
 * training it. Its activations stay, so probe at most clr_probe_rows examples at a time. */
clr_tensor *clr_probe_logits(clr_task *task, const clr_batch *batch);
int clr_probe_rows(const clr_task *task);

/* The network's two halves, for inputs that are not examples or heads that are not their own. With the run's
 * weights, or weights derived from them by ops, they are recorded and, except in a test, in training mode.
 * The head is that of the task `number`. `site` hooks act in them, and a `forward` hook does not, so
 * they fail where another strategy's `forward` hook gives features, or logits, of its own. */
clr_tensor *clr_body(clr_task *task, clr_tensor *weights, clr_tensor *inputs);
clr_tensor *clr_head(clr_task *task, clr_tensor *weights, clr_tensor *features, int number);

/* The gradient of the batch's base loss, in training mode. A large batch passes in pieces, so that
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
/* The diagonal of the Fisher information: a mean of single examples' squared gradients. For targets it is
 * taken under the base loss, and `predicted` acts as `exact`. */
clr_tensor *clr_fisher(clr_task *task, const clr_batch *batch, clr_fisher_kind kind);

#pragma GCC visibility pop

#endif
