/* A module for step_by_step.py: writes the batch of each training pass, and the weights at the start and
 * after each step. */
#include "record_passes.h"

#define FIELDS(OPTION, STATE)
CLR_DECLARE(FIELDS);

static void write_weights(clr_task *task)
{
    for (int i = 0; i < clr_part_count(task); i++)
        written("weights", clr_part_at(task, i).name, clr_part_of(task, clr_weights(task), i));
}

static void setup(clr_self *self, clr_task *task)
{
    (void)self;
    clr_hook_sites(task, clr_find_sites(task, "inputs"));
}

static void begin(clr_self *self, clr_task *task)
{
    (void)self;
    if (clr_task_number(task) == 1)
        write_weights(task);
}

static clr_tensor *write_batch(clr_self *self, clr_pass *pass, const clr_site *site, clr_tensor *x)
{
    (void)self, (void)site;
    if (clr_is_training(pass)) {
        written("pass", "inputs", x);
        written("pass", "labels", clr_one_hot(clr_pass_batch(pass)));
    }
    return x;
}

static void after_step(clr_self *self, clr_step *step)
{
    (void)self;
    write_weights(clr_step_task(step));
}

CLR_STRATEGY(record_passes, .component.summary = "Writes batches and weights to a file", .setup = setup,
             .task_begin = begin, .site = write_batch, .after_step = after_step);
