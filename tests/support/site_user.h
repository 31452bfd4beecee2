/* The strategy `user`, to which a test gives hooks, and a small learner for it. */
#ifndef CLR_SUPPORT_SITE_USER_H
#define CLR_SUPPORT_SITE_USER_H

#include "support/support.h"

#include <clr/check.h>

#define FIELDS(OPTION, STATE)                              \
    OPTION(model, model, mlp, "", .preset = "dropout=0.5") \
    STATE(parameters, own)                                 \
    STATE(network, network)                                \
    STATE(tensors, list)                                   \
    STATE(numbers, numbers)                                \
    STATE(tensor, teacher)                                 \
    STATE(integer, part)                                   \
    STATE(integer, calls)
CLR_DECLARE(FIELDS);

static const char *hooked;

static inline void setup(clr_self *self, clr_task *task)
{
    self->own = clr_parameters_new(task, clr_run_optimizer(task), 1, 1);
    self->network = clr_network_new(task, self->model, clr_run_optimizer(task), clr_input_shape(task),
                                    clr_output_count(task));
    if (hooked)
        clr_hook_sites(task, clr_find_sites(task, hooked));
}

#define IMAGES "dataset: {name: synthetic, classes: 4, shape: [6, 6, 2], train: 48, test: 24}"
#define RESNET "model: {name: resnet18, width: 2}"

static inline clr_learner *learner_with(clr_context *context, const char *settings, const char *pattern,
                                        clr_strategy hooks)
{
    clr_strategy *strategy = CLR_NEW(context, clr_strategy, 1);
    *strategy = hooks;
    strategy->component = (clr_component){.family = "strategy", .name = "user", .table = clr_own_fields};
    strategy->setup = setup;
    hooked = pattern;
    const char *yaml = clr_format(context,
                                  "<<: {" IMAGES ", scenario: {name: split, tasks: 2}, train: {batch: 8}, "
                                  "model: {hidden: [7, 5]}, strategy: user}, %s",
                                  settings);
    return new_learner(context, (learner_recipe){.yaml = yaml, .extra = &strategy->component});
}

static inline const clr_batch *some_examples(clr_learner *learner)
{
    return clr_batch_slice(clr_batch_of(learner->feed, 0, learner->feed->stream->tasks[0].train), 0, 6);
}

static inline const float *trained(clr_learner *learner)
{
    learn_all_tasks(learner);
    return values_of(learner->weights);
}

static inline bool equal(const clr_tensor *x, const clr_tensor *y)
{
    return clr_allclose(x, y, (clr_tolerance){0}, NULL);
}

static inline clr_tensor *value_named(clr_pass *pass, const char *name)
{
    return clr_value_at(pass, clr_find_sites(clr_pass_task(pass), name).items[0]);
}

static inline clr_tensor *count_calls(clr_self *self, clr_pass *pass, const clr_site *site, clr_tensor *x)
{
    (void)pass, (void)site;
    self->calls++;
    return x;
}

static inline clr_tensor *doubled(clr_self *self, clr_pass *pass, const clr_site *site, clr_tensor *x)
{
    (void)self, (void)pass, (void)site;
    return clr_scale(x, 2);
}

#endif
