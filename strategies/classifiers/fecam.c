#include <clr/strategy.h>

#include <math.h>

/* The arrays have a place for each output of each head. */
#define FIELDS(OPTION, STATE)                                                                       \
    CLR_USE_OPTION(OPTION)                                                                          \
    OPTION(real, shrinkage, 1,                                                                      \
           "each class's covariance gets this multiple of its mean variance added to its diagonal", \
           .range = "[0.001, inf)")                                                                 \
    STATE(numbers, counts)                                                                          \
    STATE(numbers, solved)     /* the counts that the precisions are of */                          \
    STATE(tensors, means)      /* [1, width], of unit features */                                   \
    STATE(tensors, scatters)   /* [width, width], around those */                                   \
    STATE(tensors, precisions) /* the inverses of the shrunk correlations */                        \
    STATE(numbers, starts)     /* of each head's places, in the task setting */
CLR_DECLARE(FIELDS);

static int head_of(const clr_task *task, const clr_batch *batch)
{
    return clr_task_setting(task) == CLR_IN_TASK ? clr_example_task(batch, 0) - 1 : 0;
}

static void begin(clr_self *self, clr_task *task)
{
    clr_set_epochs(task, 1);
    if (self->starts.count == 0 || clr_task_setting(task) == CLR_IN_TASK)
        clr_set_number(task, &self->starts, self->starts.count, self->counts.count);
}

/* Welford's update, for several examples of one class. */
static void gather(clr_self *self, clr_task *task, int place, clr_tensor *x)
{
    double before = clr_number_at(&self->counts, place), count = before + clr_rows(x);
    clr_tensor *own_mean = clr_mean_row(x), *rows = clr_sub(x, own_mean),
               *mean = clr_kept_at(&self->means, place);
    if (mean) {
        clr_tensor *shift = clr_sub(own_mean, mean);
        own_mean = clr_add(mean, clr_scale(shift, clr_rows(x) / count));
        rows =
            clr_concat_rows((clr_tensor *[]){rows, clr_scale(shift, sqrt(before * clr_rows(x) / count))}, 2);
    }
    clr_keep_at(&self->means, place, own_mean);
    clr_accumulate_at(&self->scatters, place, clr_matmul(clr_transpose(rows), rows));
    clr_set_number(task, &self->counts, place, count);
}

static void observe(clr_self *self, clr_step *step)
{
    clr_task *task = clr_step_task(step);
    const clr_batch *batch = clr_batch_plain(clr_step_batch(step));
    int start = clr_int_at(&self->starts, head_of(task, batch));
    clr_scope *scope = clr_scope_begin(clr_weights(task));
    for (int output = 0; output < clr_output_count(task); output++) {
        const clr_batch *members = clr_batch_of_class(batch, output);
        if (clr_batch_size(members) > 0)
            gather(self, task, start + output, clr_unit_rows(clr_representation(task, members, self->use)));
        clr_scope_clear(scope);
    }
}

/* With S the shrunk scatter and D the root of its diagonal, the correlations' inverse is D S^-1 D. That of a
 * class which does not vary is the identity. */
static clr_tensor *precision_of(clr_tensor *scatter, double shrinkage)
{
    clr_tensor *identity = clr_identity(scatter, clr_rows(scatter));
    clr_tensor *variances = clr_row_sums(clr_mul(scatter, identity));
    double ridge = shrinkage * clr_item(clr_mean(variances)) + 1e-30;
    clr_tensor *deviations = clr_sqrt(clr_shift(variances, ridge));
    return clr_mul(clr_solve(scatter, ridge, clr_mul(identity, deviations)), deviations);
}

static void solve(clr_self *self, clr_task *task)
{
    clr_scope *scope = clr_scope_begin(clr_weights(task));
    for (int place = 0; place < self->counts.count; place++) {
        double count = clr_number_at(&self->counts, place);
        if (count == clr_number_at(&self->solved, place))
            continue;
        clr_keep_at(&self->precisions, place,
                    precision_of(clr_kept_at(&self->scatters, place), self->shrinkage));
        clr_set_number(task, &self->solved, place, count);
        clr_scope_clear(scope);
    }
}

/* Minus the squared Mahalanobis distances. */
static clr_tensor *nearness(clr_self *self, clr_task *task, const clr_batch *batch)
{
    int head = head_of(task, batch), start = clr_int_at(&self->starts, head);
    int end = head + 1 < self->starts.count ? clr_int_at(&self->starts, head + 1) : self->precisions.count;
    if (head >= self->starts.count || end <= start)
        return NULL;
    clr_tensor *x = clr_unit_rows(clr_representation(task, batch, self->use));
    clr_tensor *scores = clr_full(x, clr_output_count(task), clr_rows(x), -1e30);
    clr_scope *scope = clr_scope_begin(x);
    for (int place = start; place < end; place++) {
        clr_tensor *precision = clr_kept_at(&self->precisions, place);
        if (!precision)
            continue;
        clr_tensor *away = clr_sub(x, clr_kept_at(&self->means, place));
        clr_tensor *distances = clr_row_sums(clr_mul(clr_matmul(away, precision), away));
        clr_set_rows(scores, place - start, clr_transpose(clr_scale(distances, -1)));
        clr_scope_clear(scope);
    }
    return clr_transpose(scores);
}

CLR_STRATEGY(
    fecam,
    .component.summary = "Predicts the nearest class by each class's own covariance, with no gradients",
    .component.paper =
        "Goswami et al. 2023, FeCAM: Exploiting the Heterogeneity of Class Distributions in "
        "Exemplar-Free Continual Learning. This is its form for a pre-trained network, with no "
        "Tukey transform and no shrinkage off the diagonal.",
    .task_free = true, .pretrained_defaults = "model: {freeze: all}", .task_begin = begin, .step = observe,
    .task_end = solve, .predict = nearness, .predicts_only_taught = true);
