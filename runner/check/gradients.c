/* Each loss term's recorded gradient against the change in its value. A hook draws examples and changes
 * fields, so every evaluation starts again from one saved state. */
#include "check/check.h"

/* A step that crosses many of a deep network's kinks misjudges the slope, so shorter ones are tried too. */
static const double steps[] = {2e-3, 4e-4, 8e-5};

static double term_at(clr_tiny_run r, int index, const float *direction, double distance)
{
    r.context = clr_context_child(r.context);
    clr_start_tiny_run(&r);
    clr_recorded_loss recorded = clr_driver_record_loss(r.driver, direction, distance);
    double value = index < recorded.term_count ? clr_item(recorded.terms[index].value) : NAN;
    clr_context_free(r.context);
    return value;
}

static double length_of(clr_tensor *x)
{
    return sqrt(clr_item(clr_dot(x, x)));
}

static void check_along(const clr_tiny_run *r, const clr_loss_term *term, int index, clr_tensor *gradient,
                        clr_tensor *way)
{
    if (length_of(way) == 0)
        return;
    way = clr_scale(way, 1 / length_of(way));
    const float *direction = clr_host_values(way);
    double recorded = clr_item(clr_dot(gradient, way));
    double measured = 0;
    for (const double *step = steps; step < steps + CLR_COUNT(steps); step++) {
        measured =
            (term_at(*r, index, direction, *step) - term_at(*r, index, direction, -*step)) / (2 * *step);
        double rounding = 1e-6 * (1 + fabs(clr_item(term->value))) / *steps;
        if (fabs(recorded - measured) <= 0.03 * length_of(gradient) + rounding)
            return;
    }
    clr_fail(r->context, CLR_FAILED,
             "'%s' changes at the rate %.4g, and its gradient says %.4g. Part of it is not recorded: "
             "clr_detach, "
             "clr_features and clr_frozen_logits stop gradients. If that is meant, set .stops_gradients "
             "= true",
             term->name, measured, recorded);
}

void clr_check_term_gradients(void *argument)
{
    clr_tiny_run *r = argument;
    clr_start_tiny_run(r);
    clr_recorded_loss recorded = clr_driver_record_loss(r->driver, NULL, 0);
    clr_tensor *weights = clr_driver_weights(r->driver), *whole = clr_gradient(recorded.loss, weights);
    for (int index = 0; index < recorded.term_count; index++) {
        const clr_loss_term *term = &recorded.terms[index];
        clr_tensor *gradient = clr_gradient(term->value, weights);
        check_along(r, term, index, gradient, gradient);
        check_along(r, term, index, gradient, whole);
    }
}
