#include <clr/strategy.h>

#define FIELDS(OPTION, STATE)                                                                                \
    OPTION(buffer, buffer, "examples kept for rehearsal", .preset = "group_by=class", .every_group = true)   \
    OPTION(buffer, held_out,                                                                                 \
           "further examples, kept only to fit the bias correction; by default at least 2 of each class",    \
           .preset = "size=200 group_by=class update=start", .allowed = "update=start", .every_group = true, \
           .per_group = 2)                                                                                   \
    OPTION(batch_size, batch, "stored examples added to each step")                                          \
    OPTION(real, temperature, 2,                                                                             \
           "distillation temperature, which divides both the old and the new model's logits",                \
           .range = "(0, inf)")                                                                              \
    OPTION(integer, fit_steps, 500, "steps in which the bias correction is fitted after a task",             \
           .range = "[0, inf)")                                                                              \
    OPTION(optimizer, optimizer, adam,                                                                       \
           "the optimizer that fits the bias correction; by default with lr 0.02", .preset = "lr=0.02")      \
    STATE(parameters, correction) /* a and b: a new class's logit becomes (1 + a) logit + b */               \
    STATE(tensor, is_new)         /* [1, outputs]: the classes that are corrected */                         \
    STATE(tensor, teacher)
CLR_DECLARE(FIELDS);

static void setup(clr_self *self, clr_task *task)
{
    self->correction = clr_parameters_new(task, self->optimizer, 1, 2);
}

/* The old classes' share of those seen, or 0 if there are no new ones. */
static double old_share(const clr_task *task)
{
    int old = clr_seen_outputs(task, clr_task_number(task) - 1),
        seen = clr_seen_outputs(task, clr_task_number(task));
    return old < seen ? (double)old / seen : 0;
}

/* [1, outputs]: the examples of each class. */
static clr_tensor *class_sizes(clr_task *task, const clr_batch *examples)
{
    enum { PIECE = 1024 };
    clr_tensor *sizes =
        clr_full(clr_weights(task), 1, clr_cols(clr_one_hot(clr_batch_slice(examples, 0, 1))), 0);
    clr_scope *scope = clr_scope_begin(sizes);
    for (int first = 0; first < clr_batch_size(examples); first += PIECE) {
        clr_tensor *labels = clr_transpose(clr_one_hot(clr_batch_slice(examples, first, PIECE)));
        clr_accumulate(&sizes, clr_transpose(clr_row_sums(labels)));
        clr_scope_clear(scope);
    }
    return sizes;
}

/* `marks` is [rows, 1], and positive for those to leave out. */
static const clr_batch *without_marked(const clr_batch *batch, clr_tensor *marks)
{
    int marked = (int)clr_item(clr_sum(clr_above(marks, 0)));
    return clr_batch_top(batch, clr_scale(marks, -1), clr_batch_size(batch) - marked);
}

static void mark_replayed(clr_task *task, const clr_batch *held, bool is_replayed)
{
    if (clr_batch_size(held) > 0)
        clr_write_column(held, "replayed", clr_full(clr_weights(task), clr_batch_size(held), 1, is_replayed));
}

/* By the time of the fit, the buffer has dropped some of the examples that it replayed, and taken new ones.
 */
static void note_replayed(clr_self *self, clr_task *task)
{
    const clr_batch *held = clr_buffer_examples(self->held_out);
    mark_replayed(task, held, true);
    mark_replayed(task, clr_batch_without(held, clr_buffer_examples(self->buffer)), false);
}

/* Nothing is held out of a task that needs no correction, or of a class that would lose over half of its
 * examples. */
static const clr_batch *not_held_out(clr_self *self, clr_task *task)
{
    const clr_batch *all = clr_task_examples(task), *held = clr_buffer_examples(self->held_out),
                    *rest = clr_batch_without(all, held);
    if (old_share(task) == 0 || clr_batch_size(rest) == 0 || clr_batch_size(held) == 0)
        return all;
    clr_tensor *is_scarce =
        clr_above(clr_sub(class_sizes(task, all), clr_scale(class_sizes(task, rest), 2)), 0);
    return clr_batch_without(all, without_marked(held, clr_row_sums(clr_mul(clr_one_hot(held), is_scarce))));
}

static void rehearse(clr_self *self, clr_step *step)
{
    clr_append(step, clr_buffer_sample(self->buffer, self->batch));
}

static clr_tensor *corrected(const clr_self *self, clr_tensor *correction, clr_tensor *logits)
{
    if (!self->is_new)
        return logits;
    clr_tensor *change =
        clr_add(clr_mul(logits, clr_slice_cols(correction, 0, 1)), clr_slice_cols(correction, 1, 1));
    return clr_add(logits, clr_mul(self->is_new, change));
}

static clr_tensor *scores_under(clr_self *self, clr_task *task, clr_tensor *weights, const clr_batch *batch)
{
    return corrected(self, clr_detach(self->correction), clr_frozen_logits(task, weights, batch));
}

static clr_tensor *criterion(clr_self *self, clr_step *step)
{
    (void)self;
    return clr_scale(clr_cross_entropy(clr_step_logits(step), clr_step_batch(step)),
                     1 - old_share(clr_step_task(step)));
}

static void distil(clr_self *self, clr_step *step)
{
    clr_task *task = clr_step_task(step);
    if (!self->teacher || old_share(task) == 0)
        return;
    int old = clr_seen_outputs(task, clr_task_number(task) - 1);
    clr_tensor *taught =
        clr_slice_cols(scores_under(self, task, self->teacher, clr_step_batch(step)), 0, old);
    clr_add_loss(step, "distillation", old_share(task),
                 clr_distillation(clr_slice_cols(clr_step_logits(step), 0, old), taught, self->temperature));
}

static double classes_among(const clr_batch *batch)
{
    return clr_batch_size(batch) ? clr_item(clr_sum(clr_above(clr_mean_row(clr_one_hot(batch)), 0))) : 0;
}

/* The held-out examples that this task did not replay; or all, if that would leave a class without any. */
static const clr_batch *fitting_set(clr_self *self)
{
    const clr_batch *all = clr_buffer_examples(self->held_out);
    if (clr_batch_size(all) == 0)
        return all;
    const clr_batch *rest = without_marked(all, clr_column(all, "replayed"));
    return classes_among(rest) == classes_among(all) ? rest : all;
}

static void fit(clr_self *self, clr_task *task)
{
    clr_keep(&self->teacher, clr_weights(task));
    clr_set_rows(self->correction, 0, clr_full(self->correction, 1, 2, 0));
    clr_reset_own_optimizer(task, self->correction);
    const clr_batch *held = fitting_set(self);
    if (old_share(task) == 0 || clr_batch_size(held) == 0)
        return;
    clr_keep(&self->is_new, clr_class_mask(clr_batch_slice(held, 0, 1), CLR_NEW_CLASSES));
    clr_tensor *labels = clr_one_hot(held), *frequencies = clr_mean_row(labels);
    /* Asked this way round, an estimate of memory, to which every value is zero, goes on to the fit. */
    clr_tensor *lacks_new = clr_shift(clr_above(clr_dot(frequencies, self->is_new), 0), -1);
    if (clr_item(lacks_new) != 0)
        return;
    /* Every class weighs the same. */
    clr_tensor *rarity = clr_div(clr_full(labels, 1, 1, 1), clr_row_sums(clr_mul(labels, frequencies)));
    clr_tensor *shares = clr_div(rarity, clr_sum(rarity));
    clr_tensor *logits = clr_frozen_logits(task, self->teacher, held);
    clr_scope *scope = clr_scope_begin(logits);
    for (int i = 0; i < self->fit_steps; i++) {
        clr_descend(task,
                    clr_dot(shares, clr_example_losses(corrected(self, self->correction, logits), held)));
        clr_scope_clear(scope);
    }
}

/* In the middle of a task, the correction is the teacher's, and does not suit the network. */
static clr_tensor *predict(clr_self *self, clr_task *task, const clr_batch *batch)
{
    return clr_task_is_learnt(task) ? scores_under(self, task, clr_weights(task), batch) : NULL;
}

static void grow(clr_self *self, clr_task *task)
{
    clr_pad(&self->is_new, 1, clr_output_count(task));
}

CLR_STRATEGY(
    bic, .component.summary = "Replay and distillation, then a fitted correction of the new classes' logits",
    .component.paper = "Wu et al. 2019, Large Scale Incremental Learning. Exemplars are replayed at each "
                       "step, not mixed into the task, and the held-out ones have a buffer of their own. The "
                       "authors' code also "
                       "penalises the correction's shift, which the paper does not.",
    .component.revision = 1, .settings = CLR_IN_CLASS, .check_options = "fit_steps: 10", .setup = setup,
    .grow = grow, .task_begin = note_replayed, .training_set = not_held_out, .batch = rehearse,
    .criterion = criterion, .loss = distil, .task_end = fit, .predict = predict);
