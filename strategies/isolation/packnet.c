#include <clr/strategy.h>

#include <math.h>

#define FIELDS(OPTION, STATE)                                                                             \
    OPTION(real, prune, none,                                                                             \
           "share of the still free weights that each task prunes and leaves to later ones; if not set, " \
           "all tasks get equally many",                                                                  \
           .range = "(0, 1)")                                                                             \
    OPTION(real, retrain, 0.33, "share of a task's steps that come after its pruning", .range = "[0, 1)") \
    STATE(tensor, owner)   /* each weight's task; 0 in the heads; FREE */                                 \
    STATE(integer, pruned) /* the last task that was */                                                   \
    STATE(tensor, movable) /* 1 or 0 */                                                                   \
    STATE(tensor, fixed)   /* the values of the others */
CLR_DECLARE(FIELDS);

#define FREE 4e6F /* above any task, and a float still holds half more */

/* The first task takes all of the body's biases and normalisation. */
static void setup(clr_self *self, clr_task *task)
{
    clr_tensor *weights = clr_weights(task);
    clr_keep(&self->owner, clr_full(weights, 1, clr_cols(weights), 0));
    for (int i = 0; i < clr_part_count(task) && !clr_part_at(task, i).in_head; i++) {
        clr_tensor *part = clr_part_of(task, self->owner, i);
        clr_set_rows(part, 0, clr_shift(part, clr_part_at(task, i).is_bias ? 1 : FREE));
    }
}

static clr_tensor *owned_through(clr_self *self, double number)
{
    return clr_above(clr_scale(self->owner, -1), -number - 0.5);
}

/* Only the heads and the weights of owners from this task to `last` may move. */
static void allow(clr_self *self, clr_task *task, double last)
{
    clr_tensor *frozen = clr_sub(owned_through(self, clr_task_number(task) - 1), owned_through(self, 0));
    clr_keep(&self->movable, clr_sub(owned_through(self, last), frozen));
    clr_keep(&self->fixed, clr_mul(frozen, clr_weights(task)));
}

/* Done to the weights, not the gradient, so that it holds under momentum and decay too. */
static void hold(clr_self *self, clr_task *task)
{
    clr_set_rows(clr_weights(task), 0, clr_add(clr_mul(self->movable, clr_weights(task)), self->fixed));
}

/* In each layer the task takes the largest free weights, and the rest become zero. */
static void prune(clr_self *self, clr_task *task)
{
    int number = clr_task_number(task);
    double kept = self->prune > 0 ? 1 - self->prune : 1.0 / (clr_task_count(task) - number + 1);
    for (int i = 0; i < clr_part_count(task) && !clr_part_at(task, i).in_head; i++) {
        clr_tensor *part = clr_part_of(task, self->owner, i);
        const int *order = clr_descending_order(clr_abs(clr_part_of(task, clr_weights(task), i)));
        float *owners = clr_host_values(part);
        int free = 0;
        for (int j = 0; j < clr_part_at(task, i).count; j++)
            free += owners[j] == FREE;
        for (long wanted = lround(kept * free); wanted > 0; order++) {
            wanted -= owners[*order] == FREE;
            owners[*order] = fminf(owners[*order], (float)number);
        }
        clr_set_rows(part, 0, clr_from_host(part, clr_rows(part), clr_cols(part), owners));
    }
    self->pruned = number;
    allow(self, task, number);
    hold(self, task);
}

static void task_begin(clr_self *self, clr_task *task)
{
    bool has_body = !clr_part_at(task, 0).in_head;
    if (self->pruned && has_body && clr_item(clr_sum(clr_above(self->owner, FREE - 1))) == 0)
        clr_warn(task, "packnet: the earlier tasks took all the weights, so only the new head learns. "
                       "A higher `prune` or a wider network leaves room for more tasks");
    allow(self, task, FREE);
}

static void before_step(clr_self *self, clr_step *step)
{
    clr_task *task = clr_step_task(step);
    if (clr_task_number(task) > 1)
        clr_hold_statistics(step);
    if (self->pruned < clr_task_number(task) && clr_step_progress(step) >= 1 - self->retrain)
        prune(self, task);
}

static void after_step(clr_self *self, clr_step *step)
{
    hold(self, clr_step_task(step));
}

static void task_end(clr_self *self, clr_task *task)
{
    if (self->pruned < clr_task_number(task))
        prune(self, task);
}

/* A task that is pruned uses its own weights and earlier tasks'. */
static clr_tensor *predict(clr_self *self, clr_task *task, const clr_batch *batch)
{
    int number = clr_example_task(batch, 0);
    if (number > self->pruned)
        return NULL;
    return clr_frozen_logits(task, clr_mul(owned_through(self, number), clr_weights(task)), batch);
}

CLR_STRATEGY(packnet,
             .component.summary = "Prunes, retrains and freezes a share of the weights for each task",
             .component.paper =
                 "Mallya and Lazebnik 2018, PackNet: Adding Multiple Tasks to a Single Network by Iterative "
                 "Pruning. Retraining is the end of the task's own steps, not extra ones.",
             .settings = CLR_IN_TASK, .counts_tasks_without = "prune=0.5", .counted_tasks_take_all = true,
             .setup = setup, .task_begin = task_begin, .batch = before_step, .after_step = after_step,
             .task_end = task_end, .predict = predict, .needs_all_steps = true);
