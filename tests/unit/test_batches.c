/* On the CPU, the bits of an example's outputs in evaluation depend on no other example and on no thread. The
 * feature cache relies on that. */
#include "support/support.h"

#include "base/random.h"
#include "config/sections.h"

typedef struct {
    const char *model;
    clr_shape inputs;
    int examples;
    float sparse_share;
} sample;

static clr_network *network_for(clr_context *context, sample s, clr_cpu_options options)
{
    const clr_value *settings =
        clr_settings_of(context, &clr_built_ins, clr_format(context, "model: {%s}", s.model));
    clr_network *network = clr_build_network(context, &clr_built_ins, clr_value_get(settings, "model"),
                                             (clr_network_shape){s.inputs, 1, 5, NULL});
    clr_tensor *weights =
        clr_initial_weights(clr_engine_new(context, clr_cpu_device(context, options), 0), network);
    /* No bias stays zero, and no variance becomes negative. */
    clr_set_rows(weights, 0,
                 clr_add(clr_detach(weights), clr_scale(clr_normal(weights, 1, weights->cols), 0.02)));
    return network;
}

/* Each example's features and logits, and the sum of its inputs. */
static clr_tensor *outputs_of(const clr_network *network, sample s, const int *examples, int count)
{
    clr_tensor *weights = network->weights;
    weights->engine->masks = 1; /* for the same draw each time */
    clr_tensor *x = clr_normal(weights, s.examples, clr_values_in(s.inputs));
    x = clr_take_rows(s.sparse_share > 0 ? clr_at_least(x, 1) : x, examples, count);
    x->sparsity = (clr_sparsity){1, s.sparse_share};
    clr_pass *pass = clr_pass_new(network, weights, CLR_EVALUATION, count);
    clr_tensor *features = clr_run_trained_stages(pass, clr_run_backbone(pass, x));
    return clr_concat_cols(
        (clr_tensor *[]){features, clr_run_heads(pass, features, &(int){0}, true), clr_row_sums(x)}, 3);
}

static void check(clr_context *context, sample s, const char *kernels, clr_random *random)
{
    int *examples = CLR_NEW(context, int, s.examples);
    for (int i = 0; i < s.examples; i++)
        examples[i] = i;
    const clr_network *alone = network_for(context, s, (clr_cpu_options){1, kernels, false}),
                      *shared = network_for(context, s,
                                            (clr_cpu_options){s.sparse_share > 0 ? 2 : 3, kernels, true});
    const clr_tensor *all = outputs_of(alone, s, examples, s.examples);
    size_t bytes = (size_t)all->cols * sizeof(float);
    assert_true(isfinite(clr_item(clr_sum((clr_tensor *)all))));
    assert_memory_not_equal(all->data, all->data + all->cols, bytes - sizeof(float));
    const int counts[] = {1, 1, 2 + (int)clr_random_below(random, 6), s.examples - 1};
    for (int round = 0; round < CLR_COUNT(counts); round++) {
        for (int i = 0; i < counts[round]; i++)
            examples[i] = (int)clr_random_below(random, (uint32_t)s.examples);
        const clr_tensor *some = outputs_of(round % 2 ? shared : alone, s, examples, counts[round]);
        for (ptrdiff_t i = 0; i < counts[round]; i++)
            if (memcmp(some->data + i * all->cols, all->data + (ptrdiff_t)examples[i] * all->cols, bytes) !=
                0)
                fail_msg("%s, %s: row %d of %d differs", s.model, kernels, (int)i, counts[round]);
    }
}

static void no_example_changes_anothers_bits(clr_context *context)
{
    static const sample samples[] = {
        {"name: mlp, hidden: [1025, 7]", {0, {1, 1, 1}, 513}, 515, 0},
        {"name: mlp, hidden: [50, 33], head: cosine", {0, {1, 1, 1}, 1100}, 70, 0.84F},
        {"name: convnet, layers: [conv: {filters: 1, padding: 1}, conv: {filters: 16}, group_norm: {groups: "
         "2}, "
         "relu, max_pool, conv: {groups: 16}, batch_norm, conv: {filters: 1}, dense: {width: 9}]",
         {2, {1, 19, 18}, 1},
         40,
         0},
        /* This one is evaluated in pieces. */
        {"name: convnet, resize: 250, layers: [conv: {filters: 8, kernel: 1}, conv: {stride: 50}, "
         "global_pool]",
         {2, {1, 6, 7}, 2},
         11,
         0},
        {"name: resnet18, width: 5, freeze: 2", {2, {1, 12, 12}, 3}, 23, 0},
        {"name: resnet32, width: 3", {2, {1, 9, 8}, 3}, 17, 0},
        {"name: resnet34, width: 2", {2, {1, 33, 33}, 3}, 9, 0},
        {"name: resnet50, width: 2", {2, {1, 33, 33}, 3}, 9, 0},
        {"name: vit, patch: 2, width: 72, depth: 2, heads: 3, freeze: all", {2, {1, 12, 12}, 3}, 13, 0},
        {"name: vit, width: 10, depth: 2, heads: 2, registers: 2, layer_scale: 0.5",
         {2, {1, 8, 8}, 1},
         9,
         0}};
    clr_random random = clr_random_stream(0, "batches", 0);
    for (int set = 0; clr_cpu_kernel_set(set); set++) {
        for (int i = 0; i < CLR_COUNT(samples); i++) {
            clr_context *scope = clr_context_child(context);
            check(scope, samples[i], clr_cpu_kernel_set(set), &random);
            clr_context_free(scope);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {TEST(no_example_changes_anothers_bits)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
