/* The options of training and of evaluation. */
#ifndef CLR_LEARNER_LOOP_OPTIONS_H
#define CLR_LEARNER_LOOP_OPTIONS_H

#include "batches/feed.h"

enum { CLR_LAST_BY_SIZE, CLR_LAST_WHOLE };
enum { CLR_DRAW_BY_TASK, CLR_DRAW_AT_ONCE };

#define CLR_FIRST_FIELDS(OPTION, STATE)                                                                  \
    OPTION(integer, epochs, none, "passes over the first task's training examples", .range = "[1, inf)") \
    OPTION(integer, steps, none, "full batches to train on in the first task, instead of `epochs`",      \
           .range = "[1, inf)", .replaces = "epochs")                                                    \
    OPTION(integer, batch, none, "new examples in each step of the first task", .range = "[1, inf)")     \
    OPTION(component, optimizer, none,                                                                   \
           "the optimizer's options that differ in the first task, such as {lr: 0.1}",                   \
           .family = "optimizer", .inherits = "optimizer")
CLR_STRUCT(clr_first_settings, CLR_FIRST_FIELDS);

#define CLR_TRAIN_FIELDS(OPTION, STATE)                                                                     \
    OPTION(integer, epochs, 1, "passes over each task's training examples", .range = "[1, inf)")            \
    OPTION(integer, steps, none, "full batches to train on in each task, instead of `epochs`",              \
           .range = "[1, inf)", .replaces = "epochs")                                                       \
    OPTION(integer, batch, 128, "new examples in each training step", .range = "[1, inf)")                  \
    OPTION(integer, repeats, none,                                                                          \
           "steps on each batch of new examples, each with its own replayed examples; 1 if not set",        \
           .range = "[1, 1000]")                                                                            \
    OPTION(choice, last_batch, by_size,                                                                     \
           "how much the short batch that ends an epoch weighs: in proportion to its size, or as a full "   \
           "one",                                                                                           \
           .choices = "by_size|whole", .formerly = "whole")                                                 \
    OPTION(choice, draw, by_task,                                                                           \
           "whether output weights and augmentation are drawn as each task arrives, or for all tasks at "   \
           "the start",                                                                                     \
           .choices = "by_task|at_once", .formerly = "at_once")                                             \
    OPTION(integer, log_every, 100, "training steps that are averaged in each row of the table `metrics`",  \
           .range = "[1, inf)")                                                                             \
    OPTION(group, augment, clr_augment_options, "Random changes to new and replayed images")                \
    OPTION(group, first, clr_first_options, "Training settings that differ in the first task")              \
    OPTION(integer, patience, none,                                                                         \
           "end a task after this many epochs with no new lowest loss on held-out training examples, and "  \
           "return to the best weights; `epochs` is then a limit, by default 100",                          \
           .range = "[1, inf)")                                                                             \
    OPTION(real, held_out, none, "the share of the training set that `patience` holds out; 0.1 if not set", \
           .range = "(0, 0.5]")                                                                             \
    OPTION(flag, recompute, false,                                                                          \
           "save memory by computing activations again in the backward pass; results do not change",        \
           .incidental = true)                                                                              \
    OPTION(flag, keep_weights, false,                                                                       \
           "store the final weights and learner, so that `clrun export` need not train again",              \
           .incidental = true)
CLR_STRUCT(clr_train_settings, CLR_TRAIN_FIELDS);

static inline int clr_repeats(const struct clr_train_settings *train)
{
    return train->repeats ? train->repeats : 1;
}

enum { CLR_ALL_TASKS, CLR_SEEN_TASKS, CLR_CURRENT_TASK, CLR_NO_TASKS };
enum { CLR_DEAD_UNITS, CLR_WEIGHT_MAGNITUDE, CLR_EFFECTIVE_RANK };
enum { CLR_AFTER_EACH_TASK, CLR_AFTER_FINAL_TASK };

#define CLR_EVALUATE_FIELDS(OPTION, STATE)                                                              \
    OPTION(choice, tasks, all,                                                                          \
           "which tasks are tested: all, also before any training; those seen so far; the one just "    \
           "learnt; or none",                                                                           \
           .choices = "all|seen|current|none")                                                          \
    OPTION(choice, when, task, "test after each task, or after the last only", .choices = "task|final") \
    OPTION(integer, every, none,                                                                        \
           "also test the tasks seen so far each time that this many training steps have passed",       \
           .range = "[1, inf)")                                                                         \
    OPTION(flag, online, false,                                                                         \
           "score each new example before it is learnt, even if that takes a further forward pass; "    \
           "`tasks: none` implies it",                                                                  \
           .formerly = "false")                                                                         \
    OPTION(labels, measure, none, "a list of what to measure in the network at each task's start",      \
           .choices = "dead_units|weight_magnitude|effective_rank")                                     \
    OPTION(integer, batch, 512, "examples tested at a time", .range = "[1, inf)")
CLR_STRUCT(clr_evaluate_settings, CLR_EVALUATE_FIELDS);

/* For online accuracy. A run that tests nothing would have no result without them. */
static inline bool clr_allows_further_passes(const struct clr_evaluate_settings *evaluate)
{
    return evaluate->online || evaluate->tasks == CLR_NO_TASKS;
}

clr_table clr_first_options, clr_train_options, clr_evaluate_options;

#endif
