#include <clr/adapters.h>

#include <math.h>
#include <stdio.h>
#include <string.h>

#define FIELDS(OPTION, STATE)                                                                           \
    OPTION(integer, rank, 10, "rank of each task's update", .range = "[1, 16384]")                      \
    OPTION(real, energy, 0.95,                                                                          \
           "share of the inputs' energy whose directions are protected after the first task; it rises " \
           "towards 1 with each task",                                                                  \
           .range = "(0, 1]")                                                                           \
    OPTION(integer, tasks, none,                                                                        \
           "the number of tasks over which `energy` rises; if not set, the scenario's number",          \
           .range = "[1, inf)")                                                                         \
    STATE(numbers, part_at) /* for a site, the part that belongs to it */                               \
    STATE(tensors, bases)   /* for each block, [width, directions]: what earlier tasks' inputs span */
CLR_DECLARE(FIELDS);

#define LAYERS "*.attn.k *.attn.v"
#define INPUTS "*.attn.k.input" /* which are the values' too */
#define ROUNDING 1e-5           /* a direction with a smaller share of the moments is not told from none */
enum { PIECE = 4 };             /* examples: a pass that keeps a site in each block keeps all activations */

static void add_part(clr_self *self, clr_task *task, clr_layer layer, const clr_site *site, const char *role,
                     int rows, int cols)
{
    char name[300];
    snprintf(name, sizeof name, "%s.inflora.%s", layer.name, role);
    clr_set_number(task, &self->part_at, site->index, clr_add_part(task, name, rows, cols, 0, 0));
    clr_hook_sites(task, (clr_sites){1, &site});
}

/* A block's keys and values share one down matrix. `merged` is the sum of the earlier tasks' updates. */
static void extend(clr_self *self, clr_task *task)
{
    clr_integers layers = clr_find_layers(task, LAYERS);
    for (int i = 0; i < layers.count; i++) {
        clr_layer layer = clr_layer_at(task, layers.items[i]);
        int width = layer.weight_rows, rank = self->rank < width ? self->rank : width;
        if (i % 2 == 0)
            add_part(self, task, layer, layer.input, "down", width, rank);
        else
            clr_set_number(
                task, &self->part_at, layer.input->index,
                clr_number_at(&self->part_at, clr_layer_at(task, layers.items[i - 1]).input->index));
        add_part(self, task, layer, layer.output, "up", rank, layer.units);
        add_part(self, task, layer, layer.weight_site, "merged", width, layer.units);
    }
}

static void setup(clr_self *self, clr_task *task)
{
    (void)self;
    clr_set_rate(task, "*.inflora.down *.inflora.merged", 0);
}

static clr_tensor *part_at(const clr_self *self, clr_task *task, clr_tensor *weights, const clr_site *site)
{
    return clr_recorded_part(task, weights, clr_int_at(&self->part_at, site->index));
}

static clr_tensor *update(clr_self *self, clr_pass *pass, const clr_site *site, clr_tensor *x)
{
    clr_task *task = clr_pass_task(pass);
    clr_tensor *part = part_at(self, task, clr_pass_weights(pass), site);
    if (site->rows == 0)
        return clr_add(x, part);
    if (!strstr(site->name, ".input"))
        return clr_add(x, clr_matmul(clr_recall(pass, "inflora"), part));
    clr_remember(pass, "inflora", clr_matmul(x, part));
    return x;
}

static clr_tensor *merge(clr_self *self, clr_task *task, int index)
{
    clr_layer layer = clr_layer_at(task, index);
    if (!layer.output || clr_number_at(&self->part_at, layer.output->index) == 0)
        return NULL;
    clr_tensor *weights = clr_detach(clr_weights(task));
    return clr_add(
        part_at(self, task, weights, layer.weight_site),
        clr_matmul(part_at(self, task, weights, layer.input), part_at(self, task, weights, layer.output)));
}

/* For each block, [width, width]: the sum of x x' over the task's tokens, augmented as in training. */
static clr_tensor **moments_of(clr_task *task, clr_sites inputs)
{
    const clr_batch *examples = clr_task_examples(task);
    clr_tensor *weights = clr_detach(clr_weights(task));
    clr_tensor **moments = clr_host_scratch(weights, (size_t)inputs.count * sizeof(clr_tensor *));
    for (int i = 0; i < inputs.count; i++)
        moments[i] = clr_full(weights, inputs.items[i]->shape.channels, inputs.items[i]->shape.channels, 0);
    clr_scope *scope = clr_scope_begin(weights);
    for (int first = 0; first < clr_batch_size(examples); first += PIECE) {
        clr_pass *pass =
            clr_forward(task, weights, clr_batch_view(clr_batch_slice(examples, first, PIECE), 0), inputs);
        for (int i = 0; i < inputs.count; i++) {
            clr_tensor *x = clr_value_at(pass, inputs.items[i]);
            clr_accumulate(&moments[i], clr_matmul(clr_transpose(x), x));
        }
        clr_scope_clear(scope);
    }
    return moments;
}

static clr_tensor *without(clr_tensor *basis, clr_tensor *x)
{
    return basis ? clr_sub(x, clr_matmul(basis, clr_matmul(clr_transpose(basis), x))) : x;
}

/* The singular vectors of what the basis leaves of the moments, which are scaled to a size of 1. */
static clr_svd_result outside(clr_tensor *basis, clr_tensor *moments)
{
    clr_tensor *x = clr_reshape(clr_unit_rows(clr_reshape(moments, 1, clr_rows(moments) * clr_cols(moments))),
                                clr_rows(moments), clr_cols(moments));
    clr_svd_result rest = clr_svd(without(basis, x));
    rest.left = without(basis, rest.left); /* rounding tilts the weak ones towards the basis */
    return rest;
}

static void open_branch(clr_self *self, clr_task *task)
{
    clr_tensor *weights = clr_detach(clr_weights(task));
    clr_sites inputs = clr_find_sites(task, INPUTS);
    clr_tensor **moments = moments_of(task, inputs);
    clr_scope *scope = clr_scope_begin(weights);
    for (int i = 0; i < clr_layer_count(task); i++) {
        clr_tensor *all = merge(self, task, i);
        if (all)
            clr_set_rows(part_at(self, task, weights, clr_layer_at(task, i).weight_site), 0, all);
        clr_scope_clear(scope);
    }
    clr_reset_parts(task, "*.inflora.up");
    for (int i = 0; i < inputs.count; i++) {
        clr_svd_result rest = outside(clr_kept_at(&self->bases, i), moments[i]);
        clr_tensor *down = part_at(self, task, weights, inputs.items[i]);
        clr_tensor *directions = clr_mul(rest.left, clr_above(rest.values, ROUNDING));
        clr_set_rows(down, 0, clr_scale(clr_slice_cols(directions, 0, clr_cols(down)), 1 / sqrt(3)));
        clr_scope_clear(scope);
    }
}

static clr_tensor *criterion(clr_self *self, clr_step *step)
{
    (void)self;
    return clr_new_class_loss(clr_step_logits(step), clr_step_batch(step));
}

/* Adds the fewest directions with which the basis holds that share. The first task adds one fewer. The
 * last SVD keeps it orthonormal. */
static void extend_basis(clr_self *self, int block, clr_tensor *moments, double share)
{
    clr_tensor *basis = clr_kept_at(&self->bases, block);
    clr_svd_result rest = outside(basis, moments);
    const float *values = clr_host_values(rest.values);
    double missing = clr_item(clr_dot(rest.values, rest.values)) - (1 - share);
    int added = 0;
    for (; missing > 0 && added < clr_cols(rest.values) && values[added] > ROUNDING; added++)
        missing -= values[added] * values[added];
    if (added == 0)
        return;
    clr_tensor *more = clr_slice_cols(rest.left, 0, !basis && added > 1 ? added - 1 : added);
    clr_keep_at(&self->bases, block,
                basis ? clr_svd(clr_concat_cols((clr_tensor *[]){basis, more}, 2)).left : more);
}

static void protect(clr_self *self, clr_task *task)
{
    clr_freeze_body(task);
    int tasks = self->tasks ? self->tasks : clr_task_count(task);
    double share = self->energy + (1 - self->energy) * (fmin(clr_task_number(task), tasks) - 1) / tasks;
    clr_sites inputs = clr_find_sites(task, INPUTS);
    clr_tensor **moments = moments_of(task, inputs);
    clr_scope *scope = clr_scope_begin(clr_weights(task));
    for (int i = 0; i < inputs.count; i++) {
        extend_basis(self, i, moments[i], share);
        clr_scope_clear(scope);
    }
}

CLR_STRATEGY(
    inflora,
    .component.summary = "Low-rank updates of keys and values, in directions that earlier tasks do not use",
    .component.paper = "Liang and Li 2024, InfLoRA: Interference-Free Low-Rank Adaptation for Continual "
                       "Learning, as in the authors' code. They store the complement of a basis that has "
                       "grown past half of the width, which gives the same projection. Stages outside "
                       "model.freeze learn the first task too. With model.weights the head starts at zero, "
                       "where theirs is drawn.",
    .needs_transformer = true, .token_sites = INPUTS " *.attn.v.input", .needs_each_task = true,
    .counts_tasks_without = "tasks=10",
    .pretrained_defaults =
        "model: {freeze: all, zero_head: true}, optimizer: {name: adam, lr: 0.0005, reset: true, "
        "schedule: quarter_cosine}, train: {batch: 128, epochs: 20, recompute: true}",
    .check_options = "rank: 2", .extend = extend, .setup = setup, .task_begin = open_branch,
    .criterion = criterion, .task_end = protect, .site = update, .site_is_pure = true,
    .site_reads_only_weights = true, .merge = merge);
