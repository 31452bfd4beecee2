/* clrun inside another program, with no database and no checkpoints. A trainer repeats a run of an experiment
 * file, and an estimator learns from your own arrays.
 *
 * One thread at a time may use either. Each sets the process's OpenBLAS to one thread, and writes warnings,
 * such as for a dataset's `fallback`, to standard error. */
#ifndef CLR_EMBED_H
#define CLR_EMBED_H

#include <stdbool.h>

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
/* Writes the present weights as `clrun export` does, replacing any such file. Says whether it did. It is an
 * error if a strategy predicts in its own way, as `ncm` does: the network alone would predict otherwise. */
bool clr_trainer_export(clr_trainer *trainer, const char *path);
/* The same for any strategy, as `clrun export --network-only` does. */
bool clr_trainer_export_network(clr_trainer *trainer, const char *path);

/* A classifier that is taught one task at a time, and need not know what is to come. Of earlier tasks it
 * holds only the examples in its strategy's buffers.
 *
 * A call with bad arguments, and a prediction that fails, leave it as it was. If it could not be made, or
 * fails while it learns, it keeps that error, and later calls do nothing. */
typedef struct clr_estimator clr_estimator;

/* `settings` is YAML as in an experiment file, or NULL for the defaults: model, optimizer, train, strategy,
 * modules, cuda and device_memory, and of the other sections only scenario.setting, dataset.standardize and
 * evaluate.batch. `shape` is an example's: [values], [height, width], [height, width, channels] or [depth,
 * height, width, channels]. The rest is as for clr_trainer_new. */
clr_estimator *clr_estimator_new(const char *settings, const int *shape, int dimensions, int seed,
                                 const char *device, int threads);
void clr_estimator_free(clr_estimator *estimator);
/* Why the latest call failed, or NULL. The text lives until the next call. */
const char *clr_estimator_error(const clr_estimator *estimator);

/* Learns one more task, and returns its number, from 1; or 0 on an error. `inputs` is [rows, values], all
 * finite, and `labels` has a UTF-8 text for each row. A label that is new becomes a new class. Neither is
 * used after the call. */
int clr_estimator_learn(clr_estimator *estimator, const float *inputs, const char *const *labels, int rows);
/* Returns how many classes it can predict, or 0 on an error, and puts up to `room` of their labels in
 * `labels`, in the order of the scores. In the task setting they are those of `task`; otherwise `task` is
 * ignored. The texts live as long as the estimator. */
int clr_estimator_classes(clr_estimator *estimator, int task, const char **labels, int room);
/* Sets `labels`, [rows], and `scores`, [rows, classes]; either may be NULL. The scores are logits, or the
 * strategy's own, and the highest wins. A label is NULL if the strategy rules out every class. `task` is as
 * above. Says whether it went well. */
bool clr_estimator_predict(clr_estimator *estimator, int task, const float *inputs, int rows,
                           const char **labels, float *scores);

/* The whole of `clrun`; returns its exit status. It forks, handles signals and sets the locale, so call it
 * once, from `main`, before any thread, trainer or estimator exists. */
int clr_main(int argc, char **argv);

#ifdef __cplusplus
}
#endif
#pragma GCC visibility pop

#endif
