#include <clr/strategy.h>

#include <math.h>

#define FIELDS(OPTION, STATE)                                                                             \
    CLR_USE_OPTION(OPTION)                                                                                \
    OPTION(real, shrinkage, none,                                                                         \
           "share of the identity matrix that is mixed into the covariance, 0.0001 in the paper; if not " \
           "set, features / (features + examples), with the identity scaled to a typical variance",       \
           .range = "(0, 1]")                                                                             \
    STATE(tensor, origin)     /* the first batch's mean: measuring from it keeps the digits */            \
    STATE(tensor, means)      /* [outputs, width] */                                                      \
    STATE(tensor, counts)     /* [outputs, 1] */                                                          \
    STATE(tensor, scatter)    /* [width, width], around each example's class mean */                      \
    STATE(tensor, directions) /* the scores are (x - origin) directions + bias */                         \
    STATE(tensor, bias)
CLR_DECLARE(FIELDS);

#define MOST_COUNTED 1e6 /* examples: past that, rounding in the scatter would outweigh the shrinkage */

/* Welford's update, for a batch: the scatter gains (x - the old mean)'(x - the new mean). */
static void observe(clr_self *self, clr_step *step)
{
    const clr_batch *batch = clr_step_batch(step);
    clr_tensor *x = clr_representation(clr_step_task(step), batch, self->use);
    clr_tensor *labels = clr_one_hot(batch), *members = clr_transpose(labels);
    if (!self->means) {
        clr_keep(&self->origin, clr_mean_row(x));
        clr_keep(&self->means, clr_full(x, clr_cols(labels), clr_cols(x), 0));
    }
    x = clr_sub(x, self->origin);
    clr_tensor *before = clr_sub(x, clr_matmul(labels, self->means));
    clr_accumulate(&self->counts, clr_row_sums(members));
    clr_accumulate(&self->means, clr_div(clr_matmul(members, before), clr_at_least(self->counts, 1)));
    clr_accumulate(&self->scatter,
                   clr_matmul(clr_transpose(before), clr_sub(x, clr_matmul(labels, self->means))));
}

/* The mean of the diagonal, in which none counts for over ten times the median: a feature in large units
 * would drown the others. `share` of it still outweighs the rounding. It is 1 if nothing varies. */
static double usual_variance(clr_tensor *covariance, double share)
{
    const float *values = clr_host_values(covariance);
    int width = clr_cols(covariance), varying = 0;
    float *variances = clr_host_scratch(covariance, (size_t)width * sizeof *variances);
    double trace = 0;
    for (ptrdiff_t i = 0; i < width; i++) {
        trace += variances[i] = values[i * width + i];
        varying += variances[i] > 0;
    }
    if (!(trace > 0))
        return 1;
    double median =
        variances[clr_descending_order(clr_from_host(covariance, width, 1, variances))[varying / 2]];
    double sum = 0;
    for (int i = 0; i < width; i++)
        sum += fmin(variances[i], 10 * median);
    return fmax(sum, trace * width / MOST_COUNTED / share) / width;
}

/* By default the identity, at the data's scale, counts for as many examples as there are features. */
static void solve(clr_self *self, clr_task *task)
{
    if (!self->means)
        return;
    clr_tensor *covariance = clr_div(self->scatter, clr_sum(self->counts));
    double width = clr_cols(covariance), share = self->shrinkage, scale = 1;
    if (share == 0) {
        share = width / (width + fmin(clr_examples_met(task), MOST_COUNTED));
        scale = usual_variance(covariance, share);
    }
    clr_keep(&self->directions,
             clr_solve(clr_scale(covariance, 1 - share), share * scale, clr_transpose(self->means)));
    clr_tensor *bias = clr_scale(clr_row_sums(clr_mul(self->means, clr_transpose(self->directions))), -0.5);
    clr_keep(&self->bias, clr_transpose(clr_mask_logits(bias, clr_above(self->counts, 0))));
}

static clr_tensor *discriminants(clr_self *self, clr_task *task, const clr_batch *batch)
{
    if (!self->bias)
        return NULL;
    return clr_add(
        clr_matmul(clr_sub(clr_representation(task, batch, self->use), self->origin), self->directions),
        self->bias);
}

static void grow(clr_self *self, clr_task *task)
{
    if (!self->means)
        return;
    int outputs = clr_output_count(task), width = clr_cols(self->means);
    clr_pad(&self->means, outputs, width);
    clr_pad(&self->counts, outputs, 1);
    clr_pad(&self->directions, width, outputs);
    clr_pad(&self->bias, 1, outputs);
}

CLR_STRATEGY(slda,
             .component.summary =
                 "Linear discriminant analysis from class means and one covariance, with no gradients",
             .component.paper =
                 "Hayes and Kanan 2020, Lifelong Machine Learning with Deep Streaming Linear Discriminant "
                 "Analysis. The covariance is exact, so the order of the examples does not matter.",
             .settings = CLR_IN_DOMAIN | CLR_IN_CLASS, .task_free = true, .check_options = "shrinkage: 0.01",
             .grow = grow, .step = observe, .task_end = solve, .predict = discriminants,
             .predicts_only_taught = true);
