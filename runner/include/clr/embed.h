/* clrun inside another program. A trainer is one run of an experiment file, taken a task at a time in the
 * calling process, with no database and no checkpoints. It reaches the same weights as `clrun` does.
 *
 * A trainer keeps its first error, and later calls then do nothing. One thread at a time may use it.
 * It sets the process's OpenBLAS to one thread, and writes warnings, such as for a dataset's `fallback`, to
 * standard error. */
#ifndef CLR_EMBED_H
#define CLR_EMBED_H

#include <stdbool.h>

#pragma GCC visibility push(default)
#ifdef __cplusplus
extern "C" {
#endif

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

/* The whole of `clrun`; returns its exit status. It forks, handles signals and sets the locale, so call it
 * once, from `main`, before any thread or trainer exists. */
int clr_main(int argc, char **argv);

#ifdef __cplusplus
}
#endif
#pragma GCC visibility pop

#endif
