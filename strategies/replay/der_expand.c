#include <clr/strategy.h>

#include <math.h>

#define FIELDS(OPTION, STATE)                                                                           \
    OPTION(buffer, buffer, "the exemplars that are kept for rehearsal",                                 \
           .preset = "group_by=task_class select=herding unit_features=true",                           \
           .allowed = "group_by=class|task_class update=task", .every_group = true)                     \
    OPTION(real, auxiliary, 1,                                                                          \
           "weight of the auxiliary loss, which classifies from the newest body's features alone",      \
           .range = "[0, inf)")                                                                         \
    OPTION(integer, steps, 480,                                                                         \
           "steps in which the head is retrained on the exemplars after a task; 0 skips that",          \
           .range = "[0, inf)")                                                                         \
    OPTION(real, lr, 0.1, "learning rate for retraining the head; it falls to a tenth halfway",         \
           .range = "(0, inf)")                                                                         \
    OPTION(real, temperature, 5, "divides the logits while the head is retrained", .range = "(0, inf)") \
    STATE(tensors, bodies)      /* the weights after each earlier task */                               \
    STATE(parameters, head)     /* [the features of all bodies, classes] */                             \
    STATE(parameters, aux_head) /* [the new body's features, 1 + classes]: first any old class */
CLR_DECLARE(FIELDS);

/* Of the head's second training, as in the authors' code. */
#define MOMENTUM 0.9
#define WEIGHT_DECAY 5e-4
enum { BATCH = 128 };

static void setup(clr_self *self, clr_task *task)
{
    self->head = clr_parameters_new(task, clr_run_optimizer(task), 1, 1);
    self->aux_head = clr_parameters_new(task, clr_run_optimizer(task), 1, 1);
}

static void draw_anew(clr_task *task, clr_tensor *head, int rows, int cols)
{
    clr_resize_parameters(task, head, rows, cols);
    clr_set_rows(head, 0, clr_scale(clr_normal(head, rows, cols), 1 / sqrt(rows)));
}

/* The run's network goes on as the new body, and a copy stays. A body that cannot learn needs no copy. */
static void expand(clr_self *self, clr_task *task)
{
    int number = clr_task_number(task), width = clr_feature_width(task),
        classes = clr_seen_outputs(task, number);
    if (number > 1 && !clr_part_at(task, 0).in_head)
        clr_keep_at(&self->bodies, self->bodies.count, clr_weights(task));
    int rows = clr_rows(self->head), cols = clr_cols(self->head);
    clr_tensor *inherited = clr_slice_rows(clr_detach(self->head), 0, rows);
    draw_anew(task, self->head, (self->bodies.count + 1) * width, classes);
    draw_anew(task, self->aux_head, width, 1 + classes);
    if (number > 1 && cols < classes) {
        clr_tensor *added = clr_slice_cols(clr_slice_rows(self->head, 0, rows), cols, classes - cols);
        inherited = clr_concat_cols((clr_tensor *[]){inherited, added}, 2);
    }
    if (number > 1)
        clr_set_rows(self->head, 0, inherited);
}

static const clr_batch *with_exemplars(clr_self *self, clr_task *task)
{
    return clr_batch_concat(clr_task_examples(task), clr_buffer_examples(self->buffer));
}

static clr_outputs join_bodies(clr_self *self, clr_pass *pass)
{
    clr_task *task = clr_pass_task(pass);
    int old = self->bodies.count;
    clr_tensor **parts = clr_host_scratch(self->head, (size_t)(old + 1) * sizeof(clr_tensor *));
    for (int i = 0; i < old; i++)
        parts[i] = clr_frozen_features(task, clr_kept_at(&self->bodies, i), clr_pass_batch(pass));
    parts[old] = clr_pass_body(pass);
    clr_tensor *features = clr_concat_cols(parts, old + 1);
    return (clr_outputs){
        features, clr_task_number(task) > 0 ? clr_as_logits(task, clr_matmul(features, self->head)) : NULL};
}

/* The new body alone must tell the task's classes from each other, and from all old ones as one. */
static void add_auxiliary_loss(clr_self *self, clr_step *step)
{
    if (self->bodies.count == 0)
        return;
    const clr_batch *batch = clr_step_batch(step);
    int width = clr_rows(self->aux_head), classes = clr_cols(self->head);
    clr_tensor *is_new = clr_slice_cols(clr_class_mask(batch, CLR_NEW_CLASSES), 0, classes),
               *labels = clr_mul(is_new, clr_slice_cols(clr_one_hot(batch), 0, classes)),
               *ones = clr_full(labels, clr_rows(labels), 1, 1);
    labels = clr_concat_cols((clr_tensor *[]){clr_sub(ones, clr_row_sums(labels)), labels}, 2);
    clr_tensor *features = clr_slice_cols(clr_step_features(step), self->bodies.count * width, width);
    clr_tensor *logs = clr_log_softmax(clr_mask_logits(clr_matmul(features, self->aux_head),
                                                       clr_concat_cols((clr_tensor *[]){ones, is_new}, 2)));
    clr_add_loss(step, "auxiliary", self->auxiliary, clr_scale(clr_dot(labels, logs), -1.0 / clr_rows(logs)));
}

/* The exemplars, which now include the task's, are a set in which all classes weigh alike. */
static void balance_head(clr_self *self, clr_task *task)
{
    const clr_batch *exemplars = clr_buffer_examples(self->buffer);
    int count = clr_batch_size(exemplars), rows = count < BATCH ? count : BATCH;
    if (clr_task_number(task) == 1 || count == 0 || self->steps == 0)
        return;
    clr_tensor *features = clr_features(task, exemplars);
    clr_tensor *head = clr_full(features, clr_rows(self->head), clr_cols(self->head), 0),
               *velocity = clr_scale(head, 0);
    int32_t *order = clr_host_scratch(head, (size_t)count * sizeof *order);
    for (int i = 0; i < count; i++)
        order[i] = i;
    clr_random random = clr_random_now(task, "der_expand");
    clr_scope *scope = clr_scope_begin(head);
    for (int i = 0; i < self->steps; i++) {
        clr_random_sample(&random, order, count, rows);
        clr_tensor *tracked = clr_tracked(head);
        clr_tensor *logits = clr_as_logits(task, clr_matmul(clr_take_rows(features, order, rows), tracked));
        clr_tensor *loss = clr_cross_entropy(clr_scale(logits, 1 / self->temperature),
                                             clr_batch_take(exemplars, order, rows));
        clr_tensor *gradient = clr_add(clr_gradient(loss, tracked), clr_scale(head, WEIGHT_DECAY));
        clr_set_rows(velocity, 0, clr_add(clr_scale(velocity, MOMENTUM), gradient));
        clr_add_scaled(head, clr_full(head, 1, 1, i < self->steps - i ? -self->lr : -self->lr / 10),
                       velocity);
        clr_scope_clear(scope);
    }
    clr_set_rows(self->head, 0, head);
}

CLR_STRATEGY(
    der_expand,
    .component.summary =
        "Adds a copy of the network's body for each task, with one head on all their features",
    .component.paper =
        "Yan et al. 2021, DER: Dynamically Expandable Representation for Class Incremental Learning. "
        "It is the form without pruning, which the authors' code has. The head inherits its old "
        "weights, as in the paper; their code draws it anew, and again after the warm-up. Its second "
        "training starts from zero, on the exemplars without augmentation, and counts steps: 480 are "
        "the paper's 30 epochs on 2,000 exemplars.",
    .settings = CLR_IN_DOMAIN | CLR_IN_CLASS, .needs_each_task = true, .check_options = "steps: 10",
    .replaces_heads = true, .setup = setup, .task_begin = expand, .training_set = with_exemplars,
    .forward = join_bodies, .loss = add_auxiliary_loss, .task_end = balance_head);
