/* Each differentiable function beside a plain reference in double precision. Values are compared at awkward
 * sizes. Gradients are compared with the reference's own differences, and by clr_check_gradient. */
#include "selftest/suite.h"

#include <stdio.h>
#include <string.h>

enum { MOST_INPUTS = 3 };

/* An input's element, with a single row or column repeated. */
static double element(const clr_matrix *m, int row, int col)
{
    return CLR_AT(*m, m->rows == 1 ? 0 : row, m->cols == 1 ? 0 : col);
}

#define X element(&in[0], r, c)
#define Y element(&in[1], r, c)
#define SUM(count, term)              \
    double sum = 0;                   \
    for (int i = 0; i < (count); i++) \
    sum += (term)

static double row_sum(const clr_matrix *m, int row, double (*function)(double))
{
    SUM(m->cols, function ? function(CLR_AT(*m, row, i)) : CLR_AT(*m, row, i));
    return sum;
}

static double square(double x)
{
    return x * x;
}

static double total(const clr_matrix *in, bool times_second, bool minus_second)
{
    SUM(in->rows * in->cols, times_second   ? in[0].values[i] * in[1].values[i]
                             : minus_second ? square(in[0].values[i] - in[1].values[i])
                                            : in[0].values[i]);
    return sum;
}

static double column_mean(const clr_matrix *m, int col)
{
    SUM(m->rows, CLR_AT(*m, i, col));
    return sum / m->rows;
}

static double product(const clr_matrix *in, int row, int col)
{
    SUM(in[0].cols, CLR_AT(in[0], row, i) * CLR_AT(in[1], i, col));
    return sum;
}

static double cosine(const clr_matrix *in, int row, int col)
{
    SUM(in[1].rows, square(CLR_AT(in[1], i, col)));
    return product(in, row, col) / sqrt(sum * row_sum(in, row, square));
}

static double standardised(const clr_matrix *m, int row, int col)
{
    double mean = row_sum(m, row, NULL) / m->cols;
    SUM(m->cols, square(CLR_AT(*m, row, i) - mean));
    return (CLR_AT(*m, row, col) - mean) / sqrt(sum / m->cols + 0.125);
}

static double exp_of_half(double x)
{
    return exp(x / 2);
}

static double divergence(const clr_matrix *in)
{
    double mean = 0;
    for (int r = 0; r < in->rows; r++) {
        double student = row_sum(&in[0], r, exp_of_half), teacher = row_sum(&in[1], r, exp_of_half);
        for (int c = 0; c < in->cols; c++)
            mean += exp_of_half(Y) / teacher * log(exp_of_half(Y) / teacher / (exp_of_half(X) / student)) /
                    in->rows;
    }
    return mean;
}

/* Rows differ in their label and in how many logits take part. */
static clr_target target_of(int row, int cols)
{
    int classes = cols - row % CLR_MIN(cols, 3);
    return (clr_target){row * 5 % classes, classes};
}

static double cross_entropy(const clr_matrix *m, int row)
{
    clr_target target = target_of(row, m->cols);
    SUM(target.classes, exp(CLR_AT(*m, row, i)));
    return log(sum) - CLR_AT(*m, row, target.label);
}

static clr_tensor *softmax_losses(clr_tensor *x)
{
    clr_target *targets = CLR_HOST_SCRATCH(x->engine, clr_target, x->rows);
    for (int row = 0; row < x->rows; row++)
        targets[row] = target_of(row, x->cols);
    return clr_softmax_losses(x, clr_stage(x->engine, targets, (size_t)x->rows * sizeof *targets));
}

/* Repeats some rows and leaves others out. */
static int taken_row(int row, int rows)
{
    return row * row % rows;
}

static clr_tensor *take_rows(clr_tensor *x)
{
    int *indices = CLR_HOST_SCRATCH(x->engine, int, 2 * x->rows);
    for (int row = 0; row < 2 * x->rows; row++)
        indices[row] = taken_row(row, x->rows);
    return clr_take_rows(x, indices, 2 * x->rows);
}

/* Of examples with two tokens each, laid out again in the input's shape. */
static double transposed_token(const clr_matrix *m, int row, int col)
{
    int at = row % 2 * m->cols + col;
    return CLR_AT(*m, row - row % 2 + at % 2, at / 2);
}

/* CASE(name, shapes, positive inputs, reach, the function of x, the reference for element [r, c]).
 * Shapes give the inputs and then the result, with r and c for the size being tried, d for 2r, t for 3r, p
 * for c + 1, h and w for the larger half of r and c, and k for 3. */
#define ALL CLR_REACHES_ALL
#define ROW CLR_REACHES_ROW
#define ONE CLR_REACHES_ELEMENT
#define CASES(CASE)                                                                                      \
    CASE(relu, "rc rc", false, ONE, clr_relu(x[0]), fmax(X, 0))                                          \
    CASE(gelu, "rc rc", false, ONE, clr_gelu(x[0]), erfc(-X / sqrt(2)) / 2 * X)                          \
    CASE(leaky_relu, "rc rc", false, ONE, clr_leaky_relu(x[0]), fmax(X, X / 100))                        \
    CASE(elu, "rc rc", false, ONE, clr_elu(x[0]), fmax(X, 0) + exp(fmin(X, 0)) - 1)                      \
    CASE(silu, "rc rc", false, ONE, clr_silu(x[0]), X / (1 + exp(-X)))                                   \
    CASE(sigmoid, "rc rc", false, ONE, clr_sigmoid(x[0]), 1 / (1 + exp(-X)))                             \
    CASE(tanh, "rc rc", false, ONE, clr_tanh(x[0]), tanh(X))                                             \
    CASE(exp, "rc rc", false, ONE, clr_exp(x[0]), exp(X))                                                \
    CASE(log, "rc rc", true, ONE, clr_log(x[0]), log(X))                                                 \
    CASE(sqrt, "rc rc", true, ONE, clr_sqrt(x[0]), sqrt(X))                                              \
    CASE(square, "rc rc", false, ONE, clr_square(x[0]), square(X))                                       \
    CASE(abs, "rc rc", false, ONE, clr_abs(x[0]), fabs(X))                                               \
    CASE(scale, "rc rc", false, ONE, clr_scale(x[0], -1.5), -1.5 * X)                                    \
    CASE(one_minus, "rc rc", false, ONE, clr_one_minus(x[0]), 1 - X)                                     \
    CASE(shift, "rc rc", false, ONE, clr_shift(x[0], 3), X + 3)                                          \
    CASE(at_most, "rc rc", false, ONE, clr_at_most(x[0], 0.125), fmin(X, 0.125))                         \
    CASE(at_least, "rc rc", false, ONE, clr_at_least(x[0], 0.125), fmax(X, 0.125))                       \
    CASE(above, "rc rc", false, ONE, clr_above(x[0], 0.125), (X) > 0.125)                                \
    CASE(add, "rc 1c rc", false, ONE, clr_add(x[0], x[1]), X + Y)                                        \
    CASE(sub, "r1 1c rc", false, ROW, clr_sub(x[0], x[1]), X - Y)                                        \
    CASE(mul, "rc rc rc", false, ONE, clr_mul(x[0], x[1]), (X) * (Y))                                    \
    CASE(mul_by_scalar, "rc 11 rc", false, ONE, clr_mul(x[0], x[1]), (X) * (Y))                          \
    CASE(div, "rc r1 rc", false, ONE, clr_div(x[0], x[1]), X / Y)                                        \
    CASE(sigmoid_cross_entropy, "rc rc rc", false, ONE, clr_sigmoid_cross_entropy(x[0], x[1]),           \
         (Y)*log(1 + exp(-X)) + (1 - Y) * log(1 + exp(X)))                                               \
    CASE(sum, "rc 11", true, ALL, clr_sum(x[0]), total(in, false, false))                                \
    CASE(mean, "rc 11", false, ALL, clr_mean(x[0]), total(in, false, false) / in->rows / in->cols)       \
    CASE(dot, "rc rc 11", true, ALL, clr_dot(x[0], x[1]), total(in, true, false))                        \
    CASE(mse, "rc rc 11", false, ALL, clr_mse(x[0], x[1]), total(in, false, true) / in->rows / in->cols) \
    CASE(row_sums, "rc r1", true, ROW, clr_row_sums(x[0]), row_sum(in, r, NULL))                         \
    CASE(mean_row, "rc 1c", false, ALL, clr_mean_row(x[0]), column_mean(in, c))                          \
    CASE(unit_rows, "rc rc", false, ROW, clr_unit_rows(x[0]), X / sqrt(row_sum(in, r, square)))          \
    CASE(log_softmax, "rc rc", false, ROW, clr_log_softmax(x[0]), X - log(row_sum(in, r, exp)))          \
    CASE(softmax, "rc rc", false, ROW, clr_softmax(x[0]), exp(X) / row_sum(in, r, exp))                  \
    CASE(normalize_rows, "rc 1c 1c rc", false, ROW, clr_normalize_rows(x[0], x[1], x[2], 0.125),         \
         standardised(in, r, c) * Y + in[2].values[c])                                                   \
    CASE(normalize_rows_plainly, "rc rc", false, ROW, clr_normalize_rows(x[0], NULL, NULL, 0.125),       \
         standardised(in, r, c))                                                                         \
    CASE(cross_entropy, "rc r1", false, ROW, softmax_losses(x[0]), cross_entropy(in, r))                 \
    CASE(distillation, "rc rc 11", false, ALL, clr_distillation(x[0], x[1], 2), divergence(in))          \
    CASE(matmul, "rc ck rk", true, ROW, clr_matmul(x[0], x[1]), product(in, r, c))                       \
    CASE(linear, "rk kc 1c rc", false, ROW, clr_linear(x[0], x[1], x[2], false),                         \
         product(in, r, c) + in[2].values[c])                                                            \
    CASE(linear_relu, "r1 1c rc", false, ROW, clr_linear(x[0], x[1], NULL, true),                        \
         fmax(product(in, r, c), 0))                                                                     \
    CASE(cosines, "rk kc rc", false, ROW, clr_cosines(x[0], x[1]), cosine(in, r, c))                     \
    CASE(transpose, "rc cr", false, ALL, clr_transpose(x[0]), CLR_AT(*in, c, r))                         \
    CASE(slice_rows, "rc hc", false, ALL, clr_slice_rows(x[0], x[0]->rows / 2, (x[0]->rows + 1) / 2),    \
         CLR_AT(*in, in->rows / 2 + r, c))                                                               \
    CASE(slice_cols, "rc rw", false, ROW, clr_slice_cols(x[0], x[0]->cols / 2, (x[0]->cols + 1) / 2),    \
         CLR_AT(*in, r, in->cols / 2 + c))                                                               \
    CASE(take_rows, "rc dc", false, ALL, take_rows(x[0]), CLR_AT(*in, taken_row(r, in->rows), c))        \
    CASE(reshape, "rc cr", false, ALL, clr_reshape(x[0], x[0]->cols, x[0]->rows),                        \
         in->values[r * in->rows + c])                                                                   \
    CASE(repeat_rows, "rc dc", false, ALL, clr_repeat_rows(x[0], 2), CLR_AT(*in, r % in->rows, c))       \
    CASE(concat_cols, "r1 rc rp", false, ROW, clr_concat_cols(x, 2), c ? CLR_AT(in[1], r, c - 1) : X)    \
    CASE(join_tokens, "rc dc tc", false, ALL, clr_join_tokens(x[0], x[1], x[0]->rows),                   \
         r % 3 ? CLR_AT(in[1], r / 3 * 2 + r % 3 - 1, c) : CLR_AT(*in, r / 3, c))                        \
    CASE(slice_tokens, "tc dc", false, ALL, clr_slice_tokens(x[0], x[0]->rows / 3, 1, 2),                \
         CLR_AT(*in, r / 2 * 3 + 1 + r % 2, c))                                                          \
    CASE(mean_token, "dc rc", false, ALL, clr_mean_token(x[0], x[0]->rows / 2),                          \
         (CLR_AT(*in, 2 * r, c) + CLR_AT(*in, 2 * r + 1, c)) / 2)                                        \
    CASE(transpose_tokens, "dc dc", false, ALL,                                                          \
         clr_reshape(clr_transpose_tokens(x[0], x[0]->rows / 2), x[0]->rows, x[0]->cols),                \
         transposed_token(in, r, c))                                                                     \
    CASE(spread, "rc dc", false, ALL, clr_spread(x[0], clr_full(x[0], 2 * x[0]->rows, x[0]->cols, 0)),   \
         CLR_AT(*in, r / 2, c))                                                                          \
    CASE(concat_rows, "rc rc dc", false, ALL, clr_concat_rows(x, 2),                                     \
         CLR_AT(in[r / in->rows], r % in->rows, c))

#define DEFINE(name, shapes, positive, reach, function, reference)     \
    static clr_tensor *name##_function(clr_tensor *const *x)           \
    {                                                                  \
        return function;                                               \
    }                                                                  \
    static double name##_reference(const clr_matrix *in, int r, int c) \
    {                                                                  \
        (void)r, (void)c;                                              \
        return reference;                                              \
    }
CASES(DEFINE)

typedef struct {
    const char *name, *shapes;
    bool positive;
    clr_reach reach; /* of the first input */
    clr_tensor *(*function)(clr_tensor *const *x);
    double (*reference)(const clr_matrix *in, int r, int c);
} function_case;

#define LIST(name, shapes, positive, reach, function, reference) \
    {#name, shapes, positive, reach, name##_function, name##_reference},
static const function_case cases[] = {CASES(LIST)};

typedef struct {
    clr_op_suite *suite;
    const function_case *function;
    clr_matrix in[MOST_INPUTS];
    int inputs, out_rows, out_cols;
    int varied; /* the input whose gradient is wanted */
    char what[128];
} instance;

static int dimension(char code, int r, int c)
{
    const int sizes[] = {r, c, 2 * r, (r + 1) / 2, (c + 1) / 2, 3 * r, c + 1, 3, 1};
    return sizes[strcspn("rcdhwtpk1", (const char[]){code, '\0'})];
}

static clr_matrix reference_of(const instance *n)
{
    clr_matrix y = clr_zero_matrix(n->suite, n->out_rows, n->out_cols);
    for (int r = 0; r < y.rows; r++)
        for (int c = 0; c < y.cols; c++)
            CLR_AT(y, r, c) = n->function->reference(n->in, r, c);
    return y;
}

static clr_tensor *apply(clr_tensor *varied, void *argument)
{
    const instance *n = argument;
    clr_tensor *x[MOST_INPUTS];
    for (int i = 0; i < MOST_INPUTS; i++)
        x[i] = i == n->varied ? varied : n->in[i].tensor;
    return n->function->function(x);
}

static clr_matrix reference_gradient(const instance *n, clr_matrix weighting)
{
    const double step = 1e-5;
    clr_matrix x = n->in[n->varied], gradient = clr_zero_matrix(n->suite, x.rows, x.cols);
    for (int i = 0; i < x.rows * x.cols; i++) {
        double original = x.values[i];
        for (int sign = -1; sign <= 1; sign += 2) {
            x.values[i] = original + sign * step;
            clr_matrix y = reference_of(n);
            for (int j = 0; j < y.rows * y.cols; j++)
                gradient.values[i] += sign * y.values[j] * weighting.values[j] / (2 * step);
        }
        x.values[i] = original;
    }
    return gradient;
}

/* The function is applied twice, so its rule both writes a gradient and adds to one. */
static void check_gradient(instance *n)
{
    clr_op_suite *suite = n->suite;
    clr_matrix weighting = clr_draw_matrix(suite, n->out_rows, n->out_cols, false);
    clr_tensor *x = clr_tracked(n->in[n->varied].tensor);
    clr_tensor *first = clr_scale(apply(x, n), 0.25), *second = clr_scale(apply(x, n), 0.75);
    char what[256];
    snprintf(what, sizeof what, "%s, gradient of input %d", n->what, n->varied + 1);
    clr_expect_close(suite, what, clr_gradient(clr_dot(clr_add(first, second), weighting.tensor), x),
                     reference_gradient(n, weighting), 1e-4);
    clr_expect_gradient(suite, what, x,
                        (clr_gradient_check){
                            .function = apply, .argument = n, .reach = n->varied ? ALL : n->function->reach});
}

static void run(clr_op_suite *suite, int variant)
{
    enum { SIZES_WITH_GRADIENTS = 4 };
    static const int sizes[][2] = {{1, 1}, {1, 19}, {17, 1}, {5, 7}, {67, 131}, {1031, 65}, {3, 1103}};
    for (int s = 0; s < CLR_COUNT(sizes); s++) {
        clr_mark mark = clr_mark_scratch(suite->engine);
        int r = sizes[s][0], c = sizes[s][1];
        instance n = {.suite = suite, .function = &cases[variant]};
        snprintf(n.what, sizeof n.what, "%s (%s) with r = %d, c = %d", n.function->name, n.function->shapes,
                 r, c);
        const char *shape = n.function->shapes;
        for (; shape[2]; shape += 3)
            n.in[n.inputs++] = clr_draw_matrix(suite, dimension(shape[0], r, c), dimension(shape[1], r, c),
                                               n.function->positive);
        n.out_rows = dimension(shape[0], r, c);
        n.out_cols = dimension(shape[1], r, c);
        clr_expect_close(suite, n.what, apply(n.in[0].tensor, &n), reference_of(&n), 1e-5);
        for (; s < SIZES_WITH_GRADIENTS && n.varied < n.inputs; n.varied++)
            check_gradient(&n);
        clr_rewind(suite->engine, mark);
    }
}

clr_op_case clr_function_case_at(int index)
{
    return index < CLR_COUNT(cases) ? (clr_op_case){cases[index].name, run, index} : (clr_op_case){0};
}
