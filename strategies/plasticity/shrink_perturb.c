#include <clr/plasticity.h>

/* With these defaults, a weight that gets no gradient settles at 0.7 times its initial deviation. */
#define FIELDS(OPTION, STATE)                                                                      \
    OPTION(real, shrink, 0.0001, "share of each weight that a step takes away; the paper's 1 - p", \
           .range = "[0, 1]")                                                                      \
    OPTION(real, noise, 0.01, "each step adds freshly initialised weights, multiplied by this",    \
           .range = "[0, inf)")
CLR_DECLARE(FIELDS);

static void after_step(clr_self *self, clr_step *step)
{
    clr_shrink_and_perturb(step, self->shrink, self->noise);
}

CLR_STRATEGY(
    shrink_perturb, .component.summary = "Shrinks all weights a little after each step, and adds noise",
    .component.paper =
        "Ash and Adams 2020, On Warm-Starting Neural Network Training. It acts after each step, as in Kumar "
        "et al. 2023, and not once for each task. What starts as a constant, such as a normalisation's "
        "scale, shrinks towards that and gets no noise. It serves plasticity in long streams, and wears away "
        "what old tasks taught, so it can keep less of them than naive.",
    .after_step = after_step, .any_objective = true);
