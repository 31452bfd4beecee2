#include <clr/strategy.h>

#define FIELDS(OPTION, STATE)                                                                              \
    OPTION(buffer, buffer, "examples kept, with their logits",                                             \
           .preset = "group_by=none select=reservoir update=step", .allowed = "update=step")               \
    OPTION(batch_size, batch, "stored examples in each of a step's two replayed batches")                  \
    OPTION(real, alpha, 0.5, "weight of the squared error against the stored logits", .range = "[0, inf)") \
    OPTION(real, beta, 0.5, "weight of the loss on stored examples' labels", .range = "[0, inf)")
CLR_DECLARE(FIELDS);

static void loss(clr_self *self, clr_step *step)
{
    clr_store_column(step, "logits", clr_step_logits(step));
    if (clr_buffer_count(self->buffer) == 0)
        return;
    /* The two terms use independent draws. */
    const clr_batch *a = clr_buffer_sample(self->buffer, self->batch);
    clr_add_loss(step, "logits", self->alpha, clr_mse(clr_logits(step, a), clr_column(a, "logits")));
    const clr_batch *b = clr_buffer_sample(self->buffer, self->batch);
    clr_add_loss(step, "labels", self->beta, clr_cross_entropy(clr_logits(step, b), b));
}

static void grow(clr_self *self, clr_task *task)
{
    (void)self;
    clr_pad_column(task, "logits", clr_output_count(task), CLR_PAD_AS_LOGITS);
}

CLR_STRATEGY(derpp, .component.summary = "Matches stored examples' old logits, and their labels (DER++)",
             .component.paper = "Buzzega et al. 2020, Dark Experience for General Continual Learning",
             .trains_all_outputs = true, .grow = grow, .loss = loss);
