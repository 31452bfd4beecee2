/* Dense solves, through OpenBLAS's LAPACK. */
#include "devices/cpu/cpu.h"
#include "devices/cpu/openblas.h"

bool clr_host_solve(clr_context *context, double *a, double *b, int size, int columns)
{
    blasint n = size, count = columns, status = 0;
    clr_openblas_begin(context, 1)->dposv("L", &n, &count, a, &n, b, &n, &status, 1);
    clr_openblas_end(1);
    return status == 0;
}
