#include <clr/adapters.h>

#define FIELDS(OPTION, STATE)                                                                             \
    OPTION(integer, width, 64, "hidden units in each adapter", .range = "[1, 16384]")                     \
    CLR_ADAPTER_OPTIONS(OPTION)                                                                           \
    OPTION(real, alpha, 0.1,                                                                              \
           "in a class's score, the total weight of other tasks' adapters; its own task's adapter has 1", \
           .range = "[0, inf)")                                                                           \
    /* Each of these has a place for each task. */                                                        \
    STATE(tensors, adapters)                                                                              \
    STATE(tensors, sums)       /* [outputs, features + 1]: under its adapters, and the counts */          \
    STATE(tensors, prototypes) /* [seen outputs, features]: completed, and weighted */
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

static clr_tensor *weights_with(clr_self *self, clr_task *task, int adapter)
{
    clr_tensor *weights = clr_scale(clr_detach(clr_weights(task)), 1);
    clr_set_rows(clr_adapter_values(task, weights), 0, clr_kept_at(&self->adapters, adapter));
    return weights;
}

/* A training example meets each adapter once, so its features are not worth keeping. */
static clr_tensor *sums_under(clr_self *self, clr_task *task, int adapter)
{
    const clr_batch *examples = clr_task_examples(task);
    clr_tensor *weights = weights_with(self, task, adapter);
    clr_tensor *sums = clr_full(weights, clr_output_count(task), clr_feature_width(task) + 1, 0);
    clr_scope *scope = clr_scope_begin(sums);
    for (int first = 0; first < clr_batch_size(examples); first += PIECE) {
        const clr_batch *piece = clr_batch_slice(examples, first, PIECE);
        clr_tensor *x = clr_frozen_features(task, weights, piece);
        x = clr_concat_cols((clr_tensor *[]){x, clr_full(x, clr_rows(x), 1, 1)}, 2);
        clr_accumulate(&sums, clr_matmul(clr_transpose(clr_one_hot(piece)), x));
        clr_scope_clear(scope);
    }
    return sums;
}

static void begin(clr_self *self, clr_task *task)
{
    clr_reset_parts(task, "*.adapter.* cosine_scale");
    clr_reset_parts(task, clr_part_at(task, clr_layer_at(task, clr_layer_count(task) - 1).weight).name);
    clr_scope *scope = clr_scope_begin(clr_weights(task));
    for (int old = 0; old < self->adapters.count; old++) {
        clr_accumulate_at(&self->sums, old, sums_under(self, task, old));
        clr_scope_clear(scope);
    }
}

static clr_tensor *criterion(clr_self *self, clr_step *step)
{
    (void)self;
    return clr_cosine_loss(step);
}

/* The prototypes under `adapter`. A class that it has not met gets a mix of those that it has, by their
 * likeness to that class under the adapter of the class's own task. */
static clr_tensor *completed(clr_self *self, clr_task *task, int adapter)
{
    int width = clr_feature_width(task), tasks = self->adapters.count;
    clr_tensor *counts = clr_slice_cols(clr_kept_at(&self->sums, adapter), width, 1),
               *met = clr_above(counts, 0);
    clr_tensor *means =
        clr_div(clr_slice_cols(clr_kept_at(&self->sums, adapter), 0, width), clr_at_least(counts, 1));
    clr_tensor *all = clr_full(means, clr_seen_outputs(task, tasks), width, 0);
    clr_scope *scope = clr_scope_begin(all);
    for (int own = 0; own < tasks; own++) {
        int first = clr_seen_outputs(task, own), count = clr_seen_outputs(task, own + 1) - first;
        if (count == 0)
            continue;
        clr_tensor *rows = clr_slice_rows(means, first, count);
        if (own < adapter) {
            clr_tensor *units = clr_unit_rows(clr_slice_cols(clr_kept_at(&self->sums, own), 0, width));
            clr_tensor *likeness = clr_matmul(clr_slice_rows(units, first, count), clr_transpose(units));
            clr_tensor *mixes = clr_matmul(clr_softmax(clr_mask_logits(likeness, clr_transpose(met))), means);
            rows = clr_add(rows, clr_sub(mixes, clr_mul(mixes, clr_slice_rows(met, first, count))));
        }
        clr_set_rows(all, first,
                     clr_scale(clr_unit_rows(rows), own == adapter ? 1 : self->alpha / (tasks - 1)));
        clr_scope_clear(scope);
    }
    return all;
}

static void set_prototypes(clr_self *self, clr_task *task)
{
    int newest = clr_task_number(task) - 1;
    if (clr_task_is_learnt(task))
        clr_freeze_body(task);
    clr_keep_at(&self->adapters, newest, clr_adapter_values(task, clr_weights(task)));
    clr_keep_at(&self->sums, newest, sums_under(self, task, newest));
    clr_scope *scope = clr_scope_begin(clr_weights(task));
    for (int adapter = 0; adapter <= newest; adapter++) {
        clr_keep_at(&self->prototypes, adapter, completed(self, task, adapter));
        clr_scope_clear(scope);
    }
}

static clr_tensor *ensemble(clr_self *self, clr_task *task, const clr_batch *batch)
{
    if (self->prototypes.count == 0)
        return NULL;
    int seen = clr_seen_outputs(task, self->prototypes.count), outputs = clr_output_count(task);
    clr_tensor *scores = clr_full(clr_weights(task), seen, clr_batch_size(batch), 0);
    clr_scope *scope = clr_scope_begin(scores);
    for (int adapter = 0; adapter < self->prototypes.count; adapter++) {
        bool is_learning = adapter == clr_task_number(task) - 1 && !clr_task_is_learnt(task);
        clr_tensor *units =
            clr_unit_rows(is_learning ? clr_features(task, batch)
                                      : clr_settled_features(task, weights_with(self, task, adapter), batch));
        clr_accumulate(&scores, clr_matmul(clr_kept_at(&self->prototypes, adapter), clr_transpose(units)));
        clr_scope_clear(scope);
    }
    clr_tensor *all = clr_full(scores, outputs, clr_batch_size(batch), -1e30);
    clr_set_rows(all, 0, scores);
    return clr_transpose(all);
}

static void grow(clr_self *self, clr_task *task)
{
    for (int adapter = 0; adapter < self->sums.count; adapter++) {
        clr_tensor *sums = clr_kept_at(&self->sums, adapter);
        clr_pad(&sums, clr_output_count(task), clr_feature_width(task) + 1);
    }
}

CLR_STRATEGY(
    ease,
    .component.summary = "Trains adapters for each task, and predicts by their summed cosines to class means",
    .component.paper = "Zhou et al. 2024, Expandable Subspace Ensemble for Pre-Trained Model-Based "
                       "Class-Incremental Learning, as in the authors' code. Stages outside "
                       "model.freeze learn the first task too.",
    .settings = CLR_IN_CLASS, .needs_transformer = true, .token_sites = CLR_ADAPTER_SITES,
    .needs_each_task = true,
    .pretrained_defaults = "model: {freeze: all}, optimizer: {name: sgd, lr: 0.025, momentum: 0.9, "
                           "weight_decay: 0.0005, schedule: {name: cosine, unit: epoch}}, "
                           "train: {batch: 48, epochs: 20, recompute: true}",
    .check_options = "width: 4", .extend = extend, .grow = grow, .task_begin = begin, .criterion = criterion,
    .task_end = set_prototypes, .before_test = set_prototypes, .predict = ensemble,
    .predicts_only_taught = true, .site = adapt, .site_is_pure = true, .site_reads_only_weights = true);
