/* Linear algebra, on the host in double precision. <clr/tensor.h> includes this.
 *
 * These functions wait for the device and are not recorded. A value that is not finite ends the run as
 * diverged. The shorter side of a matrix that is decomposed is at most 16,384. */
#ifndef CLR_LINALG_H
#define CLR_LINALG_H

#include <clr/tensor.h>

#pragma GCC visibility push(default)

/* The x of (a + ridge I) x = b, where a + ridge I is symmetric and positive definite. */
clr_tensor *clr_solve(const clr_tensor *a, double ridge, const clr_tensor *b);

typedef struct {
    clr_tensor *values;  /* [1, n], largest first */
    clr_tensor *vectors; /* [n, n]: one of length 1 in each column */
} clr_eigen_result;

/* Of a symmetric matrix. Rounding may have made `a` asymmetric, so it is averaged with its transpose. In each
 * vector, the first element of the largest size is positive. */
clr_eigen_result clr_eigen(const clr_tensor *a);

/* a = left diag(values) right', where a is [m, n] and k is the smaller of m and n. */
typedef struct {
    clr_tensor *left;   /* [m, k], with orthonormal columns */
    clr_tensor *values; /* [1, k], largest first */
    clr_tensor *right;  /* [n, k], with orthonormal columns */
} clr_svd_result;

/* The thin singular value decomposition. In each left vector, the first element of the largest size is
 * positive. */
clr_svd_result clr_svd(const clr_tensor *a);

/* The lower triangular L of L L' = a. As in clr_eigen, `a` is averaged with its transpose. It fails unless
 * that is positive definite. */
clr_tensor *clr_cholesky(const clr_tensor *a);

#pragma GCC visibility pop

#endif
