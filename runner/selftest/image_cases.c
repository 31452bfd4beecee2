/* Convolution, pooling, normalisation, resampling and sums along axes, beside plain references in double
 * precision. */
#include "autograd/images.h"
#include "selftest/suite.h"

#include <stdio.h>

enum { X, WEIGHT, BIAS, RESIDUAL, MOST_INPUTS };

typedef struct image_case image_case;

struct image_case {
    clr_op_suite *suite;
    clr_window window;
    clr_norm norm;
    clr_resizing resizing;
    bool relu, maximum;
    clr_tensor *(*function)(const image_case *c, clr_tensor *const *inputs);
    clr_matrix inputs[MOST_INPUTS], gradients[MOST_INPUTS]; /* those with no rows are left out */
    clr_matrix y, weighting;                                /* the second is y's gradient */
    int varied, axis;
    char what[160];
};

static void draw_input(image_case *c, int input, int rows, int cols)
{
    c->inputs[input] = clr_draw_matrix(c->suite, rows, cols, false);
    c->gradients[input] = clr_zero_matrix(c->suite, rows, cols);
}

static void expect_output(image_case *c, int cols)
{
    c->y = clr_zero_matrix(c->suite, c->inputs[X].rows, cols);
    c->weighting = clr_draw_matrix(c->suite, c->y.rows, cols, false);
}

/* Outputs next to the ReLU's kink get no gradient, so that rounding cannot decide one. Leaves the weighting
 * as the gradient before the ReLU. */
static void rectify(image_case *c)
{
    for (int i = 0; c->relu && i < c->y.rows * c->y.cols; i++)
        c->weighting.values[i] *= fabs(c->y.values[i]) > 1e-3 + 2 * c->suite->slack;
    clr_place_matrix(c->suite, &c->weighting);
    for (int i = 0; c->relu && i < c->y.rows * c->y.cols; i++) {
        c->weighting.values[i] *= c->y.values[i] > 0;
        c->y.values[i] = fmax(c->y.values[i], 0);
    }
}

static clr_tensor *apply(clr_tensor *varied, void *argument)
{
    const image_case *c = argument;
    clr_tensor *inputs[MOST_INPUTS];
    for (int i = 0; i < MOST_INPUTS; i++)
        inputs[i] = i == c->varied ? varied : c->inputs[i].tensor;
    return c->function(c, inputs);
}

/* The function is applied twice, so its rule both writes each gradient and adds to it. */
static void compare(image_case *c, bool by_differences)
{
    clr_tensor *inputs[MOST_INPUTS] = {0};
    for (int i = 0; i < MOST_INPUTS; i++)
        inputs[i] = c->inputs[i].rows ? clr_tracked(c->inputs[i].tensor) : NULL;
    clr_tensor *first = c->function(c, inputs);
    clr_expect_close(c->suite, c->what, first, c->y, 2e-4);
    clr_tensor *both = clr_add(clr_scale(first, 0.25), clr_scale(c->function(c, inputs), 0.75));
    clr_backward(clr_dot(both, c->weighting.tensor), NULL);
    char what[200];
    for (int i = 0; i < MOST_INPUTS; i++) {
        snprintf(what, sizeof what, "%s, gradient of input %d", c->what, i + 1);
        if (inputs[i])
            clr_expect_close(c->suite, what, clr_found_gradient(inputs[i]), c->gradients[i], 1e-3);
    }
    for (c->varied = 0; by_differences && c->varied < MOST_INPUTS; c->varied++)
        if (inputs[c->varied])
            clr_expect_gradient(c->suite, c->what, inputs[c->varied],
                                (clr_gradient_check){.function = apply, .argument = c});
}

/* Sizes are {depth, height, width}. The first shape of each list is also checked by differences. */
typedef struct {
    int examples, in[CLR_AXES], channels, filters, groups;
    int kernel[CLR_AXES], stride, padding, dilation; /* the last three apply where the input has an extent */
} window_shape;

static void draw_windowed(image_case *c, const char *name, window_shape s)
{
    c->window = (clr_window){.channels = s.channels, .filters = s.filters, .groups = s.groups};
    for (int i = 0; i < CLR_AXES; i++) {
        int padding = s.in[i] > 1 ? s.padding : 0, reach = s.dilation * (s.kernel[i] - 1);
        c->window.axes[i] = (clr_window_axis){s.in[i],     (s.in[i] + 2 * padding - reach - 1) / s.stride + 1,
                                              s.kernel[i], s.stride,
                                              padding,     s.dilation};
    }
    snprintf(c->what, sizeof c->what,
             "%s of %d x %d x %d x %d x %d to %d in %d groups, kernel %d x %d x %d, stride %d, padding %d, "
             "dilation %d",
             name, s.examples, s.in[0], s.in[1], s.in[2], s.channels, s.filters, s.groups, s.kernel[0],
             s.kernel[1], s.kernel[2], s.stride, s.padding, s.dilation);
    draw_input(c, X, s.examples, clr_input_pixels(&c->window) * s.channels);
    expect_output(c, clr_output_pixels(&c->window) * s.filters);
}

/* The index of the first value that an output pixel reads at `tap`, or -1. It shares no code with the ops. */
static int value_read(const clr_window *w, int output, int tap)
{
    int pixel = 0, step = 1;
    for (const clr_window_axis *axis = w->axes + CLR_AXES; axis-- > w->axes; step *= axis->in) {
        int at = output % axis->out * axis->stride + tap % axis->kernel * axis->dilation - axis->padding;
        if (at < 0 || at >= axis->in)
            return -1;
        pixel += at * step;
        output /= axis->out;
        tap /= axis->kernel;
    }
    return (output * step + pixel) * w->channels;
}

static void convolve_plainly(image_case *c, bool backward)
{
    const clr_window *w = &c->window;
    int channels = w->channels / w->groups;
    for (int i = 0; i < c->y.rows * c->y.cols; i++) {
        int filter = i % w->filters, group = filter * w->groups / w->filters;
        double gradient = backward ? c->weighting.values[i] : 0,
               sum = c->inputs[BIAS].rows ? c->inputs[BIAS].values[filter] : 0;
        for (int tap = 0; tap < clr_taps(w); tap++) {
            for (int first = value_read(w, i / w->filters, tap), k = 0; first >= 0 && k < channels; k++) {
                int at = first + group * channels + k, row = tap * channels + k;
                sum += c->inputs[X].values[at] * CLR_AT(c->inputs[WEIGHT], row, filter);
                c->gradients[X].values[at] += gradient * CLR_AT(c->inputs[WEIGHT], row, filter);
                CLR_AT(c->gradients[WEIGHT], row, filter) += gradient * c->inputs[X].values[at];
            }
        }
        if (c->inputs[BIAS].rows)
            c->gradients[BIAS].values[filter] += gradient;
        c->y.values[i] = backward ? c->y.values[i] : sum;
    }
}

static clr_tensor *convolve(const image_case *c, clr_tensor *const *inputs)
{
    return clr_convolve(inputs[X], &c->window, inputs[WEIGHT], inputs[BIAS], c->relu);
}

static void check_convolutions(clr_op_suite *suite, const window_shape *shapes, int count)
{
    for (int i = 0; i < count; i++) {
        image_case c = {.suite = suite, .function = convolve, .relu = i % 2};
        draw_windowed(&c, "convolution", shapes[i]);
        draw_input(&c, WEIGHT, clr_taps(&c.window) * c.window.channels / c.window.groups, c.window.filters);
        if (i % 3 != 2)
            draw_input(&c, BIAS, 1, c.window.filters);
        convolve_plainly(&c, false);
        rectify(&c);
        convolve_plainly(&c, true);
        compare(&c, i == 0);
    }
}

static void convolutions(clr_op_suite *suite, int variant)
{
    (void)variant;
    static const window_shape shapes[] = {
        {2, {1, 4, 3}, 2, 2, 1, {1, 3, 2}, 1, 1, 1},    {3, {1, 9, 7}, 3, 20, 1, {1, 3, 3}, 1, 1, 1},
        {2, {1, 7, 8}, 21, 37, 1, {1, 3, 3}, 2, 1, 1},  {1, {1, 3, 4}, 163, 83, 1, {1, 2, 1}, 1, 0, 1},
        {2, {1, 5, 6}, 75, 50, 1, {1, 1, 1}, 2, 0, 1},  {1, {1, 3, 5}, 60, 80, 1, {1, 1, 2}, 1, 0, 1},
        {3, {1, 24, 31}, 1, 1, 1, {1, 2, 2}, 1, 0, 1},  {2, {1, 11, 10}, 6, 34, 2, {1, 3, 2}, 3, 2, 2},
        {2, {1, 9, 9}, 35, 35, 35, {1, 3, 3}, 1, 1, 1}, {2, {1, 8, 7}, 16, 16, 16, {1, 2, 3}, 2, 2, 2},
        {1, {1, 6, 5}, 3, 6, 3, {1, 5, 5}, 1, 2, 1},    {2, {5, 4, 6}, 5, 17, 1, {3, 2, 3}, 2, 1, 1},
        {1, {1, 2, 2}, 4, 9, 1, {1, 1, 1}, 1, 2, 1},    {1, {1, 1, 1}, 1, 1, 1, {1, 1, 1}, 1, 0, 1},
        {2, {3, 4, 41}, 1, 1, 1, {2, 3, 3}, 1, 2, 2},   {2, {1, 5, 5}, 32, 6, 2, {1, 3, 3}, 1, 1, 1},
        {1, {1, 6, 7}, 3, 48, 3, {1, 2, 2}, 2, 1, 1},   {3, {1, 20, 19}, 2, 3, 1, {1, 2, 1}, 1, 0, 1},
        {3, {1, 6, 7}, 12, 20, 1, {1, 3, 3}, 1, 1, 1},  {2, {1, 1, 45}, 4, 8, 1, {1, 1, 5}, 2, 2, 1},
        {3, {1, 7, 8}, 17, 21, 1, {1, 3, 3}, 1, 1, 1}};
    check_convolutions(suite, shapes, CLR_COUNT(shapes));
}

/* Windows that tile their input. */
static void patches(clr_op_suite *suite, int variant)
{
    (void)variant;
    static const window_shape shapes[] = {{1, {1, 2, 4}, 1, 2, 1, {1, 2, 2}, 2, 0, 1},
                                          {3, {1, 6, 27}, 3, 11, 1, {1, 3, 3}, 3, 0, 1},
                                          {2, {3, 4, 5}, 7, 9, 1, {1, 1, 1}, 1, 0, 1},
                                          {2, {1, 1, 12}, 2, 5, 1, {1, 1, 1}, 1, 0, 1}};
    check_convolutions(suite, shapes, CLR_COUNT(shapes));
}

static void unfolding(clr_op_suite *suite, int variant)
{
    (void)variant;
    static const window_shape shapes[] = {{3, {1, 9, 7}, 3, 1, 1, {1, 3, 3}, 1, 1, 1},
                                          {2, {1, 7, 8}, 21, 1, 1, {1, 2, 3}, 2, 2, 2},
                                          {2, {5, 4, 6}, 1, 1, 1, {3, 2, 3}, 2, 1, 1},
                                          {1, {1, 3, 3}, 5, 1, 1, {1, 3, 3}, 1, 0, 1}};
    for (int i = 0; i < CLR_COUNT(shapes); i++) {
        image_case c = {.suite = suite};
        draw_windowed(&c, "unfolding", shapes[i]);
        int channels = c.window.channels;
        clr_matrix y = clr_zero_matrix(suite, c.y.rows * c.y.cols, clr_taps(&c.window) * channels);
        for (int j = 0; j < y.rows * y.cols; j++) {
            int first = value_read(&c.window, j / y.cols, j % y.cols / channels);
            y.values[j] = first < 0 ? 0 : c.inputs[X].values[first + j % channels];
        }
        clr_expect_close(suite, c.what, clr_unfold(c.inputs[X].tensor, &c.window), y, 0);
    }
}

/* The output `to` has `share` of the input `from`. */
static void add_share(image_case *c, int to, int from, double share)
{
    c->y.values[to] += share * c->inputs[X].values[from];
    c->gradients[X].values[from] += share * c->weighting.values[to];
}

static const clr_shape summed_volume = {3, {2, 3, 4}, 5};

static clr_tensor *sum_along(const image_case *c, clr_tensor *const *inputs)
{
    return clr_sum_along(clr_reshape_as(inputs[X], summed_volume), c->axis);
}

static void sums_along_axes(clr_op_suite *suite, int variant)
{
    (void)variant;
    const int *sizes = summed_volume.sizes,
              lengths[] = {sizes[0], sizes[1], sizes[2], summed_volume.channels};
    for (int axis = CLR_DEPTH; axis <= CLR_CHANNELS; axis++) {
        image_case c = {.suite = suite, .function = sum_along, .axis = axis};
        snprintf(c.what, sizeof c.what, "the sum along axis %d", axis);
        draw_input(&c, X, 2, clr_values_in(summed_volume));
        expect_output(&c, c.inputs[X].cols / lengths[axis]);
        for (int from = 0; from < 2 * c.inputs[X].cols; from++) {
            int rest = from, to = 0, step = 1;
            for (int i = CLR_CHANNELS; i >= 0; rest /= lengths[i--]) {
                to += i == axis ? 0 : rest % lengths[i] * step;
                step *= i == axis ? 1 : lengths[i];
            }
            add_share(&c, rest * step + to, from, 1);
        }
        compare(&c, axis == CLR_HEIGHT);
    }
}

static clr_tensor *pool(const image_case *c, clr_tensor *const *inputs)
{
    return clr_pool(inputs[X], &c->window, c->maximum);
}

static void pool_plainly(image_case *c)
{
    const clr_window *w = &c->window;
    const double *x = c->inputs[X].values;
    for (int i = 0; i < c->y.rows * c->y.cols; i++) {
        int best = -1;
        for (int tap = 0; tap < clr_taps(w); tap++) {
            int first = value_read(w, i / w->channels, tap), at = first + i % w->channels;
            if (first >= 0 && !c->maximum) {
                c->y.values[i] += x[at] / clr_taps(w);
                c->gradients[X].values[at] += c->weighting.values[i] / clr_taps(w);
            } else if (first >= 0 && (best < 0 || x[at] > x[best])) {
                best = at;
            }
        }
        if (best >= 0) {
            c->y.values[i] = x[best];
            c->gradients[X].values[best] += c->weighting.values[i];
        }
    }
}

static void pooling(clr_op_suite *suite, int maximum)
{
    static const window_shape shapes[] = {
        {2, {1, 3, 4}, 2, 2, 1, {1, 2, 2}, 1, 0, 1},     {2, {1, 9, 8}, 21, 21, 1, {1, 3, 3}, 2, 1, 1},
        {1, {5, 4, 7}, 3, 3, 1, {2, 2, 2}, 3, 0, 1},     {1, {1, 4, 5}, 37, 37, 1, {1, 4, 5}, 1, 0, 1},
        {2, {1, 28, 31}, 3, 3, 1, {1, 28, 31}, 1, 0, 1}, {1, {1, 33, 31}, 70, 70, 1, {1, 1, 2}, 1, 0, 1}};
    for (int i = 0; i < CLR_COUNT(shapes); i++) {
        image_case c = {.suite = suite, .function = pool, .maximum = maximum};
        draw_windowed(&c, maximum ? "max pooling" : "average pooling", shapes[i]);
        for (int j = 0; j < c.inputs[X].rows * c.inputs[X].cols;
             j++) /* far apart at first, and then with ties */
            c.inputs[X].values[j] = i == 0 ? j * 7 % 48 / 8.0 - 3 : round(c.inputs[X].values[j] * 2);
        clr_place_matrix(suite, &c.inputs[X]);
        pool_plainly(&c);
        compare(&c, i == 0);
    }
}

static clr_tensor *normalize(const image_case *c, clr_tensor *const *inputs)
{
    clr_norm norm = c->norm;
    norm.scale = inputs[WEIGHT];
    norm.shift = inputs[BIAS];
    norm.residual = inputs[RESIDUAL];
    norm.relu = c->relu;
    return clr_normalize(inputs[X], norm);
}

/* The values that share a mean are numbered by `unit_of`, and `stats` has a row for each such unit. */
enum { COUNT, MEAN, VARIANCE, MEAN_GRADIENT, MEAN_PRODUCT, STATS };

static int unit_of(const image_case *c, int i)
{
    int channels = c->inputs[WEIGHT].cols, groups = c->norm.groups;
    return groups ? i / c->y.cols * groups + i % channels * groups / channels : i % channels;
}

static clr_matrix measure_units(const image_case *c)
{
    clr_matrix stats = clr_zero_matrix(c->suite, c->y.rows * c->inputs[WEIGHT].cols, STATS);
    for (int stat = COUNT; stat <= VARIANCE; stat++) {
        for (int i = 0; i < c->y.rows * c->y.cols; i++) {
            double *unit = &CLR_AT(stats, unit_of(c, i), 0), x = c->inputs[X].values[i];
            unit[stat] += stat == COUNT ? 1 : (stat == MEAN ? x : pow(x - unit[MEAN], 2)) / unit[COUNT];
        }
    }
    return stats;
}

static void normalize_plainly(image_case *c, clr_matrix stats)
{
    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < c->y.rows * c->y.cols; i++) {
            int channel = i % c->inputs[WEIGHT].cols;
            double *unit = &CLR_AT(stats, unit_of(c, i), 0), deviation = sqrt(unit[VARIANCE] + 1e-5);
            double z = (c->inputs[X].values[i] - unit[MEAN]) / deviation,
                   scale = c->inputs[WEIGHT].values[channel];
            double gradient = c->weighting.values[i], share = c->norm.uses_stored ? 0 : 1 / unit[COUNT];
            if (round == 0) {
                c->y.values[i] = z * scale + c->inputs[BIAS].values[channel] +
                                 (c->inputs[RESIDUAL].rows ? c->inputs[RESIDUAL].values[i] : 0);
            } else if (round == 1) {
                unit[MEAN_GRADIENT] += gradient * scale * share;
                unit[MEAN_PRODUCT] += gradient * scale * z * share;
                c->gradients[WEIGHT].values[channel] += gradient * z;
                c->gradients[BIAS].values[channel] += gradient;
            } else {
                c->gradients[X].values[i] =
                    (gradient * scale - unit[MEAN_GRADIENT] - z * unit[MEAN_PRODUCT]) / deviation;
            }
        }
        if (round == 0)
            rectify(c);
    }
    c->gradients[RESIDUAL] = c->weighting;
}

/* After one update from them, the stored statistics are `stored`: means, and then variances. */
static void expect_update(image_case *c, clr_matrix stored, clr_matrix stats)
{
    c->norm.updates_stored = true;
    c->varied = -1;
    apply(NULL, c);
    for (int i = 0; i < stored.cols && !c->norm.uses_stored; i++) {
        double count = CLR_AT(stats, i, COUNT);
        CLR_AT(stored, 0, i) = 0.9 * CLR_AT(stored, 0, i) + 0.1 * CLR_AT(stats, i, MEAN);
        CLR_AT(stored, 1, i) =
            0.9 * CLR_AT(stored, 1, i) + 0.1 * CLR_AT(stats, i, VARIANCE) * count / (count - 1);
    }
    clr_expect_close(c->suite, c->what, stored.tensor, stored, 1e-5);
}

enum { BY_BATCH, BY_STORED, BY_GROUP };

static void normalizations(clr_op_suite *suite, int kind)
{
    static const struct {
        int examples, pixels, channels, groups;
        double offset; /* of the inputs */
    } shapes[] = {{2, 3, 4, 2, 0}, {3, 139, 21, 3, 100}, {1, 5, 38, 19, 0}, {5, 1, 7, 1, 0},
                  {2, 9, 8, 4, 0}, {3, 50, 20, 5, 3},    {2, 701, 6, 3, 0}};
    for (int i = 0; i < CLR_COUNT(shapes); i++) {
        int examples = shapes[i].examples, channels = shapes[i].channels, width = shapes[i].pixels * channels;
        clr_matrix stored = clr_draw_matrix(suite, 2, channels, true);
        image_case c = {.suite = suite,
                        .function = normalize,
                        .relu = i % 2,
                        .norm = {.groups = kind == BY_GROUP ? shapes[i].groups : 0,
                                 .stored_mean = stored.tensor->data,
                                 .stored_variance = stored.tensor->data + channels,
                                 .uses_stored = kind == BY_STORED}};
        snprintf(c.what, sizeof c.what, "normalisation of %d x %d x %d in %d groups", examples,
                 shapes[i].pixels, channels, c.norm.groups);
        draw_input(&c, X, examples, width);
        for (int j = 0; j < examples * width && kind != BY_STORED; j++)
            c.inputs[X].values[j] += shapes[i].offset;
        clr_place_matrix(suite, &c.inputs[X]);
        draw_input(&c, WEIGHT, 1, channels);
        draw_input(&c, BIAS, 1, channels);
        if (i < 2 || i == 5)
            draw_input(&c, RESIDUAL, examples, width);
        expect_output(&c, width);
        clr_matrix stats = measure_units(&c);
        for (int j = 0; j < 2 * channels && kind == BY_STORED; j++)
            CLR_AT(stats, j % channels, MEAN + j / channels) = stored.values[j];
        normalize_plainly(&c, stats);
        compare(&c, i == 0);
        if (kind != BY_GROUP)
            expect_update(&c, stored, stats);
    }
}

/* Bilinear interpolation is a tent around each pixel's centre. */
static double tent(double position, int pixel, int size)
{
    return fmax(0, 1 - fabs(fmin(fmax(position - 0.5, 0), size - 1) - pixel));
}

static void cropping(clr_op_suite *suite, int variant)
{
    (void)variant;
    enum { EXAMPLES = 3, PLANES = 2, HEIGHT = 5, WIDTH = 7, CHANNELS = 3, NEW_HEIGHT = 8, NEW_WIDTH = 4 };
    static const clr_frame frames[EXAMPLES] = {{-2, 1, 1, 1}, {0, 8, 1, -1}, {0.75F, 0.3F, 0.5F, 1.25F}};
    const clr_window window = {
        {{.in = PLANES, .out = PLANES}, {.in = HEIGHT, .out = NEW_HEIGHT}, {.in = WIDTH, .out = NEW_WIDTH}},
        CHANNELS,
        CHANNELS,
        1};
    clr_matrix x = clr_draw_matrix(suite, EXAMPLES, PLANES * HEIGHT * WIDTH * CHANNELS, false),
               outside = clr_draw_matrix(suite, 1, CHANNELS, false);
    clr_matrix y = clr_zero_matrix(suite, EXAMPLES, PLANES * NEW_HEIGHT * NEW_WIDTH * CHANNELS);
    for (int i = 0; i < y.rows * y.cols; i++) {
        int pixel = i / CHANNELS, line = pixel / NEW_WIDTH, plane = line / NEW_HEIGHT;
        clr_frame frame = frames[i / y.cols];
        double down = frame.top + (line % NEW_HEIGHT + 0.5) * frame.down,
               across = frame.left + (pixel % NEW_WIDTH + 0.5) * frame.across;
        for (int p = 0; p < HEIGHT * WIDTH; p++)
            y.values[i] += tent(down, p / WIDTH, HEIGHT) * tent(across, p % WIDTH, WIDTH) *
                           x.values[(plane * HEIGHT * WIDTH + p) * CHANNELS + i % CHANNELS];
        if (down < 0 || down > HEIGHT || across < 0 || across > WIDTH)
            y.values[i] = outside.values[i % CHANNELS];
    }
    const clr_frame *placed = clr_stage(suite->engine, frames, sizeof frames);
    clr_expect_close(suite, "resampling", clr_resample(x.tensor, &window, placed, outside.tensor->data), y,
                     1e-5);
}

/* The share of `pixel` in `result`: a tent or a cubic, stretched to the larger of their two sizes. */
static double share_in(int result, int pixel, clr_scaled_axis axis)
{
    double step = axis.source / axis.scaled, total = 0, own = 0;
    for (int p = 0; p < axis.source; p++) {
        double d = fabs(p + 0.5 - (axis.margin + result + 0.5) * step) / fmax(step, 1);
        double cubic = d < 1 ? (1 - d) * (1 + d - 1.5 * d * d) : d < 2 ? (1 - d) * (2 - d) * (2 - d) / 2 : 0;
        double height = axis.is_cubic ? cubic : fmax(0, 1 - d);
        total += height;
        own = axis.start + p == pixel ? height : own;
    }
    return own / total;
}

static clr_tensor *resize(const image_case *c, clr_tensor *const *inputs)
{
    return clr_resize_images(inputs[X], &c->resizing);
}

static void expect_resized(image_case *c, int planes)
{
    const clr_resizing *how = &c->resizing;
    int pixels = how->down.source * how->across.source;
    expect_output(c, planes * how->down.kept * how->across.kept * how->channels);
    for (int i = 0; i < c->y.rows * c->y.cols; i++) {
        clr_scaled_axis down = how->down, across = how->across;
        clr_image_box box = how->boxes ? how->boxes[i / c->y.cols] : (clr_image_box){0};
        if (box.height) {
            down = (clr_scaled_axis){box.height, down.kept, down.kept, .start = box.top};
            across = (clr_scaled_axis){box.width, across.kept, across.kept, .start = box.left};
        }
        int pixel = i / how->channels, line = pixel / across.kept, plane = line / down.kept;
        for (int p = 0; p < pixels; p++)
            add_share(c, i, (plane * pixels + p) * how->channels + i % how->channels,
                      share_in(line % down.kept, p / how->across.source, down) *
                          share_in(pixel % across.kept, p % how->across.source, across));
    }
}

static void resizing(clr_op_suite *suite, int is_cubic)
{
    enum { EXAMPLES = 2, PLANES = 2, CHANNELS = 3 };
    /* From, to, and what a crop takes from each end of the width. The last has a box. */
    static const int sizes[][5] = {{2, 3, 3, 2, 0},  {9, 13, 4, 3, 0}, {9, 7, 9, 5, 0},
                                   {9, 7, 1, 20, 3}, {1, 3, 4, 17, 0}, {6, 9, 4, 7, 1}};
    static const clr_image_box boxes[EXAMPLES] = {{0}, {1, 2, 3, 7}};
    for (int s = 0; s < CLR_COUNT(sizes); s++) {
        const int *size = sizes[s];
        image_case c = {
            .suite = suite,
            .resizing = {{size[0], size[2], size[2], .is_cubic = is_cubic},
                         {size[1], size[3] - 2 * size[4], size[3], .margin = size[4], .is_cubic = is_cubic},
                         CHANNELS,
                         .has_8_bits = s % 2, /* no drawn value is a level */
                         .boxes = s + 1 == CLR_COUNT(sizes) ? boxes : NULL},
            .function = resize};
        snprintf(c.what, sizeof c.what, "resizing %d x %d to %d x %d", size[0], size[1], size[2], size[3]);
        draw_input(&c, X, EXAMPLES, PLANES * size[0] * size[1] * CHANNELS);
        expect_resized(&c, PLANES);
        clr_expect_close(suite, c.what, c.function(&c, &c.inputs[X].tensor), c.y, 1e-5);
        compare(&c, s == 0);
    }
}

/* The results are Pillow's. */
static void resizing_levels(clr_op_suite *suite, int variant)
{
    (void)variant;
    static const unsigned char from[2 * 3] = {0, 255, 31, 250, 7, 128};
    static const unsigned char to[3 * 5] = {0, 95, 255, 124, 6, 128, 129, 131, 98, 76, 255, 163, 0, 72, 145};
    clr_matrix x = clr_zero_matrix(suite, 1, CLR_COUNT(from)), y = clr_zero_matrix(suite, 1, CLR_COUNT(to));
    for (int i = 0; i < x.cols; i++)
        x.values[i] = (float)from[i] * CLR_LEVEL;
    for (int i = 0; i < y.cols; i++)
        y.values[i] = to[i] / 255.0;
    clr_place_matrix(suite, &x);
    const clr_resizing how = {
        {2, 3, 3, .is_cubic = true}, {3, 5, 5, .is_cubic = true}, 1, .has_8_bits = true};
    clr_expect_close(suite, "resizing 8-bit pixels", clr_resize_images(x.tensor, &how), y, 1e-6);
}

const clr_op_case clr_image_cases[] = {{"convolution", convolutions, 0},
                                       {"patches", patches, 0},
                                       {"unfold", unfolding, 0},
                                       {"sum_along", sums_along_axes, 0},
                                       {"max_pool", pooling, true},
                                       {"average_pool", pooling, false},
                                       {"batch_norm", normalizations, BY_BATCH},
                                       {"stored_batch_norm", normalizations, BY_STORED},
                                       {"group_norm", normalizations, BY_GROUP},
                                       {"resize", resizing, false},
                                       {"resize_bicubic", resizing, true},
                                       {"resize_8_bits", resizing_levels, 0},
                                       {"crop_and_mirror", cropping, 0},
                                       {0}};
