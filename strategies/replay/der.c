#include <clr/strategy.h>

#define FIELDS(OPTION, STATE)                                                                \
    OPTION(buffer, buffer, "examples kept, with their logits",                               \
           .preset = "group_by=none select=reservoir update=step", .allowed = "update=step") \
    OPTION(batch_size, batch, "stored examples in each replayed batch")                      \
    OPTION(real, alpha, 0.5, "weight of the squared error against the stored logits", .range = "[0, inf)")
CLR_DECLARE(FIELDS);

/* The stored logits hold old classes above later ones only if those were in the softmax:
 * `trains_all_outputs`. */
static void loss(clr_self *self, clr_step *step)
{
    clr_store_column(step, "logits", clr_step_logits(step));
    if (clr_buffer_count(self->buffer) == 0)
        return;
    const clr_batch *stored = clr_buffer_sample(self->buffer, self->batch);
    clr_add_loss(step, "logits", self->alpha,
                 clr_mse(clr_logits(step, stored), clr_column(stored, "logits")));
}

static void grow(clr_self *self, clr_task *task)
{
    (void)self;
    clr_pad_column(task, "logits", clr_output_count(task), CLR_PAD_AS_LOGITS);
}

CLR_STRATEGY(der, .component.summary = "Matches the logits that stored examples had when they were learnt",
             .component.paper = "Buzzega et al. 2020, Dark Experience for General Continual Learning",
             .trains_all_outputs = true, .grow = grow, .loss = loss, .any_objective = true);
