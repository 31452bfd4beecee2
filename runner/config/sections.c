#include "config/sections.h"

#include "loop_options.h"
#include "models/network.h"
#include "optimizers/optimizer.h"
#include "stack.h"

#define CUDA(OPTION, STATE)                                                                 \
    OPTION(flag, tf32, false,                                                               \
           "faster products, convolutions and attention, from operands rounded to 10 bits") \
    OPTION(flag, graphs, true, "replay repeated steps as CUDA graphs, with the same bits")  \
    OPTION(flag, bf16, false, "as `tf32`, but faster still, with operands rounded to bfloat16's 7 bits")
CLR_STRUCT(cuda, CUDA);
static CLR_TABLE(cuda_options, cuda, CUDA);

#define PUBLISHED(OPTION, STATE)                                                        \
    OPTION(real, accuracy, none, "the final accuracy, in percent", .range = "[0, 100]") \
    OPTION(real, deviation, none, "its standard deviation", .range = "[0, 100]")        \
    OPTION(text, source, none, "the paper")                                             \
    OPTION(flag, incremental, none, "`accuracy` is the mean of those after each task, and not the final one")
CLR_STRUCT(published, PUBLISHED);
static CLR_TABLE(published_options, published, PUBLISHED);

#define VALIDATION(OPTION, STATE)                                                                       \
    OPTION(real, fraction, 0.1, "share of each class's training examples that trials are judged on",    \
           .range = "(0, 1)")                                                                           \
    OPTION(integer, tasks, none,                                                                        \
           "trials learn only this many of the first tasks; if not set all, or a fifth where they are " \
           "judged online on fixed examples",                                                           \
           .range = "[1, inf)")                                                                         \
    OPTION(integer, seeds, 1, "trials of each candidate", .range = "[1, 1000]")                         \
    OPTION(                                                                                             \
        choice, metric, none, "the measure that chooses the winner; if not set, the run's main one",    \
        .choices =                                                                                      \
            "accuracy|balanced_accuracy|mean_task_accuracy|macro_f1|auc|rmse|r2|online_accuracy|online_mse")
CLR_STRUCT(validation, VALIDATION);
static CLR_TABLE(validation_options, validation, VALIDATION);

/* `train` comes before `strategy`, whose batch sizes default to its own. */
#define SECTIONS(OPTION, STATE)                                                                              \
    OPTION(component, dataset, mnist, "the examples", .family = "dataset")                                   \
    OPTION(component, scenario, split, "how they become tasks", .family = "scenario")                        \
    OPTION(component, model, mlp, "the network", .family = "model")                                          \
    OPTION(component, optimizer, sgd, "the update rule", .family = "optimizer")                              \
    OPTION(group, train, clr_train_options, "How long each task is trained, and in what batches")            \
    OPTION(group, evaluate, clr_evaluate_options, "What is tested, and when")                                \
    OPTION(stack, strategy, naive, "one strategy, or a list of several", .family = "strategy")               \
    OPTION(flag, strategy_defaults, none,                                                                    \
           "false keeps a strategy's own defaults for the other sections from applying", .incidental = true) \
    OPTION(group, validation, validation_options, "How `tune` judges its candidates")                        \
    OPTION(group, published, published_options, "A paper's result, to show beside ours", .incidental = true) \
    OPTION(real, checkpoint_every, 60, "seconds between checkpoints", .range = "[0, inf)",                   \
           .incidental = true)                                                                               \
    OPTION(group, cuda, cuda_options, "How a GPU is used; the CPU ignores this", .incidental = true)         \
    OPTION(bytes, device_memory, none, "a cap on the GPU memory that a run takes", .incidental = true)
CLR_STRUCT(sections, SECTIONS);
CLR_TABLE(clr_run_options, sections, SECTIONS);

const clr_registry clr_built_ins = {
    (const clr_family *const[]){&clr_strategies, &clr_datasets, &clr_scenarios, &clr_models, &clr_layer_types,
                                &clr_optimizers, &clr_schedules, &clr_selectors, NULL}};
