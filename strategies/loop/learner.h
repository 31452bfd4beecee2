/* A network that learns a stream under a stack of strategies. Tasks count from 0 here. */
#ifndef CLR_LOOP_LEARNER_H
#define CLR_LOOP_LEARNER_H

#include "loop/journal.h"
#include "loop/stack.h"
#include "models/network.h"
#include "optimizers/optimizer.h"

#define CLR_TRAIN_FIELDS(OPTION, STATE)                                                          \
    OPTION(integer, epochs, 1, "passes over each task", .range = "[1, inf)")                     \
    OPTION(integer, steps, none, "or this many full batches for each task", .range = "[1, inf)", \
           .replaces = "epochs")                                                                 \
    OPTION(integer, batch, 128, "new examples in each step", .range = "[1, inf)")                \
    OPTION(integer, log_every, 100, "steps that one row of `metrics` averages", .range = "[1, inf)")
CLR_STRUCT(clr_train_settings, CLR_TRAIN_FIELDS);

enum { CLR_ALL_TASKS, CLR_SEEN_TASKS };
enum { CLR_AFTER_EACH_TASK, CLR_AFTER_FINAL_TASK };

#define CLR_EVALUATE_FIELDS(OPTION, STATE)                                                              \
    OPTION(choice, tasks, all, "test every task, the untrained model too, or only those seen so far",   \
           .choices = "all|seen")                                                                       \
    OPTION(choice, when, task, "test after each task, or after the last only", .choices = "task|final") \
    OPTION(integer, batch, 512, "examples tested at a time", .range = "[1, inf)")
CLR_STRUCT(clr_evaluate_settings, CLR_EVALUATE_FIELDS);

/* The sections of one run's settings, and the built-in components that they can name. */
clr_table clr_run_options, clr_train_options, clr_evaluate_options;
extern const clr_registry clr_built_ins;

typedef struct {
    clr_metric_listener *metric;
    /* After each step, with the share of the task that is done. It may fail, to stop the run. */
    void (*progress)(void *listener, double done);
    void *listener;
} clr_observer;

typedef struct clr_learner clr_learner;

/* What strategies see of the learner. */
struct clr_task {
    clr_learner *learner;
};

struct clr_learner {
    clr_engine *engine;
    clr_feed *feed;
    const struct clr_train_settings *train;
    const struct clr_evaluate_settings *evaluate;
    clr_network *network;
    clr_tensor *weights;
    clr_optimizer *optimizer;
    clr_stack stack;
    clr_journal *journal;
    clr_observer observer;
    clr_task task;
};

typedef struct {
    int64_t steps;
    int64_t examples, replayed; /* new and stored examples used, each counted every time */
    int64_t buffer_bytes;
    double train_seconds, update_seconds;
} clr_task_cost;

typedef struct {
    int correct, total;
} clr_score;

/* The network that `settings` give for this stream. */
clr_network *clr_network_for(clr_context *context, const clr_value *settings, const clr_stream *stream);
clr_learner *clr_learner_new(clr_engine *engine, const clr_registry *registry, const clr_value *settings,
                             const clr_stream *stream, clr_observer observer);
/* The first task to learn: 0, or the last for a strategy that trains once. */
int clr_first_task(const clr_learner *learner);
clr_task_cost clr_learn_task(clr_learner *learner, int task);
clr_score clr_evaluate(clr_learner *learner, int task);
/* Fails with CLR_DIVERGED if a weight is not finite. */
clr_hash clr_weights_hash(clr_learner *learner);

/* One optimizer step on `examples`. On the task's first pass they are also offered to the buffers. */
void clr_take_step(clr_learner *learner, clr_batch *examples, clr_position position);

#endif
