#include <clr/strategy.h>

#define FIELDS(OPTION, STATE)                                                                         \
    OPTION(real, lambda, 0.001,                                                                       \
           "strength of the penalty, lambda / 2 times the squared distance from the initial weights", \
           .range = "[0, inf)")                                                                       \
    STATE(tensor, initial)
CLR_DECLARE(FIELDS);

static void setup(clr_self *self, clr_task *task)
{
    clr_keep(&self->initial, clr_weights(task));
}

static void regularize(clr_self *self, clr_step *step)
{
    clr_add_penalty(step, "l2_init", self->lambda / 2, clr_full(self->initial, 1, 1, 1), self->initial);
}

CLR_STRATEGY(
    l2_init, .component.summary = "Pulls the weights towards their initial values",
    .component.paper =
        "Kumar et al. 2023, Maintaining Plasticity in Continual Learning via Regenerative Regularization. "
        "Normalisation's scales and shifts are pulled too. It serves plasticity in long streams, and wears "
        "away what old tasks taught, so it can keep less of them than naive.",
    .setup = setup, .regularize = regularize, .any_objective = true);
