/* The inside of a tensor: its values. tape.h adds its gradient, and flat.h its named slices. */
#ifndef CLR_AUTOGRAD_TENSOR_H
#define CLR_AUTOGRAD_TENSOR_H

#include "autograd/arguments.h"
#include "autograd/flat.h"
#include "autograd/tape.h"
#include "base/archive.h"
#include "devices/engine.h"

struct clr_tensor {
    clr_engine *engine;
    float *data;
    int rows, cols;
    int capacity;    /* of a lasting tensor's data */
    clr_shape image; /* of each row; all zero for vectors */
    clr_sparsity sparsity;
    bool tracked; /* gradients flow to it */
    clr_node node;
    clr_flat flat;
};

static inline int clr_size(const clr_tensor *x)
{
    return x->rows * x->cols;
}

static inline clr_shape clr_vector_of(int width)
{
    return (clr_shape){0, {1, 1, 1}, width};
}

static inline int clr_pixels_in(clr_shape v)
{
    return v.sizes[0] * v.sizes[1] * v.sizes[2];
}

static inline int clr_values_in(clr_shape v)
{
    return clr_pixels_in(v) * v.channels;
}

/* Gives `result` the image shape of `x`, if its rows are as wide. */
static inline clr_tensor *clr_shaped_like(clr_tensor *result, const clr_tensor *x)
{
    if (x->image.dimensions && result->cols == x->cols)
        result->image = x->image;
    return result;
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
/* Gives a lasting tensor the shape and the values of `x`, whatever it is to others. */
void clr_refill(clr_tensor *lasting, const clr_tensor *x);
/* An untracked tensor over existing device memory. */
clr_tensor *clr_tensor_over(clr_engine *engine, const float *data, int rows, int cols);
/* A read-only tensor of staged host values. */
clr_tensor *clr_staged_tensor(clr_engine *engine, int rows, int cols, const float *values);

/* Counts a change in place, if `x` is lasting. */
void clr_note_change(const clr_tensor *x);

/* Waits for the device. */
void clr_to_host(const clr_tensor *x, float *values);
/* The values of a tensor whose shape is known; or the shape too, of one that clr_keep made or NULL. */
void clr_archive_values(clr_archive *archive, clr_tensor *x);
void clr_archive_kept(clr_archive *archive, clr_engine *engine, clr_tensor **kept);

/* Ends the run unless `fits`, naming the op and both shapes. */
void clr_require_fit(bool fits, const char *op, const clr_tensor *x, const clr_tensor *y);
/* The same unless `count` items from `first` on are among `length`. */
void clr_require_range(const clr_tensor *x, const char *op, int first, int count, int length);
/* The shape that two operands broadcast to. */
clr_grid clr_broadcast_grid(const char *op, const clr_tensor *x, const clr_tensor *y);

/* Ops that the public header leaves out. */
clr_tensor *clr_unary(clr_unary_kind kind, clr_tensor *x, double constant);
/* As clr_add for one shape, and clr_gelu. They may overwrite `spent`, whose values nobody else may need, not
 * even its backward rule. */
clr_tensor *clr_add_over(clr_tensor *spent, clr_tensor *y);
clr_tensor *clr_gelu_over(clr_tensor *spent);
/* x weight + bias, then ReLU if asked. `weight` is [inputs, outputs]; `bias` may be NULL. */
clr_tensor *clr_linear(clr_tensor *x, clr_tensor *weight, clr_tensor *bias, bool relu);
/* Adds factor importance (weights - anchor) to `gradient`, and returns sum(importance (weights - anchor)^2).
 * Both leave out the stored statistics. All are flat rows, but `importance` may be a scalar. If it is not,
 * and there is a `curvature`, the importance is cut to `ceiling`, and `curvature` gets factor times that. */
clr_tensor *clr_pull(const clr_tensor *weights, const clr_tensor *importance, const clr_tensor *anchor,
                     double factor, clr_tensor *gradient, double ceiling, clr_tensor *curvature);
/* Launches that op on so many rows, and sets its grid. */
void clr_perturb(clr_engine *engine, int rows, clr_perturb_args args);
/* Between each row of x and each column of `weight`. */
clr_tensor *clr_cosines(clr_tensor *x, clr_tensor *weight);
/* Each row's cross-entropy, [rows, 1]. `targets` is on the device. */
clr_tensor *clr_softmax_losses(clr_tensor *logits, const clr_target *targets);
/* Takes the values of `x` as [any, run, inner], and gives `scale` times the sums along the middle, in rows of
 * `cols`. Either the rows stay, or equal runs of them become one. */
clr_tensor *clr_sum_runs(clr_tensor *x, int run, int inner, int cols, float scale);
/* Sums `full`, times `scale`, to `shape`, which is the same, one row, one column or a scalar. Not recorded.
 */
void clr_sum_to(const clr_tensor *full, const clr_tensor *shape, float scale, clr_gradient_slot slot);
/* Sums `full` over the dimensions in which `x` was repeated, into the gradient of `x`. */
void clr_unbroadcast(const clr_tensor *full, clr_tensor *x);

#endif
