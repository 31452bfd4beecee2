/* Ops launched directly, each beside a plain reference in double precision. */
#include "base/random.h"
#include "selftest/suite.h"

#include <stdio.h>

#define STAGE(suite, array, count) clr_stage((suite)->engine, array, (size_t)(count) * sizeof *(array))

static int below(clr_op_suite *suite, int bound)
{
    return (int)clr_random_below(&suite->random, bound);
}

enum {
    TRANSPOSE_X = 1,
    TRANSPOSE_Y = 2,
    BIAS_AND_RELU = 4,
    ACCUMULATE = 8,
    GRADIENT = 16,
    SPARSE = 32,
    ZERO_BACKGROUND = 64
};

static void check_product(clr_op_suite *suite, clr_grid grid, int form)
{
    clr_mark mark = clr_mark_scratch(suite->engine);
    clr_matrix x = clr_draw_matrix(suite, 1, grid.rows * grid.depth, false);
    clr_matrix y = clr_draw_matrix(suite, 1, grid.depth * grid.cols, false);
    clr_matrix bias = clr_draw_matrix(suite, 1, grid.cols, false);
    clr_matrix out = clr_draw_matrix(suite, grid.rows, grid.cols, false);
    clr_sparsity sparsity = {form & ZERO_BACKGROUND ? 0 : -0.4375F, form & SPARSE ? 0.8F : 0};
    for (int i = 0; form & SPARSE && i < x.cols; i++)
        x.values[i] = below(suite, 5) ? sparsity.background : x.values[i];
    clr_place_matrix(suite, &x);
    clr_strided xs = {x.tensor->data, form & TRANSPOSE_X ? 1 : grid.depth,
                      form & TRANSPOSE_X ? grid.rows : 1};
    clr_strided ys = {y.tensor->data, form & TRANSPOSE_Y ? 1 : grid.cols,
                      form & TRANSPOSE_Y ? grid.depth : 1};
    CLR_LAUNCH(suite->engine, product, grid, .x = xs, .y = ys, .x_sparsity = sparsity,
               .bias = form & BIAS_AND_RELU ? bias.tensor->data : NULL, .accumulate = form & ACCUMULATE,
               .relu = form & BIAS_AND_RELU, .is_gradient = form & GRADIENT, .out = out.tensor->data);
    /* A large product is compared on a spread of its rows and on its last. */
    int spacing = 1 + (int)((double)grid.rows * grid.cols * grid.depth / 1e7), count = 0;
    int *rows = CLR_HOST_SCRATCH(suite->engine, int, grid.rows);
    for (int row = grid.rows - 1; row >= 0; row -= spacing)
        rows[count++] = row;
    clr_matrix expected = clr_zero_matrix(suite, count, grid.cols);
    for (int r = 0; r < count; r++) {
        for (int c = 0; c < grid.cols; c++) {
            double sum = form & ACCUMULATE ? CLR_AT(out, rows[r], c) : 0;
            for (int i = 0; i < grid.depth; i++)
                sum += x.values[rows[r] * xs.row_step + i * xs.col_step] *
                       y.values[i * ys.row_step + c * ys.col_step];
            CLR_AT(expected, r, c) = form & BIAS_AND_RELU ? fmax(sum + bias.values[c], 0) : sum;
        }
    }
    char what[128];
    snprintf(what, sizeof what, "product [%d, %d] x [%d, %d], form %d", grid.rows, grid.depth, grid.depth,
             grid.cols, form);
    clr_expect_close(suite, what, clr_take_rows(out.tensor, rows, count), expected, 1e-5 + 1e-6 * grid.depth);
    clr_rewind(suite->engine, mark);
}

static void products(clr_op_suite *suite, int sparse)
{
    static const clr_grid awkward[] = {{1, 1, 1},     {1, 37, 5},    {9, 1, 33},    {7, 10, 1},
                                       {20, 100, 67}, {13, 33, 257}, {65, 209, 70}, {201, 48, 9},
                                       {530, 35, 19}, {2, 39, 259}};
    for (int i = 0; i < CLR_COUNT(awkward); i++)
        for (int form = 0; form < GRADIENT; form++)
            check_product(suite, awkward[i], form | sparse);
    /* Every width of a panel's remainder. */
    for (int cols = 1; cols <= 240; cols += 3) {
        check_product(suite, (clr_grid){1 + below(suite, 40), cols, 1 + below(suite, 20)},
                      below(suite, SPARSE) | sparse);
        check_product(suite, (clr_grid){1 + below(suite, 3), cols, 1 + below(suite, 40)},
                      below(suite, SPARSE) | sparse);
    }
}

static void large_products(clr_op_suite *suite, int variant)
{
    (void)variant;
    check_product(suite, (clr_grid){163, 1091, 131}, TRANSPOSE_X | BIAS_AND_RELU);
    check_product(suite, (clr_grid){157, 275, 803}, TRANSPOSE_X | TRANSPOSE_Y | ACCUMULATE);
    check_product(suite, (clr_grid){391, 277, 830}, BIAS_AND_RELU);
    check_product(suite, (clr_grid){2051, 67, 259}, TRANSPOSE_Y | ACCUMULATE);
}

enum { BYTES = 1, UNIFORM = 2, GUARDED = 4, GATHER_FORMS = 6 };

static double guarded(double stored, clr_input_guard guard, double scale, int task)
{
    double value = (stored - guard.origin) * scale + guard.offset, size = fabs(value);
    if (size > CLR_PLAIN_DEVIATIONS)
        size = CLR_PLAIN_DEVIATIONS + log(1 + size - CLR_PLAIN_DEVIATIONS);
    return task < guard.first_task ? 0 : copysign(size, value);
}

static void check_gather(clr_op_suite *suite, int rows, int cols, int form)
{
    enum { EXAMPLES = 9, VIEWS = 2, TASK = 2 };
    clr_matrix stored = clr_draw_matrix(suite, EXAMPLES, cols, false);
    clr_matrix scaling = clr_draw_matrix(suite, 2, cols, false),
               expected = clr_zero_matrix(suite, rows, cols);
    uint8_t *bytes = CLR_HOST_SCRATCH(suite->engine, uint8_t, EXAMPLES * cols);
    for (int i = 0; form & BYTES && i < EXAMPLES * cols; i++)
        stored.values[i] = bytes[i] = (uint8_t)below(suite, 256);
    for (int i = 0; form & UNIFORM && i < 2 * cols; i++)
        scaling.values[i] = CLR_AT(scaling, i / cols, 0);
    clr_place_matrix(suite, &scaling);
    int32_t *maps = CLR_HOST_SCRATCH(suite->engine, int32_t, VIEWS * cols);
    for (int i = 0; i < VIEWS * cols; i++)
        maps[i] = below(suite, 8) ? below(suite, cols) : -1;
    clr_input_guard *guards = CLR_HOST_SCRATCH(suite->engine, clr_input_guard, cols);
    for (int f = 0; form & GUARDED && f < cols; f++)
        guards[f] =
            (clr_input_guard){(float)below(suite, 8), (float)CLR_AT(scaling, 1, f), below(suite, TASK + 2)};
    clr_gather_row *sources = CLR_HOST_SCRATCH(suite->engine, clr_gather_row, rows);
    for (int r = 0; r < rows; r++) {
        sources[r] = (clr_gather_row){below(suite, EXAMPLES), below(suite, VIEWS + 1) - 1};
        for (int c = 0; c < cols; c++) {
            int f = sources[r].view < 0 ? c : maps[sources[r].view * cols + c];
            CLR_AT(expected, r, c) =
                f < 0 ? CLR_AT(scaling, 1, c)
                : form & GUARDED
                    ? guarded(CLR_AT(stored, sources[r].example, f), guards[f], CLR_AT(scaling, 0, f), TASK)
                    : CLR_AT(stored, sources[r].example, f) * CLR_AT(scaling, 0, f) + CLR_AT(scaling, 1, f);
        }
    }
    clr_tensor *out = clr_scratch_tensor(suite->engine, rows, cols);
    CLR_LAUNCH(suite->engine, gather, {rows, cols, 0},
               .bytes = form & BYTES ? STAGE(suite, bytes, EXAMPLES * cols) : NULL,
               .floats = form & BYTES ? NULL : stored.tensor->data, .rows = STAGE(suite, sources, rows),
               .maps = STAGE(suite, maps, VIEWS * cols), .scale = scaling.tensor->data,
               .shift = scaling.tensor->data + cols,
               .guards = form & GUARDED ? STAGE(suite, guards, cols) : NULL, .task = TASK,
               .uniform = form & UNIFORM, .out = out->data);
    clr_expect_close(suite, form & BYTES ? "gather of bytes" : "gather of floats", out, expected, 1e-6);
}

static void gather(clr_op_suite *suite, int variant)
{
    (void)variant;
    for (int form = 0; form < GATHER_FORMS; form++) {
        check_gather(suite, 1, 5, form);
        check_gather(suite, 77, 787, form);
        check_gather(suite, 9, 20, form);
        check_gather(suite, 9, 788, form);
        check_gather(suite, 9, 1024, form);
        check_gather(suite, 3, 16385, form);
    }
}

static clr_tensor *dropout_of(clr_tensor *x, void *argument)
{
    (void)argument;
    clr_tensor *first = clr_dropout(x, 0.25);
    return clr_add(first, clr_dropout(x, 0.5));
}

static void dropout(clr_op_suite *suite, int variant)
{
    (void)variant;
    clr_matrix x = clr_draw_matrix(suite, 33, 131, false), expected = clr_zero_matrix(suite, 33, 131);
    clr_random words = clr_random_stream(suite->engine->seed, "dropout", 0);
    for (int i = 0; i < x.rows * x.cols; i++) {
        uint32_t word = clr_philox(words.key, 0, (uint64_t)i / 4).v[i % 4];
        double draw = word / 4294967296.0;
        expected.values[i] = draw < 0.25 ? 0 : x.values[i] / 0.75;
    }
    clr_expect_close(suite, "dropout", clr_dropout(x.tensor, 0.25), expected, 1e-6);
    clr_expect_gradient(suite, "dropout's gradient", x.tensor,
                        (clr_gradient_check){.function = dropout_of, .reach = CLR_REACHES_ELEMENT});
}

static void normal(clr_op_suite *suite, int variant)
{
    (void)variant;
    clr_matrix expected = clr_zero_matrix(suite, 33, 131);
    for (int i = 0; i < expected.rows * expected.cols; i++) {
        philox4x32_ctr_t words =
            clr_philox(clr_random_stream(suite->engine->seed, "normal", 0).key, 0, (uint64_t)i / 4);
        const uint32_t *pair = words.v + i % 4 / 2 * 2;
        double radius = sqrt(-2 * log(ldexp((pair[0] >> 8) + 1, -24))),
               angle = 2 * M_PI * ldexp(pair[1] >> 8, -24);
        expected.values[i] = radius * (i % 2 ? sin(angle) : cos(angle));
    }
    clr_expect_close(suite, "normal", clr_normal(&(clr_tensor){.engine = suite->engine}, 33, 131), expected,
                     1e-5);
}

static void move_rows(clr_op_suite *suite, int variant)
{
    (void)variant;
    const int32_t from[] = {4, 0, 4}, to[] = {2, 5, 1};
    clr_matrix x = clr_draw_matrix(suite, 5, 37, false), out = clr_draw_matrix(suite, 6, 37, false);
    CLR_LAUNCH(suite->engine, move_rows, {3, 37, 0}, .x = x.tensor->data, .from = STAGE(suite, from, 3),
               .to = STAGE(suite, to, 3), .out = out.tensor->data);
    for (int i = 0; i < 3 * 37; i++)
        CLR_AT(out, to[i / 37], i % 37) = CLR_AT(x, from[i / 37], i % 37);
    clr_expect_close(suite, "move_rows", out.tensor, out, 0);
}

enum { ADD_SCALED, SGD, MOMENTUM, NESTEROV, ADAM };

/* The sum of `depth` outer products, as its factors. */
static clr_factors draw_factors(clr_op_suite *suite, clr_grid grid, clr_matrix sum)
{
    clr_matrix x = clr_draw_matrix(suite, grid.depth, grid.rows, false),
               y = clr_draw_matrix(suite, grid.depth, grid.cols, false);
    for (int i = 0; i < grid.rows * grid.cols; i++) {
        sum.values[i] = 0;
        for (int term = 0; term < grid.depth; term++)
            sum.values[i] += CLR_AT(x, term, i / grid.cols) * CLR_AT(y, term, i % grid.cols);
    }
    return (clr_factors){.x = x.tensor->data, .y = y.tensor->data};
}

static void check_update(clr_op_suite *suite, int rule, clr_grid grid)
{
    const int count = grid.rows * grid.cols;
    const double rate = 0.125, decay = 0.0625, momentum = 0.75;
    const clr_adam_rates rates = {0.125F, 1.5F, 0.875F};
    clr_matrix w = clr_draw_matrix(suite, 1, count, false), g = clr_draw_matrix(suite, 1, count, false);
    clr_matrix m = clr_draw_matrix(suite, 1, count, false), v = clr_draw_matrix(suite, 1, count, true);
    const float *staged = STAGE(suite, &rates.step_size, 1);
    clr_update_gradient given = {.values = g.tensor->data};
    if (grid.depth > 0)
        given = (clr_update_gradient){.factors = draw_factors(suite, grid, g)};
    const double tolerance = 1e-6 * (1 + grid.depth);
    if (rule == ADD_SCALED)
        clr_add_scaled(w.tensor, clr_tensor_over(suite->engine, staged, 1, 1), g.tensor);
    else if (rule == SGD)
        CLR_LAUNCH(suite->engine, sgd, grid, staged, given, (float)decay, w.tensor->data);
    else if (rule == ADAM)
        CLR_LAUNCH(suite->engine, adam, grid, STAGE(suite, &rates, 1), given, 0.25F, 0.125F, 0.5F,
                   (float)decay, w.tensor->data, m.tensor->data, v.tensor->data);
    else
        CLR_LAUNCH(suite->engine, momentum, grid, staged, given, (float)decay, (float)momentum,
                   rule == NESTEROV, rule == NESTEROV ? (float)momentum : 1, w.tensor->data, m.tensor->data);
    for (int i = 0; i < count; i++) {
        double gradient = g.values[i] + decay * w.values[i], step = rule == SGD ? gradient : -g.values[i];
        if (rule == MOMENTUM || rule == NESTEROV) {
            m.values[i] = momentum * m.values[i] + gradient;
            step = rule == NESTEROV ? gradient + momentum * m.values[i] : m.values[i];
        } else if (rule == ADAM) {
            m.values[i] = 0.75 * m.values[i] + 0.25 * gradient;
            v.values[i] = 0.875 * v.values[i] + 0.125 * gradient * gradient;
            step = m.values[i] / (1.5 * sqrt(v.values[i]) + 0.5);
            w.values[i] *= 0.875;
        }
        w.values[i] -= rate * step;
    }
    clr_expect_close(suite, "the updated weights", w.tensor, w, tolerance);
    clr_expect_close(suite, "the velocity or mean", m.tensor, m, tolerance);
    clr_expect_close(suite, "the mean square", v.tensor, v, tolerance);
}

static void update(clr_op_suite *suite, int rule)
{
    check_update(suite, rule, (clr_grid){1, 250007, 0});
    if (rule == ADD_SCALED)
        return;
    check_update(suite, rule, (clr_grid){37, 141, 1});
    check_update(suite, rule, (clr_grid){70, 3, 5});
}

/* Whole numbers give ties, and the last row has nothing above -infinity. */
static void predictions(clr_op_suite *suite, int variant)
{
    (void)variant;
    enum { ROWS = 301, COLS = 7 };
    const uint8_t allowed[COLS] = {0, 1, 1, 0, 1, 1, 1};
    clr_matrix x = clr_zero_matrix(suite, ROWS, COLS), best = clr_zero_matrix(suite, ROWS, 1);
    clr_matrix correct = clr_zero_matrix(suite, 1, 1);
    clr_target targets[ROWS];
    for (int r = 0; r < ROWS; r++) {
        int winner = -1;
        for (int c = 0; c < COLS; c++) {
            CLR_AT(x, r, c) = r + 1 == ROWS ? (c % 2 ? NAN : -INFINITY) : (double)below(suite, 4);
            if (allowed[c] && r + 1 < ROWS && (winner < 0 || CLR_AT(x, r, c) > CLR_AT(x, r, winner)))
                winner = c;
        }
        targets[r] = (clr_target){below(suite, COLS), COLS};
        best.values[r] = winner;
        correct.values[0] += 2 * (winner == targets[r].label);
    }
    clr_place_matrix(suite, &x);
    int32_t *out = CLR_DEVICE_SCRATCH(suite->engine, int32_t, ROWS + 1);
    clr_upload(suite->engine, out + ROWS, &(int32_t){0}, sizeof(int32_t));
    CLR_LAUNCH(suite->engine, argmax, {ROWS, 1, COLS}, (ptrdiff_t)ROWS * COLS, x.tensor->data,
               STAGE(suite, allowed, COLS), out);
    clr_expect_integers(suite, "argmax", out, best);
    for (int twice = 0; twice < 2; twice++)
        CLR_LAUNCH(suite->engine, count_correct, {1, 1, ROWS}, out, STAGE(suite, targets, ROWS), out + ROWS);
    clr_expect_integers(suite, "count_correct", out + ROWS, correct);
}

static void credits(clr_op_suite *suite, int variant)
{
    (void)variant;
    enum { ROWS = 301, COLS = 5 };
    clr_matrix x = clr_zero_matrix(suite, ROWS, COLS), expected = clr_zero_matrix(suite, ROWS, 1);
    clr_target targets[ROWS];
    double sums[ROWS];
    for (int r = 0; r < ROWS; r++) {
        targets[r] = (clr_target){below(suite, COLS), below(suite, COLS + 1)};
        int winner = -1;
        for (int c = 0; c < COLS; c++) {
            CLR_AT(x, r, c) = below(suite, 4);
            if (c < targets[r].classes && (winner < 0 || CLR_AT(x, r, c) > CLR_AT(x, r, winner)))
                winner = c;
        }
        sums[r] = r;
        expected.values[r] = r + (winner == targets[r].label);
    }
    clr_place_matrix(suite, &x);
    double *out = CLR_DEVICE_SCRATCH(suite->engine, double, ROWS);
    clr_upload(suite->engine, out, sums, sizeof sums);
    CLR_LAUNCH(suite->engine, credit_winners, {ROWS, 1, COLS}, x.tensor->data, STAGE(suite, targets, ROWS),
               out);
    clr_download(suite->engine, sums, out, sizeof sums);
    float found[ROWS];
    for (int r = 0; r < ROWS; r++)
        found[r] = (float)sums[r];
    clr_expect_close(suite, "credit_winners", clr_from_host(x.tensor, ROWS, 1, found), expected, 0);
}

static void target_credits(clr_op_suite *suite, int variant)
{
    (void)variant;
    enum { ROWS = 301, COLS = 5 };
    static const float scales[COLS] = {1, 2, 0, 3, 1};
    for (int is_scaled = 0; is_scaled < 2; is_scaled++) {
        clr_matrix x = clr_zero_matrix(suite, ROWS, COLS), expected = clr_zero_matrix(suite, ROWS, 1);
        float targets[ROWS * COLS], found[ROWS];
        double sums[ROWS];
        for (int r = 0; r < ROWS; r++) {
            double squares = 0, known = 0, wrong = 0;
            for (int c = 0; c < COLS; c++) {
                int target = below(suite, 3);
                CLR_AT(x, r, c) = below(suite, 4) - 1;
                targets[r * COLS + c] = target < 2 ? (float)target : NAN;
                squares += target < 2 ? pow(CLR_AT(x, r, c) * scales[c] - target, 2) : 0;
                wrong += target < 2 && (CLR_AT(x, r, c) > 0) != target;
                known += target < 2;
            }
            sums[r] = r;
            expected.values[r] = r + (known == 0 ? 0 : is_scaled ? squares / known : wrong == 0);
        }
        clr_place_matrix(suite, &x);
        double *out = CLR_DEVICE_SCRATCH(suite->engine, double, ROWS);
        clr_upload(suite->engine, out, sums, sizeof sums);
        const float *staged = STAGE(suite, targets, ROWS * COLS);
        CLR_LAUNCH(suite->engine, credit_targets, {ROWS, 1, COLS}, x.tensor->data, staged,
                   is_scaled ? STAGE(suite, scales, COLS) : NULL, out);
        clr_download(suite->engine, sums, out, sizeof sums);
        for (int r = 0; r < ROWS; r++)
            found[r] = (float)sums[r];
        clr_expect_close(suite, "credit_targets", clr_from_host(x.tensor, ROWS, 1, found), expected, 1e-6);
    }
}

static void winners(clr_op_suite *suite, int variant)
{
    (void)variant;
    clr_matrix x = clr_draw_matrix(suite, 67, 13, false), expected = clr_zero_matrix(suite, 67, 13);
    for (int r = 0; r < x.rows; r++) {
        int best = 0;
        for (int c = 0; c < x.cols; c++)
            best = CLR_AT(x, r, c) > CLR_AT(x, r, best) ? c : best;
        CLR_AT(expected, r, best) = 1;
    }
    clr_expect_close(suite, "winners", clr_winners(x.tensor), expected, 0);
}

static void class_max(clr_op_suite *suite, int variant)
{
    (void)variant;
    enum { ROWS = 67, PROTOTYPES = 13, OUTPUTS = 5 };
    clr_class_place places[ROWS + PROTOTYPES];
    for (int i = 0; i < ROWS + PROTOTYPES; i++)
        places[i] = (clr_class_place){below(suite, 2), below(suite, OUTPUTS)};
    clr_matrix x = clr_draw_matrix(suite, ROWS, PROTOTYPES, false),
               expected = clr_zero_matrix(suite, ROWS, OUTPUTS);
    for (int i = 0; i < ROWS * OUTPUTS; i++) {
        expected.values[i] = -INFINITY;
        for (int p = 0; p < PROTOTYPES; p++)
            if (places[ROWS + p].head == places[i / OUTPUTS].head && places[ROWS + p].output == i % OUTPUTS)
                expected.values[i] = fmax(expected.values[i], CLR_AT(x, i / OUTPUTS, p));
    }
    const clr_class_place *staged = STAGE(suite, places, ROWS + PROTOTYPES);
    clr_tensor *out = clr_scratch_tensor(suite->engine, ROWS, OUTPUTS);
    CLR_LAUNCH(suite->engine, class_max, {ROWS, 1, PROTOTYPES}, OUTPUTS, x.tensor->data, staged,
               staged + ROWS, out->data);
    clr_expect_close(suite, "class_max", out, expected, 0);
}

static void herding(clr_op_suite *suite, int variant)
{
    (void)variant;
    enum { ROWS = 701, WIDTH = 75, CHUNK = 64, CHUNKS = 11 };
    clr_engine *engine = suite->engine;
    clr_matrix x = clr_draw_matrix(suite, ROWS, WIDTH, false), mean = clr_draw_matrix(suite, 1, WIDTH, false);
    clr_matrix target = clr_draw_matrix(suite, 1, WIDTH, false), taken = clr_zero_matrix(suite, ROWS, 1);
    clr_place_matrix(suite, &taken);
    clr_tensor *closeness = clr_scratch_tensor(engine, ROWS, 1);
    int32_t *winners = CLR_DEVICE_SCRATCH(engine, int32_t, CHUNKS + 1);
    for (int round = 0; round < 4; round++) {
        clr_matrix expected = clr_zero_matrix(suite, ROWS, 1), pick = clr_zero_matrix(suite, 1, 1);
        int best = 0;
        for (int r = 0; r < ROWS; r++) {
            for (int c = 0; c < WIDTH; c++)
                expected.values[r] -=
                    taken.values[r] != 0 ? INFINITY : pow(CLR_AT(x, r, c) - target.values[c], 2);
            best = expected.values[r] > expected.values[best] ? r : best;
        }
        CLR_LAUNCH(engine, closeness, {ROWS, 1, WIDTH}, x.tensor->data, target.tensor->data,
                   taken.tensor->data, closeness->data);
        clr_expect_close(suite, "closeness", closeness, expected, 1e-5);
        CLR_LAUNCH(engine, argmax, {CHUNKS, 1, CHUNK}, ROWS, closeness->data, NULL, winners);
        CLR_LAUNCH(engine, herd, {1, 1, CHUNKS}, CHUNK, WIDTH, x.tensor->data, mean.tensor->data,
                   closeness->data, winners, target.tensor->data, taken.tensor->data, winners + CHUNKS);
        pick.values[0] = best;
        taken.values[best] = 1;
        for (int c = 0; c < WIDTH; c++)
            target.values[c] += mean.values[c] - CLR_AT(x, best, c);
        clr_expect_integers(suite, "herd's pick", winners + CHUNKS, pick);
        clr_expect_close(suite, "herd's target", target.tensor, target, 1e-5);
    }
}

/* The other cases rest on this op, so its verdict is checked on the host. */
static void compare(clr_op_suite *suite, int variant)
{
    (void)variant;
    clr_matrix expected = clr_draw_matrix(suite, 1, 1031, false), actual = clr_zero_matrix(suite, 67, 1031);
    clr_mismatch right = {.row = 40, .col = 1030}, found;
    for (int i = 0; i < actual.rows * actual.cols; i++) {
        double value = expected.values[i % actual.cols], tolerance = 0.125 + 0.25 * fabs(value);
        bool outside = below(suite, 100) == 0 || i == right.row * actual.cols + right.col;
        actual.values[i] = value + (i % 2 ? 1 : -1) * tolerance * (outside ? 1.01 : 0.99);
        right.count += outside;
    }
    CLR_AT(actual, right.row, right.col) = 100;
    clr_place_matrix(suite, &actual);
    bool close =
        clr_allclose(actual.tensor, expected.tensor, (clr_tolerance){.rtol = 0.25, .atol = 0.125}, &found);
    if (close || found.count != right.count || found.row != right.row || found.col != right.col ||
        found.actual != 100)
        clr_fail(suite->engine->context, CLR_FAILED,
                 "compare [67, 1031]: found %d mismatches, the worst at [%d, %d]; there are %d, the worst at "
                 "[%d, %d]",
                 found.count, found.row, found.col, right.count, right.row, right.col);
    suite->comparisons++;
}

const clr_op_case clr_direct_cases[] = {
    {"compare", compare, 0},
    {"product", products, 0},
    {"product of a sparse input", products, SPARSE},
    {"product of an input with zeros", products, SPARSE | ZERO_BACKGROUND},
    {"large product", large_products, 0},
    {"gather", gather, 0},
    {"dropout", dropout, 0},
    {"normal", normal, 0},
    {"move_rows", move_rows, 0},
    {"add_scaled", update, ADD_SCALED},
    {"sgd", update, SGD},
    {"momentum", update, MOMENTUM},
    {"nesterov", update, NESTEROV},
    {"adam", update, ADAM},
    {"predictions", predictions, 0},
    {"credits", credits, 0},
    {"target credits", target_credits, 0},
    {"winners", winners, 0},
    {"class_max", class_max, 0},
    {"herding", herding, 0},
    {0},
};
