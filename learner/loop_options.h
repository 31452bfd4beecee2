/* The options of training and of evaluation. */
#ifndef CLR_LEARNER_LOOP_OPTIONS_H
#define CLR_LEARNER_LOOP_OPTIONS_H

#include "batches/feed.h"

enum { CLR_LAST_BY_SIZE, CLR_LAST_WHOLE };
enum { CLR_DRAW_BY_TASK, CLR_DRAW_AT_ONCE };

#define CLR_FIRST_FIELDS(OPTION, STATE)                                                                  \
    OPTION(integer, epochs, none, "passes over it", .range = "[1, inf)")                                 \
    OPTION(integer, steps, none, "or this many full batches", .range = "[1, inf)", .replaces = "epochs") \
    OPTION(integer, batch, none, "new examples in each step", .range = "[1, inf)")                       \
    OPTION(component, optimizer, none, "what differs from the run's optimizer, such as {lr: 0.1}",       \
           .family = "optimizer", .inherits = "optimizer")
CLR_STRUCT(clr_first_settings, CLR_FIRST_FIELDS);

#define CLR_TRAIN_FIELDS(OPTION, STATE)                                                                     \
    OPTION(integer, epochs, 1, "passes over each task", .range = "[1, inf)")                                \
    OPTION(integer, steps, none, "or this many full batches for each task", .range = "[1, inf)",            \
           .replaces = "epochs")                                                                            \
    OPTION(integer, batch, 128, "new examples in each step", .range = "[1, inf)")                           \
    OPTION(integer, repeats, none, "steps on each such batch, each with its own replay; 1 if not set",      \
           .range = "[1, 1000]")                                                                            \
    OPTION(choice, last_batch, by_size,                                                                     \
           "what the short batch that ends a pass weighs: its share of a full one, or as much",             \
           .choices = "by_size|whole", .formerly = "whole")                                                 \
    OPTION(choice, draw, by_task,                                                                           \
           "new outputs' weights and augmentation: as `clrun learn` draws them, or for all of the data",    \
           .choices = "by_task|at_once", .formerly = "at_once")                                             \
    OPTION(integer, log_every, 100, "steps that one row of `metrics` averages", .range = "[1, inf)")        \
    OPTION(group, augment, clr_augment_options, "Random changes to new and replayed images")                \
    OPTION(group, first, clr_first_options, "What differs in the first task")                               \
    OPTION(integer, patience, none,                                                                         \
           "end a task after this many passes with no new lowest loss on held-out training examples, and "  \
           "return to the best; `epochs` is then the most, by default 100",                                 \
           .range = "[1, inf)")                                                                             \
    OPTION(real, held_out, none, "the share of the training set that `patience` holds out; 0.1 if not set", \
           .range = "(0, 0.5]")                                                                             \
    OPTION(flag, recompute, false,                                                                          \
           "drop activations and compute them again for the backward pass: less memory, the same bits",     \
           .incidental = true)                                                                              \
    OPTION(flag, keep_weights, false,                                                                       \
           "store the final weights and learner, so that `clrun export` need not train", .incidental = true)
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
           "test every task, the untrained model too; those seen so far; the one just learnt; or none", \
           .choices = "all|seen|current|none")                                                          \
    OPTION(choice, when, task, "test after each task, or after the last only", .choices = "task|final") \
    OPTION(integer, every, none, "also test the tasks so far after every so many steps",                \
           .range = "[1, inf)")                                                                         \
    OPTION(flag, online, false,                                                                         \
           "measure online accuracy even where that takes a further pass; `tasks: none` does too",      \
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
