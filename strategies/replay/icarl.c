#include <clr/strategy.h>

#define FIELDS(OPTION, STATE)                                                                           \
    OPTION(buffer, buffer, "the exemplars; each group of them gives one mean for prediction",           \
           .preset = "group_by=task_class select=herding unit_features=true",                           \
           .allowed = "group_by=class|task_class update=task", .every_group = true)                     \
    OPTION(real, temperature, 1, "distillation temperature, which divides the previous model's logits", \
           .range = "(0, inf)")                                                                         \
    STATE(tensor, teacher) /* the weights after the previous task */                                    \
    STATE(tensor, means)   /* [features, prototypes] */
CLR_DECLARE(FIELDS);

static const clr_batch *with_exemplars(clr_self *self, clr_task *task)
{
    return clr_batch_concat(clr_task_examples(task), clr_buffer_examples(self->buffer));
}

/* One sigmoid for each seen class: labels teach the new ones, and the teacher the old ones. */
static clr_tensor *criterion(clr_self *self, clr_step *step)
{
    clr_task *task = clr_step_task(step);
    const clr_batch *batch = clr_step_batch(step);
    clr_tensor *seen = clr_class_mask(batch, CLR_NEW_CLASSES);
    clr_tensor *targets = clr_mul(seen, clr_one_hot(batch));
    if (self->teacher && clr_has_old_classes(task)) {
        clr_tensor *old = clr_class_mask(batch, CLR_OLD_CLASSES);
        clr_tensor *taught = clr_scale(clr_frozen_logits(task, self->teacher, batch), 1 / self->temperature);
        targets = clr_add(targets, clr_mul(old, clr_sigmoid(taught)));
        seen = clr_add(seen, old);
    }
    clr_tensor *losses = clr_mul(seen, clr_sigmoid_cross_entropy(clr_step_logits(step), targets));
    return clr_batch_mean(clr_row_sums(losses), batch);
}

/* An example for each mean. Until a task's exemplars are chosen, its training examples give its classes'
 * means. */
static const clr_batch *prototypes(clr_self *self, clr_task *task)
{
    const clr_batch *stored = clr_buffer_leaders(self->buffer);
    return clr_task_is_learnt(task) ? stored
                                    : clr_batch_concat(stored, clr_batch_leaders(clr_task_examples(task)));
}

/* Measured, as a stacked strategy's `forward` hook may give other features than the network's own. */
static int feature_width(clr_task *task, const clr_batch *examples)
{
    return clr_cols(clr_features(task, clr_batch_slice(examples, 0, 1)));
}

/* [classes, features]: the sum of each class's unit features. */
static clr_tensor *class_sums(clr_task *task, const clr_batch *examples)
{
    enum { PIECE = 1024 };
    clr_tensor *classes = clr_one_hot(clr_batch_leaders(examples));
    clr_tensor *sums = clr_full(classes, clr_rows(classes), feature_width(task, examples), 0);
    clr_scope *scope = clr_scope_begin(sums);
    for (int first = 0; first < clr_batch_size(examples); first += PIECE) {
        const clr_batch *piece = clr_batch_slice(examples, first, PIECE);
        clr_tensor *members = clr_matmul(classes, clr_transpose(clr_one_hot(piece)));
        clr_accumulate(&sums, clr_matmul(members, clr_unit_rows(clr_features(task, piece))));
        clr_scope_clear(scope);
    }
    return sums;
}

static void find_means(clr_self *self, clr_task *task)
{
    if (clr_buffer_size(self->buffer) == 0)
        return;
    int groups = clr_buffer_groups(self->buffer);
    const clr_batch *leaders = prototypes(self, task);
    clr_tensor *means = clr_full(clr_weights(task), clr_batch_size(leaders), feature_width(task, leaders), 0);
    for (int group = 0; group < groups; group++)
        clr_set_rows(means, group,
                     clr_mean_row(clr_unit_rows(clr_features(task, clr_buffer_group(self->buffer, group)))));
    if (!clr_task_is_learnt(task))
        clr_set_rows(means, groups, class_sums(task, clr_task_examples(task)));
    clr_keep(&self->means, clr_transpose(clr_unit_rows(means)));
}

static void task_end(clr_self *self, clr_task *task)
{
    clr_keep(&self->teacher, clr_weights(task));
    find_means(self, task);
}

/* Among unit means, the nearest has the largest dot product, whatever the feature's length. */
static clr_tensor *nearest_mean(clr_self *self, clr_task *task, const clr_batch *batch)
{
    if (!self->means)
        return NULL;
    return clr_class_scores(clr_matmul(clr_features(task, batch), self->means), batch,
                            prototypes(self, task));
}

CLR_STRATEGY(
    icarl,
    .component.summary = "Rehearses and distils with herded exemplars, and predicts the nearest class mean",
    .component.paper = "Rebuffi et al. 2017, iCaRL: Incremental Classifier and Representation "
                       "Learning. Where classes recur, each task's class has a mean of its own.",
    .training_set = with_exemplars, .criterion = criterion, .task_end = task_end, .before_test = find_means,
    .predict = nearest_mean, .predicts_only_taught = true);
