#include <clr/adapters.h>

#define FIELDS(OPTION, STATE)                                                         \
    OPTION(integer, width, 64, "hidden units in each adapter", .range = "[1, 16384]") \
    CLR_ADAPTER_OPTIONS(OPTION)                                                       \
    STATE(tensors, sums) /* for each head, [outputs, 2 x features]: over each class's examples */
CLR_DECLARE(FIELDS);

enum { PIECE = 1024 };

static void extend(clr_self *self, clr_task *task)
{
    clr_add_adapters(task, self->width);
    clr_add_cosine_scale(task);
}

static clr_tensor *adapt(clr_self *self, clr_pass *pass, const clr_site *site, clr_tensor *x)
{
    return clr_adapt(pass, site, x, self->scale, self->dropout);
}

static const clr_batch *first_task_only(clr_self *self, clr_task *task)
{
    (void)self;
    return clr_task_number(task) == 1 ? NULL : clr_batch_slice(clr_task_examples(task), 0, 0);
}

static clr_tensor *criterion(clr_self *self, clr_step *step)
{
    (void)self;
    return clr_cosine_loss(step);
}

static clr_tensor *joined_features(clr_task *task, const clr_batch *batch, bool is_needed_again)
{
    clr_tensor *weights = clr_weights(task);
    clr_tensor *adapted =
        is_needed_again ? clr_settled_features(task, weights, batch) : clr_features(task, batch);
    return clr_concat_cols((clr_tensor *[]){clr_plain_features(task, weights, batch), adapted}, 2);
}

static int head_of(clr_task *task, const clr_batch *batch)
{
    return clr_task_setting(task) == CLR_IN_TASK ? clr_example_task(batch, 0) - 1 : 0;
}

/* Only the first task has steps, and so tests in its middle, after each of which its sums start again. */
static void add_prototypes(clr_self *self, clr_task *task)
{
    const clr_batch *examples = clr_task_examples(task);
    clr_tensor *sums = clr_full(clr_weights(task), clr_output_count(task), 2 * clr_feature_width(task), 0);
    clr_scope *scope = clr_scope_begin(sums);
    for (int first = 0; first < clr_batch_size(examples); first += PIECE) {
        const clr_batch *piece = clr_batch_slice(examples, first, PIECE);
        clr_accumulate(&sums,
                       clr_matmul(clr_transpose(clr_one_hot(piece)), joined_features(task, piece, false)));
        clr_scope_clear(scope);
    }
    (clr_task_number(task) == 1 ? clr_keep_at : clr_accumulate_at)(&self->sums, head_of(task, examples),
                                                                   sums);
}

static clr_tensor *cosines(clr_self *self, clr_task *task, const clr_batch *batch)
{
    clr_tensor *sums = clr_kept_at(&self->sums, head_of(task, batch));
    if (!sums)
        return NULL;
    clr_tensor *features = joined_features(task, batch, clr_task_is_learnt(task));
    return clr_mask_logits(clr_matmul(clr_unit_rows(features), clr_transpose(clr_unit_rows(sums))),
                           clr_transpose(clr_above(clr_row_sums(clr_abs(sums)), 0)));
}

static void grow(clr_self *self, clr_task *task)
{
    for (int head = 0; head < self->sums.count; head++) {
        clr_tensor *sums = clr_kept_at(&self->sums, head);
        clr_pad(&sums, clr_output_count(task), 2 * clr_feature_width(task));
    }
}

CLR_STRATEGY(
    aper,
    .component.summary =
        "Trains adapters on the first task, then predicts by class means of adapted and plain features",
    .component.paper = "Zhou et al. 2024, Revisiting Class-Incremental Learning with Pre-Trained Models: "
                       "Generalizability and Adaptivity are All You Need, in its form with adapters. "
                       "Stages outside model.freeze learn the first task too.",
    .needs_transformer = true, .token_sites = CLR_ADAPTER_SITES,
    .pretrained_defaults = "model: {freeze: all}, optimizer: {name: sgd, lr: 0.01, momentum: 0.9, "
                           "weight_decay: 0.0005, schedule: {name: cosine, unit: epoch}}, "
                           "train: {batch: 48, epochs: 20, recompute: true}",
    .check_options = "width: 4", .extend = extend, .grow = grow, .training_set = first_task_only,
    .criterion = criterion, .task_end = add_prototypes, .before_test = add_prototypes, .predict = cosines,
    .predicts_only_taught = true, .site = adapt, .site_is_pure = true, .site_reads_only_weights = true);
