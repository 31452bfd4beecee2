#include <clr/strategy.h>

#include <stdio.h>

#define FIELDS(OPTION, STATE)                                                                              \
    OPTION(reals, energy, 0.97,                                                                            \
           "share of the energy of a layer's inputs whose directions are protected; a list gives one for " \
           "each layer, and its last repeats",                                                             \
           .range = "(0, 1]")                                                                              \
    OPTION(integer, examples, 300,                                                                         \
           "examples of each task from which the layers' input directions are found", .range = "[1, inf)") \
    STATE(tensors, bases) /* for each layer, [inputs, directions] */                                       \
    STATE(tensor, anchor) /* the weights at this task's start */                                           \
    STATE(tensor, taught) /* [1, outputs]: 1 for those that earlier tasks had */
CLR_DECLARE(FIELDS);

/* The part of each column that lies in the basis's span. */
static clr_tensor *within(clr_tensor *basis, clr_tensor *x)
{
    return clr_matmul(basis, clr_transpose(clr_matmul(clr_transpose(x), basis)));
}

/* Takes from `flat` what `change` has in the bases' spans. A bias is a weight whose input is 1. */
static void project(clr_self *self, clr_task *task, clr_tensor *flat, clr_tensor *change)
{
    for (int i = 0; i < self->bases.count; i++) {
        if (!clr_kept_at(&self->bases, i))
            continue;
        clr_tensor *x = within(clr_kept_at(&self->bases, i), clr_layer_matrix(task, change, i));
        if (clr_part_at(task, clr_layer_at(task, i).weight).in_head)
            x = clr_mul(x, self->taught);
        clr_add_scaled(clr_layer_matrix(task, flat, i), clr_full(x, 1, 1, -1), x);
    }
}

/* Done to the weights, so that it holds under any optimizer. Under SGD it equals projecting each gradient. */
static void project_change(clr_self *self, clr_step *step)
{
    clr_tensor *weights = clr_detach(clr_weights(clr_step_task(step)));
    if (self->anchor)
        project(self, clr_step_task(step), weights, clr_sub(weights, self->anchor));
}

/* Adam scales each weight's step by itself, which would turn the forbidden part into the other directions. */
static void project_gradient(clr_self *self, clr_step *step)
{
    if (clr_optimizer_moment(clr_step_task(step), CLR_SECOND_MOMENT))
        project(self, clr_step_task(step), clr_step_gradient(step), clr_step_gradient(step));
}

/* Adds the fewest directions with which the basis holds that share of the energy, and none of rounding. */
static void extend_basis(clr_self *self, clr_task *task, int index, double share)
{
    clr_tensor *basis = clr_kept_at(&self->bases, index);
    clr_tensor *x = clr_transpose(
        clr_layer_inputs(task, index, clr_batch_sample(clr_task_examples(task), self->examples)));
    clr_svd_result rest = clr_svd(basis ? clr_sub(x, within(basis, x)) : x);
    const float *energies = clr_host_values(clr_square(rest.values));
    double total = clr_item(clr_dot(x, x)),
           missing = clr_item(clr_dot(rest.values, rest.values)) - (1 - share) * total;
    int added = 0;
    while (missing > 0 && added < clr_cols(rest.values) && energies[added] > 1e-6 * total)
        missing -= energies[added++];
    if (added > 0) {
        clr_tensor *more = clr_slice_cols(rest.left, 0, added);
        basis = basis ? clr_concat_cols((clr_tensor *[]){basis, more}, 2) : more;
        clr_keep_at(&self->bases, index, basis);
    }
    char name[200];
    snprintf(name, sizeof name, "%s.basis", clr_layer_at(task, index).name);
    clr_log_metric(task, name, clr_full(x, 1, 1, basis ? clr_cols(basis) : 0));
}

/* What no basis can protect, such as a normalisation, is frozen. A task's own head needs neither. */
static void protect(clr_self *self, clr_task *task)
{
    if (clr_task_number(task) == 1)
        clr_settle_statistics(task, clr_batch_sample(clr_task_examples(task), 64));
    clr_scope *scope = clr_scope_begin(clr_weights(task));
    for (int i = 0, rank = 0; i < clr_part_count(task); i++) {
        clr_part part = clr_part_at(task, i);
        clr_layer layer = clr_layer_at(task, part.layer);
        if (layer.kind == CLR_NORM_LAYER || layer.kind == CLR_BARE_PARAMETER)
            clr_set_rate(task, part.name, 0);
        else if (i == layer.weight && !(part.in_head && clr_task_setting(task) == CLR_IN_TASK))
            extend_basis(self, task, part.layer,
                         self->energy.items[rank + 1 < self->energy.count ? rank++ : rank]);
        clr_scope_clear(scope);
    }
}

static void set_anchor(clr_self *self, clr_task *task)
{
    if (self->bases.count == 0)
        return;
    clr_keep(&self->anchor, clr_weights(task));
    clr_keep(&self->taught, clr_full(self->anchor, 1, clr_seen_outputs(task, clr_task_number(task) - 1), 1));
    clr_pad(&self->taught, 1, clr_output_count(task));
}

CLR_STRATEGY(gpm,
             .component.summary = "Moves each layer only in directions that earlier tasks' inputs do not use",
             .component.paper =
                 "Saha et al. 2021, Gradient Projection Memory for Continual Learning. It projects the "
                 "weights' change, which under SGD is the same. Biases are projected too, a shared head's "
                 "new outputs are free, and frozen normalisation uses stored statistics. The authors' code "
                 "keeps one direction fewer of the first task. Alone in the class setting it can end as low "
                 "as naive or lower, as nothing weighs old classes against new.",
             .task_begin = set_anchor, .project = project_gradient, .after_step = project_change,
             .task_end = protect);
