#include <clr/strategy.h>

#include <math.h>

#define FIELDS(OPTION, STATE)                                                                               \
    OPTION(buffer, buffer, "the exemplars that are kept for rehearsal",                                     \
           .preset = "group_by=class select=herding unit_features=true",                                    \
           .allowed = "group_by=class|task_class update=task", .every_group = true)                         \
    OPTION(real, lambda, 5,                                                                                 \
           "weight of the features' distillation, before it is multiplied by sqrt(old classes / new "       \
           "classes)",                                                                                      \
           .range = "[0, inf)")                                                                             \
    OPTION(real, margin, 0.5,                                                                               \
           "how far an exemplar's cosine to its own class should exceed its cosines to new classes",        \
           .range = "[0, 2]")                                                                               \
    OPTION(integer, negatives, 2,                                                                           \
           "how many of the new classes nearest to an exemplar the margin applies to", .range = "[1, inf)") \
    OPTION(real, scale, 4, "initial value of the learnt factor on the head's cosines", .range = "(0, inf)") \
    STATE(parameters, new_classes) /* [classes, features] */                                                \
    STATE(tensor, old_classes)     /* frozen */                                                             \
    STATE(parameters, eta)         /* the learnt scale */                                                   \
    STATE(tensor, teacher)
CLR_DECLARE(FIELDS);

static void setup(clr_self *self, clr_task *task)
{
    self->new_classes = clr_parameters_new(task, clr_run_optimizer(task), 1, clr_feature_width(task));
    self->eta = clr_parameters_new(task, clr_run_optimizer(task), 1, 1);
    clr_set_rows(self->eta, 0, clr_full(self->eta, 1, 1, self->scale));
}

static clr_tensor *all_classes(clr_self *self)
{
    return self->old_classes ? clr_concat_rows((clr_tensor *[]){self->old_classes, self->new_classes}, 2)
                             : self->new_classes;
}

/* The direction of each new class's mean unit feature, at the old classes' mean length. */
static clr_tensor *imprint(clr_self *self, clr_task *task, int added)
{
    clr_tensor *sums = clr_class_sums(task, clr_task_examples(task), true);
    return clr_mul(clr_unit_rows(clr_slice_rows(sums, clr_rows(self->old_classes), added)),
                   clr_mean(clr_sqrt(clr_row_sums(clr_square(self->old_classes)))));
}

static void add_classes(clr_self *self, clr_task *task)
{
    int old = clr_seen_outputs(task, clr_task_number(task) - 1),
        added = clr_seen_outputs(task, clr_task_number(task)) - old, width = clr_feature_width(task);
    if (added == 0)
        return;
    clr_tensor *known = all_classes(self);
    if (old > 0)
        clr_keep(&self->old_classes, known);
    clr_resize_parameters(task, self->new_classes, added, width);
    clr_set_rows(self->new_classes, 0,
                 old > 0 ? imprint(self, task, added)
                         : clr_scale(clr_normal(known, added, width), 1 / sqrt(3.0 * width)));
}

static const clr_batch *with_exemplars(clr_self *self, clr_task *task)
{
    return clr_batch_concat(clr_task_examples(task), clr_buffer_examples(self->buffer));
}

static clr_outputs cosine_head(clr_self *self, clr_pass *pass)
{
    clr_task *task = clr_pass_task(pass);
    clr_tensor *features = clr_pass_body(pass);
    if (clr_task_number(task) == 0)
        return (clr_outputs){features, NULL};
    clr_tensor *cosines =
        clr_matmul(clr_unit_rows(features), clr_transpose(clr_unit_rows(all_classes(self))));
    clr_remember(pass, "lucir.cosines", cosines);
    return (clr_outputs){features, clr_as_logits(task, clr_mul(cosines, self->eta))};
}

/* A mean over the examples of old classes, and over the new classes nearest to each. */
static clr_tensor *margin_loss(clr_self *self, clr_step *step)
{
    int old = clr_rows(self->old_classes), added = clr_rows(self->new_classes);
    clr_tensor *cosines = clr_recall(clr_step_pass(step), "lucir.cosines");
    clr_tensor *labels = clr_slice_cols(clr_one_hot(clr_step_batch(step)), 0, old);
    clr_tensor *own = clr_row_sums(clr_mul(labels, clr_slice_cols(cosines, 0, old))),
               *rivals = clr_slice_cols(cosines, old, added);
    clr_tensor *pairs = clr_mul(clr_top_mask(rivals, self->negatives < added ? self->negatives : added),
                                clr_row_sums(labels));
    return clr_div(clr_dot(pairs, clr_relu(clr_shift(clr_sub(rivals, own), self->margin))),
                   clr_at_least(clr_sum(pairs), 1));
}

static void add_terms(clr_self *self, clr_step *step)
{
    if (!self->old_classes)
        return;
    clr_tensor *before = clr_frozen_features(clr_step_task(step), self->teacher, clr_step_batch(step));
    clr_tensor *cosines =
        clr_row_sums(clr_mul(clr_unit_rows(clr_step_features(step)), clr_unit_rows(before)));
    clr_add_loss(step, "less_forget",
                 self->lambda * sqrt((double)clr_rows(self->old_classes) / clr_rows(self->new_classes)),
                 clr_one_minus(clr_mean(cosines)));
    clr_add_loss(step, "margin", 1, margin_loss(self, step));
}

static void keep_teacher(clr_self *self, clr_task *task)
{
    clr_keep(&self->teacher, clr_weights(task));
}

CLR_STRATEGY(
    lucir, .component.summary = "A cosine head, distillation of the features, and a margin for exemplars",
    .component.paper =
        "Hou et al. 2019, Learning a Unified Classifier Incrementally via Rebalancing. It is the form that "
        "predicts with its head. As in the authors' code, new classes start from their mean features, old "
        "ones are frozen, and there is no balanced fine-tuning. The paper's ResNet has `model.end: linear`, "
        "and "
        "its `scale` starts at 1. After only a few passes, a lower `lambda` learns new classes better.",
    .settings = CLR_IN_CLASS, .needs_each_task = true, .replaces_heads = true, .setup = setup,
    .task_begin = add_classes, .training_set = with_exemplars, .forward = cosine_head, .loss = add_terms,
    .task_end = keep_teacher);
