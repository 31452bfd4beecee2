#include "optimizers/optimizer.h"
#include "options/scalar.h"

#define FIELDS(OPTION, STATE)                                                                                \
    OPTION(real, lr, 0.1, "learning rate; if not set, the default is multiplied by 1 - momentum",            \
           .range = "[0, inf)")                                                                              \
    OPTION(real, momentum, 0, "momentum: the share of the velocity that each step keeps", .range = "[0, 1)") \
    OPTION(flag, nesterov, false, "use Nesterov's form of momentum")                                         \
    OPTION(real, weight_decay, 0, "adds this times the weights to the gradient", .range = "[0, inf)")
CLR_STRUCT(sgd, FIELDS);
static CLR_TABLE(sgd_options, sgd, FIELDS);

/* Momentum lengthens a steady step by 1 / (1 - momentum), which the default rate takes back. */
static void settle(clr_context *context, clr_value *options)
{
    const clr_value *lr = clr_value_get(options, "lr"), *nesterov = clr_value_get(options, "nesterov");
    double momentum = clr_value_get(options, "momentum")->number;
    if (nesterov->number != 0 && momentum == 0)
        CLR_REJECT(context, nesterov, "needs a momentum above 0, such as momentum: 0.9");
    if (!lr->is_default)
        return;
    const char *rate = clr_format(context, "%.6g", lr->number * (1 - momentum));
    clr_value *lower = clr_resolve_scalar(context, &(clr_field){.kind = CLR_FIELD_REAL},
                                          clr_value_text(context, rate, lr->origin), lr->path);
    lower->path = lr->path;
    lower->is_default = true;
    *options = *clr_value_with(context, options, "lr", lower);
}

static int state_vectors(const void *options)
{
    return ((const struct sgd *)options)->momentum > 0;
}

static void update(const void *options, const clr_update *u)
{
    const struct sgd *sgd = options;
    const float *rate = clr_stage(u->engine, &(float){(float)u->rate}, sizeof(float));
    if (sgd->momentum > 0)
        CLR_LAUNCH(u->engine, momentum, u->grid, .rate = rate, .gradient = u->gradient,
                   .weight_decay = (float)sgd->weight_decay, .momentum = (float)sgd->momentum,
                   .gradient_share = sgd->nesterov,
                   .velocity_share = sgd->nesterov ? (float)sgd->momentum : 1, .weights = u->weights,
                   .velocity = u->state[0]);
    else
        CLR_LAUNCH(u->engine, sgd, u->grid, .rate = rate, .gradient = u->gradient,
                   .weight_decay = (float)sgd->weight_decay, .weights = u->weights);
}

const clr_update_rule clr_optimizer_sgd = {
    {.family = "optimizer",
     .name = "sgd",
     .summary = "Stochastic gradient descent",
     .table = sgd_options,
     .settle = settle},
    state_vectors,
    update,
};
