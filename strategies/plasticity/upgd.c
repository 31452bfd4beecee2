#include <clr/plasticity.h>

#define FIELDS(OPTION, STATE)                                                                   \
    OPTION(real, beta, 0.999, "decay of the running mean that estimates each weight's utility", \
           .range = "[0, 1)")                                                                   \
    OPTION(real, noise, 0.001, "standard deviation of the noise that is added to the gradient", \
           .range = "[0, inf)")                                                                 \
    STATE(tensor, utility) /* the running mean of -g w: how much the loss would rise without the weight */
CLR_DECLARE(FIELDS);

static void setup(clr_self *self, clr_task *task)
{
    clr_keep(&self->utility, clr_full(clr_weights(task), 1, clr_cols(clr_weights(task)), 0));
}

/* The more useful a weight is, the less the gradient and the noise move it. */
static void protect(clr_self *self, clr_step *step)
{
    clr_tensor *weights = clr_weights(clr_step_task(step));
    clr_tensor *largest =
        clr_update_mean_product(self->utility, self->beta, -1, clr_step_gradient(step), weights);
    clr_perturb_gradient(step, self->noise, self->utility, clr_at_least(largest, 1e-30));
}

CLR_STRATEGY(
    upgd,
    .component.summary =
        "Adds noise to the gradient, and shields useful weights from the gradient and the noise",
    .component.paper =
        "Elsayed and Mahmood 2024, Addressing Loss of Plasticity and Catastrophic Forgetting in Continual "
        "Learning. Its rate and weight decay are those of the optimizer, which is sgd in the paper. The "
        "authors' code corrects the utilities, but not their largest, for starting at zero; here the "
        "correction cancels. Their README doubles the step, and their experiments do not. The shield "
        "shortens every step and the noise disturbs it, so in a short stream it can end below naive.",
    .setup = setup, .project = protect, .any_objective = true);
