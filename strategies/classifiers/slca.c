#include <clr/adapters.h>

#include <math.h>

#define FIELDS(OPTION, STATE)                                                                         \
    OPTION(integer, epochs, 5, "epochs in which the head is aligned after each task; 0 skips that",   \
           .range = "[0, inf)")                                                                       \
    OPTION(integer, samples, 256,                                                                     \
           "features drawn for each class in each epoch of the alignment; also its batch size",       \
           .range = "[1, 100000]")                                                                    \
    OPTION(real, lr, 0.01, "initial learning rate for aligning the head, which falls along a cosine", \
           .range = "[0, inf)")                                                                       \
    OPTION(real, temperature, 0.1, "divides the normalised logits while the head is aligned",         \
           .range = "(0, inf)")                                                                       \
    OPTION(pattern, reset, "none",                                                                    \
           "a pattern of the parameters to initialise afresh before training, such as norm.*")        \
    STATE(tensor, before)   /* the head, [features and bias, outputs], as the task found it */        \
    STATE(tensor, aligned)  /* the one that predicts, which always has a bias */                      \
    STATE(tensors, means)   /* a Gaussian for each class of each task: [1, features] */               \
    STATE(tensors, factors) /* F'F is its covariance */                                               \
    STATE(numbers, outputs)                                                                           \
    STATE(numbers, tasks)
CLR_DECLARE(FIELDS);

#define MOMENTUM 0.9
#define WEIGHT_DECAY 5e-4

static clr_tensor *head_of(clr_task *task)
{
    return clr_layer_matrix(task, clr_weights(task), clr_layer_count(task) - 1);
}

static clr_tensor *with_ones(clr_tensor *x)
{
    return clr_concat_cols((clr_tensor *[]){x, clr_full(x, clr_rows(x), 1, 1)}, 2);
}

static void setup(clr_self *self, clr_task *task)
{
    clr_set_body_rate(task, 0.01);
    if (self->reset)
        clr_reset_parts(task, self->reset);
}

static void note_head(clr_self *self, clr_task *task)
{
    clr_keep(&self->before, head_of(task));
}

static clr_tensor *among_new_classes(clr_self *self, clr_step *step)
{
    (void)self;
    return clr_new_class_loss(clr_step_logits(step), clr_step_batch(step));
}

/* Takes back what weight decay and momentum did to the other classes' outputs. */
static void restore_other_outputs(clr_self *self, clr_task *task, const clr_batch *examples)
{
    clr_tensor *is_new = clr_class_mask(clr_batch_slice(examples, 0, 1), CLR_NEW_CLASSES),
               *head = head_of(task);
    clr_set_rows(head, 0, clr_add(clr_mul(head, is_new), clr_mul(self->before, clr_one_minus(is_new))));
}

/* The authors add 1e-4 to each variance. A large one needs more, to outweigh the rounding. */
static void fit_gaussian(clr_self *self, clr_task *task, int output, clr_tensor *x)
{
    int index = self->means.count;
    clr_tensor *mean = clr_mean_row(x), *centred = clr_sub(x, mean);
    clr_tensor *covariance =
        clr_scale(clr_matmul(clr_transpose(centred), centred), 1 / fmax(clr_rows(x) - 1, 1));
    double rounding = 2e-7 * sqrt((double)clr_rows(x) * clr_cols(x));
    clr_tensor *jitter =
        clr_mul(clr_identity(x, clr_cols(x)), clr_at_least(clr_scale(covariance, rounding), 1e-4));
    clr_keep_at(&self->means, index, mean);
    clr_keep_at(&self->factors, index, clr_transpose(clr_cholesky(clr_add(covariance, jitter))));
    clr_set_number(task, &self->outputs, index, output);
    clr_set_number(task, &self->tasks, index, clr_task_number(task));
}

/* Fills `drawn` with each Gaussian's samples in turn. An older mean is shrunk, by up to a tenth. */
static void draw(clr_self *self, clr_task *task, clr_tensor *drawn)
{
    clr_scope *scope = clr_scope_begin(drawn);
    for (int i = 0; i < self->means.count; i++) {
        clr_tensor *mean = clr_scale(clr_kept_at(&self->means, i),
                                     0.9 + 0.1 * clr_number_at(&self->tasks, i) / clr_task_number(task));
        clr_tensor *noise = clr_normal(mean, self->samples, clr_cols(mean));
        clr_set_rows(drawn, i * self->samples,
                     clr_add(clr_matmul(noise, clr_kept_at(&self->factors, i)), mean));
        clr_scope_clear(scope);
    }
}

/* The logits of the seen classes are divided by the mean of their lengths within each task. */
static clr_tensor *alignment_loss(clr_self *self, clr_task *task, clr_tensor *logits, const int *rows)
{
    int seen = 0, groups = 0;
    clr_tensor *lengths = clr_full(logits, self->samples, 1, 0);
    for (int t = 1; t <= clr_task_number(task); t++) {
        int added = clr_seen_outputs(task, t) - seen;
        if (added <= 0)
            continue;
        lengths = clr_add(
            lengths,
            clr_sqrt(clr_shift(clr_row_sums(clr_square(clr_slice_cols(logits, seen, added))), 1e-14)));
        seen += added;
        groups++;
    }
    float *labels = clr_host_scratch(logits, (size_t)self->samples * (size_t)seen * sizeof *labels);
    for (ptrdiff_t i = 0; i < self->samples; i++) {
        int output = clr_int_at(&self->outputs, rows[i] / self->samples);
        if (output < seen)
            labels[i * seen + output] = 1;
    }
    logits = clr_div(clr_slice_cols(logits, 0, seen), clr_scale(lengths, self->temperature / groups));
    return clr_scale(clr_dot(clr_log_softmax(logits), clr_from_host(logits, self->samples, seen, labels)),
                     -1.0 / self->samples);
}

static void align(clr_self *self, clr_task *task)
{
    clr_tensor *head = self->aligned, *velocity = clr_full(head, clr_rows(head), clr_cols(head), 0);
    int count = self->means.count * self->samples;
    clr_tensor *drawn = clr_full(head, count, clr_rows(head) - 1, 0);
    int32_t *order = clr_host_scratch(head, (size_t)count * sizeof *order);
    for (int i = 0; i < count; i++)
        order[i] = i;
    clr_random random = clr_random_now(task, "slca");
    clr_scope *scope = clr_scope_begin(head);
    for (int epoch = 0; epoch < self->epochs; epoch++) {
        double rate = self->lr * (1 + cos(acos(-1) * epoch / self->epochs)) / 2;
        draw(self, task, drawn);
        clr_random_sample(&random, order, count, count);
        for (const int32_t *rows = order; rows < order + count; rows += self->samples) {
            clr_tensor *tracked = clr_tracked(head);
            clr_tensor *logits = clr_matmul(with_ones(clr_take_rows(drawn, rows, self->samples)), tracked);
            clr_tensor *gradient = clr_gradient(alignment_loss(self, task, logits, rows), tracked);
            clr_set_rows(
                velocity, 0,
                clr_add(clr_scale(velocity, MOMENTUM), clr_add(gradient, clr_scale(head, WEIGHT_DECAY))));
            clr_add_scaled(head, clr_full(head, 1, 1, -rate), velocity);
            clr_scope_clear(scope);
        }
    }
}

static void end(clr_self *self, clr_task *task)
{
    const clr_batch *examples = clr_task_examples(task);
    if (clr_batch_size(examples) == 0)
        return;
    restore_other_outputs(self, task, examples);
    clr_scope *scope = clr_scope_begin(self->before);
    for (int output = 0; self->epochs > 0 && output < clr_output_count(task); output++) {
        const clr_batch *members = clr_batch_of_class(examples, output);
        if (clr_batch_size(members) > 0)
            fit_gaussian(self, task, output, clr_features(task, members));
        clr_scope_clear(scope);
    }
    if (clr_task_number(task) == 1 || self->epochs == 0)
        return;
    clr_keep(&self->aligned, head_of(task));
    clr_pad(&self->aligned, clr_feature_width(task) + 1, clr_output_count(task));
    align(self, task);
}

static clr_tensor *aligned_logits(clr_self *self, clr_task *task, const clr_batch *batch)
{
    return self->aligned && clr_task_is_learnt(task)
               ? clr_matmul(with_ones(clr_features(task, batch)), self->aligned)
               : NULL;
}

static void grow(clr_self *self, clr_task *task)
{
    clr_pad(&self->aligned, clr_feature_width(task) + 1, clr_output_count(task));
}

CLR_STRATEGY(
    slca,
    .component.summary = "Trains the body slowly, and aligns the head on samples of each class's Gaussian",
    .component.paper =
        "Zhang et al. 2023, SLCA: Slow Learner with Classifier Alignment for Continual Learning on a "
        "Pre-trained Model. The body learns at a hundredth of the rate, unless optimizer.rates says "
        "otherwise. With model.weights the head starts at zero, where theirs is drawn. The authors' code "
        "also starts a ViT's last norm anew, as `reset: norm.*` does. From random weights so slow a body "
        "learns little, and it can end below naive.",
    .settings = CLR_IN_DOMAIN | CLR_IN_CLASS, .needs_each_task = true,
    .pretrained_defaults =
        "model: {zero_head: true}, optimizer: {name: sgd, lr: 0.01, momentum: 0.9, weight_decay: 0.0005, "
        "reset: true, "
        "schedule: {name: step, milestones: [18]}}, train: {batch: 128, epochs: 20, recompute: true}",
    .check_options = "samples: 8, epochs: 2", .needs_heads = true, .setup = setup, .grow = grow,
    .task_begin = note_head, .criterion = among_new_classes, .task_end = end, .predict = aligned_logits);
