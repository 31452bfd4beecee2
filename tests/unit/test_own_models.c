/* Models that modules define: a small transformer, and the mistakes that a model's function can make. */
#include "support/support.h"

#include "config/sections.h"

#include <clr/check.h>
#include <clr/model.h>

#define MODEL_FIELDS(OPTION, STATE) OPTION(integer, width, 8, "")
CLR_DECLARE_MODEL(MODEL_FIELDS);
#define FIELDS(OPTION, STATE) STATE(parameters, prompt)
CLR_DECLARE(FIELDS);

typedef clr_tensor *model_function(const clr_model_options *self, clr_pass *pass, clr_tensor *x);

static clr_tensor *attend(clr_pass *pass, clr_tensor *x, int width)
{
    clr_tensor *normed = clr_row_norm(pass, "norm", x),
               *queries = clr_dense(pass, "query", normed, .width = width);
    clr_tensor *keys = clr_dense(pass, "key", normed, .width = width);
    clr_tensor *mixed = clr_attention(
        queries, keys, normed, (clr_attention_options){.examples = clr_pass_examples(pass), .heads = 2});
    return clr_dense(pass, "out", clr_drop(pass, mixed, 0.1), .width = width, .residual = x,
                     .activation = clr_gelu);
}

static clr_tensor *transformer(const clr_model_options *self, clr_pass *pass, clr_tensor *x)
{
    int examples = clr_pass_examples(pass), width = self->width;
    if (clr_block(pass, "embedding")) {
        x = clr_conv(pass, "patches", x, .filters = width, .kernel = 2, .stride = 2);
        x = clr_reshape(x, clr_rows(x) * clr_cols(x) / width, width);
        x = clr_join_tokens(clr_repeat_rows(clr_parameter(pass, "token", 1, width, 0, 0.1), examples), x,
                            examples);
        x = clr_add(x,
                    clr_repeat_rows(clr_parameter(pass, "positions", clr_rows(x) / examples, width, 0, 0.1),
                                    examples));
    }
    for (int i = 0; i < 2; i++) {
        if (clr_block(pass, "blocks.%d", i)) {
            clr_prefix(pass, "blocks.%d.", i);
            x = attend(pass, clr_site_at(pass, "tokens", x), width);
        }
    }
    return clr_block(pass, "pool") ? clr_slice_tokens(x, examples, 0, 1) : x;
}

/* One layer twice, and one whose input is the same for every example. */
static clr_tensor *tangled(const clr_model_options *self, clr_pass *pass, clr_tensor *x)
{
    x = clr_dense(pass, "in", x, .width = self->width);
    for (int i = 0; i < 2; i++)
        x = clr_dense(pass, "shared", x, .width = self->width, .activation = clr_tanh);
    return clr_add(x, clr_mean_row(clr_dense(pass, "table", clr_full(x, 6, 2, 1), .width = self->width)));
}

static void setup(clr_self *self, clr_task *task)
{
    self->prompt = clr_parameters_new(task, clr_run_optimizer(task), 3, 8);
    clr_hook_sites(task, clr_find_sites(task, "blocks.0.tokens"));
}

static clr_tensor *add_prompt(clr_self *self, clr_pass *pass, const clr_site *site, clr_tensor *x)
{
    (void)site;
    return clr_join_tokens(x, clr_repeat_rows(self->prompt, clr_pass_examples(pass)),
                           clr_pass_examples(pass));
}

CLR_STRATEGY(prompter, .setup = setup, .site = add_prompt, .site_is_pure = true);

static clr_learner *learner_of(clr_context *context, model_function *forward, const char *settings)
{
    clr_model *model = CLR_NEW(context, clr_model, 1);
    *model = (clr_model){{.family = "model", .name = "mine", .table = clr_own_model_fields},
                         .forward = forward,
                         .head_name = "top",
                         .shares_layers = forward == tangled};
    clr_registry *registry = CLR_NEW(context, clr_registry, 1);
    *registry = clr_registry_with(context, *registry_with(context, &clr_strategy_prompter.component),
                                  &model->component);
    const clr_value *resolved = clr_settings_of(
        context, registry,
        clr_format(context,
                   "<<: {dataset: {name: synthetic, classes: 4, shape: [6, 6, 2], train: 64, test: 24}, "
                   "scenario: {name: split, tasks: 1}, train: {batch: 8}, optimizer: {name: adam, lr: 0.01}, "
                   "model: mine}, %s",
                   settings));
    const clr_stream *stream =
        clr_stream_new(context, clr_value_get(resolved, "scenario"), dataset_of(context, resolved), 0);
    return clr_learner_new(new_engine(context, 0), registry, resolved, stream, (clr_observer){0});
}

static void a_transformer_learns(clr_context *context)
{
    clr_learner *learner = learner_of(context, transformer, "train: {batch: 8, epochs: 20}");
    learn_all_tasks(learner);
    assert_true(mean_accuracy(learner) > 0.9);
    assert_int_equal(clr_find_sites(&learner->task, "blocks.1.tokens").items[0]->rows, 10);
}

static clr_hash trained_hash(clr_learner *learner)
{
    learn_all_tasks(learner);
    return clr_weights_hash(learner);
}

static void tokens_are_recomputed_cached_and_prompted_to_the_same_bits(clr_context *context)
{
    static const char *const settings[] = {"strategy: naive", "strategy: prompter",
                                           "model: {name: mine, freeze: 2}",
                                           "strategy: prompter, model: {name: mine, freeze: all}"};
    for (int i = 0; i < CLR_COUNT(settings); i++) {
        clr_learner *plain = learner_of(context, transformer, settings[i]);
        plain->cache = NULL;
        clr_learner *saving = learner_of(
            context, transformer, clr_format(context, "%s, train: {batch: 8, recompute: true}", settings[i]));
        assert_string_equal(trained_hash(saving).hex, trained_hash(plain).hex);
        if (plain->own_count)
            assert_true(clr_item(clr_sum(clr_abs(plain->own->weights))) > 0.01);
    }
}

static clr_tensor *one_token(const clr_model_options *self, clr_pass *pass, clr_tensor *x)
{
    x = clr_site_at(pass, "blocks.0.tokens", clr_dense(pass, "in", x, .width = self->width));
    return clr_mean_token(x, clr_pass_examples(pass));
}

static void a_prompt_joins_a_single_token(clr_context *context)
{
    clr_learner *learner = learner_of(context, one_token, "strategy: prompter");
    learn_all_tasks(learner);
    assert_true(clr_item(clr_sum(clr_abs(learner->own->weights))) > 0.01);
}

static void tokens_are_evaluated_in_pieces_as_in_one_pass(clr_context *context)
{
    static const char *const strategies[] = {"strategy: naive", "strategy: prompter"};
    for (int i = 0; i < CLR_COUNT(strategies); i++) {
        clr_learner *learner = learner_of(
            context, transformer, clr_format(context, "model: {name: mine, resize: 30}, %s", strategies[i]));
        const clr_batch *batch = clr_batch_of(learner->feed, 0, learner->feed->stream->tasks[0].train);
        assert_true(clr_count_activations(&learner->network->structure, 0, 5).total * batch->rows >
                    CLR_EVALUATED_VALUES / 4);
        assert_true(clr_allclose(clr_frozen_logits(&learner->task, learner->weights, batch),
                                 clr_probe_logits(&learner->task, batch), (clr_tolerance){0}, NULL));
    }
}

static void the_fisher_information_is_that_of_single_examples(clr_context *context)
{
    for (int i = 0; i < 2; i++) {
        clr_learner *learner = learner_of(context, i ? tangled : transformer, "strategy: naive");
        clr_task *task = &learner->task;
        clr_learn_task(learner, 0);
        assert_int_equal(clr_probe_rows(task) == 1, i);
        const clr_batch *batch = clr_batch_slice(clr_task_examples(task), 0, 6);
        clr_tensor *expected = NULL;
        for (int row = 0; row < 6; row++) {
            const clr_batch *one = clr_batch_slice(batch, row, 1);
            clr_accumulate(&expected,
                           clr_square(clr_gradient(clr_cross_entropy(clr_probe_logits(task, one), one),
                                                   learner->weights)));
        }
        clr_tolerance close = {1e-3, 1e-6, false};
        assert_true(clr_item(clr_sum(expected)) > 0.1);
        assert_true(
            clr_allclose(clr_scale(clr_fisher(task, batch, CLR_FISHER_EMPIRICAL), 6), expected, close, NULL));
        clr_tensor *losses = clr_example_losses(clr_probe_logits(task, batch), batch);
        assert_true(clr_allclose(clr_example_gradients(losses, learner->weights, CLR_SQUARED), expected,
                                 close, NULL));
    }
}

typedef enum { BY_RESIDUAL, BY_SUM, BY_CONCATENATION, BY_MEMO } skip_kind;

static clr_tensor *skipping(clr_pass *pass, clr_tensor *x, skip_kind kind)
{
    clr_tensor *inputs = x, *skip = NULL;
    if (clr_block(pass, "a"))
        clr_remember(pass, "skip", skip = x = clr_tanh(x));
    if (clr_block(pass, "b"))
        x = clr_tanh(x);
    if (!clr_block(pass, "c"))
        return x;
    if (kind == BY_SUM)
        return clr_add(x, skip);
    if (kind == BY_CONCATENATION)
        return clr_concat_cols((clr_tensor *[]){inputs, clr_tanh(x)}, 2);
    return clr_batch_norm(pass, "c", x, .residual = kind == BY_MEMO ? clr_recall(pass, "skip") : skip);
}

#define DENSE(name, units) clr_dense(pass, name, x, .width = units)
// clang-format off
#define MISTAKES(X) \
    X(outside_blocks, (x = clr_relu(x), clr_block(pass, "a") ? DENSE("a", 2) : x), "all of its layers and ops must be within") \
    X(in_training_only, clr_is_training(pass) ? DENSE("a", 72) : x, "the same blocks, layers and sites in every call") \
    X(no_width, DENSE("a", 0), "needs a .width") \
    X(namesakes, (x = DENSE("a", 2), DENSE("a", 3)), "the name 'a.input' is taken") \
    X(unnumbered, (x = clr_batch_norm(pass, "a", x), clr_batch_norm(pass, "a", x)), "'a.input' comes twice") \
    X(named_as_a_head, DENSE("heads.1", 2), "'heads.1' belongs to the heads") \
    X(named_as_the_head, DENSE("top", 2), "'top' belongs to the heads") \
    X(ignored_option, clr_batch_norm(pass, "a", x, .epsilon = 0.1), "only clr_row_norm takes .epsilon") \
    X(passing_name, (clr_remember(pass, clr_name(pass, "a"), x), DENSE("a", 2)), "clr_remember: the name is empty") \
    X(skip_by_residual, skipping(pass, x, BY_RESIDUAL), "uses something from an earlier one") \
    X(skip_by_concatenation, skipping(pass, x, BY_CONCATENATION), "uses something from an earlier one") \
    X(skip_by_sum, skipping(pass, x, BY_SUM), "(in the stage c). Only `x` passes") \
    X(skip_by_memo, skipping(pass, x, BY_MEMO), "'skip' is from an earlier block") \
    X(reserved_name, clr_site_at(pass, "features", x), "the name 'features' is taken") \
    X(starred_name, DENSE("a*", 2), "'a*' cannot name a layer") \
    X(token_features, clr_reshape(x, 2 * clr_rows(x), 36), "gives 2 rows for each example") \
    X(mixed_examples, clr_mean_row(x), "each example needs rows of its own") \
    X(bad_shapes, clr_add(x, DENSE("a", 2)), "mine, in `forward`: clr_add: the shapes [1, 72] and [1, 2]") \
    X(no_result, (clr_tensor *)NULL, "returned NULL") \
    X(no_kernel, clr_conv(pass, "a", x, .filters = 2), "cannot have a kernel of 0")
#define DEFINE(name, result, message) \
    static clr_tensor *name(const clr_model_options *self, clr_pass *pass, clr_tensor *x) \
    { (void)self, (void)pass, (void)x; return result; }
#define LIST(name, result, message) {name, message, context},
MISTAKES(DEFINE)
// clang-format on

typedef struct {
    model_function *forward;
    const char *message;
    clr_context *context;
} mistake;

static void build(void *argument)
{
    learner_of(((mistake *)argument)->context, ((mistake *)argument)->forward, "strategy: naive");
}

static void mistakes_are_refused_before_any_training(clr_context *context)
{
    mistake cases[] = {MISTAKES(LIST)};
    for (int i = 0; i < CLR_COUNT(cases); i++)
        assert_fails_with(context, build, &cases[i], cases[i].message);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_transformer_learns),
        TEST(tokens_are_recomputed_cached_and_prompted_to_the_same_bits),
        TEST(a_prompt_joins_a_single_token),
        TEST(tokens_are_evaluated_in_pieces_as_in_one_pass),
        TEST(the_fisher_information_is_that_of_single_examples),
        TEST(mistakes_are_refused_before_any_training),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
