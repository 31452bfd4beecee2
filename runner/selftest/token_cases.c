/* Attention, GELU and the choice of each row's largest values, beside plain references in double precision.
 */
#include "base/random.h"
#include "selftest/suite.h"

#include <stdio.h>

enum { QUERIES, KEYS, VALUES, KEY_PREFIXES, VALUE_PREFIXES, INPUTS };

typedef struct {
    int examples, heads, width, queries, keys, prefixes;
    double boost; /* of the queries, which makes the softmax sharp */
} attention_shape;

typedef struct {
    attention_shape shape;
    clr_matrix inputs[INPUTS], gradients[INPUTS];
    clr_matrix y, weighting; /* the second is y's gradient */
    int varied;
} attention_case;

/* A head's part of one of an example's keys or values, which count from the prefixes on. */
static double *part_of(attention_shape s, const clr_matrix *matrices, int input, int example, int token,
                       int head)
{
    return token < s.prefixes
               ? &CLR_AT(matrices[input + KEY_PREFIXES - KEYS], example * s.prefixes + token, head * s.width)
               : &CLR_AT(matrices[input], example * s.keys + token - s.prefixes, head * s.width);
}

static double dot(const double *x, const double *y, int count)
{
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += x[i] * y[i];
    return sum;
}

static void add_times(double *sum, double factor, const double *x, int count)
{
    for (int i = 0; i < count; i++)
        sum[i] += factor * x[i];
}

static void attend_plainly(attention_case *c, int row, int head, double *shares)
{
    attention_shape s = c->shape;
    int example = row / s.queries, others = s.prefixes + s.keys, width = s.width;
    const double *query = &CLR_AT(c->inputs[QUERIES], row, head * width),
                 *gradient = &CLR_AT(c->weighting, row, head * width);
    double *y = &CLR_AT(c->y, row, head * width), total = 0;
    for (int t = 0; t < others; t++)
        total += shares[t] =
            exp(dot(query, part_of(s, c->inputs, KEYS, example, t, head), width) / sqrt(width));
    for (int t = 0; t < others; t++)
        add_times(y, shares[t] /= total, part_of(s, c->inputs, VALUES, example, t, head), width);
    for (int t = 0; t < others; t++) {
        double gain = dot(gradient, part_of(s, c->inputs, VALUES, example, t, head), width) -
                      dot(gradient, y, width),
               slope = shares[t] * gain / sqrt(width);
        add_times(&CLR_AT(c->gradients[QUERIES], row, head * width), slope,
                  part_of(s, c->inputs, KEYS, example, t, head), width);
        add_times(part_of(s, c->gradients, KEYS, example, t, head), slope, query, width);
        add_times(part_of(s, c->gradients, VALUES, example, t, head), shares[t], gradient, width);
    }
}

static clr_tensor *attend(attention_shape s, clr_tensor *const *x)
{
    return clr_attention(x[QUERIES], x[KEYS], x[VALUES],
                         (clr_attention_options){s.examples, s.heads, x[KEY_PREFIXES], x[VALUE_PREFIXES]});
}

static clr_tensor *attend_with(clr_tensor *varied, void *argument)
{
    const attention_case *c = argument;
    clr_tensor *x[INPUTS];
    for (int i = 0; i < INPUTS; i++)
        x[i] = i == c->varied ? varied : c->inputs[i].tensor;
    return attend(c->shape, x);
}

/* It is applied twice, so its rule both writes each gradient and adds to it. */
static void check_attention(clr_op_suite *suite, attention_shape s, bool by_differences)
{
    attention_case c = {.shape = s};
    const int tokens[INPUTS] = {s.queries, s.keys, s.keys, s.prefixes, s.prefixes};
    int cols = s.heads * s.width, inputs = s.prefixes ? INPUTS : KEY_PREFIXES;
    clr_tensor *x[INPUTS] = {0};
    for (int i = 0; i < inputs; i++) {
        c.inputs[i] = clr_draw_matrix(suite, s.examples * tokens[i], cols, false);
        for (int j = 0; i == QUERIES && j < c.inputs[i].rows * cols; j++)
            c.inputs[i].values[j] *= s.boost;
        clr_place_matrix(suite, &c.inputs[i]);
        c.gradients[i] = clr_zero_matrix(suite, c.inputs[i].rows, cols);
        x[i] = clr_tracked(c.inputs[i].tensor);
    }
    c.y = clr_zero_matrix(suite, s.examples * s.queries, cols);
    c.weighting = clr_draw_matrix(suite, c.y.rows, cols, false);
    double *shares = clr_zero_matrix(suite, 1, s.prefixes + s.keys).values;
    for (int i = 0; i < c.y.rows * s.heads; i++)
        attend_plainly(&c, i / s.heads, i % s.heads, shares);

    char what[200];
    int length =
        snprintf(what, sizeof what, "attention of %d examples, %d heads of %d, %d queries, %d + %d keys",
                 s.examples, s.heads, s.width, s.queries, s.prefixes, s.keys);
    clr_tensor *first = attend(s, x);
    clr_expect_close(suite, what, first, c.y, 1e-5 * s.boost);
    clr_backward(clr_dot(clr_add(clr_scale(first, 0.25), clr_scale(attend(s, x), 0.75)), c.weighting.tensor),
                 NULL);
    for (int i = 0; i < inputs; i++) {
        snprintf(what + length, sizeof what - (size_t)length, ", gradient of input %d", i + 1);
        clr_expect_close(suite, what, clr_found_gradient(x[i]), c.gradients[i], 1e-4 * s.boost);
    }
    for (; by_differences && c.varied < inputs; c.varied++)
        clr_expect_gradient(suite, "attention's gradient", x[c.varied],
                            (clr_gradient_check){.function = attend_with, .argument = &c});
}

static void attention(clr_op_suite *suite, int variant)
{
    (void)variant;
    static const attention_shape shapes[] = {
        {2, 2, 2, 2, 3, 2, 1},  {1, 1, 1, 1, 1, 0, 1},    {1, 1, 5, 37, 37, 0, 1},  {2, 3, 19, 21, 21, 5, 1},
        {3, 2, 8, 1, 16, 0, 1}, {1, 2, 4, 18, 23, 0, 32}, {1, 2, 48, 139, 11, 0, 1}};
    for (int i = 0; i < CLR_COUNT(shapes); i++)
        check_attention(suite, shapes[i], i == 0);
}

/* Far closer, and over a wider range, than the case among the functions. */
static void exact_gelu(clr_op_suite *suite, int variant)
{
    (void)variant;
    enum { POINTS = 4099 };
    clr_matrix x = clr_zero_matrix(suite, 1, POINTS), y = clr_zero_matrix(suite, 1, POINTS),
               slopes = clr_zero_matrix(suite, 1, POINTS);
    for (int i = 0; i < POINTS; i++)
        x.values[i] = i < 2 ? (i - 0.5) * 1e30 : (i - 2048) / 256.0;
    clr_place_matrix(suite, &x);
    for (int i = 0; i < POINTS; i++) {
        double at = x.values[i], below = erfc(-at / sqrt(2)) / 2;
        y.values[i] = at * below;
        slopes.values[i] = below + at * exp(-at * at / 2) / sqrt(2 * M_PI);
    }
    clr_tensor *tracked = clr_tracked(x.tensor), *found = clr_gelu(tracked);
    clr_expect_close(suite, "gelu", found, y, 5e-7);
    clr_expect_close(suite, "gelu's slope", clr_gradient(clr_sum(found), tracked), slopes, 5e-7);
}

/* How many of a row's values come before the one at `col`. */
static int rank_of(clr_matrix x, int row, int col)
{
    int rank = 0;
    double own = fmax(CLR_AT(x, row, col), -INFINITY);
    for (int c = 0; c < x.cols; c++) {
        double other = fmax(CLR_AT(x, row, c), -INFINITY);
        rank += other > own || (other == own && c < col);
    }
    return rank;
}

static void top_k(clr_op_suite *suite, int variant)
{
    (void)variant;
    enum { ROWS = 23, COLS = 19, WIDTH = 5 };
    static const double drawn[] = {NAN, -INFINITY, -1, 0,
                                   1,   2,         3,  INFINITY}; /* few, so that there are ties */
    for (int k = 1; k <= COLS; k += 3) {
        clr_matrix x = clr_zero_matrix(suite, ROWS, COLS), mask = clr_zero_matrix(suite, ROWS, COLS);
        for (int i = 0; i < ROWS * COLS; i++)
            x.values[i] = drawn[clr_random_below(&suite->random, CLR_COUNT(drawn))];
        clr_place_matrix(suite, &x);
        clr_matrix pool = clr_draw_matrix(suite, COLS, WIDTH, false),
                   taken = clr_zero_matrix(suite, ROWS * k, WIDTH);
        clr_matrix weighting = clr_draw_matrix(suite, ROWS * k, WIDTH, false),
                   gradient = clr_zero_matrix(suite, COLS, WIDTH);
        for (int i = 0; i < ROWS * COLS; i++) {
            int row = i / COLS, col = i % COLS, rank = rank_of(x, row, col);
            mask.values[i] = rank < k;
            if (rank >= k)
                continue;
            add_times(&CLR_AT(taken, row * k + rank, 0), 1, &CLR_AT(pool, col, 0), WIDTH);
            add_times(&CLR_AT(gradient, col, 0), 1, &CLR_AT(weighting, row * k + rank, 0), WIDTH);
        }
        clr_expect_close(suite, "top_mask", clr_top_mask(x.tensor, k), mask, 0);
        clr_tensor *tracked = clr_tracked(pool.tensor), *y = clr_take_top_rows(tracked, x.tensor, k);
        clr_expect_close(suite, "take_top_rows", y, taken, 0);
        clr_expect_close(suite, "take_top_rows's gradient",
                         clr_gradient(clr_dot(y, weighting.tensor), tracked), gradient, 1e-5);
    }
}

const clr_op_case clr_token_cases[] = {
    {"attention", attention, 0}, {"exact_gelu", exact_gelu, 0}, {"top_k", top_k, 0}, {0}};
