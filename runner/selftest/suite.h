/* One suite of op cases for every device. A case that finds a difference fails its context, naming the op,
 * its shapes and the worst element. */
#ifndef CLR_SELFTEST_SUITE_H
#define CLR_SELFTEST_SUITE_H

#include "autograd/tensor.h"

#include <clr/check.h>
#include <clr/random.h>

typedef struct {
    clr_engine *engine;
    clr_random random;
    int comparisons;
    /* For a device that rounds operands: the share of a result's largest value by which any may be off. */
    double slack;
} clr_op_suite;

/* Values in double precision and, if drawn, the same on the device. */
typedef struct {
    int rows, cols;
    double *values;
    clr_tensor *tensor;
} clr_matrix;

#define CLR_AT(matrix, row, col) ((matrix).values[(ptrdiff_t)(row) * (matrix).cols + (col)])

typedef struct {
    const char *name;
    void (*run)(clr_op_suite *suite, int variant);
    int variant;
} clr_op_case;

clr_op_suite *clr_op_suite_new(clr_context *context, clr_device *device);
/* The `index`-th case; past the last, one with no name. */
clr_op_case clr_op_case_at(int index);
/* Whether it is one of the cases that know of `slack`. */
bool clr_case_has_operands(clr_op_case op_case);
void clr_op_suite_run(clr_op_suite *suite, clr_op_case op_case);

/* For cases. All of it is scratch memory. */
clr_matrix clr_zero_matrix(clr_op_suite *suite, int rows, int cols);
/* Rounds the values to floats and copies them to the device. */
void clr_place_matrix(clr_op_suite *suite, clr_matrix *matrix);
/* Sizes from 0.25 to 2, away from the kinks at 0; with random signs unless `positive`. With slack, they need
 * no rounding. */
clr_matrix clr_draw_matrix(clr_op_suite *suite, int rows, int cols, bool positive);
/* Within `tolerance`, both relative and absolute. */
void clr_expect_close(clr_op_suite *suite, const char *what, const clr_tensor *actual, clr_matrix expected,
                      double tolerance);
void clr_expect_integers(clr_op_suite *suite, const char *what, const int32_t *on_device,
                         clr_matrix expected);
void clr_expect_gradient(clr_op_suite *suite, const char *what, const clr_tensor *x,
                         clr_gradient_check check);

/* Cases for the functions of <clr/tensor.h>, and lists of others. Each list ends with a case that has no
 * name. */
clr_op_case clr_function_case_at(int index);
extern const clr_op_case clr_direct_cases[], clr_image_cases[], clr_colour_cases[], clr_token_cases[],
    clr_linalg_cases[], clr_plasticity_cases[], clr_long_cases[];

#endif
