/* A tensor as text, for debugging. */
#include "autograd/tensor.h"

#include <stdio.h>

enum { EDGE = 3 }; /* rows and columns that are shown at each end */

static void print_summary(const float *values, int count)
{
    double least = INFINITY, most = -INFINITY, sum = 0;
    int finite = 0;
    for (int i = 0; i < count; i++) {
        if (!isfinite(values[i]))
            continue;
        least = fmin(least, values[i]);
        most = fmax(most, values[i]);
        sum += values[i];
        finite++;
    }
    if (finite)
        fprintf(stderr, "min %g, mean %g, max %g, ", least, sum / finite, most);
    fprintf(stderr, "%d not finite\n", count - finite);
}

/* Moves *index past the middle of a long axis, and says whether it did. */
static bool skips(int *index, int length)
{
    bool is_skipped = *index == EDGE && length > 2 * EDGE;
    *index = is_skipped ? length - EDGE : *index;
    return is_skipped;
}

static void print_corners(const float *values, int rows, int cols)
{
    for (int row = 0; row < rows; row++) {
        fputs(skips(&row, rows) ? " ...\n [" : row ? " [" : "[[", stderr);
        for (int col = 0; col < cols; col++) {
            fputs(skips(&col, cols) ? " ... " : col ? " " : "", stderr);
            fprintf(stderr, "%11.5g", values[(ptrdiff_t)row * cols + col]);
        }
        fputs(row + 1 < rows ? "]\n" : "]]\n", stderr);
    }
}

void clr_print(const char *label, const clr_tensor *x)
{
    label = label ? label : "tensor";
    if (!x) {
        fprintf(stderr, "%s: NULL\n", label);
        return;
    }
    clr_mark mark = clr_mark_scratch(x->engine);
    const float *values = clr_host_values(x);
    fprintf(stderr, "%s: [%d, %d], ", label, x->rows, x->cols);
    for (int i = CLR_AXES - x->image.dimensions; i < CLR_AXES; i++)
        fprintf(stderr, "%s%d x ", i + x->image.dimensions == CLR_AXES ? "each row " : "", x->image.sizes[i]);
    if (x->image.dimensions)
        fprintf(stderr, "%d, ", x->image.channels);
    fprintf(stderr, "%s; ", x->tracked ? "gradients flow to it" : "no gradient flows to it");
    print_summary(values, clr_size(x));
    print_corners(values, x->rows, x->cols);
    clr_rewind(x->engine, mark);
}
