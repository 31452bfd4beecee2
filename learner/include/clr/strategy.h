/* The strategy interface. A strategy is one file: a list of fields, some hooks, and CLR_STRATEGY.
 *
 *     #define FIELDS(OPTION, STATE) OPTION(buffer, buffer, "examples kept")
 *     CLR_DECLARE(FIELDS);
 *     static void rehearse(clr_self *self, clr_step *step) { ... }
 *     CLR_STRATEGY(mine, .component.summary = "...", .batch = rehearse);
 *
 * Hooks hold no error handling and free nothing: a call that fails ends the run and does not return.
 * Whatever must outlive a hook is a STATE field, never a static variable: checkpoints hold the fields. */
#ifndef CLR_STRATEGY_H
#define CLR_STRATEGY_H

#include <clr/batch.h>
#include <clr/buffer.h>
#include <clr/network.h>
#include <clr/options.h>
#include <clr/state.h>
#include <clr/tensor.h>

#pragma GCC visibility push(default)

typedef struct clr_self clr_self; /* the strategy's own fields */
typedef struct clr_step clr_step;

/* OPTION(batch_size, name, "help") defaults to train.batch. STATE has the types integer, real and tensor, and
 * starts as zero; set a tensor with clr_keep. state.h adds arrays. */
typedef int clr_field_batch_size;
#define CLR_OPTION_batch_size(...) \
    .kind = CLR_FIELD_INTEGER, .inherits = "train.batch", .range = "[1, inf)", .help = __VA_ARGS__

/* The scenario's `setting`. */
enum { CLR_IN_TASK = 1, CLR_IN_DOMAIN = 2, CLR_IN_CLASS = 4 };

/* One test set, and how it was scored. */
typedef struct {
    int task;                  /* that is tested, from 1 */
    const clr_batch *examples; /* all of them, with their labels */
    clr_tensor *scores;        /* [examples, outputs]; a class that cannot be predicted scores -1e30 */
} clr_test;

/* Hooks, in the order they are called. Any may be NULL. Stacked strategies are called in their order. Only
 * one of them may have each hook that is marked exclusive. */
typedef struct {
    clr_component component;
    int settings; /* those that it can serve, as a set of CLR_IN_...; 0 for all */
    /* Trains once, at the last task, with the steps of all tasks, and is evaluated only then. */
    bool trains_once;
    /* It goes wrong unless the tasks are learnt in turn, so it cannot be stacked with one that `trains_once`;
     * or only with its `task_free_with` options, if it has any. */
    bool needs_each_task;
    /* Classes not yet seen take part in its softmax, whatever the scenario's `outputs`. They are still not
     * predicted. */
    bool trains_all_outputs;
    /* A blurred stream refuses task hooks, and buffers that are updated or grouped by task, unless they only
     * prepare for evaluation: `task_free`. Such a `task_end` also stands in for a missing `before_test`. The
     * stream also refuses options other than these: "weight=by_example". */
    bool task_free;
    const char *task_free_with;
    /* It calls clr_task_count unless this option is set, so a stream that is not known ahead needs the
     * option. "prune=0.5" also gives the value that a learner takes if it is not set. */
    const char *counts_tasks_without;
    /* Without that option, a run's tasks use up what a further one would need. Its learner then takes no
     * value for the option, and only predicts. */
    bool counted_tasks_take_all;
    /* It needs no classes, so it also serves the objectives regression and multi_label, which refuse others.
     */
    bool any_objective;
    /* It goes wrong unless a task takes all of its steps, so it refuses train.patience. */
    bool needs_all_steps;
    /* It uses the sites of `vit`, and refuses a model that lacks the site `tokens`. */
    bool needs_transformer;
    /* A pattern of the further sites that it then needs, each with a row for every token: "blocks.*.end". */
    const char *token_sites;
    /* It classifies without the network's heads, so it cannot be stacked with one that `needs_heads`, which
     * is one that calls clr_head or changes their weights. */
    bool replaces_heads, needs_heads;
    /* The defaults of a run that has `model.weights`, which are usually its paper's:
     * "model: {freeze: all}, optimizer: {name: adam, lr: 0.001}, train: {batch: 16}". Its own options go
     * under `strategy`, and defaults that need one of its flags under "with: {FLAG: {...}}". */
    const char *pretrained_defaults;
    /* The default of SGD's `lr`, if the usual one does not suit its loss. */
    double sgd_rate;

    /* For `clrun check`. */
    bool keeps_all_data;       /* it reads old examples that are in no buffer */
    bool stops_gradients;      /* a loss term treats something that depends on the weights as a constant */
    const char *check_options; /* for tiny runs, where the defaults do not suit: "width: 32, epochs: 2" */

    /* Before the network has weights: clr_add_part. */
    void (*extend)(clr_self *self, clr_task *task);
    /* At the start of a run, and again before a checkpoint is loaded. */
    void (*setup)(clr_self *self, clr_task *task);
    /* Before a task for which heads were added or widened, as happens where the stream is not known ahead:
     * clr_pad what is kept for each output. What has the shape of clr_weights has been widened already. */
    void (*grow)(clr_self *self, clr_task *task);
    /* After the updates of buffers with `update: start`. */
    void (*task_begin)(clr_self *self, clr_task *task);
    /* Exclusive: the examples to shuffle and train on, instead of the task's own. */
    const clr_batch *(*training_set)(clr_self *self, clr_task *task);

    /* Exclusive: the whole step, instead of the next five hooks and the optimizer. */
    void (*step)(clr_self *self, clr_step *step);
    /* Before the forward pass: clr_append. */
    void (*batch)(clr_self *self, clr_step *step);
    /* Exclusive: the base loss, instead of the objective's; or NULL to use that. */
    clr_tensor *(*criterion)(clr_self *self, clr_step *step);
    /* clr_add_loss. */
    void (*loss)(clr_self *self, clr_step *step);
    /* After the backward pass: clr_add_penalty, or add to clr_step_gradient. */
    void (*regularize)(clr_self *self, clr_step *step);
    /* Exclusive: the last change to the gradient. */
    void (*project)(clr_self *self, clr_step *step);
    /* After the optimizer and the buffers' updates. */
    void (*after_step)(clr_self *self, clr_step *step);

    /* After the buffers' updates. */
    void (*task_end)(clr_self *self, clr_task *task);
    /* Before a test in the middle of a task: brings what `predict` reads up to date. Training must go on as
     * if it had not been called. */
    void (*before_test)(clr_self *self, clr_task *task);
    /* Exclusive: scores, [rows, outputs], of which the highest wins; or NULL to use the logits. The examples
     * are of one task, and may come before any training. It changes no field, and cannot read their labels.
     */
    clr_tensor *(*predict)(clr_self *self, clr_task *task, const clr_batch *batch);
    /* `predict` rules out the classes that it has not been taught. The untrained network, which forward
     * transfer compares it with, is then held to the same. */
    bool predicts_only_taught;
    /* After each test: clr_log_metric adds a row to `metrics`, under the tested task and the present step.
     * The run fails if it changes a field or weights, or draws from a buffer. */
    void (*after_test)(clr_self *self, clr_task *task, const clr_test *test);

    /* These two are called in every pass of the network, in training and in tests. In a test they may change
     * no field. See sites.h. */

    /* At the sites that clr_hook_sites named. Returns `x`, or what goes on instead. That has the same shape,
     * or more tokens for each example. */
    clr_tensor *(*site)(clr_self *self, clr_pass *pass, const clr_site *site, clr_tensor *x);
    /* `site` changes nothing, and no field that it reads changes between a pass and its gradient. Then it may
     * be called again for that gradient, so that `train.recompute` saves memory in its blocks too. */
    bool site_is_pure;
    /* Outside training, `site` computes its result from `x`, the pass's weights outside the heads, and its
     * options alone. Then clr_settled_features may keep what passes through it. */
    bool site_reads_only_weights;
    /* Exclusive: the features and the logits, instead of the network's. */
    clr_outputs (*forward)(clr_self *self, clr_pass *pass);

    /* For a `site` hook that amounts to a change of weights: what to add to the weight of that layer,
     * [weight_rows, units], or NULL. An exported network then predicts alike without the hook. */
    clr_tensor *(*merge)(clr_self *self, clr_task *task, int layer);
} clr_strategy;

#define CLR_DECLARE(FIELDS)       \
    CLR_STRUCT(clr_self, FIELDS); \
    static CLR_TABLE(clr_own_fields, clr_self, FIELDS)

#define CLR_STRATEGY(id, ...) CLR_DESCRIPTOR_(strategy, id, .component.table = clr_own_fields, __VA_ARGS__)

/* False in a blurred stream. There, the functions that would tell where tasks end fail: clr_task_number,
 * clr_step_progress and their like. */
bool clr_tasks_have_ends(const clr_task *task);

/* The task being learnt, or last learnt, from 1; 0 before the first. */
int clr_task_number(const clr_task *task);
/* How many tasks the scenario has. It fails if the stream is not known ahead, as does clr_examples_so_far. */
int clr_task_count(const clr_task *task);
/* Whether it is certain that no task follows this one, which it never is if the run keeps a learner. It is
 * for saving work, and must change no result. */
bool clr_task_is_last(const clr_task *task);
int clr_task_setting(const clr_task *task); /* one of CLR_IN_... */
/* Whether that task's training is over: from `task_end` until the next task begins. */
bool clr_task_is_learnt(const clr_task *task);
/* Whether any class seen so far is not of this task: after the first, in the task and class settings. */
bool clr_has_old_classes(const clr_task *task);
/* Outputs are numbered by first appearance. This many of them, on the head of the task `number`, had
 * appeared by the end of that task; 0 for the task 0. */
int clr_seen_outputs(const clr_task *task, int number);
/* And this many of that head's are in the softmax now. */
int clr_softmax_outputs(const clr_task *task, int number);
/* Whether inputs are pixels in [0, 1]. */
bool clr_inputs_are_fractions(const clr_task *task);
/* The training examples of this task. */
const clr_batch *clr_task_examples(clr_task *task);
/* The training examples of this task and all earlier ones. */
const clr_batch *clr_examples_so_far(clr_task *task);
/* How many of those the steps so far have met, each counted once. */
double clr_examples_met(const clr_task *task);
/* In `training_set`: this many passes, instead of train.epochs or train.steps. */
void clr_set_epochs(clr_task *task, int epochs);
/* A random stream that depends on the seed, the name and the step. */
clr_random clr_random_now(const clr_task *task, const char *name);
/* One that depends on `index` instead of the step, so that it is the same whenever it is asked for. */
clr_random clr_random_for(const clr_task *task, const char *name, int index);
/* Adds a scalar to the `metrics` table, as a mean over each logging interval. Not for `predict`. */
void clr_log_metric(clr_task *task, const char *name, const clr_tensor *value);
/* Tells the user of something that makes the results poor, but not wrong. */
void clr_warn(const clr_task *task, const char *text);

/* The handle that the task's hooks get. */
clr_task *clr_step_task(const clr_step *step);
/* The share of the task's steps that came before this one. */
double clr_step_progress(const clr_step *step);
/* The share of the present pass's steps that came before it; or of the task's, if a pass is one step. */
double clr_epoch_progress(const clr_step *step);
/* What the step weighs: 1, or for the short batch that ends a pass, its share of a full one. The loop scales
 * the gradient by it. */
double clr_step_fullness(const clr_step *step);
/* The optimizer's rate in this step, after its schedule. */
double clr_learning_rate(const clr_step *step);
/* The step's own examples, then those appended. */
const clr_batch *clr_step_batch(const clr_step *step);
/* From `criterion` on: that batch's logits, and the features that the heads read. */
clr_tensor *clr_step_logits(const clr_step *step);
clr_tensor *clr_step_features(const clr_step *step);
/* From `regularize` on; change it in place. The optimizer moves the layers and heads that a loss reached. */
clr_tensor *clr_step_gradient(clr_step *step);

/* In `batch`. The base loss is one mean over all rows or, with a share, gives that much to `more`. */
void clr_append(clr_step *step, const clr_batch *more);
void clr_append_with_share(clr_step *step, const clr_batch *more, double share);
/* In `batch`. The base loss is the mean over the rows so far plus the mean over `more`. */
void clr_append_as_mean(clr_step *step, const clr_batch *more);
/* In `batch`: this step normalises with the stored batch statistics, and leaves them as they are. */
void clr_hold_statistics(clr_step *step);
/* A further forward pass in training mode, recorded. */
clr_tensor *clr_logits(clr_step *step, const clr_batch *batch);
/* In `loss`: adds weight * term, and logs the term under its name. A term that reaches no weight is an error.
 */
void clr_add_loss(clr_step *step, const char *name, double weight, clr_tensor *term);
/* In `step`: logs what it minimises as the metric `loss`. If that is not finite, the run ends as diverged. */
void clr_log_loss(clr_step *step, const clr_tensor *loss);
/* In `regularize`: as clr_add_loss for the term sum(importance (weights - anchor)^2), but it does not move a
 * head that no loss reached. `importance` and `anchor` have the shape of clr_weights, or are [1, 1].
 * Under SGD, an importance is cut to that at which one step reaches the anchor, as a greater one would
 * overshoot. */
void clr_add_penalty(clr_step *step, const char *name, double weight, clr_tensor *importance,
                     clr_tensor *anchor);
/* Buffers with `update: step` store the leading rows of `values` with this step's own examples, for
 * clr_column; others do not. Call it before `after_step`, and in every step or in none. */
void clr_store_column(clr_step *step, const char *name, const clr_tensor *values);

#pragma GCC visibility pop

#endif
