/* clrun inside another program, with no database and no checkpoints. A trainer repeats a run of an experiment
 * file, and an estimator learns from your own arrays.
 *
 * One thread at a time may use either. Each holds the process's OpenBLAS to one thread while it solves or
 * factors a matrix, and writes warnings, such as for a dataset's `fallback`, to standard error. */
#ifndef CLR_EMBED_H
#define CLR_EMBED_H

#include <stdbool.h>
#include <stddef.h>

#pragma GCC visibility push(default)
#ifdef __cplusplus
extern "C" {
#endif

/* One run of an experiment file, taken a task at a time. It reaches the same weights as `clrun` does. It
 * keeps its first error, and later calls then do nothing. */
typedef struct clr_trainer clr_trainer;

/* Reads the file and its data, and makes the untrained network. `overrides` is NULL, or KEY=VALUE texts and
 * then NULL; with them the file must have exactly one run. `device` is "cpu" or "cuda". `threads` is 0 for
 * clrun's default. No argument is used after the call. Returns NULL only if memory is out, and every function
 * accepts that NULL. */
clr_trainer *clr_trainer_new(const char *path, const char *const *overrides, const char *device, int threads);
/* Frees all that it holds. Modules stay loaded. */
void clr_trainer_free(clr_trainer *trainer);
/* NULL if nothing has failed. The text lives as long as the trainer. */
const char *clr_trainer_error(const clr_trainer *trainer);

/* How many tasks the scenario has; 0 after an error. */
int clr_trainer_tasks(const clr_trainer *trainer);
/* Learns the next task and returns its number, from 1. `joint` learns them all, and returns the last. Returns
 * 0 if none is left, or on an error. */
int clr_trainer_learn(clr_trainer *trainer);
/* The present accuracy, as a fraction, on the test set of the task `number`; NaN on an error. It changes no
 * later result. */
double clr_trainer_accuracy(clr_trainer *trainer, int number);
/* The same for any of the objective's measures: "accuracy", and for targets "macro_f1", "auc", "rmse" or
 * "r2". It is also NaN, with no error, where the objective or the test set does not define the measure. */
double clr_trainer_measure(clr_trainer *trainer, int number, const char *measure);
/* Writes the present weights as `clrun export` does, replacing any such file. Says whether it did. It is an
 * error if a strategy predicts in its own way, as `ncm` does: the network alone would predict otherwise. */
bool clr_trainer_export(clr_trainer *trainer, const char *path);
/* The same for any strategy, as `clrun export --network-only` does. */
bool clr_trainer_export_network(clr_trainer *trainer, const char *path);

/* A model that is taught one task at a time, and need not know what is to come. Of earlier tasks it
 * holds only the examples in its strategy's buffers. Saved, it is a learner, as `clrun predict` reads them.
 *
 * A call that fails or is stopped leaves it as it was. If it could not be made, it keeps that error, and
 * later calls do nothing. Texts that it returns live until the next call that learns, unless said otherwise.
 */
typedef struct clr_estimator clr_estimator;

/* `settings` is YAML as in an experiment file, or NULL for the defaults: model, optimizer, train, strategy,
 * modules, cuda and device_memory, and of the other sections only scenario.setting, evaluate.batch, and the
 * dataset's standardize, objective and standardize_targets. The first task tells what the examples look like.
 * Floats are standardised by it, unless the settings say otherwise or they are images for a pre-trained
 * network. The rest is as for clr_trainer_new. */
clr_estimator *clr_estimator_new(const char *settings, int seed, const char *device, int threads);
/* From a learner's file, or from its bytes. A learner holds no code: `modules` is NULL, or the paths of the
 * modules that it uses and then NULL. */
clr_estimator *clr_estimator_load(const char *path, const char *const *modules, const char *device,
                                  int threads);
clr_estimator *clr_estimator_load_bytes(const void *bytes, size_t size, const char *const *modules,
                                        const char *device, int threads);
void clr_estimator_free(clr_estimator *estimator);

/* Once it has learnt a task. Replaces the file whole, or not at all, and says whether it did. */
bool clr_estimator_save(clr_estimator *estimator, const char *path);
/* The same bytes, which live until the next call; NULL on an error. */
const void *clr_estimator_save_bytes(clr_estimator *estimator, size_t *size);

typedef enum {
    CLR_ERROR_NONE,
    CLR_ERROR_BAD_INPUT, /* arguments, settings, data or a file */
    CLR_ERROR_INTERRUPTED,
    CLR_ERROR_DIVERGED,
    CLR_ERROR_OTHER
} clr_error_kind;

/* Why the latest call failed, or NULL. The text lives until the next call. */
const char *clr_estimator_error(const clr_estimator *estimator);
clr_error_kind clr_estimator_error_kind(const clr_estimator *estimator);
/* What the user should know of the latest call that loaded, learnt or predicted, such as a column that was
 * left out: lines that each end with a newline, or NULL. The text lives until the next call. */
const char *clr_estimator_notes(const clr_estimator *estimator);

/* Is called on the caller's thread while a task is learnt or predictions are made, about ten times a second
 * and so never in a short call. `done` is from 0 to 1. Returning false stops the work, with
 * CLR_ERROR_INTERRUPTED. It may not use the estimator. NULL removes it. */
typedef bool clr_progress_callback(void *listener, double done);
void clr_estimator_watch(clr_estimator *estimator, clr_progress_callback *callback, void *listener);

typedef enum {
    CLR_INPUT_FLOATS,  /* a NaN is a gap, which its column's mean fills */
    CLR_INPUT_DOUBLES, /* likewise; a column with a large offset, such as a time, keeps its digits */
    CLR_INPUT_PIXELS,  /* bytes, for 0 to 1 */
    CLR_INPUT_CSV      /* a table as text, with a header and without labels. Columns are matched by name. */
} clr_input_type;

/* Examples. Nothing of them is used after the call. */
typedef struct {
    clr_input_type type;
    int rows;
    const void *values; /* [rows, shape], or the text */
    size_t text_size;   /* in bytes */
    /* An example's: [values], [height, width], [height, width, channels] or [depth, height, width, channels].
     * A table has none. After the first task, 0 dimensions mean the estimator's own shape. Arrays may follow
     * a table whose columns all hold numbers; their values are then in the order of its `columns`. */
    int dimensions, shape[4];
    /* For the first task alone; each is NULL, or names and then NULL. The first names an array's [values],
     * so that tables can follow it. The second lists a table's columns that are categories, whatever they
     * hold. */
    const char *const *columns, *const *categories;
} clr_input_rows;

/* One label for each row: texts[indices[row]], or with no `indices`, texts[row]. The texts are UTF-8. */
typedef struct {
    const char *const *texts;
    int count; /* of the texts */
    const int *indices;
} clr_label_rows;

/* Learns one more task, and returns its number, from 1; or 0 on an error. A label that is new becomes a new
 * class. */
int clr_estimator_learn(clr_estimator *estimator, const clr_input_rows *inputs, const clr_label_rows *labels);

/* For the objectives regression and multi_label. Every task has the same targets, in the same order. */
typedef struct {
    const double *values; /* [rows, count]: numbers, or 0 and 1. NaN is a target that is not known. */
    int count;
    const char *const *names; /* [count], or NULL; only the first task's are kept */
} clr_target_rows;

/* As clr_estimator_learn. The targets' names then stand in place of the classes' labels. */
int clr_estimator_learn_targets(clr_estimator *estimator, const clr_input_rows *inputs,
                                const clr_target_rows *targets);

/* Returns how many classes it can predict, or 0 on an error, and puts up to `room` of their labels in
 * `labels`, in the order of the scores. A later task only adds to the end. The texts live until the next call
 * that learns.
 *
 * `task`, from 1, is needed where the examples' task matters: in the task setting, and for a learner from a
 * run whose tasks permute, rotate or rename what they show. Otherwise it may be 0. */
int clr_estimator_classes(clr_estimator *estimator, int task, const char **labels, int room);

/* Where predictions go. Any member may be NULL. */
typedef struct {
    int *classes;         /* [rows]: a place among the classes, or -1 if the strategy rules them all out */
    float *scores;        /* [rows, classes]: logits, or the strategy's own; the highest wins */
    float *probabilities; /* [rows, classes] */
    float *features;      /* [rows, features]: what the network's head is given */
    /* [rows, targets], in place of `classes` and `probabilities`: numbers in their own units, or each label's
     * probability */
    double *targets;
} clr_predictions;

/* Says whether it went well. It changes no later result. */
bool clr_estimator_predict(clr_estimator *estimator, int task, const clr_input_rows *inputs,
                           const clr_predictions *predictions);

typedef struct {
    const char *settings; /* YAML with every default spelt out, as clr_estimator_new takes it; no `modules` */
    const char *annotation;
    const char *objective; /* "class", "multi_label" or "regression" */
    int seed;
    int tasks;           /* learnt so far. With none, all that follows is 0. */
    bool needs_task;     /* to predict */
    bool takes_arrays;   /* which a table with text columns does not */
    clr_input_type type; /* of its examples: CLR_INPUT_PIXELS, or else CLR_INPUT_FLOATS */
    int dimensions, shape[4];
    int column_count; /* 0 unless the columns have names */
    const char *const *columns;
    int features; /* of the network */
} clr_estimator_facts;

/* NULL if it could not be made. They live until the next call that learns or annotates. */
const clr_estimator_facts *clr_estimator_describe(clr_estimator *estimator);
/* Keeps a copy of a text of the caller's own, which is saved with it. At first that is empty. */
bool clr_estimator_annotate(clr_estimator *estimator, const char *text);

/* The whole of `clrun`; returns its exit status. It forks, handles signals and sets the locale, so call it
 * once, from `main`, before any thread, trainer or estimator exists. */
int clr_main(int argc, char **argv);

#ifdef __cplusplus
}
#endif
#pragma GCC visibility pop

#endif
