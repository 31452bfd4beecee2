#include <clr/adapters.h>

#define FIELDS(OPTION, STATE)                                                         \
    OPTION(integer, width, 64, "hidden units in each adapter", .range = "[1, 16384]") \
    CLR_ADAPTER_OPTIONS(OPTION)                                                       \
    CLR_BODY_OPTION(OPTION)
CLR_DECLARE(FIELDS);

static void extend(clr_self *self, clr_task *task)
{
    clr_add_adapters(task, self->width);
}

static clr_tensor *adapt(clr_self *self, clr_pass *pass, const clr_site *site, clr_tensor *x)
{
    return clr_adapt(pass, site, x, self->scale, self->dropout);
}

static void freeze(clr_self *self, clr_task *task)
{
    if (self->body == CLR_BODY_LEARNS_FIRST && clr_task_is_learnt(task))
        clr_freeze_body(task);
}

CLR_STRATEGY(
    adapter, .component.summary = "Trains a bottleneck beside each MLP of a frozen transformer",
    .component.paper =
        "Chen et al. 2022, AdaptFormer: Adapting Vision Transformers for Scalable Visual Recognition. The "
        "first matrix starts with normal values, where theirs are uniform with the same variance. Alone it "
        "forgets as naive does, and with fewer weights to train it can end lower.",
    .needs_transformer = true, .token_sites = CLR_ADAPTER_SITES, .task_free = true,
    .task_free_with = "body=all",
    .pretrained_defaults = "model: {freeze: all, zero_head: true}, optimizer: {name: adam, lr: 0.001}, "
                           "train: {batch: 16, epochs: 5}",
    .check_options = "width: 4", .extend = extend, .task_end = freeze, .site = adapt, .site_is_pure = true,
    .site_reads_only_weights = true);
