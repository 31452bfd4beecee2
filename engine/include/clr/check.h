/* Checks that run on the device and bring back only their verdict. */
#ifndef CLR_CHECK_H
#define CLR_CHECK_H

#include <clr/tensor.h>

#include <stdbool.h>

#pragma GCC visibility push(default)

typedef struct {
    double rtol, atol;
    bool equal_nan;
} clr_tolerance;

/* The element that is furthest outside its tolerance, if `count` is not 0. */
typedef struct {
    int count;
    int row, col;
    double actual, expected;
} clr_mismatch;

/* NumPy's allclose: |actual - expected| <= atol + rtol |expected| everywhere, with infinities equal only to
 * themselves. Operands broadcast. `mismatch` may be NULL. */
bool clr_allclose(const clr_tensor *actual, const clr_tensor *expected, clr_tolerance tolerance,
                  clr_mismatch *mismatch);

/* Which outputs an input reaches. Inputs that share no output are perturbed together. */
typedef enum {
    CLR_REACHES_ALL,     /* two evaluations for each element */
    CLR_REACHES_ROW,     /* only its own row: two for each column */
    CLR_REACHES_ELEMENT, /* only its own element: two in all */
} clr_reach;

typedef struct {
    clr_tensor *(*function)(clr_tensor *x, void *argument);
    void *argument;
    clr_reach reach;
    double step;             /* of the central differences; 0 for 0.01 */
    clr_tolerance tolerance; /* zeros for rtol 0.01 and atol 0.001 */
} clr_gradient_check;

/* Compares the recorded gradient at `x` (as `actual`) with central differences, for a fixed random weighting
 * of the function's outputs. Every evaluation sees the same dropout masks. */
bool clr_check_gradient(const clr_tensor *x, clr_gradient_check check, clr_mismatch *mismatch);

#pragma GCC visibility pop

#endif
