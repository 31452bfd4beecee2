/* The strategy interface. A strategy is one file: a list of fields, some hooks, and CLR_STRATEGY.
 *
 *     #define FIELDS(OPTION, STATE) OPTION(buffer, buffer, "examples kept")
 *     CLR_DECLARE(FIELDS);
 *     static void rehearse(clr_self *self, clr_step *step) { ... }
 *     CLR_STRATEGY(mine, .component.summary = "...", .batch = rehearse);
 *
 * Hooks hold no error handling and free nothing: a call that fails ends the run and does not return. */
#ifndef CLR_STRATEGY_H
#define CLR_STRATEGY_H

#include <clr/batch.h>
#include <clr/buffer.h>
#include <clr/options.h>
#include <clr/tensor.h>

typedef struct clr_self clr_self; /* the strategy's own fields */
typedef struct clr_task clr_task;
typedef struct clr_step clr_step;

/* Field types beyond those of <clr/options.h>. A state starts as zero; set a tensor with clr_keep. */
typedef int clr_field_batch_size;
typedef clr_tensor *clr_field_tensor;
#define CLR_OPTION_batch_size(...) \
    .kind = CLR_FIELD_INTEGER, .inherits = "train.batch", .range = "[1, inf)", .help = __VA_ARGS__

/* Hooks, in the order they are called. Any may be NULL. Stacked strategies are called in their order; a role
 * has one owner. */
typedef struct {
    clr_component component;
    /* Trains once, at the last task, with the steps of all tasks, and is evaluated only then. */
    bool trains_once;

    void (*task_begin)(clr_self *self, clr_task *task);
    /* Role: the examples to shuffle and train on, instead of the task's own. */
    const clr_batch *(*training_set)(clr_self *self, clr_task *task);

    /* Before the forward pass: clr_append. */
    void (*batch)(clr_self *self, clr_step *step);
    /* Role: the base loss, instead of cross-entropy. */
    clr_tensor *(*criterion)(clr_self *self, clr_step *step);
    /* clr_add_loss. */
    void (*loss)(clr_self *self, clr_step *step);
    /* After the backward pass: add to clr_step_gradient. */
    void (*regularize)(clr_self *self, clr_step *step);
    /* Role: the last change to the gradient. */
    void (*project)(clr_self *self, clr_step *step);
    /* After the optimizer and the buffers' updates. */
    void (*after_step)(clr_self *self, clr_step *step);

    /* After the buffers' updates. */
    void (*task_end)(clr_self *self, clr_task *task);
    /* Role: scores, [rows, outputs], of which the highest wins; or NULL to use the logits. */
    clr_tensor *(*predict)(clr_self *self, clr_task *task, const clr_batch *batch);
} clr_strategy;

#define CLR_DECLARE(FIELDS)       \
    CLR_STRUCT(clr_self, FIELDS); \
    static CLR_TABLE(clr_own_fields, clr_self, FIELDS)

#define CLR_STRATEGY(id, ...)                                                  \
    const clr_strategy clr_strategy_##id = {.component.family = "strategy",    \
                                            .component.name = #id,             \
                                            .component.table = clr_own_fields, \
                                            __VA_ARGS__}

/* The task being learnt, or last learnt. Tasks count from 1. */
int clr_task_number(const clr_task *task);
bool clr_has_old_classes(const clr_task *task);
const clr_batch *clr_task_examples(clr_task *task);
/* The training examples of this task and all earlier ones. */
const clr_batch *clr_examples_so_far(clr_task *task);
/* The network's weights, one flat row. */
clr_tensor *clr_weights(const clr_task *task);
/* In evaluation mode, and not recorded: the last hidden layer, and the logits under any copy of the weights.
 */
clr_tensor *clr_features(clr_task *task, const clr_batch *batch);
clr_tensor *clr_frozen_logits(clr_task *task, clr_tensor *weights, const clr_batch *batch);
/* Adds a scalar to the `metrics` table, as a mean over each logging interval. */
void clr_log_metric(clr_task *task, const char *name, const clr_tensor *value);

clr_task *clr_step_task(const clr_step *step);
/* The step's own examples, then those appended. */
const clr_batch *clr_step_batch(const clr_step *step);
/* From `criterion` on. */
clr_tensor *clr_step_logits(const clr_step *step);
/* From `regularize` on; change it in place. The optimizer moves the layers and heads that a loss reached. */
clr_tensor *clr_step_gradient(clr_step *step);

/* In `batch`. The base loss is one mean over all rows or, with a share, gives that much to `more`. */
void clr_append(clr_step *step, const clr_batch *more);
void clr_append_with_share(clr_step *step, const clr_batch *more, double share);
/* A further forward pass in training mode, recorded. */
clr_tensor *clr_logits(clr_step *step, const clr_batch *batch);
/* In `loss`: adds weight * term, and logs the term under its name. */
void clr_add_loss(clr_step *step, const char *name, double weight, clr_tensor *term);
/* Buffers that are updated after this step store the leading rows of `values` with its own examples. */
void clr_store_column(clr_step *step, const char *name, const clr_tensor *values);

#endif
