#include <clr/strategy.h>

#include <float.h>

#define FIELDS(OPTION, STATE)                                                                              \
    OPTION(buffer, buffer, "examples kept for rehearsal", .preset = "group_by=class", .every_group = true) \
    OPTION(batch_size, batch, "stored examples added to each step")                                        \
    OPTION(real, temperature, 2,                                                                           \
           "distillation temperature, which divides both the old and the new model's logits",              \
           .range = "(0, inf)")                                                                            \
    OPTION(flag, shrink_only, true,                                                                        \
           "only ever scale the new classes' weights down; the paper also scales them up")                 \
    OPTION(flag, mix, false,                                                                               \
           "as in the paper, shuffle the stored examples into the task's, instead of adding `batch` of "   \
           "them to each step",                                                                            \
           .formerly = "false")                                                                            \
    OPTION(flag, clip, false, "as in the paper, set the head's negative weights to zero after each step",  \
           .formerly = "false")                                                                            \
    STATE(integer, old)    /* classes before this task, or 0 if it has no new ones */                      \
    STATE(real, old_share) /* of those seen */                                                             \
    STATE(tensor, teacher)
CLR_DECLARE(FIELDS);

static void task_begin(clr_self *self, clr_task *task)
{
    int old = clr_seen_outputs(task, clr_task_number(task) - 1),
        seen = clr_seen_outputs(task, clr_task_number(task));
    self->old = self->teacher && old < seen ? old : 0;
    self->old_share = (double)self->old / seen;
}

static const clr_batch *with_exemplars(clr_self *self, clr_task *task)
{
    return self->mix ? clr_batch_concat(clr_task_examples(task), clr_buffer_examples(self->buffer)) : NULL;
}

static void rehearse(clr_self *self, clr_step *step)
{
    if (!self->mix)
        clr_append(step, clr_buffer_sample(self->buffer, self->batch));
}

static clr_tensor *criterion(clr_self *self, clr_step *step)
{
    return clr_scale(clr_cross_entropy(clr_step_logits(step), clr_step_batch(step)), 1 - self->old_share);
}

static void distil(clr_self *self, clr_step *step)
{
    if (self->old == 0)
        return;
    clr_tensor *taught = clr_frozen_logits(clr_step_task(step), self->teacher, clr_step_batch(step));
    clr_tensor *logits = clr_slice_cols(clr_step_logits(step), 0, self->old);
    clr_add_loss(step, "distillation", self->old_share,
                 clr_distillation(logits, clr_slice_cols(taught, 0, self->old), self->temperature));
}

/* The part that is the head's weight, or -1 for a cosine head, which has no norms to align. */
static int head_part(const clr_task *task)
{
    clr_layer head = clr_layer_at(task, clr_layer_count(task) - 1);
    return head.kind == CLR_LINEAR_HEAD ? head.weight : -1;
}

static void clip(clr_self *self, clr_step *step)
{
    clr_task *task = clr_step_task(step);
    if (!self->clip || head_part(task) < 0)
        return;
    clr_tensor *head = clr_part_of(task, clr_weights(task), head_part(task));
    clr_set_rows(head, 0, clr_relu(head));
}

static clr_tensor *mean_norm(clr_tensor *head, int first, int count)
{
    return clr_mean(clr_sqrt(clr_row_sums(clr_square(clr_transpose(clr_slice_cols(head, first, count))))));
}

/* Scales the new classes' logits, so that their weights' mean norm is the old classes'. */
static void align(clr_self *self, clr_task *task)
{
    int part = head_part(task), added = clr_seen_outputs(task, clr_task_number(task)) - self->old;
    if (self->old > 0 && part >= 0) {
        clr_tensor *head = clr_part_of(task, clr_weights(task), part);
        clr_tensor *ratio =
            clr_div(mean_norm(head, 0, self->old), clr_at_least(mean_norm(head, self->old, added), FLT_MIN));
        if (self->shrink_only)
            ratio = clr_at_most(ratio, 1);
        clr_log_metric(task, "alignment", ratio);
        float *is_new = clr_host_scratch(head, (size_t)clr_cols(head) * sizeof *is_new);
        for (int c = self->old; c < self->old + added; c++)
            is_new[c] = 1;
        clr_tensor *factors =
            clr_shift(clr_mul(clr_from_host(head, 1, clr_cols(head), is_new), clr_shift(ratio, -1)), 1);
        for (; part < clr_part_count(task); part++) { /* and the bias, if there is one */
            clr_tensor *values = clr_part_of(task, clr_weights(task), part);
            clr_set_rows(values, 0, clr_mul(values, factors));
        }
    }
    clr_keep(&self->teacher, clr_weights(task));
}

CLR_STRATEGY(
    wa, .component.summary = "Replay and distillation, then new classes' weights cut to the old ones' norm",
    .component.paper =
        "Zhao et al. 2020, Maintaining Discrimination and Fairness in Class Incremental Learning. The "
        "paper's method is `mix: true, clip: true, shrink_only: false`, and needs long training. The "
        "defaults suit a short one, after which the new classes' weights are usually the smaller. Nothing "
        "is then aligned, and the result is that of replay and distillation alone. The metric `alignment` "
        "is the factor that was used.",
    .settings = CLR_IN_CLASS, .needs_heads = true, .task_begin = task_begin, .training_set = with_exemplars,
    .batch = rehearse, .after_step = clip, .criterion = criterion, .loss = distil, .task_end = align);
