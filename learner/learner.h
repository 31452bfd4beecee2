/* A network that learns a stream under a stack of strategies. Tasks count from 0 here. */
#ifndef CLR_LEARNER_LEARNER_H
#define CLR_LEARNER_LEARNER_H

#include "batches/targets.h"
#include "features/cache.h"
#include "journal.h"
#include "loop_options.h"
#include "models/hidden.h"
#include "models/pass.h"
#include "optimizers/optimizer.h"
#include "patience.h"
#include "stack.h"
#include "weights_files.h"

/* What strategies see of the learner. */
struct clr_task {
    clr_learner *learner;
};

typedef struct {
    clr_tensor *weights;
    clr_optimizer *optimizer;
    clr_layout *shape;          /* of parameters, which may be resized; NULL for a network's weights */
    const clr_network *network; /* whose they are, or NULL */
    /* Within a step. */
    bool descended;
    clr_tensor *waiting;   /* the gradient of a clr_descend that came before the backward pass */
    clr_tensor *from_loss; /* the gradient of the step's loss, if that reaches them */
} clr_own_weights;

/* Which hooks are running. The first is for steps, and for the time between hooks. */
typedef enum {
    CLR_AT_STEP,
    CLR_AT_SETUP,
    CLR_AT_TASK_BEGIN,
    CLR_AT_TRAINING_SET,
    CLR_AT_TASK_END,
    CLR_AT_PREDICT
} clr_phase;

typedef struct clr_online clr_online;

struct clr_learner {
    clr_engine *engine;
    const clr_registry *registry;
    const clr_value *settings;
    clr_feed *feed;
    const struct clr_train_settings *train;
    struct clr_train_settings first_train;
    const clr_value *first_optimizer; /* or NULL */
    double body_rate;                 /* where optimizer.rates gives none */
    const struct clr_evaluate_settings *evaluate;
    const clr_augmentation *augment; /* or NULL */
    clr_network *network;
    clr_feature_cache *cache; /* or NULL */
    clr_mode training_mode;   /* of the step in hand */
    bool is_past_first;       /* the optimizers have left `first_optimizer` */
    bool was_reset;
    bool has_spared_work; /* a strategy was told that no task follows */
    clr_tensor *weights;
    clr_tensor *first_body; /* the part of them that a weights file gave, once they have been reset to that */
    clr_optimizer *optimizer;
    clr_stack stack;
    clr_journal *journal;
    clr_online *online; /* or NULL */
    clr_observer observer;
    clr_pass_watcher watcher;
    clr_task task;
    clr_phase phase;
    bool in_forward;       /* the step's loss is being recorded */
    clr_tensor *curvature; /* of the step's penalties so far */
    clr_own_weights *own;  /* the strategies' */
    int own_count, own_capacity;
    const clr_tensor *step_gradient; /* of the step in hand, once it has one */

    /* For arrival.h. */
    clr_tensor *initial_head;     /* [features and bias, outputs], if outputs wait in it */
    int counted_tasks, most_seen; /* outputs of a head in those */
    bool draws_by_task;

    /* Sites. */
    const struct clr_found_sites *found_sites;
    clr_stack_entry *starting;   /* whose `extend` or `setup` is running */
    clr_site_flags hooked_sites; /* in one piece of memory; NULL while there are none */
    bool derives_weights;        /* a strategy hooks a parameter, or has added one */
    const clr_pass *hooked_pass; /* the one whose `site` or `forward` hook is running */
    clr_hidden_layers hidden;    /* all zero until a strategy asks */
    bool in_site_hook;           /* so passes are plain */

    /* The task in hand. */
    const clr_batch *set; /* what it trains on, and NULL outside its training */
    int epochs;           /* if a strategy chose them, or 0 */
    int64_t steps_a_pass;
    clr_position position;
    clr_patience patience;
    int64_t prepared_at; /* the step after which `before_test` last ran */
    clr_task_cost cost;
    double flops;      /* of its training, without tests */
    double started_at; /* as if it had trained without a pause */
};

clr_learner *clr_learner_new(clr_engine *engine, const clr_registry *registry, const clr_value *settings,
                             const clr_stream *stream, clr_observer observer);
/* The first task to learn: 0, or the last for a strategy that trains once. */
int clr_first_task(const clr_learner *learner);
/* The settings that the task trains by, which train.first may change. */
const struct clr_train_settings *clr_training_of(const clr_learner *learner, int task);
/* How many times as long the first task takes for train.first. */
double clr_first_task_weight(const clr_learner *learner);
/* Goes on with the task, if the learner was saved in the middle of it. */
clr_task_cost clr_learn_task(clr_learner *learner, int task);
clr_score clr_evaluate(clr_learner *learner, int task);
/* Also gives, unless these are NULL, each test example's predicted output and its scores. Both fail with
 * CLR_DIVERGED if a score is NaN or plus infinity. */
clr_score clr_evaluate_into(clr_learner *learner, int task, int32_t *predicted, clr_tensor *all_scores);
/* The same for an objective with targets. `by_target` is [targets]; it and `all_outputs` may be NULL. */
clr_measures clr_evaluate_targets(clr_learner *learner, int task, clr_measures *by_target,
                                  clr_tensor *all_outputs);
/* Turns a batch's outputs into `predictions`, [rows, targets]. Fails with CLR_DIVERGED if one is not finite.
 */
void clr_predict_targets(clr_learner *learner, const clr_batch *batch, const clr_tensor *outputs,
                         double *predictions);
/* Of the weights, frozen ones and statistics too, and what strategies with a `step`, `site` or `forward` hook
 * keep. Fails with CLR_DIVERGED if a weight is not finite. */
clr_hash clr_weights_hash(clr_learner *learner);

/* Between tasks, once the stream has that many: adds heads and outputs to the network, the optimizers and
 * whatever strategies keep in the shape of the weights, and calls their `grow` hooks. */
void clr_grow_learner(clr_learner *learner, int heads, int outputs);
/* What the strategies keep besides buffers: STATE tensors and arrays, own weights, and parts that they added.
 */
int64_t clr_state_bytes(const clr_learner *learner);

/* All that decides the rest of the run: after a step or between tasks. Loads only into a new learner. */
void clr_learner_archive(clr_learner *learner, clr_archive *archive);

/* One step on `examples`, which are then offered to the buffers that take them. */
void clr_take_step(clr_learner *learner, clr_batch *examples);

/* Between this layer's files, and for checks. */

typedef struct clr_term {
    const char *name;
    clr_tensor *value;
    const struct clr_term *next;
} clr_term;

/* Each member is NULL until its phase of the step. */
struct clr_step {
    clr_learner *learner;
    clr_batch *own;
    const clr_batch *batch;
    clr_sites kept;
    clr_pass *pass;
    clr_tensor *features, *logits, *loss, *gradient;
    const clr_term *terms; /* of the loss, last first */
    bool gradient_is_whole, has_penalty;
    bool updated; /* the weights and the buffers */
};

/* The first phases of a step: the `batch` hooks, and then all up to the backward pass. */
void clr_step_gather(clr_step *step);
void clr_step_forward(clr_step *step);
/* A pass with the strategies' `site` hooks, which has yet to run. */
clr_pass *clr_begin_pass(const clr_learner *learner, clr_tensor *weights, int examples, clr_mode mode,
                         clr_sites kept);
/* One that has run, with the `forward` hook too; and its two results. */
clr_pass *clr_whole_pass(const clr_learner *learner, clr_tensor *weights, const clr_batch *batch,
                         clr_mode mode, clr_sites kept);
clr_tensor *clr_features_in(const clr_learner *learner, clr_tensor *weights, const clr_batch *batch,
                            clr_mode mode);
clr_tensor *clr_logits_in(const clr_learner *learner, clr_tensor *weights, const clr_batch *batch,
                          clr_mode mode);
/* Of plain examples in evaluation, with the `site` hooks. It does not count as reading them. */
clr_tensor *clr_uncached_features(const clr_learner *learner, clr_tensor *weights, const clr_batch *batch);

/* That of the task in hand. */
static inline int clr_present_head(const clr_learner *learner)
{
    return learner->feed->task < 0 ? 0 : learner->feed->stream->tasks[learner->feed->task].head;
}

static inline void clr_pause(const clr_learner *learner)
{
    if (learner->watcher.pause)
        learner->watcher.pause(learner->watcher.listener);
}

/* Whether a `site` hook is being called again, so that passes which it starts must move no statistics. */
static inline bool clr_is_replaying(const clr_learner *learner)
{
    return learner->hooked_pass && learner->hooked_pass->is_replay;
}

/* That of a pass that a strategy starts now under these weights. */
clr_mode clr_mode_for(const clr_learner *learner, const clr_tensor *weights);
/* The most examples that one pass in evaluation should have. */
int clr_tested_rows(const clr_learner *learner);
/* Fails, naming `function`, where the weights and what is frozen must not change. */
void clr_require_outside_forward(const clr_task *task, const char *function);
/* Fails unless they are the network's. */
void clr_require_sites(const clr_learner *learner, clr_sites sites);
/* sites.h describes patterns. */
bool clr_name_matches(const char *pattern, const char *name);

typedef struct {
    const void *owner;
    int count;
    const char *(*name)(const void *owner, int index);
} clr_named_items;

/* Sets `matches`, [items], where they do. Returns NULL, or what is mistaken: a name without wildcards that no
 * item has, or else the whole pattern if nothing matches it. */
const char *clr_match_names(clr_context *context, const char *pattern, clr_named_items items, bool *matches);
_Noreturn void clr_refuse_pattern(clr_context *context, const char *function, const char *noun,
                                  const char *pattern, clr_names names);
/* [parts], in scratch memory. Fails, naming `function`, if none matches. */
const bool *clr_matching_parts(const clr_task *task, const char *function, const char *pattern);
/* The corner of `x` that fits into that shape, and zeros beyond it. */
clr_tensor *clr_refitted(const clr_tensor *x, int rows, int cols);
/* Sets `first_train` and `first_optimizer`. */
void clr_read_first_task(clr_learner *learner);
/* A new one, which follows train.first if its settings are the run's. */
clr_optimizer *clr_optimizer_for(const clr_learner *learner, const clr_value *settings, clr_tensor *weights);
/* After the feed's task has changed: gives the optimizers that task's settings. */
void clr_follow_task(clr_learner *learner);
/* Gives each part its factor of optimizer.rates, and refuses a name that no part has. */
void clr_apply_rates(const clr_learner *learner, bool in_first_task);
/* After own parameters have changed their shape. */
void clr_note_own_shape(clr_own_weights *own);
/* Whether the weights were ever reset. Loading may overwrite them, and so comes before their own. */
void clr_archive_resets(clr_learner *learner, clr_archive *archive);
void clr_archive_own_weights(clr_learner *learner, clr_archive *archive);
void clr_archive_state(clr_learner *learner, clr_archive *archive);
/* A loss, which is a mean, scaled so that a short batch's examples weigh no more than a full one's. */
clr_tensor *clr_weighed_for_step(clr_tensor *loss);
/* Right after the step's backward pass, and at the step's end. */
void clr_own_weights_after_backward(const clr_learner *learner);
void clr_own_weights_after_step(const clr_learner *learner);
/* Gives the phase noise of its own, which also depends on `index` and the steps so far. */
void clr_enter_phase(clr_learner *learner, clr_phase phase, uint64_t index);
/* After the hooks of a phase: checks their fields, and frees what they made since `mark`. */
void clr_end_hooks(clr_learner *learner, clr_mark mark);
/* Fails, naming `function` and its `argument`, unless `x` is 1 x 1. */
void clr_require_scalar(const clr_task *task, const char *function, const char *argument,
                        const clr_tensor *x);
/* The training examples of those tasks, and of those between them. */
const clr_batch *clr_examples_of_tasks(clr_feed *feed, int first, int last);
/* What predictions are made from. */
clr_tensor *clr_scores_of(clr_learner *learner, const clr_batch *batch);
/* Fails, naming `function`, unless `number` is a task's, from 1. */
const clr_stream_task *clr_numbered_task(const clr_task *task, const char *function, int number);

#endif
