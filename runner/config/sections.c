#include "config/sections.h"

#include "loop_options.h"
#include "models/network.h"
#include "optimizers/optimizer.h"
#include "stack.h"

#define CUDA(OPTION, STATE)                                                                                 \
    OPTION(flag, tf32, false,                                                                               \
           "speed up matrix products, convolutions and attention by rounding their operands to 10 bits of " \
           "mantissa")                                                                                      \
    OPTION(flag, graphs, true,                                                                              \
           "speed up repeated steps by running them as CUDA graphs; results do not change")                 \
    OPTION(flag, bf16, false,                                                                               \
           "round operands to bfloat16's 7 bits of mantissa, which is faster still than `tf32`",            \
           .formerly = "false")
CLR_STRUCT(cuda, CUDA);
static CLR_TABLE(cuda_options, cuda, CUDA);

#define PUBLISHED(OPTION, STATE)                                                                          \
    OPTION(real, accuracy, none, "the paper's final accuracy, in percent", .range = "[0, 100]")           \
    OPTION(real, deviation, none, "the standard deviation of the paper's accuracy, in percentage points", \
           .range = "[0, 100]")                                                                           \
    OPTION(text, source, none, "the paper that the result is from")                                       \
    OPTION(flag, incremental, none,                                                                       \
           "the paper's `accuracy` is the mean of the accuracies after each task, and not the final one")
CLR_STRUCT(published, PUBLISHED);
static CLR_TABLE(published_options, published, PUBLISHED);

#define VALIDATION(OPTION, STATE)                                                                     \
    OPTION(real, fraction, 0.1,                                                                       \
           "share of each class's training examples that is held out to judge tuning trials",         \
           .range = "(0, 1)")                                                                         \
    OPTION(integer, tasks, none,                                                                      \
           "a tuning trial stops after this many tasks; if not set it learns all, or a fifth if its " \
           "measure is online and all seeds share their examples",                                    \
           .range = "[1, inf)")                                                                       \
    OPTION(integer, seeds, 1, "how many seeds each candidate is tried with", .range = "[1, 1000]")    \
    OPTION(                                                                                           \
        choice, metric, none,                                                                         \
        "the measure that chooses the best candidate; if not set, the run's main measure",            \
        .choices =                                                                                    \
            "accuracy|balanced_accuracy|mean_task_accuracy|macro_f1|auc|rmse|r2|online_accuracy|online_mse")
CLR_STRUCT(validation, VALIDATION);
static CLR_TABLE(validation_options, validation, VALIDATION);

/* `train` comes before `strategy`, whose batch sizes default to its own. */
#define SECTIONS(OPTION, STATE)                                                                              \
    OPTION(component, dataset, mnist, "the data to learn from", .family = "dataset")                         \
    OPTION(component, scenario, split, "how the dataset is made into a sequence of tasks",                   \
           .family = "scenario")                                                                             \
    OPTION(component, model, mlp, "the network", .family = "model")                                          \
    OPTION(component, optimizer, sgd, "the update rule", .family = "optimizer")                              \
    OPTION(group, train, clr_train_options, "How long each task is trained, and in what batches")            \
    OPTION(group, evaluate, clr_evaluate_options, "What is tested, and when")                                \
    OPTION(stack, strategy, naive, "the continual-learning strategy, or a list of several to combine",       \
           .family = "strategy")                                                                             \
    OPTION(flag, strategy_defaults, none,                                                                    \
           "whether a strategy may bring its own defaults for the model, the optimizer and training; true "  \
           "if not set",                                                                                     \
           .incidental = true)                                                                               \
    OPTION(group, validation, validation_options, "How `tune` judges its candidates")                        \
    OPTION(group, published, published_options, "A paper's result, to show beside ours", .incidental = true) \
    OPTION(real, checkpoint_every, 60, "seconds between checkpoints", .range = "[0, inf)",                   \
           .incidental = true)                                                                               \
    OPTION(group, cuda, cuda_options, "How a GPU is used; the CPU ignores this", .incidental = true)         \
    OPTION(bytes, device_memory, none, "the most GPU memory that a run may take, such as 8 GB",              \
           .incidental = true)
CLR_STRUCT(sections, SECTIONS);
CLR_TABLE(clr_run_options, sections, SECTIONS);

const clr_registry clr_built_ins = {
    (const clr_family *const[]){&clr_strategies, &clr_datasets, &clr_scenarios, &clr_models, &clr_layer_types,
                                &clr_optimizers, &clr_schedules, &clr_selectors, NULL}};
