/* Which outputs of a task's head take part in training and in predictions. `now` is the task being learnt or
 * last learnt, or -1 before the first. */
#ifndef CLR_BATCHES_OUTPUTS_H
#define CLR_BATCHES_OUTPUTS_H

#include "scenarios/stream.h"

#include <clr/batch.h>

/* Where strategies depart from the scenario. */
typedef struct {
    bool trains_all;           /* unseen classes are in the softmax, though not in the prediction */
    bool predicts_only_taught; /* a class cannot be predicted before its task */
} clr_output_rules;

/* How many leading outputs the scenario allows in the softmax, and how many are in that of training. */
int clr_outputs_allowed(const clr_stream *stream, int task, int now);
int clr_outputs_trained(const clr_stream *stream, clr_output_rules rules, int task, int now);
/* What stands for `now` in a test of `task`. */
int clr_now_in_test(int task, int now);
/* Sets all of `allowed`, [outputs]: whether each may be predicted for the task's test examples. */
void clr_mark_predictable(const clr_stream *stream, clr_output_rules rules, int task, int now,
                          uint8_t *allowed);
/* Puts 1 at the set's members in `row`, [outputs], which holds zeros. */
void clr_mark_class_set(const clr_stream *stream, clr_class_set set, int task, int now, float *row);
/* Whether CLR_OLD_CLASSES has a member on any head. */
bool clr_stream_has_old_classes(const clr_stream *stream, int now);

#endif
