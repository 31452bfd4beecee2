/* Dense solves, through OpenBLAS's LAPACK. */
#include "cpu/cpu.h"

#include <cblas.h>

void dposv_(const char *triangle, const blasint *size, const blasint *columns, double *a,
            const blasint *a_step, double *b, const blasint *b_step, blasint *status, size_t triangle_length);

bool clr_host_solve(double *a, double *b, int size, int columns)
{
    blasint n = size, count = columns, status = 0;
    clr_blas_start();
    dposv_("L", &n, &count, a, &n, b, &n, &status, 1);
    return status == 0;
}
