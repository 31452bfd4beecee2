/* What an op needs to put itself on the tape, and the backward pass. */
#ifndef CLR_AUTOGRAD_TAPE_H
#define CLR_AUTOGRAD_TAPE_H

#include "devices/engine.h"

/* Adds the gradient of `result` to those of its tracked inputs. It may overwrite result->gradient, whose
 * memory serves another afterwards. */
typedef void clr_backward_rule(clr_tensor *result);
/* Says which rows of its inputs the gradient of each row of `result` reaches; see tracing.h. */
typedef struct clr_trace clr_trace;
typedef void clr_trace_rule(clr_trace *trace, clr_tensor *result);

/* A tensor's place on the tape. */
typedef struct {
    clr_tensor *previous;
    clr_backward_rule *backward;
    clr_tensor *inputs[3];
    const void *saved; /* whatever else the rule needs */
    uint64_t serial;   /* counts the scratch tensors made up to this one; 0 for a lasting one */
    uint64_t pass;     /* the backward pass that `gradient` belongs to */
    float *gradient;
    clr_trace_rule *trace;
    int *owners;          /* during a trace: the example of each row */
    int rows_per_example; /* after a trace, if the op takes a slice of the weights */
    bool keeps_units;     /* each of its channels depends on that channel of its inputs alone */
} clr_node;

/* Puts `result` on the tape if an input is tracked, and returns it. Unused inputs are NULL. */
clr_tensor *clr_record(clr_tensor *result, clr_backward_rule *backward, clr_tensor *x, clr_tensor *y,
                       clr_tensor *z);
/* The same for an op that may keep examples apart. */
clr_tensor *clr_record_traced(clr_tensor *result, clr_backward_rule *backward, clr_trace_rule *trace,
                              clr_tensor *x, clr_tensor *y, clr_tensor *z);
/* Attaches a scratch copy of `bytes` at `values` as result->saved. */
void clr_save(clr_tensor *result, const void *values, size_t bytes);

typedef struct {
    float *data;
    bool accumulate; /* false for the first writer, who finds it uninitialised */
} clr_gradient_slot;

/* Where a rule writes the gradient of a tracked input. */
clr_gradient_slot clr_slot_of(clr_tensor *x);
/* The same, zeroed if need be, for rules that add to a part of it. */
float *clr_zeroed_slot_of(clr_tensor *x);
/* For the rule of `result`: uninitialised memory of the size of `x`, which lasts until the rule ends or hands
 * it on. */
float *clr_room_for_gradient(const clr_tensor *result, const clr_tensor *x);
/* Adds `values` to the gradient of `x`, which may take over their memory. */
void clr_hand_gradient(clr_tensor *x, float *values);
/* Applies the rules of the pass in hand, from `newest` back to just after `stop`. */
void clr_continue_backward(clr_tensor *newest, const clr_tensor *stop);

/* Whether this pass wants, for `weight`, the sum of the sizes of single examples' gradients; and such sizes.
 */
bool clr_wants_example_sizes(const clr_tensor *weight);
clr_tensor *clr_example_size(const clr_tensor *gradient);
/* For the rule of `y`: the gradient of `weight`, or that sum. `sum` gives that of some of y's rows. */
void clr_sum_over_examples(const clr_tensor *y, clr_tensor *weight,
                           void (*sum)(const clr_tensor *y, int first, int rows, clr_gradient_slot slot));
/* The same where `gradient`, which has the size of `y`, holds one of `weight` after another. */
void clr_sum_copies(const clr_tensor *y, const float *gradient, clr_tensor *weight);
/* Whether clr_example_gradients would need just one backward pass, for losses that are taken row by row from
 * `result`. That has equally many rows for each example. Only the tape is read, and no value. */
bool clr_has_quick_example_gradients(const clr_tensor *result, const clr_tensor *weights, int examples);

/* As clr_gradient for flat weights, but slices that are not reached stay uninitialised, so idle heads cost
 * nothing, and dense layers' may be left as factors. An optimizer takes it so; clr_complete_gradient makes it
 * whole for others. The pass leaves no other tensor's gradient to be found, but for those that no op made.
 * `results_may_change` in place before the gradient's last use. */
clr_tensor *clr_gradient_for_update(clr_tensor *scalar, clr_tensor *weights, bool results_may_change);
/* For the rule of `y`: its gradient's memory serves no other in this pass. */
void clr_hold_gradient(const clr_tensor *y);
void clr_complete_gradient(clr_tensor *gradient);
/* A gradient's two halves: a backward pass that may end at `x`, which may be NULL, and what the last pass
 * found. */
void clr_backward(clr_tensor *scalar, const clr_tensor *x);
clr_tensor *clr_found_gradient(clr_tensor *x);

#endif
