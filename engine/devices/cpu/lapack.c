/* LAPACK, from OpenBLAS. It is column-major, so to it each of our matrices is transposed. A call with a
 * workspace of size -1 only reports the size that it wants. */
#include "devices/lapack.h"

#include "devices/cpu/openblas.h"

#include <stdint.h>

double *clr_host_doubles(clr_context *context, size_t count)
{
    double *memory = CLR_NEW(context, double, count + 7);
    return memory + -(uintptr_t)memory % 64 / sizeof(double);
}

bool clr_host_solve(clr_context *context, double *a, double *b, int size, int columns)
{
    blasint n = size, count = columns, status = 0;
    clr_openblas_begin(context)->dposv("L", &n, &count, a, &n, b, &n, &status, 1);
    clr_openblas_end();
    return status == 0;
}

bool clr_host_cholesky(clr_context *context, double *a, int size)
{
    blasint n = size, status = 0;
    clr_openblas_begin(context)->dpotrf("U", &n, a, &n, &status, 1);
    clr_openblas_end();
    return status == 0;
}

bool clr_host_eigen(clr_context *context, double *a, int size, double *values)
{
    blasint n = size, work_size = -1, integers_size = 3 + 5 * n, status = 0;
    blasint *integers = CLR_NEW(context, blasint, integers_size);
    double wanted = 0;
    clr_openblas_begin(context)->dsyevd("V", "L", &n, a, &n, values, &wanted, &work_size, integers,
                                        &integers_size, &status, 1, 1);
    clr_openblas_end();
    work_size = (blasint)wanted;
    double *work = clr_host_doubles(context, (size_t)work_size);
    clr_openblas_begin(context)->dsyevd("V", "L", &n, a, &n, values, work, &work_size, integers,
                                        &integers_size, &status, 1, 1);
    clr_openblas_end();
    return status == 0;
}

/* a' = right' diag(values) left', so LAPACK's U is our `right`. */
bool clr_host_svd(clr_context *context, double *a, int rows, int cols, double *left, double *values,
                  double *right)
{
    blasint m = cols, n = rows, k = CLR_MIN(m, n), work_size = -1, status = 0;
    blasint *integers = CLR_NEW(context, blasint, 8 * k);
    double wanted = 0;
    clr_openblas_begin(context)->dgesdd(left ? "S" : "N", &m, &n, a, &m, values, right, &m, left, &k, &wanted,
                                        &work_size, integers, &status, 1);
    clr_openblas_end();
    work_size = (blasint)wanted;
    double *work = clr_host_doubles(context, (size_t)work_size);
    clr_openblas_begin(context)->dgesdd(left ? "S" : "N", &m, &n, a, &m, values, right, &m, left, &k, work,
                                        &work_size, integers, &status, 1);
    clr_openblas_end();
    return status == 0;
}
