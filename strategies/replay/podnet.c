#include <clr/strategy.h>

#include <math.h>

#define FIELDS(OPTION, STATE)                                                                         \
    OPTION(buffer, buffer, "the exemplars that are kept for rehearsal",                               \
           .preset = "group_by=class select=herding unit_features=true",                              \
           .allowed = "group_by=class|task_class update=task", .every_group = true)                   \
    OPTION(real, spatial, 1, "weight of the distillation of pooled feature maps; the authors use 5",  \
           .range = "[0, inf)")                                                                       \
    OPTION(real, flat, 1, "weight of the distillation of the final features", .range = "[0, inf)")    \
    OPTION(pattern, sites, "layer*.end features",                                                     \
           "the points of the network whose feature maps are distilled; --dry-run=sites lists them")  \
    OPTION(integer, proxies, 10, "learnt vectors that represent each class in the head",              \
           .range = "[1, 1000]")                                                                      \
    OPTION(real, scale, 6, "initial value of the learnt factor on the class scores; the paper has 1", \
           .range = "(0, inf)")                                                                       \
    STATE(parameters, new_proxies) /* [classes * proxies, features] */                                \
    STATE(tensor, old_proxies)     /* frozen */                                                       \
    STATE(parameters, eta)         /* the learnt scale */                                             \
    STATE(real, factor)            /* of both distillations */                                        \
    STATE(tensor, teacher)                                                                            \
    STATE(tensor, means) /* [outputs, features], of length 1 or 0 */
CLR_DECLARE(FIELDS);

static void setup(clr_self *self, clr_task *task)
{
    self->new_proxies = clr_parameters_new(task, clr_run_optimizer(task), 1, 1);
    self->eta = clr_parameters_new(task, clr_run_optimizer(task), 1, 1);
    clr_set_rows(self->eta, 0, clr_full(self->eta, 1, 1, self->scale));
}

static clr_tensor *all_proxies(clr_self *self)
{
    return self->old_proxies ? clr_concat_rows((clr_tensor *[]){self->old_proxies, self->new_proxies}, 2)
                             : self->new_proxies;
}

static const clr_batch *begin(clr_self *self, clr_task *task)
{
    int old = clr_seen_outputs(task, clr_task_number(task) - 1),
        seen = clr_seen_outputs(task, clr_task_number(task));
    int rows = (seen - old) * self->proxies, width = clr_feature_width(task);
    if (rows > 0) {
        if (old > 0)
            clr_keep(&self->old_proxies, all_proxies(self));
        clr_resize_parameters(task, self->new_proxies, rows, width);
        clr_set_rows(self->new_proxies, 0,
                     clr_scale(clr_normal(self->eta, rows, width), 1 / sqrt(3.0 * width)));
    }
    self->factor = sqrt((double)seen / (seen > old ? seen - old : seen));
    return clr_batch_concat(clr_task_examples(task), clr_buffer_examples(self->buffer));
}

static void keep_maps(clr_self *self, clr_step *step)
{
    if (self->teacher)
        clr_keep_sites(step, clr_find_sites(clr_step_task(step), self->sites));
}

/* A class scores the mean of its proxies' cosines, weighted by their softmax. In the loss's denominator, the
 * best score stands in for the label's. */
static clr_tensor *nca_loss(clr_self *self, clr_step *step)
{
    const clr_batch *batch = clr_step_batch(step);
    clr_tensor *cosines =
        clr_matmul(clr_unit_rows(clr_step_features(step)), clr_transpose(clr_unit_rows(all_proxies(self))));
    int rows = clr_rows(cosines), classes = clr_cols(cosines) / self->proxies;
    cosines = clr_reshape(cosines, rows * classes, self->proxies);
    clr_tensor *scores =
        clr_mul(clr_reshape(clr_row_sums(clr_mul(clr_softmax(cosines), cosines)), rows, classes), self->eta);
    clr_tensor *labels = clr_slice_cols(clr_one_hot(batch), 0, classes);
    clr_tensor *gap = clr_row_sums(clr_mul(clr_sub(clr_winners(scores), labels), scores));
    clr_tensor *logs = clr_log_softmax(clr_add(scores, clr_mul(labels, gap)));
    return clr_batch_mean(clr_sub(gap, clr_row_sums(clr_mul(labels, logs))), batch);
}

static clr_tensor *pooled(const clr_pass *pass, const clr_site *site)
{
    clr_tensor *squares = clr_square(clr_value_at(pass, site));
    return clr_unit_rows(clr_concat_cols(
        (clr_tensor *[]){clr_sum_along(squares, CLR_WIDTH), clr_sum_along(squares, CLR_HEIGHT)}, 2));
}

static void distil(clr_self *self, clr_step *step)
{
    if (!self->teacher)
        return;
    clr_task *task = clr_step_task(step);
    clr_sites sites = clr_find_sites(task, self->sites);
    clr_pass *now = clr_step_pass(step), *old = clr_forward(task, self->teacher, clr_step_batch(step), sites);
    clr_tensor *cosines =
        clr_row_sums(clr_mul(clr_unit_rows(clr_pass_features(now)), clr_unit_rows(clr_pass_features(old))));
    clr_add_loss(step, "flat", self->flat * self->factor, clr_one_minus(clr_mean(cosines)));
    clr_tensor *sum = clr_full(cosines, 1, 1, 0);
    int maps = 0;
    for (int i = 0; i < sites.count; i++) {
        if (sites.items[i]->shape.dimensions == 0)
            continue;
        clr_tensor *shift = clr_sub(pooled(now, sites.items[i]), pooled(old, sites.items[i]));
        sum = clr_add(sum, clr_dot(shift, clr_unit_rows(shift))); /* the rows' lengths, with no root of 0 */
        maps++;
    }
    if (maps > 0)
        clr_add_loss(step, "spatial", self->spatial * self->factor,
                     clr_scale(sum, 1.0 / maps / clr_rows(cosines)));
}

/* Until a task's exemplars are chosen, its training examples give its classes' means. */
static void find_means(clr_self *self, clr_task *task)
{
    const clr_batch *examples = clr_buffer_examples(self->buffer);
    if (!clr_task_is_learnt(task) || clr_batch_size(examples) == 0)
        examples = clr_batch_concat(clr_task_examples(task), examples);
    clr_keep(&self->means, clr_unit_rows(clr_class_sums(task, examples, true)));
}

static void task_end(clr_self *self, clr_task *task)
{
    clr_keep(&self->teacher, clr_weights(task));
    find_means(self, task);
}

static clr_tensor *nearest_mean(clr_self *self, clr_task *task, const clr_batch *batch)
{
    return self->means ? clr_prototype_scores(task, batch, self->means) : NULL;
}

CLR_STRATEGY(podnet,
             .component.summary = "Rehearses herded exemplars, and distils each stage's pooled feature maps",
             .component.paper =
                 "Douillard et al. 2020, PODNet: Pooled Outputs Distillation for Small-Tasks Incremental "
                 "Learning. It is the form that predicts the nearest mean, and so has no balanced "
                 "fine-tuning. The NCA loss is that of the authors' code, with no margin or hinge. As in "
                 "PyCIL, new proxies are random, and maps are read after their ReLU. The authors' `spatial` "
                 "and `scale` need long training: after a few passes they leave new classes unlearnt.",
             .settings = CLR_IN_CLASS, .setup = setup, .training_set = begin, .batch = keep_maps,
             .criterion = nca_loss, .loss = distil, .task_end = task_end, .before_test = find_means,
             .predict = nearest_mean, .predicts_only_taught = true);
