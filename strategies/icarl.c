#include <clr/strategy.h>

#define FIELDS(OPTION, STATE)                                                                \
    OPTION(buffer, buffer, "the exemplars; each group gives one mean",                       \
           .preset = "group_by=task_class select=herding unit_features=true",                \
           .allowed = "group_by=class|task_class update=task")                               \
    OPTION(real, temperature, 1, "divides the previous model's logits", .range = "(0, inf)") \
    STATE(tensor, teacher) /* the weights after the previous task */                         \
    STATE(tensor, means)   /* [features, groups] */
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

static void task_end(clr_self *self, clr_task *task)
{
    clr_keep(&self->teacher, clr_weights(task));
    int groups = clr_buffer_groups(self->buffer);
    clr_tensor *means = NULL;
    for (int group = 0; group < groups; group++) {
        clr_tensor *features = clr_unit_rows(clr_features(task, clr_buffer_group(self->buffer, group)));
        if (!means)
            means = clr_full(features, groups, clr_cols(features), 0);
        clr_set_rows(means, group, clr_mean_row(features));
    }
    if (means)
        clr_keep(&self->means, clr_transpose(clr_unit_rows(means)));
}

/* Among unit means, the nearest has the largest dot product, whatever the feature's length. */
static clr_tensor *nearest_mean(clr_self *self, clr_task *task, const clr_batch *batch)
{
    if (!self->means)
        return NULL;
    clr_tensor *similarities = clr_matmul(clr_features(task, batch), self->means);
    return clr_class_scores(similarities, batch, clr_buffer_leaders(self->buffer));
}

CLR_STRATEGY(icarl, .component.summary = "Herded exemplars, distillation, and prediction by the nearest mean",
             .component.paper = "Rebuffi et al. 2017, iCaRL: Incremental Classifier and Representation "
                                "Learning. Where classes recur, each task's class has a mean of its own.",
             .training_set = with_exemplars, .criterion = criterion, .task_end = task_end,
             .predict = nearest_mean);
