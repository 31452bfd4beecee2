/* What a backward pass through a transformer leaves out, and the memory that it takes. */
#include "devices/counting.h"
#include "support/support.h"

static struct counts {
    void (*launch)(clr_device *device, clr_op op, const void *args);
    int attentions, to_weights; /* backward ops, and products or convolutions that give a weight's gradient */
} counts;

static void count_launch(clr_device *device, clr_op op, const void *args)
{
    counts.attentions += op == CLR_OP_attend_backward;
    counts.to_weights += op == CLR_OP_convolve_to_weights ||
                         (op == CLR_OP_product && ((const clr_product_args *)args)->x.col_step != 1);
    counts.launch(device, op, args);
}

#define FIELDS(OPTION, STATE) OPTION(text, site, none, "where a learnt token joins") STATE(integer, part)
CLR_DECLARE(FIELDS);

static void extend(clr_self *self, clr_task *task)
{
    self->part = clr_add_part(task, "token", 1, 8, 0, 1);
    clr_hook_sites(task, clr_find_sites(task, self->site));
}

static clr_tensor *join(clr_self *self, clr_pass *pass, const clr_site *site, clr_tensor *x)
{
    (void)site;
    clr_tensor *token = clr_recorded_part(clr_pass_task(pass), clr_pass_weights(pass), self->part);
    return clr_join_tokens(x, clr_repeat_rows(token, clr_pass_examples(pass)), clr_pass_examples(pass));
}

static const clr_strategy prompted = {
    .component = {.family = "strategy", .name = "prompted", .table = clr_own_fields},
    .extend = extend,
    .site = join};

/* `idle` is a pattern of parts whose rate is 0, or NULL. */
static void assert_costs(clr_context *context, const char *model, const char *strategy, const char *idle,
                         int attentions, int to_weights)
{
    const char *yaml =
        clr_format(context,
                   "dataset: {name: synthetic, classes: 2, shape: [8, 8, 1], train: 4, test: 2}, "
                   "scenario: {name: split, tasks: 1}, train: {batch: 4, steps: 1}, "
                   "model: {name: vit, width: 8, depth: 4, %s}, strategy: %s",
                   model, strategy);
    clr_learner *learner = new_learner(context, (learner_recipe){.yaml = yaml, .extra = &prompted.component});
    if (idle)
        clr_set_rate(&learner->task, idle, 0);
    clr_device *device = learner->weights->engine->device;
    counts = (struct counts){.launch = device->launch};
    device->launch = count_launch;
    learn_all_tasks(learner);
    assert_int_equal(counts.attentions, attentions);
    assert_int_equal(counts.to_weights, to_weights);
}

static void gradients_end_at_the_first_trained_part_and_skip_frozen_weights(clr_context *context)
{
    /* The head has one weight, a block has six, and the patches have one. */
    assert_costs(context, "heads: 2", "naive", NULL, 4, 26);
    assert_costs(context, "freeze: 3", "naive", NULL, 2, 13);
    assert_costs(context, "freeze: all", "naive", NULL, 0, 1);
    assert_costs(context, "freeze: all", "{name: prompted, site: tokens}", NULL, 4, 1);
    assert_costs(context, "freeze: all", "{name: prompted, site: blocks.2.end}", NULL, 1, 1);
    assert_costs(context, "heads: 2", "naive", "patch_embed.* cls_token pos_embed blocks.0.* blocks.2.*", 3,
                 13);
}

/* Of a chain of residual attentions, in units of one tensor. */
static double backward_scratch(clr_context *context, int depth)
{
    clr_engine *engine = new_engine(context, 0);
    clr_arena_take(&engine->device_scratch, 1 << 24); /* one block for all */
    clr_rewind(engine, (clr_mark){0});
    clr_tensor *first = clr_tracked(clr_normal(clr_scratch_tensor(engine, 1, 1), 64, 64)), *x = first;
    for (int i = 0; i < depth; i++)
        x = clr_add(clr_attention(x, clr_gelu(x), x, (clr_attention_options){.examples = 1, .heads = 1}), x);
    clr_tensor *loss = clr_sum(x);
    size_t before = engine->device_scratch.top.used;
    clr_gradient(loss, first);
    return (double)(engine->device_scratch.top.used - before) / (sizeof(float) * (double)clr_size(x));
}

static void gradients_take_each_others_memory(clr_context *context)
{
    assert_near(backward_scratch(context, 12), backward_scratch(context, 3), 0.5);
}

static void an_estimate_counts_the_values_that_are_staged(clr_context *context)
{
    static const char values[1 << 20];
    clr_counting_device *counter = clr_counting_device_new(context);
    counter->device.share(&counter->device, values, sizeof values);
    assert_near(clr_counted_scratch_bytes(counter), 0, 0);
    counter->device.stage(&counter->device, values, sizeof values);
    assert_near(clr_counted_scratch_bytes(counter), sizeof values, 256);
}

int main(void)
{
    const struct CMUnitTest tests[] = {TEST(gradients_end_at_the_first_trained_part_and_skip_frozen_weights),
                                       TEST(gradients_take_each_others_memory),
                                       TEST(an_estimate_counts_the_values_that_are_staged)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
