#include "autograd/tensor.h"

static double *widened(clr_context *scope, const clr_tensor *x)
{
    clr_mark mark = clr_mark_scratch(x->engine);
    const float *values = clr_host_values(x);
    double *wide = CLR_NEW(scope, double, clr_size(x));
    for (int i = 0; i < clr_size(x); i++)
        if (!isfinite(wide[i] = values[i]))
            clr_fail(scope, CLR_DIVERGED, "clr_solve: a value is not finite, after step %lld",
                     (long long)x->engine->step);
    clr_rewind(x->engine, mark);
    return wide;
}

clr_tensor *clr_solve(const clr_tensor *a, double ridge, const clr_tensor *b)
{
    CLR_REQUIRE_TENSORS(a, b);
    clr_require_fit(a->rows == a->cols && b->rows == a->rows, "clr_solve", a, b);
    clr_context *scope = clr_context_child(a->engine->context);
    double *matrix = widened(scope, a), *columns = widened(scope, clr_transpose(clr_detach(b)));
    for (ptrdiff_t i = 0; i < a->rows; i++)
        matrix[i * a->rows + i] += ridge;
    if (!clr_host_solve(scope, matrix, columns, a->rows, b->cols))
        clr_fail(scope, CLR_FAILED,
                 "clr_solve: the matrix is not positive definite with a ridge of %g; raise that, or set "
                 "dataset.standardize",
                 ridge);
    float *values = CLR_NEW(scope, float, clr_size(b));
    for (int i = 0; i < clr_size(b); i++)
        values[i] = (float)columns[i];
    clr_tensor *solution = clr_transpose(clr_staged_tensor(a->engine, b->cols, b->rows, values));
    clr_context_free(scope);
    return solution;
}
