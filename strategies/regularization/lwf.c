#include <clr/strategy.h>

#define FIELDS(OPTION, STATE)                                                                 \
    OPTION(real, alpha, 1, "weight of the distillation loss", .range = "[0, inf)")            \
    OPTION(real, temperature, 2,                                                              \
           "distillation temperature, which divides both the old and the new model's logits", \
           .range = "(0, inf)")                                                               \
    STATE(tensor, teacher) /* the weights after the previous task */
CLR_DECLARE(FIELDS);

/* On the current inputs: one term for the old classes, or for each old head. */
static void distil(clr_self *self, clr_step *step)
{
    if (!self->teacher)
        return;
    clr_task *task = clr_step_task(step);
    clr_tensor *features = clr_frozen_features(task, self->teacher, clr_step_batch(step)), *sum = NULL;
    int last = clr_task_number(task) - 1;
    for (int old = clr_task_setting(task) == CLR_IN_TASK ? 1 : last; old <= last; old++) {
        int classes = clr_seen_outputs(task, old);
        clr_tensor *taught = clr_slice_cols(clr_head(task, self->teacher, features, old), 0, classes);
        clr_tensor *logits =
            clr_slice_cols(clr_head(task, clr_weights(task), clr_step_features(step), old), 0, classes);
        clr_tensor *term = clr_distillation(logits, taught, self->temperature);
        sum = sum ? clr_add(sum, term) : term;
    }
    clr_add_loss(step, "distillation", self->alpha, sum);
}

static void task_end(clr_self *self, clr_task *task)
{
    clr_keep(&self->teacher, clr_weights(task));
}

CLR_STRATEGY(lwf, .component.summary = "Distils the previous model's outputs on the current inputs",
             .component.paper = "Li and Hoiem 2017, Learning without Forgetting. There is no warm-up of the "
                                "new head. It can end below naive where new inputs do not resemble old ones, "
                                "or in the class setting, as nothing weighs old classes against new.",
             .needs_heads = true, .loss = distil, .task_end = task_end);
