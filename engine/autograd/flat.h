/* Flat weights: one row of values, with named slices. */
#ifndef CLR_AUTOGRAD_FLAT_H
#define CLR_AUTOGRAD_FLAT_H

#include "devices/engine.h"

/* Scales and shifts follow a normalisation. The last two are its stored statistics, which have no gradient.
 */
typedef enum {
    CLR_ROLE_WEIGHT,
    CLR_ROLE_BIAS,
    CLR_ROLE_SCALE,
    CLR_ROLE_SHIFT,
    CLR_ROLE_BARE, /* of no layer */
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
    int dimensions;        /* of a convolution, or 0 */
    float mean, deviation; /* of a bare one's initial values */
    bool is_frozen;        /* no gradient flows to it, and the optimizer leaves it */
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
    /* Where heads are wider or more than the tasks so far need. From `start` on, the values are rows of
     * `width`, and only the first `cols` of those before `end` are in use. Otherwise `width` is 0. */
    struct {
        int start, end, cols, width;
    } used;
} clr_layout;

static inline int clr_used_cols(const clr_layout *layout, const clr_slice *slice)
{
    return layout->used.width && slice->offset >= layout->used.start ? layout->used.cols : slice->cols;
}

/* The dot product of two rows that hold the layout's slices from `offset` on, to the bit as it would be in a
 * layout of only what is in use. It is not recorded. */
clr_tensor *clr_used_dot(const clr_layout *layout, int offset, const clr_tensor *x, const clr_tensor *y);

/* A slice of a gradient that has not been written out. The factors are in scratch memory. */
typedef struct clr_factored_slice {
    int slice;
    clr_grid grid;
    clr_factors factors;
    float *values; /* where it belongs */
    struct clr_factored_slice *next;
} clr_factored_slice;

/* What a tensor is to flat weights. All of it is zero in any other. */
typedef struct {
    /* The weights themselves: `written` tells which slices of their gradient hold values. */
    const clr_layout *layout;
    bool *written;
    /* A slice of them: its gradient is part of theirs. */
    clr_tensor *whole;
    int slice;
    /* Their gradient: the slices that a loss reached. The optimizer moves only those. */
    bool *reached;
    /* They or their gradient: those of the written or reached slices that are only factors so far. */
    clr_factored_slice *factored;
    /* They, or a copy of them: the weights that it has the values of. */
    const clr_tensor *original;
} clr_flat;

/* NULL if the slice is not among the factored ones of `x`. */
const clr_factored_slice *clr_find_factored(const clr_tensor *x, int slice);
/* Computes the values of that factored slice, or with CLR_ALL_SLICES those of each. */
enum { CLR_ALL_SLICES = -1 };
void clr_write_out(clr_tensor *x, int slice);
/* False if the rule of the dense layer `y` will surely not keep y's gradient as a factor. */
bool clr_may_keep_factors(const clr_tensor *y);
/* For the rule of the dense layer `y`: keeps the factors of its weight's gradient, if this pass allows it and
 * they are small. Says whether it did. */
bool clr_keep_factors(const clr_tensor *y);

/* Shares the values. */
clr_tensor *clr_weights_slice(clr_tensor *weights, int slice);

#endif
