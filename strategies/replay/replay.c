#include <clr/strategy.h>

enum { BY_EXAMPLE, BY_TASK };

#define FIELDS(OPTION, STATE)                                                                              \
    OPTION(buffer, buffer, "examples kept for rehearsal")                                                  \
    OPTION(batch_size, batch, "stored examples added to each step")                                        \
    OPTION(choice, weight, by_example,                                                                     \
           "weigh all examples alike, or in task t give the new ones 1/t of the loss and the stored ones " \
           "the rest",                                                                                     \
           .choices = "by_example|by_task")
CLR_DECLARE(FIELDS);

static void rehearse(clr_self *self, clr_step *step)
{
    const clr_batch *stored = clr_buffer_sample(self->buffer, self->batch);
    if (self->weight == BY_TASK)
        clr_append_with_share(step, stored, 1 - 1.0 / clr_task_number(clr_step_task(step)));
    else
        clr_append(step, stored);
}

CLR_STRATEGY(replay, .component.summary = "Adds a batch of stored examples to each step",
             .component.paper =
                 "Chaudhry et al. 2019, On Tiny Episodic Memories in Continual Learning. There "
                 "the buffer is updated at each step; here, by default, at each task's end.",
             .task_free_with = "weight=by_example", .batch = rehearse, .any_objective = true);
