#ifndef CLR_KERNELS_COMPARISON_H
#define CLR_KERNELS_COMPARISON_H

#include "kernels/body.h"

typedef struct {
    int32_t mismatches, worst;
    float excess; /* of the worst element's error over its tolerance; infinite if either is not finite */
    float actual, expected;
} clr_verdict;

/* NumPy's isclose. An item is a chunk of the `total` elements, which have `width` columns. */
typedef struct {
    clr_grid grid;
    ptrdiff_t total;
    int width;
    clr_strided actual, expected;
    float rtol, atol;
    clr_bool equal_nan;
    clr_verdict *out;
} clr_compare_args;

CLR_BODY void clr_compare_at(const clr_compare_args *a, int row, int col)
{
    (void)col;
    clr_verdict verdict = {0, 0, 0, 0, 0};
    int first = row * a->grid.depth;
    for (int i = first; i < first + clr_chunk_length(a->grid, row, a->total); i++) {
        float x = clr_strided_at(a->actual, i / a->width, i % a->width);
        float y = clr_strided_at(a->expected, i / a->width, i % a->width);
        bool finite = isfinite(x) && isfinite(y);
        float error = fabsf(x - y), tolerance = a->atol + a->rtol * fabsf(y);
        if (x == y || (finite && error <= tolerance) || (a->equal_nan && isnan(x) && isnan(y)))
            continue;
        float excess = finite ? error - tolerance : INFINITY;
        if (verdict.mismatches++ == 0 || excess > verdict.excess) {
            verdict.worst = i;
            verdict.excess = excess;
            verdict.actual = x;
            verdict.expected = y;
        }
    }
    a->out[row] = verdict;
}

#endif
