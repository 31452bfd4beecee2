#include <clr/strategy.h>

#define FIELDS(OPTION, STATE) \
    CLR_USE_OPTION(OPTION)    \
    STATE(tensors, sums) /* for each head, [outputs, width] */
CLR_DECLARE(FIELDS);

static int head_of(const clr_task *task, const clr_batch *batch)
{
    return clr_task_setting(task) == CLR_IN_TASK ? clr_example_task(batch, 0) - 1 : 0;
}

static void pass_once(clr_self *self, clr_task *task)
{
    (void)self;
    clr_set_epochs(task, 1);
}

static void observe(clr_self *self, clr_step *step)
{
    clr_task *task = clr_step_task(step);
    const clr_batch *batch = clr_batch_plain(clr_step_batch(step));
    clr_accumulate_at(
        &self->sums, head_of(task, batch),
        clr_matmul(clr_transpose(clr_one_hot(batch)), clr_representation(task, batch, self->use)));
}

/* A class's sum points where its mean does. */
static clr_tensor *cosines(clr_self *self, clr_task *task, const clr_batch *batch)
{
    clr_tensor *sums = clr_kept_at(&self->sums, head_of(task, batch));
    if (!sums)
        return NULL;
    clr_tensor *x = clr_unit_rows(clr_representation(task, batch, self->use));
    return clr_mask_logits(clr_matmul(x, clr_transpose(clr_unit_rows(sums))),
                           clr_transpose(clr_above(clr_row_sums(clr_abs(sums)), 0)));
}

static void grow(clr_self *self, clr_task *task)
{
    for (int head = 0; head < self->sums.count; head++) {
        clr_tensor *sums = clr_kept_at(&self->sums, head);
        if (sums)
            clr_pad(&sums, clr_output_count(task), clr_cols(sums));
    }
}

CLR_STRATEGY(
    simplecil,
    .component.summary = "Predicts the class whose mean feature has the highest cosine, with no gradients",
    .component.paper = "Zhou et al. 2024, Revisiting Class-Incremental Learning with Pre-Trained Models: "
                       "Generalizability and Adaptivity are All You Need. It learns no features, so without "
                       "pre-trained weights it falls below naive where naive forgets little.",
    .task_free = true, .pretrained_defaults = "model: {freeze: all}", .grow = grow, .task_begin = pass_once,
    .step = observe, .predict = cosines, .predicts_only_taught = true);
