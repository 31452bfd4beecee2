#include <clr/strategy.h>

#include <float.h>

#define FIELDS(OPTION, STATE)                                                                   \
    OPTION(buffer, buffer, "examples kept for the reference gradient", .preset = "quota=fixed") \
    OPTION(batch_size, batch, "stored examples that give the reference gradient in each step")
CLR_DECLARE(FIELDS);

/* If g.r < 0, g becomes g - (g.r / r.r) r. The test is a ReLU, so that the step never waits for the device.
 */
static void project(clr_self *self, clr_step *step)
{
    if (clr_buffer_count(self->buffer) == 0)
        return;
    clr_task *task = clr_step_task(step);
    const clr_batch *stored = clr_buffer_sample(self->buffer, self->batch);
    clr_tensor *stored_loss = clr_base_loss(clr_logits(step, stored), stored);
    clr_tensor *reference = clr_gradient(stored_loss, clr_weights(task));
    clr_tensor *gradient = clr_step_gradient(step);
    clr_tensor *conflict = clr_relu(clr_scale(clr_flat_dot(task, gradient, reference), -1));
    clr_add_scaled(gradient,
                   clr_div(conflict, clr_at_least(clr_flat_dot(task, reference, reference), FLT_MIN)),
                   reference);
}

CLR_STRATEGY(agem,
             .component.summary = "Projects the gradient so that the loss on stored examples does not rise",
             .component.paper = "Chaudhry et al. 2019, Efficient Lifelong Learning with A-GEM. It only keeps "
                                "the mean loss on stored examples from rising, and never trains old classes "
                                "against new ones. So in the class setting it keeps little more than naive.",
             .project = project, .any_objective = true);
