/* Learning-rate schedules. Each starts again at every task. */
#include "optimizers/optimizer.h"

static double constant_rate(const void *options, double initial, clr_position position)
{
    (void)options, (void)position;
    return initial;
}

enum { IN_EPOCHS, IN_STEPS };

#define STEP(OPTION, STATE)                                                                             \
    OPTION(integer, every, 1,                                                                           \
           "lower the learning rate each time that this many epochs or steps have passed; `unit` says " \
           "which",                                                                                     \
           .range = "[1, inf)")                                                                         \
    OPTION(integers, milestones, none,                                                                  \
           "lower the learning rate after these numbers of epochs or steps, instead of `every`",        \
           .range = "[1, inf)", .replaces = "every")                                                    \
    OPTION(choice, unit, epoch, "whether `every` and `milestones` count epochs or steps",               \
           .choices = "epoch|step")                                                                     \
    OPTION(real, gamma, 0.1, "the factor by which the learning rate is lowered each time", .range = "(0, 1]")
CLR_STRUCT(step_schedule, STEP);
static CLR_TABLE(step_options, step_schedule, STEP);

static double step_rate(const void *options, double initial, clr_position position)
{
    const struct step_schedule *schedule = options;
    int64_t done = schedule->unit == IN_EPOCHS ? position.epoch : position.step;
    int64_t drops = schedule->every ? done / schedule->every : 0;
    for (int i = 0; i < schedule->milestones.count; i++)
        drops += done >= schedule->milestones.items[i];
    return initial * pow(schedule->gamma, (double)drops);
}

#define COSINE(OPTION, STATE)                                                                           \
    OPTION(real, min_lr, 0, "the learning rate at the task's end", .range = "[0, inf)")                 \
    OPTION(choice, unit, step, "whether the learning rate changes after each epoch or after each step", \
           .choices = "epoch|step", .formerly = "step")
CLR_STRUCT(cosine_schedule, COSINE);
static CLR_TABLE(cosine_options, cosine_schedule, COSINE);

static double cosine_rate(const void *options, double initial, clr_position position)
{
    const struct cosine_schedule *schedule = options;
    double angle = schedule->unit == IN_EPOCHS
                       ? M_PI * (double)position.epoch / (double)CLR_MAX(position.epochs, 1)
                       : M_PI * (double)position.step / (double)position.steps;
    return schedule->min_lr + (initial - schedule->min_lr) * (1 + cos(angle)) / 2;
}

/* As its authors run it, it lags by an epoch, so the first two have the full rate. */
static double quarter_cosine_rate(const void *options, double initial, clr_position position)
{
    (void)options;
    double done = (double)CLR_MAX(position.epoch - 1, 0) / (double)CLR_MAX(position.epochs - 1, 1);
    return initial * cos(0.99 * M_PI / 2 * done);
}

static const clr_schedule constant = {
    {.family = "schedule", .name = "constant", .summary = "Keeps the learning rate at optimizer.lr"},
    constant_rate};
static const clr_schedule step = {{.family = "schedule",
                                   .name = "step",
                                   .summary = "Lowers the learning rate by a factor, at intervals",
                                   .table = step_options},
                                  step_rate};
static const clr_schedule cosine = {
    {.family = "schedule",
     .name = "cosine",
     .summary = "Lowers the learning rate along half a cosine wave over each task",
     .table = cosine_options},
    cosine_rate};
static const clr_schedule quarter_cosine = {
    {.family = "schedule",
     .name = "quarter_cosine",
     .summary = "Lowers the learning rate along a quarter of a cosine wave over each task's epochs",
     .paper = "Smith et al. 2023, CODA-Prompt"},
    quarter_cosine_rate};

const clr_family clr_schedules = {"schedule", "schedules", NULL,
                                  (const clr_component *const[]){&constant.component, &step.component,
                                                                 &cosine.component, &quarter_cosine.component,
                                                                 NULL},
                                  NULL};
