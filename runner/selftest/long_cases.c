/* Rows so long that a GPU shares each among many warps, or sorts it in several passes. */
#include "base/random.h"
#include "selftest/suite.h"

enum { ROWS = 3 };

static double sum_of_row(clr_matrix x, int row)
{
    double sum = 0;
    for (int c = 0; c < x.cols; c++)
        sum += CLR_AT(x, row, c);
    return sum;
}

static void softmax(clr_op_suite *suite, int cols)
{
    clr_matrix x = clr_draw_matrix(suite, ROWS, cols, false),
               weighting = clr_draw_matrix(suite, ROWS, cols, false);
    clr_matrix y = clr_zero_matrix(suite, ROWS, cols), gradient = clr_zero_matrix(suite, ROWS, cols);
    clr_matrix slopes = clr_zero_matrix(suite, ROWS, cols), losses = clr_zero_matrix(suite, ROWS, 1);
    clr_target targets[ROWS];
    for (int r = 0; r < ROWS; r++) {
        targets[r] = (clr_target){cols / (r + 2), cols - r * cols / 3};
        double total = 0, of_classes = 0, weight = sum_of_row(weighting, r);
        for (int c = 0; c < cols; c++) {
            total += exp(CLR_AT(x, r, c));
            of_classes += c < targets[r].classes ? exp(CLR_AT(x, r, c)) : 0;
        }
        losses.values[r] = log(of_classes) - CLR_AT(x, r, targets[r].label);
        for (int c = 0; c < cols; c++) {
            double power = exp(CLR_AT(x, r, c));
            CLR_AT(y, r, c) = log(power / total);
            CLR_AT(gradient, r, c) = CLR_AT(weighting, r, c) - power / total * weight;
            CLR_AT(slopes, r, c) = weighting.values[r] * ((c < targets[r].classes ? power / of_classes : 0) -
                                                          (c == targets[r].label));
        }
    }
    clr_tensor *tracked = clr_tracked(x.tensor), *found = clr_log_softmax(tracked);
    clr_expect_close(suite, "log_softmax", found, y, 1e-5);
    clr_expect_close(suite, "log_softmax's gradient", clr_gradient(clr_dot(found, weighting.tensor), tracked),
                     gradient, 1e-5);
    const clr_target *staged = clr_stage(suite->engine, targets, sizeof targets);
    clr_tensor *out = clr_scratch_tensor(suite->engine, ROWS, 1);
    CLR_LAUNCH(suite->engine, cross_entropy, {ROWS, 1, cols}, x.tensor->data, staged, out->data);
    clr_expect_close(suite, "cross_entropy", out, losses, 1e-5);
    CLR_LAUNCH(suite->engine, cross_entropy_backward, {ROWS, 1, cols}, x.tensor->data, staged,
               weighting.tensor->data, false, found->data);
    clr_expect_close(suite, "cross_entropy's gradient", found, slopes, 1e-6);
}

static void row_norm(clr_op_suite *suite, int cols)
{
    clr_matrix x = clr_draw_matrix(suite, ROWS, cols, true),
               weighting = clr_draw_matrix(suite, ROWS, cols, true);
    clr_matrix y = clr_zero_matrix(suite, ROWS, cols), gradient = clr_zero_matrix(suite, ROWS, cols);
    for (int r = 0; r < ROWS; r++) {
        double mean = sum_of_row(x, r) / cols, by_mean = sum_of_row(weighting, r) / cols, variance = 0,
               along = 0;
        for (int c = 0; c < cols; c++)
            variance += pow(CLR_AT(x, r, c) - mean, 2) / cols;
        for (int c = 0; c < cols; c++) {
            CLR_AT(y, r, c) = (CLR_AT(x, r, c) - mean) / sqrt(variance);
            along += CLR_AT(y, r, c) * CLR_AT(weighting, r, c) / cols;
        }
        for (int c = 0; c < cols; c++)
            CLR_AT(gradient, r, c) =
                (CLR_AT(weighting, r, c) - by_mean - CLR_AT(y, r, c) * along) / sqrt(variance);
    }
    clr_tensor *tracked = clr_tracked(x.tensor), *found = clr_normalize_rows(tracked, NULL, NULL, 0);
    clr_expect_close(suite, "normalize_rows", found, y, 1e-5);
    clr_expect_close(suite, "normalize_rows's gradient",
                     clr_gradient(clr_dot(found, weighting.tensor), tracked), gradient, 1e-5);
}

/* Few values, so that there are ties. The first two are equal to a sort, and so are the zeros. */
static const double levels[] = {NAN, -INFINITY, -3, -1e-30, -0.0, 0, 1, 1.0000001, INFINITY};

/* Lists a row's positions level by level. */
static void order_plainly(clr_matrix x, int row, double *order)
{
    double last = NAN;
    for (int level = CLR_COUNT(levels) - 1; level > 0; level--) {
        double value = (float)levels[level];
        for (int c = 0; value != last && c < x.cols; c++)
            if (fmax(CLR_AT(x, row, c), -INFINITY) == value)
                *order++ = c;
        last = value;
    }
}

static void sorting(clr_op_suite *suite, int cols)
{
    clr_matrix x = clr_zero_matrix(suite, ROWS, cols), order = clr_zero_matrix(suite, ROWS, cols);
    clr_matrix positions = clr_zero_matrix(suite, cols, 1);
    for (int i = 0; i < ROWS * cols; i++) {
        x.values[i] = levels[clr_random_below(&suite->random, CLR_COUNT(levels))];
        positions.values[i / ROWS] = floor((double)i / ROWS);
    }
    clr_place_matrix(suite, &x);
    clr_place_matrix(suite, &positions);
    for (int r = 0; r < ROWS; r++)
        order_plainly(x, r, &CLR_AT(order, r, 0));
    const int picks[] = {CLR_FEW_PICKS, cols / 2};
    for (int p = 0; p < CLR_COUNT(picks); p++) {
        int k = picks[p];
        clr_matrix mask = clr_zero_matrix(suite, ROWS, cols), taken = clr_zero_matrix(suite, ROWS * k, 1);
        for (int i = 0; i < ROWS * k; i++) {
            taken.values[i] = CLR_AT(order, i / k, i % k);
            CLR_AT(mask, i / k, (int)taken.values[i]) = 1;
        }
        clr_expect_close(suite, "top_mask", clr_top_mask(x.tensor, k), mask, 0);
        clr_expect_close(suite, "take_top_rows", clr_take_top_rows(positions.tensor, x.tensor, k), taken, 0);
    }
    const int *found = clr_descending_order(clr_slice_rows(x.tensor, 0, 1));
    for (int c = 0; c < cols; c++)
        positions.values[c] = found[c];
    clr_place_matrix(suite, &positions);
    clr_expect_close(suite, "descending_order", positions.tensor, (clr_matrix){cols, 1, order.values, NULL},
                     0);
}

const clr_op_case clr_long_cases[] = {
    {"softmax of 2,100", softmax, 2100},   {"softmax of 16,501", softmax, 16501},
    {"row norm of 1,280", row_norm, 1280}, {"sorting 257", sorting, 257},
    {"sorting 1,333", sorting, 1333},      {0}};
