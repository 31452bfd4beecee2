#include <clr/strategy.h>

#define FIELDS(OPTION, STATE)                                                                               \
    OPTION(buffer, buffer, "examples kept for rehearsal, and for the class means",                          \
           .preset = "group_by=none select=reservoir update=step", .allowed = "update=step")                \
    OPTION(integer, batch, 100, "stored examples added to each step", .range = "[1, inf)")                  \
    OPTION(real, temperature, 0.1, "divides the similarities in the contrastive loss", .range = "(0, inf)") \
    OPTION(integer, width, 128, "outputs of the projection head, which the contrastive loss compares",      \
           .range = "[2, 100000]")                                                                          \
    OPTION(flag, review, false,                                                                             \
           "after each task, train for one epoch on the buffer alone, with the loss scaled by 0.1")         \
    STATE(mlp, projector)                                                                                   \
    STATE(tensor, means) /* [outputs, features], of length 1 or 0 */
CLR_DECLARE(FIELDS);

static void setup(clr_self *self, clr_task *task)
{
    int features = clr_feature_width(task);
    self->projector =
        clr_mlp_new(task, clr_run_optimizer(task), features, (clr_integers){1, &features}, self->width);
}

static void rehearse(clr_self *self, clr_step *step)
{
    clr_append(step, clr_buffer_sample(self->buffer, self->batch));
}

static clr_tensor *features_of(clr_task *task, const clr_batch *view)
{
    return clr_pass_features(clr_forward(task, clr_weights(task), view, CLR_NO_SITES));
}

/* `augmented` has the features of one view, and the plain examples are the other. Each row's softmax is over
 * all other rows, and its target is spread evenly over those of its class. */
static clr_tensor *contrast(const clr_self *self, clr_task *task, const clr_batch *batch,
                            clr_tensor *augmented)
{
    clr_tensor *views =
        clr_concat_rows((clr_tensor *[]){augmented, features_of(task, clr_batch_plain(batch))}, 2);
    clr_tensor *z = clr_unit_rows(clr_mlp_apply(self->projector, clr_mlp_weights(self->projector), views));
    clr_tensor *labels = clr_repeat_rows(clr_one_hot(batch), 2);
    clr_tensor *others = clr_one_minus(clr_identity(z, clr_rows(z)));
    clr_tensor *positives = clr_mul(others, clr_matmul(labels, clr_transpose(labels)));
    clr_tensor *similarities = clr_matmul(clr_scale(z, 1 / self->temperature), clr_transpose(z));
    clr_tensor *logs = clr_log_softmax(clr_mask_logits(similarities, others));
    return clr_scale(clr_mean(clr_div(clr_row_sums(clr_mul(positives, logs)), clr_row_sums(positives))), -1);
}

/* With no buffer there are no means, so the head has to learn. */
static clr_tensor *criterion(clr_self *self, clr_step *step)
{
    if (clr_buffer_size(self->buffer) == 0)
        return NULL;
    return contrast(self, clr_step_task(step), clr_step_batch(step), clr_step_features(step));
}

static void review(clr_self *self, clr_task *task)
{
    const clr_batch *stored = clr_buffer_sample(self->buffer, clr_buffer_count(self->buffer));
    int count = clr_batch_size(stored);
    int32_t *order = clr_host_scratch(clr_weights(task), (size_t)count * sizeof *order);
    for (int i = 0; i < count; i++)
        order[i] = i;
    clr_random random = clr_random_now(task, "scr");
    clr_random_sample(&random, order, count, count);
    clr_scope *scope = clr_scope_begin(clr_weights(task));
    for (int first = 0; first <= count - self->batch; first += self->batch) {
        const clr_batch *batch = clr_batch_take(stored, order + first, self->batch);
        clr_tensor *loss =
            clr_scale(contrast(self, task, batch, features_of(task, clr_batch_view(batch, 1))), 0.1);
        clr_tensor *gradient = clr_gradient(loss, clr_weights(task));
        clr_descend(task, loss);
        clr_apply_gradient(task, gradient);
        clr_scope_clear(scope);
    }
}

static void find_means(clr_self *self, clr_task *task)
{
    if (clr_buffer_count(self->buffer) > 0)
        clr_keep(&self->means, clr_unit_rows(clr_class_sums(task, clr_buffer_examples(self->buffer), true)));
}

static void task_end(clr_self *self, clr_task *task)
{
    if (self->review)
        review(self, task);
    find_means(self, task);
}

static clr_tensor *nearest_mean(clr_self *self, clr_task *task, const clr_batch *batch)
{
    return self->means ? clr_prototype_scores(task, batch, self->means) : NULL;
}

CLR_STRATEGY(
    scr, .component.summary = "Replay with a supervised contrastive loss; predicts the nearest class mean",
    .component.paper =
        "Mai et al. 2021, Supervised Contrastive Replay: Revisiting the Nearest Class Mean Classifier "
        "in Online Class-Incremental Continual Learning. One view is plain, and `train.augment` makes "
        "the other; without that, the two are alike. The authors' settings for their tables also have "
        "`review`. They skip the first step, whose buffer is empty, and give a class with no stored "
        "example a random mean; here it is not predicted. With a buffer of 0 it is `naive`.",
    .settings = CLR_IN_DOMAIN | CLR_IN_CLASS, .task_free = true, .task_free_with = "review=false",
    .check_options = "batch: 6, width: 8", .replaces_heads = true, .setup = setup, .batch = rehearse,
    .criterion = criterion, .task_end = task_end, .before_test = find_means, .predict = nearest_mean,
    .predicts_only_taught = true);
