#include <clr/strategy.h>

#define FIELDS(OPTION, STATE)                                      \
    OPTION(buffer, buffer, "examples kept for rehearsal",          \
           .preset = "group_by=none select=reservoir update=step") \
    OPTION(batch_size, batch, "stored examples added to each step")
CLR_DECLARE(FIELDS);

/* Classes that are not in the batch take no part, so new data does not push old ones down. */
static clr_tensor *criterion(clr_self *self, clr_step *step)
{
    (void)self;
    const clr_batch *batch = clr_step_batch(step);
    clr_tensor *present = clr_above(clr_mean_row(clr_one_hot(batch)), 0);
    return clr_cross_entropy(clr_mask_logits(clr_step_logits(step), present), batch);
}

static void rehearse(clr_self *self, clr_step *step)
{
    if (clr_buffer_count(self->buffer) == 0)
        return;
    const clr_batch *stored = clr_buffer_sample(self->buffer, self->batch);
    clr_add_loss(step, "replay", 1, clr_cross_entropy(clr_logits(step, stored), stored));
}

CLR_STRATEGY(er_ace,
             .component.summary = "Replay in which new examples' softmax covers only their own classes",
             .component.paper =
                 "Caccia et al. 2022, New Insights on Reducing Abrupt Representation Change in Online "
                 "Continual Learning. The softmax is the paper's. The authors' code also leaves in it the "
                 "highest class so far, and those to come.",
             .criterion = criterion, .loss = rehearse);
