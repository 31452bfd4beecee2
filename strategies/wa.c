#include <clr/strategy.h>

#include <float.h>

#define FIELDS(OPTION, STATE)                                                                            \
    OPTION(buffer, buffer, "examples kept for rehearsal", .preset = "group_by=class")                    \
    OPTION(batch_size, batch, "stored examples added to each step")                                      \
    OPTION(real, temperature, 2, "divides both models' logits in the distillation", .range = "(0, inf)") \
    OPTION(flag, shrink_only, false, "never scale the new classes up, as short training would have it")  \
    STATE(integer, old)    /* classes before this task, or 0 if it has no new ones */                    \
    STATE(real, old_share) /* of those seen */                                                           \
    STATE(tensor, teacher)
CLR_DECLARE(FIELDS);

static void task_begin(clr_self *self, clr_task *task)
{
    int old = clr_seen_outputs(task, clr_task_number(task) - 1),
        seen = clr_seen_outputs(task, clr_task_number(task));
    self->old = self->teacher && old < seen ? old : 0;
    self->old_share = (double)self->old / seen;
}

static void rehearse(clr_self *self, clr_step *step)
{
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

static clr_tensor *mean_norm(clr_tensor *head, int first, int count)
{
    return clr_mean(clr_sqrt(clr_row_sums(clr_square(clr_transpose(clr_slice_cols(head, first, count))))));
}

/* Scales the new classes' logits, so that their weights' mean norm is the old classes'. */
static void align(clr_self *self, clr_task *task)
{
    int last = clr_part_count(task) - 1, added = clr_seen_outputs(task, clr_task_number(task)) - self->old;
    if (self->old > 0 && clr_part_at(task, last).is_bias) { /* a cosine head has no norms to align */
        clr_tensor *head = clr_part_of(task, clr_weights(task), last - 1),
                   *bias = clr_part_of(task, clr_weights(task), last);
        clr_tensor *ratio =
            clr_div(mean_norm(head, 0, self->old), clr_at_least(mean_norm(head, self->old, added), FLT_MIN));
        if (self->shrink_only)
            ratio = clr_scale(clr_at_least(clr_scale(ratio, -1), -1), -1);
        clr_log_metric(task, "alignment", ratio);
        float *is_new = clr_host_scratch(head, (size_t)clr_cols(head) * sizeof *is_new);
        for (int c = self->old; c < self->old + added; c++)
            is_new[c] = 1;
        clr_tensor *factors =
            clr_shift(clr_mul(clr_from_host(head, 1, clr_cols(head), is_new), clr_shift(ratio, -1)), 1);
        clr_set_rows(head, 0, clr_mul(head, factors));
        clr_set_rows(bias, 0, clr_mul(bias, factors));
    }
    clr_keep(&self->teacher, clr_weights(task));
}

CLR_STRATEGY(
    wa, .component.summary = "Replay and distillation, then new classes scaled to the old ones' norm",
    .component.paper =
        "Zhao et al. 2020, Maintaining Discrimination and Fairness in Class Incremental Learning. Exemplars "
        "are replayed at each step, not mixed into the task, and the head's weights are not clipped at zero.",
    .settings = CLR_IN_CLASS, .task_begin = task_begin, .batch = rehearse, .criterion = criterion,
    .loss = distil, .task_end = align);
