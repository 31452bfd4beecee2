/* Which example does each row's gradient come from? If no row on the way from the losses to the weights
 * serves two examples, one backward pass can keep their gradients apart. Each op has a rule that hands the
 * owners of its result's rows on to its inputs. An op with none is taken to mix them. */
#ifndef CLR_AUTOGRAD_TRACING_H
#define CLR_AUTOGRAD_TRACING_H

#include "autograd/tensor.h"

/* Whether one pass will do, if each of `examples` equal parts of the result's rows is one example's. If so,
 * each op that takes a slice of `weights` has its node.rows_per_example. */
bool clr_trace_examples(clr_tensor *result, const clr_tensor *weights, int examples);

/* The rule of an op that works row by row, or on equal runs of rows. An input of one row serves them all. */
clr_trace_rule clr_trace_rows;
/* The rule of an op that works row by row on its first input, and whose others are weights. */
clr_trace_rule clr_trace_layer;

/* For other rules. An input may be NULL. */
typedef struct {
    int first, count;
} clr_row_range;

/* The gradient of the result's rows `from` reaches the rows `to` of `x`. */
void clr_trace_range(clr_trace *trace, const clr_tensor *result, clr_row_range from, clr_tensor *x,
                     clr_row_range to);
/* The same for each of `groups` equal parts of the two. */
void clr_trace_groups(clr_trace *trace, const clr_tensor *result, clr_tensor *x, int groups);
/* Each `unit` rows of the result use all of `weight`, and the op's backward rule heeds
 * clr_wants_example_sizes. */
void clr_trace_weight(clr_trace *trace, clr_tensor *result, clr_tensor *weight, int unit);
void clr_trace_mixing(clr_trace *trace);

#endif
