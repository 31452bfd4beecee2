/* Matrices of floats on the run's device, and the ops that losses are composed from.
 *
 * A result lives until the end of the step, or of the hook if that is outside a step; clr_keep makes a
 * lasting copy. Ops on the network's outputs in training are recorded, so they need no backward pass.
 * Shapes that do not fit, and indices that are out of range, end the run with an error. Indices count from 0.
 * So does an argument that is NULL, as a STATE tensor is until it is first kept. A scalar is a 1 x 1 tensor.
 */
#ifndef CLR_TENSOR_H
#define CLR_TENSOR_H

#include <stddef.h>

#pragma GCC visibility push(default)

typedef struct clr_tensor clr_tensor;
typedef struct clr_scope clr_scope;

/* Its shape, which the host knows without waiting. */
int clr_rows(const clr_tensor *x);
int clr_cols(const clr_tensor *x);

/* What one row holds: a vector, or an image or a volume with its channels last. */
typedef struct {
    int dimensions; /* 0 for a vector, 2 for an image, 3 for a volume */
    int sizes[3];   /* depth, height and width; 1 where it has none */
    int channels;   /* or a vector's length */
} clr_shape;

/* Inputs and layers' outputs know their shape. Elementwise ops, and those that take or join rows, pass it on.
 * Any other result is a vector in each row. */
clr_shape clr_shape_of(const clr_tensor *x);
/* The same values in the same order, shared and not copied, in other rows and columns. They are recorded. */
clr_tensor *clr_reshape(clr_tensor *x, int rows, int cols);
clr_tensor *clr_reshape_as(clr_tensor *x, clr_shape row);

/* New tensors on the device of `peer`. `values` is row-major. */
clr_tensor *clr_full(const clr_tensor *peer, int rows, int cols, double value);
clr_tensor *clr_from_host(const clr_tensor *peer, int rows, int cols, const float *values);
/* [size, size] */
clr_tensor *clr_identity(const clr_tensor *peer, int size);
/* Standard normal values: new ones at each call, set by the seed and the step. */
clr_tensor *clr_normal(const clr_tensor *peer, int rows, int cols);
/* These two wait for the device. The copy is the caller's to change, and lives as long as a result. */
float *clr_host_values(const clr_tensor *x);
double clr_item(const clr_tensor *scalar);
/* Copies `x` to *kept, which is NULL or an earlier copy, and lasts for the run. */
void clr_keep(clr_tensor **kept, const clr_tensor *x);
/* Adds `x` to *kept, or keeps it if that is NULL. */
void clr_accumulate(clr_tensor **kept, const clr_tensor *x);
/* Likewise for x'y, where both have the same rows, with no memory for the product. Not recorded. */
void clr_accumulate_product(clr_tensor **kept, const clr_tensor *x, const clr_tensor *y);
/* The same values, shared and not copied, with no gradient flowing back. */
clr_tensor *clr_detach(const clr_tensor *x);
/* The same values, shared and not copied, as a new start for gradients: ops on the result are recorded, and
 * clr_gradient can be asked for it. Nothing flows on to `x`. */
clr_tensor *clr_tracked(const clr_tensor *x);
/* Writes to standard error the shape, whether gradients flow to it, the range and mean of the finite values,
 * the number of others, and the corners. It waits for the device. `x` may be NULL. */
void clr_print(const char *label, const clr_tensor *x);

/* Zeroed memory on the host that lives as long as a result. */
void *clr_host_scratch(const clr_tensor *peer, size_t bytes);
/* For long loops: clr_scope_clear ends the life of every result and batch made since clr_scope_begin. It
 * fails if the step still needs one: after clr_append, clr_add_loss, clr_store_column or a clr_descend that
 * waits. */
clr_scope *clr_scope_begin(const clr_tensor *peer);
void clr_scope_clear(clr_scope *scope);

/* Elementwise, with the shape of `x`. Outside its domain a function gives NaN or infinity, as in C. */
clr_tensor *clr_relu(clr_tensor *x);
clr_tensor *clr_leaky_relu(clr_tensor *x); /* x / 100 below 0 */
clr_tensor *clr_elu(clr_tensor *x);        /* exp(x) - 1 below 0 */
clr_tensor *clr_gelu(clr_tensor *x);       /* the exact one, x (1 + erf(x / sqrt 2)) / 2 */
clr_tensor *clr_silu(clr_tensor *x);       /* x sigmoid(x) */
clr_tensor *clr_sigmoid(clr_tensor *x);
clr_tensor *clr_tanh(clr_tensor *x);
clr_tensor *clr_exp(clr_tensor *x);
clr_tensor *clr_log(clr_tensor *x);
clr_tensor *clr_sqrt(clr_tensor *x);
clr_tensor *clr_square(clr_tensor *x);
clr_tensor *clr_abs(clr_tensor *x);
clr_tensor *clr_scale(clr_tensor *x, double factor);    /* x * factor */
clr_tensor *clr_shift(clr_tensor *x, double offset);    /* x + offset */
clr_tensor *clr_one_minus(clr_tensor *x);               /* 1 - x */
clr_tensor *clr_at_least(clr_tensor *x, double floor);  /* max(x, floor) */
clr_tensor *clr_at_most(clr_tensor *x, double ceiling); /* min(x, ceiling) */
clr_tensor *clr_above(clr_tensor *x, double threshold); /* 1 where it is, and 0 elsewhere */
/* Zeroes each element with probability `rate`, and scales the rest to keep the mean. */
clr_tensor *clr_dropout(clr_tensor *x, double rate);

/* Elementwise; an operand with one row or one column is repeated. */
clr_tensor *clr_add(clr_tensor *x, clr_tensor *y);
clr_tensor *clr_sub(clr_tensor *x, clr_tensor *y);
clr_tensor *clr_mul(clr_tensor *x, clr_tensor *y);
clr_tensor *clr_div(clr_tensor *x, clr_tensor *y);
/* -t log s - (1 - t) log(1 - s), with s the sigmoid of a logit and t its target. */
clr_tensor *clr_sigmoid_cross_entropy(clr_tensor *logits, clr_tensor *targets);

/* Over all elements, to a scalar. Two operands have the same shape. */
clr_tensor *clr_sum(clr_tensor *x);
clr_tensor *clr_mean(clr_tensor *x);
clr_tensor *clr_dot(clr_tensor *x, clr_tensor *y);
clr_tensor *clr_mse(clr_tensor *x, clr_tensor *y); /* the mean of (x - y)^2 */
/* The rows' mean KL divergence of softmax(student / T) from softmax(teacher / T), with no factor for T. */
clr_tensor *clr_distillation(clr_tensor *student, clr_tensor *teacher, double temperature);

/* Along rows and columns. */
clr_tensor *clr_row_sums(clr_tensor *x);      /* [rows, 1] */
clr_tensor *clr_mean_row(clr_tensor *x);      /* [1, cols] */
clr_tensor *clr_unit_rows(clr_tensor *x);     /* each row over its length; a zero row stays zero */
clr_tensor *clr_softmax(clr_tensor *x);       /* of each row */
clr_tensor *clr_log_softmax(clr_tensor *x);   /* of each row */
clr_tensor *clr_winners(const clr_tensor *x); /* 1 at each row's first largest value, and 0 elsewhere */
/* 1 at each row's `k` largest values, and 0 elsewhere. The earlier of equals wins, and NaN counts as minus
 * infinity. */
clr_tensor *clr_top_mask(const clr_tensor *x, int k);
/* Layer normalisation: (x - its row's mean) / sqrt(its row's variance + epsilon) * scale + shift. `scale` and
 * `shift` are [1, cols] or NULL. */
clr_tensor *clr_normalize_rows(clr_tensor *x, clr_tensor *scale, clr_tensor *shift, double epsilon);
/* Where `mask` is 0, a logit takes no part in a softmax and gets no gradient. The mask holds 0 and 1, and
 * broadcasts. The logits are finite. */
clr_tensor *clr_mask_logits(clr_tensor *logits, clr_tensor *mask);

enum { CLR_DEPTH, CLR_HEIGHT, CLR_WIDTH, CLR_CHANNELS };

/* Sums each image or volume along one of those axes. The result has the same shape, with that size 1. */
clr_tensor *clr_sum_along(clr_tensor *x, int axis);
/* A tensor in the shape of `over`, in which every pixel or token has its example's row of `values`. That has
 * a column for each channel, and a row for each example or one for all. So clr_mul(x, clr_spread(gates, x))
 * gates the channels of x. */
clr_tensor *clr_spread(clr_tensor *values, const clr_tensor *over);
/* At each pixel, the channels of `first` and then those of `second`. */
clr_tensor *clr_concat_channels(clr_tensor *first, clr_tensor *second);

/* [m, k] by [k, n], to [m, n]. */
clr_tensor *clr_matmul(clr_tensor *x, clr_tensor *y);
/* [cols, rows] */
clr_tensor *clr_transpose(clr_tensor *x);
/* Copies of `count` rows or columns, from `first` on. */
clr_tensor *clr_slice_rows(clr_tensor *x, int first, int count);
clr_tensor *clr_slice_cols(clr_tensor *x, int first, int count);
/* `indices` is on the host, and may repeat. */
clr_tensor *clr_take_rows(clr_tensor *x, const int *indices, int count);
/* For each row of `scores`, the rows of `pool` with its `k` largest scores, largest first, as clr_top_mask
 * chooses them. `scores` is [n, the pool's rows], and the result [n * k, the pool's columns]. Gradients flow
 * to the pool alone. */
clr_tensor *clr_take_top_rows(clr_tensor *pool, const clr_tensor *scores, int k);
/* The whole of `x` again and again, [times * rows, cols]. */
clr_tensor *clr_repeat_rows(clr_tensor *x, int times);
/* One or more parts of equal width, each below the last. */
clr_tensor *clr_concat_rows(clr_tensor *const *parts, int count);
/* One or more parts with equally many rows, each to the right of the last. */
clr_tensor *clr_concat_cols(clr_tensor *const *parts, int count);
/* On the host: the positions of all values, largest first, and the earlier of equals first. Waits. */
const int *clr_descending_order(const clr_tensor *x);

/* In place, and not recorded. */
void clr_add_scaled(clr_tensor *x, const clr_tensor *scalar, const clr_tensor *y); /* x += scalar y */
void clr_set_rows(clr_tensor *x, int first, const clr_tensor *rows); /* replaces those from `first` on */
/* One step of a running mean: mean = decay mean + (1 - decay) x. */
void clr_update_mean(clr_tensor *mean, double decay, const clr_tensor *x);
/* The same for the product factor x y, in one pass. Returns the largest of the new means. */
clr_tensor *clr_update_mean_product(clr_tensor *mean, double decay, double factor, const clr_tensor *x,
                                    const clr_tensor *y);

/* The gradient of a scalar with respect to the network's weights, to any recorded tensor, or to one from
 * clr_tracked. */
clr_tensor *clr_gradient(clr_tensor *scalar, clr_tensor *x);

typedef enum { CLR_SQUARED, CLR_ABSOLUTE } clr_gradient_size;

/* The sum over examples of the size of each one's own gradient. `losses` is [examples, 1].
 *
 * It costs one backward pass if no op mixes the examples, and each parameter is used once: as a layer's
 * weight, as one row that an elementwise op repeats, or by clr_repeat_rows. Otherwise it costs a pass over
 * the whole batch for each example, so give it few at a time. */
clr_tensor *clr_example_gradients(clr_tensor *losses, clr_tensor *weights, clr_gradient_size size);

#pragma GCC visibility pop

#include <clr/linalg.h>
#include <clr/tokens.h>

#endif
