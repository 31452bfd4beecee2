/* Solves and decompositions. Each matrix is made from the answer that is expected. */
#include "selftest/suite.h"

static void solve(clr_op_suite *suite, int variant)
{
    (void)variant;
    enum { SIZE = 37, COLS = 3 };
    clr_matrix x = clr_draw_matrix(suite, SIZE, COLS, false);
    clr_tensor *root = clr_draw_matrix(suite, SIZE, SIZE, false).tensor,
               *a = clr_matmul(root, clr_transpose(root));
    clr_tensor *b = clr_add(clr_matmul(a, x.tensor), clr_scale(x.tensor, 10));
    clr_expect_close(suite, "solve", clr_solve(a, 10, b), x, 1e-4);
}

static double column_product(clr_matrix x, int first, int second)
{
    double sum = 0;
    for (int r = 0; r < x.rows; r++)
        sum += CLR_AT(x, r, first) * CLR_AT(x, r, second);
    return sum;
}

/* By Gram and Schmidt. If `signs`, each column's element of the largest size is positive. */
static clr_matrix draw_orthonormal(clr_op_suite *suite, int rows, int cols, bool signs)
{
    clr_matrix x = clr_draw_matrix(suite, rows, cols, false);
    for (int c = 0; c < cols; c++) {
        for (int earlier = 0; earlier < c; earlier++) {
            double along = column_product(x, c, earlier);
            for (int r = 0; r < rows; r++)
                CLR_AT(x, r, c) -= along * CLR_AT(x, r, earlier);
        }
        double leader = 0;
        for (int r = 0; r < rows; r++)
            leader = fabs(CLR_AT(x, r, c)) > fabs(leader) ? CLR_AT(x, r, c) : leader;
        double length = copysign(sqrt(column_product(x, c, c)), signs ? leader : 1);
        for (int r = 0; r < rows; r++)
            CLR_AT(x, r, c) /= length;
    }
    return x;
}

static clr_matrix counting_down(clr_op_suite *suite, int count, double first, double step)
{
    clr_matrix values = clr_zero_matrix(suite, 1, count);
    for (int i = 0; i < count; i++)
        values.values[i] = first - i * step;
    return values;
}

/* left diag(values) right', with `skew` added above the diagonal and taken away below it. */
static clr_tensor *composed(clr_op_suite *suite, clr_matrix left, clr_matrix values, clr_matrix right,
                            double skew)
{
    clr_matrix a = clr_zero_matrix(suite, left.rows, right.rows);
    for (int r = 0; r < a.rows; r++) {
        for (int c = 0; c < a.cols; c++) {
            CLR_AT(a, r, c) = skew * ((c > r) - (c < r));
            for (int i = 0; i < values.cols; i++)
                CLR_AT(a, r, c) += CLR_AT(left, r, i) * values.values[i] * CLR_AT(right, c, i);
        }
    }
    clr_place_matrix(suite, &a);
    return a.tensor;
}

static void eigen(clr_op_suite *suite, int variant)
{
    (void)variant;
    for (int size = 1; size < 80; size += 35) {
        clr_matrix vectors = draw_orthonormal(suite, size, size, true),
                   values = counting_down(suite, size, 20, 1);
        clr_eigen_result found = clr_eigen(composed(suite, vectors, values, vectors, 0.25));
        clr_expect_close(suite, "eigenvalues", found.values, values, 1e-5);
        clr_expect_close(suite, "eigenvectors", found.vectors, vectors, 1e-5);
    }
}

static void svd(clr_op_suite *suite, int variant)
{
    (void)variant;
    static const int shapes[][2] = {{1, 1}, {1, 7}, {7, 1}, {31, 31}, {90, 29}, {29, 37}};
    for (int i = 0; i < CLR_COUNT(shapes); i++) {
        int k = CLR_MIN(shapes[i][0], shapes[i][1]);
        clr_matrix left = draw_orthonormal(suite, shapes[i][0], k, true),
                   values = counting_down(suite, k, k, 1),
                   right = draw_orthonormal(suite, shapes[i][1], k, false);
        clr_svd_result found = clr_svd(composed(suite, left, values, right, 0));
        clr_expect_close(suite, "singular values", found.values, values, 1e-5);
        clr_expect_close(suite, "left singular vectors", found.left, left, 1e-5);
        clr_expect_close(suite, "right singular vectors", found.right, right, 1e-5);
    }
}

static void cholesky(clr_op_suite *suite, int variant)
{
    (void)variant;
    for (int size = 1; size < 80; size += 35) {
        clr_matrix factor = clr_draw_matrix(suite, size, size, false);
        for (int r = 0; r < size; r++)
            for (int c = r; c < size; c++)
                CLR_AT(factor, r, c) = c == r ? 12 + CLR_AT(factor, r, c) : 0;
        clr_tensor *a = composed(suite, factor, counting_down(suite, size, 1, 0), factor, 0.25);
        clr_expect_close(suite, "cholesky", clr_cholesky(a), factor, 1e-5);
    }
}

const clr_op_case clr_linalg_cases[] = {
    {"solve", solve, 0}, {"eigen", eigen, 0}, {"svd", svd, 0}, {"cholesky", cholesky, 0}, {0}};
