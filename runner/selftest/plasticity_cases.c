/* The fused ops that the plasticity strategies use. */
#include "selftest/suite.h"

static void update_mean(clr_op_suite *suite, int count)
{
    clr_matrix mean = clr_draw_matrix(suite, 1, count, false), largest = clr_zero_matrix(suite, 1, 1);
    clr_matrix x = clr_draw_matrix(suite, 1, count, false), y = clr_draw_matrix(suite, 1, count, false);
    clr_update_mean(mean.tensor, 0.75, x.tensor);
    const clr_tensor *found = clr_update_mean_product(mean.tensor, 0.875, -2, x.tensor, y.tensor);
    for (int i = 0; i < count; i++) {
        mean.values[i] =
            0.875 * (0.75 * mean.values[i] + 0.25 * x.values[i]) - 0.25 * x.values[i] * y.values[i];
        *largest.values = i ? fmax(*largest.values, mean.values[i]) : mean.values[i];
    }
    clr_expect_close(suite, "the running mean", mean.tensor, mean, 1e-5);
    clr_expect_close(suite, "the largest mean", found, largest, 1e-5);
}

enum { UNEVEN, EVEN, CUT };

static void pull(clr_op_suite *suite, int kind)
{
    const bool is_even = kind == EVEN;
    const double ceiling = kind == CUT ? 0.75 : INFINITY;
    enum { FIRST = 9001, STATISTICS = 6, COUNT = FIRST + STATISTICS + 21 };
    clr_slice slices[] = {
        {.offset = 0}, {.offset = FIRST, .role = CLR_ROLE_MEAN}, {.offset = FIRST + STATISTICS}};
    clr_matrix w = clr_draw_matrix(suite, 1, COUNT, false), anchor = clr_draw_matrix(suite, 1, COUNT, false);
    clr_matrix g = clr_draw_matrix(suite, 1, COUNT, false), sum = clr_zero_matrix(suite, 1, 1);
    clr_matrix importance = clr_draw_matrix(suite, 1, is_even ? 1 : COUNT, true);
    const clr_layout layout = {slices, CLR_COUNT(slices), .size = COUNT};
    w.tensor->flat.layout = &layout;
    clr_matrix curvature = clr_draw_matrix(suite, 1, COUNT, false);
    const clr_tensor *found = clr_pull(w.tensor, importance.tensor, anchor.tensor, 0.5, g.tensor, ceiling,
                                       kind == CUT ? curvature.tensor : NULL);
    for (int i = 0; i < COUNT; i++) {
        if (i >= FIRST && i < FIRST + STATISTICS)
            continue;
        double shift = w.values[i] - anchor.values[i],
               cut = fmin(importance.values[is_even ? 0 : i], ceiling);
        g.values[i] += 0.5 * cut * shift;
        *sum.values += cut * shift * shift;
        curvature.values[i] = kind == CUT ? 0.5 * cut : curvature.values[i];
    }
    clr_expect_close(suite, "the curvature", curvature.tensor, curvature, 1e-6);
    clr_expect_close(suite, "pull", g.tensor, g, 1e-5);
    clr_expect_close(suite, "the penalty", found, sum, 1e-5);
}

/* The weight has a spare column, and every third unit is silent. */
static void outflow(clr_op_suite *suite, int groups)
{
    enum { UNITS = 150, TAPS = 2, COLS = 39 };
    int group = UNITS / groups, width = groups * COLS + 1;
    clr_matrix w = clr_draw_matrix(suite, TAPS * group, width, false),
               activity = clr_draw_matrix(suite, 1, UNITS, false);
    clr_matrix out = clr_draw_matrix(suite, 1, UNITS, false);
    for (int unit = 0; unit < UNITS; unit++) {
        activity.values[unit] *= unit % 3 > 0;
        out.values[unit] *= groups > 1;
        for (int i = 0; i < TAPS * COLS; i++)
            out.values[unit] += fabs(activity.values[unit] * CLR_AT(w, i / COLS * group + unit % group,
                                                                    unit / group * COLS + i % COLS)) /
                                4;
    }
    clr_place_matrix(suite, &activity);
    CLR_LAUNCH(suite->engine, outflow, {1, UNITS, TAPS * COLS}, TAPS, group, COLS, width, 0.25F,
               activity.tensor->data, w.tensor->data, groups > 1, out.tensor->data);
    clr_expect_close(suite, "outflow", out.tensor, out, 1e-5);
}

static double noise_at(uint64_t key, uint64_t index, int row, int col, bool is_uniform)
{
    int block = col / 128 * 16 + col % 16;
    uint32_t word = clr_philox(key, index, (uint64_t)row << 32 | (uint64_t)block).v[col % 128 / 32];
    bool is_second = col % 32 >= 16;
    double low = ldexp((word & 0xFFFF) + 0.5, -16), high = ldexp((word >> 16) + 0.5, -16);
    if (is_uniform)
        return 2 * (is_second ? high : low) - 1;
    double angle = M_PI * (2 * fmod(high, 0.5) - 0.5);
    return sqrt(-2 * log(low)) * (is_second ? copysign(cos(angle), 0.5 - high) : sin(angle));
}

/* Normal noise goes through gates, of which the first two are far out. The last column is to be left alone.
 */
static void perturb(clr_op_suite *suite, int is_uniform)
{
    enum { ROWS = 9, COLS = 1051 };
    const uint64_t key = 0x123456789ABCDEF0, index = 0x500000007;
    clr_matrix x = clr_draw_matrix(suite, ROWS, COLS + 1, false),
               gates = clr_draw_matrix(suite, ROWS, COLS + 1, false);
    gates.values[0] = -(gates.values[1] = 1e30);
    clr_place_matrix(suite, &gates);
    clr_perturb(suite->engine, ROWS,
                (clr_perturb_args){.cols = COLS,
                                   .width = COLS + 1,
                                   .key = key,
                                   .index = clr_stage(suite->engine, &index, sizeof index),
                                   .is_uniform = is_uniform,
                                   .spread = 0.5F,
                                   .shrink = 0.125F,
                                   .centre = 1,
                                   .gates = is_uniform ? NULL : gates.tensor->data,
                                   .gate_scale = clr_full(x.tensor, 1, 1, 3)->data,
                                   .x = x.tensor->data});
    for (int row = 0; row < ROWS; row++) {
        for (int col = 0; col < COLS; col++) {
            double value =
                1 + 0.875 * (CLR_AT(x, row, col) - 1) + 0.5 * noise_at(key, index, row, col, is_uniform);
            CLR_AT(x, row, col) = is_uniform ? value : value / (1 + exp(3 * CLR_AT(gates, row, col)));
        }
    }
    clr_expect_close(suite, "perturb", x.tensor, x, 5e-5);
}

const clr_op_case clr_plasticity_cases[] = {{"running mean of a few", update_mean, 5},
                                            {"running mean", update_mean, 9001},
                                            {"pull", pull, UNEVEN},
                                            {"pull evenly", pull, EVEN},
                                            {"pull below a ceiling", pull, CUT},
                                            {"outflow", outflow, 1},
                                            {"outflow in groups", outflow, 3},
                                            {"normal perturbation", perturb, false},
                                            {"uniform perturbation", perturb, true},
                                            {0}};
