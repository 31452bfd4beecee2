#include "optimizers/optimizer.h"

#define MOMENTS(OPTION)                                                                           \
    OPTION(real, lr, 0.001, "learning rate", .range = "[0, inf)")                                 \
    OPTION(real, beta1, 0.9, "decay of the gradient's running mean", .range = "[0, 1)")           \
    OPTION(real, beta2, 0.999, "decay of the squared gradient's running mean", .range = "[0, 1)") \
    OPTION(real, eps, 1e-8, "added to the denominator of each update, for stability", .range = "(0, inf)")
#define ADAM(OPTION, STATE) \
    MOMENTS(OPTION)         \
    OPTION(real, weight_decay, 0, "adds this times the weights to the gradient", .range = "[0, inf)")
#define ADAMW(OPTION, STATE)                                                                          \
    MOMENTS(OPTION)                                                                                   \
    OPTION(real, weight_decay, 0.01, "each step shrinks the weights by this times the learning rate", \
           .range = "[0, inf)")
CLR_STRUCT(adam, ADAM);
static CLR_TABLE(adam_options, adam, ADAM);
static CLR_TABLE(adamw_options, adam, ADAMW);

static int state_vectors(const void *options)
{
    (void)options;
    return 2;
}

static void launch(const struct adam *adam, const clr_update *u, double added_decay, double decoupled_decay)
{
    clr_adam_rates rates = {.step_size = (float)(u->rate / (1 - pow(adam->beta1, (double)u->step))),
                            .root_scale = (float)(1 / sqrt(1 - pow(adam->beta2, (double)u->step))),
                            .shrink = (float)(1 - u->rate * decoupled_decay)};
    CLR_LAUNCH(u->engine, adam, u->grid, .rates = clr_stage(u->engine, &rates, sizeof rates),
               .gradient = u->gradient, .mean_rate = (float)(1 - adam->beta1),
               .square_rate = (float)(1 - adam->beta2), .epsilon = (float)adam->eps,
               .weight_decay = (float)added_decay, .weights = u->weights, .mean = u->state[0],
               .square = u->state[1]);
}

static void update_adam(const void *options, const clr_update *update)
{
    launch(options, update, ((const struct adam *)options)->weight_decay, 0);
}

static void update_adamw(const void *options, const clr_update *update)
{
    launch(options, update, 0, ((const struct adam *)options)->weight_decay);
}

const clr_update_rule clr_optimizer_adam = {
    {.family = "optimizer",
     .name = "adam",
     .summary = "Adam",
     .paper = "Kingma and Ba 2015, Adam: A Method for Stochastic Optimization",
     .table = adam_options},
    state_vectors,
    update_adam,
};

const clr_update_rule clr_optimizer_adamw = {
    {.family = "optimizer",
     .name = "adamw",
     .summary = "Adam with decoupled weight decay",
     .paper = "Loshchilov and Hutter 2019, Decoupled Weight Decay Regularization",
     .table = adamw_options},
    state_vectors,
    update_adamw,
};
