/* The inside of a tensor, and what an op needs to put itself on the tape. */
#ifndef CLR_AUTOGRAD_TENSOR_H
#define CLR_AUTOGRAD_TENSOR_H

#include "autograd/arguments.h"
#include "base/archive.h"
#include "device/engine.h"

/* Scales and shifts follow a normalisation. The last two are its stored statistics, which have no gradient.
 */
typedef enum {
    CLR_ROLE_WEIGHT,
    CLR_ROLE_BIAS,
    CLR_ROLE_SCALE,
    CLR_ROLE_SHIFT,
    CLR_ROLE_MEAN,
    CLR_ROLE_VARIANCE
} clr_role;

/* A named part of a flat vector of weights. */
typedef struct {
    const char *name;
    int offset, rows, cols;
    clr_role role;
    /* A weight's rows are [taps, channels]. A dense layer's taps are its input's pixels. */
    int kernel[CLR_AXES];
    int dimensions; /* of a convolution, or 0 */
} clr_slice;

static inline int clr_slice_taps(const clr_slice *slice)
{
    return slice->kernel[0] * slice->kernel[1] * slice->kernel[2];
}

static inline bool clr_is_statistic(const clr_slice *slice)
{
    return slice->role >= CLR_ROLE_MEAN;
}

/* Slices in order, with no gaps. */
typedef struct {
    clr_slice *slices;
    int count, capacity;
    int size;
} clr_layout;

/* Adds the gradient of `result` to those of its tracked inputs. It may overwrite result->gradient. */
typedef void clr_backward_rule(clr_tensor *result);

struct clr_tensor {
    clr_engine *engine;
    float *data;
    int rows, cols;
    int capacity; /* of a lasting tensor's data */
    clr_sparsity sparsity;
    bool tracked; /* gradients flow to it */

    clr_tensor *previous; /* on the tape */
    clr_backward_rule *backward;
    clr_tensor *inputs[3];
    const void *saved; /* whatever else the rule needs */

    uint64_t pass; /* the backward pass that `gradient` and `written` belong to */
    float *gradient;

    /* Flat weights: `written` tells which slices of the gradient hold values. */
    const clr_layout *layout;
    bool *written;
    /* A slice of flat weights: its gradient is part of theirs. */
    clr_tensor *whole;
    int slice;
    /* A gradient of flat weights: the slices that a loss reached. The optimizer moves only those. */
    bool *reached;
};

static inline int clr_size(const clr_tensor *x)
{
    return x->rows * x->cols;
}

/* The grid of an elementwise op. */
static inline clr_grid clr_flat_grid(const clr_tensor *x)
{
    return (clr_grid){1, clr_size(x), 0};
}

/* Steps that repeat a single row or column. */
static inline clr_strided clr_broadcast(const float *data, const clr_tensor *shape)
{
    return (clr_strided){data, shape->rows == 1 ? 0 : shape->cols, shape->cols == 1 ? 0 : 1};
}

/* Uninitialised, in scratch memory or for the run. */
clr_tensor *clr_scratch_tensor(clr_engine *engine, int rows, int cols);
clr_tensor *clr_lasting_tensor(clr_engine *engine, int rows, int cols);
/* An untracked tensor over existing device memory. */
clr_tensor *clr_tensor_over(clr_engine *engine, const float *data, int rows, int cols);
/* A read-only tensor of staged host values. */
clr_tensor *clr_staged_tensor(clr_engine *engine, int rows, int cols, const float *values);
clr_tensor *clr_weights_slice(clr_tensor *weights, int slice);

/* Waits for the device. */
void clr_to_host(const clr_tensor *x, float *values);
/* The values of a tensor whose shape is known; or the shape too, of one that clr_keep made or NULL. */
void clr_archive_values(clr_archive *archive, clr_tensor *x);
void clr_archive_kept(clr_archive *archive, clr_engine *engine, clr_tensor **kept);

/* Ends the run unless `fits`, naming the op and both shapes. */
void clr_require_fit(bool fits, const char *op, const clr_tensor *x, const clr_tensor *y);
/* The shape that two operands broadcast to. */
clr_grid clr_broadcast_grid(const char *op, const clr_tensor *x, const clr_tensor *y);

/* Puts `result` on the tape if an input is tracked, and returns it. Unused inputs are NULL. */
clr_tensor *clr_record(clr_tensor *result, clr_backward_rule *backward, clr_tensor *x, clr_tensor *y,
                       clr_tensor *z);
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
/* Adds `values` to the gradient of `x`, which may take over their memory. */
void clr_hand_gradient(clr_tensor *x, float *values);
/* Gives flat weights their gradient's memory now, so that it outlives the scratch memory of later rules. */
void clr_reserve_gradient(clr_tensor *weights);
/* Applies the rules of the pass in hand, from `newest` back to just after `stop`. */
void clr_continue_backward(clr_tensor *newest, const clr_tensor *stop);

/* Whether this pass wants, for `weight`, the sum of the sizes of single examples' gradients; and such sizes.
 */
bool clr_wants_example_sizes(const clr_tensor *weight);
clr_tensor *clr_example_size(const clr_tensor *gradient);
/* For the rule of `y`: the gradient of `weight`, or that sum. `sum` gives that of some of y's rows. */
void clr_sum_over_examples(const clr_tensor *y, clr_tensor *weight,
                           void (*sum)(const clr_tensor *y, int first, int examples, clr_gradient_slot slot));

/* As clr_gradient for flat weights, but slices that are not reached stay uninitialised, so idle heads cost
 * nothing. clr_zero_unreached makes it whole. */
clr_tensor *clr_partial_gradient(clr_tensor *scalar, clr_tensor *x);
/* Its two halves: a backward pass that may end at `x`, which may be NULL, and what the last pass found. */
void clr_backward(clr_tensor *scalar, const clr_tensor *x);
clr_tensor *clr_found_gradient(clr_tensor *x);
void clr_zero_unreached(clr_tensor *gradient);

/* Ops that the public header leaves out. */
clr_tensor *clr_unary(clr_unary_kind kind, clr_tensor *x, double constant);
/* x weight + bias, then ReLU if asked. `weight` is [inputs, outputs]; `bias` may be NULL. */
clr_tensor *clr_linear(clr_tensor *x, clr_tensor *weight, clr_tensor *bias, bool relu);
/* Between each row of x and each column of `weight`. */
clr_tensor *clr_cosines(clr_tensor *x, clr_tensor *weight);
/* Each row's cross-entropy, [rows, 1]. `targets` is on the device. */
clr_tensor *clr_softmax_losses(clr_tensor *logits, const clr_target *targets);
/* Sums `full` over the dimensions in which `x` was repeated, into the gradient of `x`. */
void clr_unbroadcast(const clr_tensor *full, clr_tensor *x);

#endif
