/* The calls that strategies are made of, and what their misuse says. */
#include "support/support.h"

#include <clr/check.h>

#define FIELDS(OPTION, STATE)                                                 \
    OPTION(optimizer, optimizer, sgd, "", .preset = "lr=0.25 weight_decay=1") \
    OPTION(real, rate, 1, "")                                                 \
    OPTION(buffer, buffer, "", .preset = "update=step")                       \
    STATE(parameters, first)                                                  \
    STATE(parameters, second)                                                 \
    STATE(tensor, kept)
CLR_DECLARE(FIELDS);

static void setup(clr_self *self, clr_task *task)
{
    self->first = clr_parameters_new(task, self->optimizer, 1, 2);
    self->second = clr_parameters_new(task, self->optimizer, 1, 1);
}

typedef enum { IN_BATCH, IN_LOSS, IN_REGULARIZE, AFTER_STEP, IN_PREDICT } hook;

typedef struct {
    hook when;
    void (*call)(clr_self *self, clr_step *step);
    const char *message;
} misuse;

static misuse planned;

#define HOOK(name, moment)                           \
    static void name(clr_self *self, clr_step *step) \
    {                                                \
        if (planned.call && planned.when == moment)  \
            planned.call(self, step);                \
    }
HOOK(batch, IN_BATCH)
HOOK(loss, IN_LOSS)
HOOK(regularize, IN_REGULARIZE)
HOOK(after_step, AFTER_STEP)

static clr_tensor *predict(clr_self *self, clr_task *task, const clr_batch *tested)
{
    if (planned.call && planned.when == IN_PREDICT)
        planned.call(self, &(clr_step){.learner = task->learner, .batch = tested});
    return NULL;
}

static double draws[16];
static int draw_count;

static void draw(clr_self *self, clr_task *task)
{
    (void)self;
    draws[draw_count++ % CLR_COUNT(draws)] = clr_item(clr_normal(clr_weights(task), 1, 1));
}

CLR_STRATEGY(user, .setup = setup, .batch = batch, .loss = loss, .regularize = regularize,
             .after_step = after_step, .task_begin = draw, .task_end = draw, .predict = predict);

/* Two permuted tasks of the examples 0 to 5, and a model of four weights. */
static clr_learner *six_examples(clr_context *context)
{
    planned = (misuse){0};
    return new_learner(
        context, (learner_recipe){"model: {hidden: []}, scenario: {name: permuted, tasks: 2}, strategy: user",
                                  &clr_strategy_user.component,
                                  tiny_dataset(context, 6, (int[]){0, 1, 0, 1, 0, 1}, NULL), 0, 1});
}

static const clr_batch *task_batch(clr_learner *learner, int task)
{
    learner->feed->task = task;
    return clr_task_examples(&learner->task);
}

/* The examples' indices as digits. */
static const char *digits(const clr_batch *examples)
{
    char *text = CLR_NEW(examples->feed->engine->context, char, examples->rows + 1);
    for (int i = 0; i < examples->rows; i++)
        text[i] = (char)('0' + examples->examples[i].index);
    return text;
}

static void a_slice_stops_at_the_end(clr_context *context)
{
    const clr_batch *all = task_batch(six_examples(context), 0);
    assert_string_equal(digits(clr_batch_slice(all, 1, 3)), "123");
    assert_string_equal(digits(clr_batch_slice(all, 4, 9)), "45");
    assert_string_equal(digits(clr_batch_slice(all, 6, 1)), "");
    assert_string_equal(digits(clr_batch_slice(all, 2, -1)), "");
}

static void the_top_has_the_earlier_of_equals_first_and_nan_last(clr_context *context)
{
    clr_learner *learner = six_examples(context);
    const clr_batch *all = task_batch(learner, 0);
    clr_tensor *scores = tensor_of(learner->engine, 6, 1, (float[]){NAN, 2, -1, 7, 2, 0});
    assert_string_equal(digits(clr_batch_top(all, scores, 2)), "31");
    assert_string_equal(digits(clr_batch_top(all, scores, 9)), "314520");
    assert_string_equal(digits(clr_batch_top(all, scores, 0)), "");
}

static void without_keeps_the_order_and_tells_tasks_apart(clr_context *context)
{
    clr_learner *learner = six_examples(context);
    const clr_batch *first = task_batch(learner, 0), *second = task_batch(learner, 1);
    const clr_batch *some = clr_batch_concat(clr_batch_slice(first, 4, 1), clr_batch_slice(first, 1, 2));
    assert_string_equal(digits(clr_batch_without(first, some)), "035");
    assert_string_equal(digits(clr_batch_without(second, some)), "012345");
    assert_string_equal(digits(clr_batch_without(some, first)), "");
    assert_string_equal(digits(clr_batch_without(some, clr_batch_slice(first, 0, 0))), "412");
}

static void a_sample_has_no_repeats_and_lasts_for_a_task(clr_context *context)
{
    clr_learner *learner = six_examples(context);
    const clr_batch *all = task_batch(learner, 0), *four = clr_batch_sample(all, 4);
    assert_int_equal(clr_batch_size(four), 4);
    assert_int_equal(clr_batch_size(clr_batch_without(all, four)), 2);
    assert_string_equal(digits(clr_batch_sample(all, 6)), "012345");
    clr_learn_task(learner, 0);
    assert_string_equal(digits(clr_batch_sample(all, 4)), digits(four));
    assert_string_not_equal(digits(clr_batch_sample(task_batch(learner, 1), 4)), digits(four));
}

/* The logits that remain are ln 3 and 0, so p = (3/4, 1/4), and log p_0 has the gradient (1/4, -1/4). */
static void a_masked_logit_has_no_probability_and_no_gradient(clr_context *context)
{
    clr_engine *engine = new_engine(context, 0);
    clr_tensor *logits = tensor_of(engine, 2, 3, (float[]){logf(3), 10000, 0, logf(3), -10000, 0});
    logits->tracked = true;
    clr_tensor *log_p = clr_log_softmax(clr_mask_logits(logits, tensor_of(engine, 1, 3, (float[]){1, 0, 1})));
    assert_all_near(values_of(clr_exp(log_p)), ((float[]){0.75F, 0, 0.25F, 0.75F, 0, 0.25F}), 6, 1e-6);
    assert_all_near(values_of(clr_gradient(clr_sum(clr_slice_cols(log_p, 0, 1)), logits)),
                    ((float[]){0.25F, 0, -0.25F, 0.25F, 0, -0.25F}), 6, 1e-6);
}

/* The gradient is the model's weights' sum, 2, plus the decay: (1, -2) moves by -(3, 0) / 4. */
static void descend_moves_only_the_own_weights_that_the_loss_reaches(clr_context *context)
{
    static const float weights[] = {1, 2, 3, -4};
    clr_learner *learner = six_examples(context);
    clr_self *self = learner->stack.entries[0].self;
    set_values(learner->weights, weights);
    set_values(self->first, (float[]){1, -2});
    set_values(self->second, (float[]){5});
    clr_descend(&learner->task, clr_mul(clr_sum(self->first), clr_sum(learner->weights)));
    assert_all_near(values_of(self->first), ((float[]){0.25F, -2}), 2, 0);
    assert_near(clr_item(self->second), 5, 0);
    assert_all_near(values_of(learner->weights), weights, 4, 0);
}

#define TASK clr_step_task(step)
#define BATCH clr_step_batch(step)
#define WEIGHTS clr_weights(TASK)
#define ONE clr_full(WEIGHTS, 1, 1, 1)
#define LOGITS clr_step_logits(step)
#define NOTHING clr_batch_slice(BATCH, 0, 0)
#define STORED clr_buffer_sample(self->buffer, 1)
#define CLEARED(call) (scope = clr_scope_begin(WEIGHTS), (call), clr_scope_clear(scope))
#define STORE_IN_TASK(number) \
    (clr_task_number(TASK) == (number) ? clr_store_column(step, "x", LOGITS) : (void)0)
static clr_scope *scope;
// clang-format off
#define MISUSES(X) \
    X(early_logits, IN_BATCH, clr_step_logits(step), "clr_step_logits works only after the `batch` hook") \
    X(early_features, IN_BATCH, clr_step_features(step), "clr_step_features works only after") \
    X(early_gradient, IN_LOSS, clr_step_gradient(step), "works only after the `loss` hook") \
    X(late_append, IN_LOSS, clr_append(step, BATCH), "clr_append works only in the `batch` hook") \
    X(late_share, IN_LOSS, clr_append_with_share(step, BATCH, 0.5), "clr_append_with_share works only") \
    X(early_loss, IN_BATCH, clr_add_loss(step, "x", 1, ONE), "clr_add_loss works only in the `loss` hook") \
    X(late_loss, IN_REGULARIZE, clr_add_loss(step, "x", 1, ONE), "clr_add_loss works only in") \
    X(early_penalty, IN_LOSS, clr_add_penalty(step, "x", 1, ONE, ONE), "only in the `regularize` hook") \
    X(wide_loss, IN_LOSS, clr_add_loss(step, "x", 1, WEIGHTS), "'x' is 1 x 4 and must be 1 x 1") \
    X(taken_name, IN_LOSS, clr_log_metric(TASK, "loss", ONE), "'loss' is taken") \
    X(late_parameters, IN_LOSS, clr_parameters_new(TASK, self->optimizer, 1, 1), "only in the `setup` hook") \
    X(late_mlp, IN_LOSS, clr_mlp_new(TASK, self->optimizer, 1, (clr_integers){0}, 1), "clr_mlp_new works") \
    X(idle_descent, IN_LOSS, clr_descend(TASK, clr_sum(WEIGHTS)), "none of the strategy's own weights") \
    X(assigned_field, IN_LOSS, self->kept = ONE, "copy it with clr_keep(&self->kept, ...)") \
    X(constant_gradient, IN_LOSS, clr_gradient(ONE, ONE), "no gradient flows to a detached") \
    X(wide_losses, IN_LOSS, clr_example_gradients(WEIGHTS, WEIGHTS, CLR_SQUARED), "clr_example_gradients:") \
    X(no_head, IN_LOSS, clr_head(TASK, WEIGHTS, ONE, 3), "there is no task 3; they count from 1 to 2") \
    X(no_task, IN_LOSS, clr_softmax_outputs(TASK, 0), "clr_softmax_outputs: there is no task 0") \
    X(no_part, IN_LOSS, clr_part_of(TASK, WEIGHTS, 2), "the weights have no part 2 among 2") \
    X(wrong_weights, IN_LOSS, clr_frozen_logits(TASK, ONE, BATCH), "[1, 1] does not fit the network's weights") \
    X(no_row, IN_LOSS, clr_example_task(BATCH, 6), "clr_example_task: there is no row 6 among 6") \
    X(no_slice, IN_LOSS, clr_batch_slice(BATCH, 7, 1), "clr_batch_slice: there is no row 7") \
    X(few_scores, IN_LOSS, clr_batch_top(BATCH, ONE, 1), "clr_batch_top: the shape [1, 1]") \
    X(no_column, IN_LOSS, clr_column(BATCH, "x"), "these examples have no column 'x'") \
    X(short_column, IN_LOSS, clr_store_column(step, "x", ONE), "clr_store_column: the shape [1, 1]") \
    X(late_penalty, AFTER_STEP, clr_add_penalty(step, "x", 1, ONE, ONE), "only in the `regularize` hook") \
    X(late_column, AFTER_STEP, clr_store_column(step, "x", LOGITS), "only before `after_step`") \
    X(late_epochs, IN_LOSS, clr_set_epochs(TASK, 2), "only before a task's first step") \
    X(column_at_first, IN_LOSS, STORE_IN_TASK(1), "store the column 'x' in every step") \
    X(column_at_last, IN_LOSS, STORE_IN_TASK(2), "store the column 'x' in every step") \
    X(two_descents, IN_LOSS, (clr_descend(TASK, self->second), clr_descend(TASK, self->second)), "one step") \
    X(cleared_loss, IN_LOSS, CLEARED(clr_add_loss(step, "x", 1, ONE)), "still needs what clr_add_loss") \
    X(cleared_batch, IN_BATCH, CLEARED(clr_append(step, BATCH)), "still needs what clr_append") \
    X(cleared_column, IN_LOSS, CLEARED(clr_store_column(step, "x", LOGITS)), "needs what clr_store_column") \
    X(cleared_descent, IN_LOSS, CLEARED(clr_descend(TASK, self->second)), "still needs what clr_descend") \
    X(null_teacher, IN_LOSS, clr_frozen_logits(TASK, self->kept, BATCH), "'weights' is NULL") \
    X(null_body, IN_LOSS, clr_body(TASK, self->kept, ONE), "clr_body: 'weights' is NULL") \
    X(null_term, IN_LOSS, clr_add_loss(step, "x", 1, self->kept), "clr_add_loss: 'x' is NULL") \
    X(null_anchor, IN_REGULARIZE, clr_add_penalty(step, "x", 1, ONE, self->kept), "'anchor' is NULL") \
    X(null_parameters, IN_LOSS, self->first = NULL, "the field first is NULL; set it in `setup`") \
    X(changed_option, IN_LOSS, self->rate /= 2, "a hook changed the option rate") \
    X(null_batch, IN_LOSS, clr_inputs(NULL), "user, in `loss`: clr_inputs: 'batch' is NULL") \
    X(null_append, IN_BATCH, clr_append(step, NULL), "clr_append: 'more' is NULL") \
    X(null_fisher, IN_LOSS, clr_fisher(TASK, NULL, CLR_FISHER_EXACT), "clr_fisher: 'batch' is NULL") \
    X(null_part, IN_LOSS, clr_batch_concat(BATCH, NULL), "clr_batch_concat: 'second' is NULL") \
    X(null_buffer, IN_LOSS, clr_buffer_sample(NULL, 1), "clr_buffer_sample: 'buffer' is NULL") \
    X(null_values, IN_LOSS, clr_from_host(ONE, 1, 1, NULL), "clr_from_host: 'values' is NULL") \
    X(null_indices, IN_LOSS, clr_take_rows(ONE, NULL, 1), "clr_take_rows: 'indices' is NULL") \
    X(null_place, IN_LOSS, clr_keep(NULL, ONE), "clr_keep: 'kept' is NULL") \
    X(null_sum, IN_LOSS, clr_accumulate(NULL, ONE), "clr_accumulate: 'kept' is NULL") \
    X(null_scope, IN_LOSS, clr_scope_clear(NULL), "clr_scope_clear: 'scope' is NULL") \
    X(null_function, IN_LOSS, clr_check_gradient(ONE, (clr_gradient_check){0}, NULL), "function' is NULL") \
    X(nameless_metric, IN_LOSS, clr_log_metric(TASK, NULL, ONE), "clr_log_metric: 'name' is NULL") \
    X(nameless_term, IN_LOSS, clr_add_loss(step, NULL, 1, ONE), "clr_add_loss: 'name' is NULL") \
    X(nameless_penalty, IN_REGULARIZE, clr_add_penalty(step, NULL, 1, ONE, ONE), "penalty: 'name' is NULL") \
    X(nameless_column, IN_LOSS, clr_store_column(step, NULL, LOGITS), "clr_store_column: 'name' is NULL") \
    X(nameless_draws, IN_LOSS, clr_random_now(TASK, NULL), "clr_random_now: 'name' is NULL") \
    X(nameless_stream, IN_LOSS, clr_random_for(TASK, NULL, 0), "clr_random_for: 'name' is NULL") \
    X(infinite_matrix, IN_LOSS, clr_svd(clr_scale(WEIGHTS, INFINITY)), \
      "user, in `loss`: clr_svd: a value is not finite in a matrix of [1, 4]") \
    X(no_view, IN_LOSS, clr_batch_view(BATCH, -1), "clr_batch_view: there is no view -1") \
    X(no_taken_row, IN_LOSS, clr_batch_take(BATCH, &(int){6}, 1), "clr_batch_take: there is no row 6") \
    X(unstored, AFTER_STEP, clr_write_column(clr_batch_concat(STORED, BATCH), "x", ONE), "row 1 was not") \
    X(tall_column, AFTER_STEP, clr_write_column(STORED, "x", LOGITS), "[6, 2] does not fit 1 examples") \
    X(wider_column, AFTER_STEP, (clr_write_column(STORED, "x", ONE), clr_write_column(STORED, "x", WEIGHTS)), \
      "[1, 4] does not fit the column 'x' of user.buffer, which is 1 wide") \
    X(no_inputs, IN_LOSS, clr_inputs(NOTHING), "empty; test clr_buffer_count first") \
    X(test_labels, IN_PREDICT, clr_one_hot(clr_batch_sample(BATCH, 2)), "labels of test examples") \
    X(test_losses, IN_PREDICT, clr_example_losses(ONE, clr_batch_concat(NOTHING, BATCH)), "labels of test") \
    X(test_prototypes, IN_PREDICT, clr_class_scores(ONE, BATCH, clr_batch_slice(BATCH, 0, 1)), "labels of") \
    X(test_task, IN_PREDICT, clr_example_task(BATCH, 0), "only in the task setting") \
    X(indefinite, IN_LOSS, clr_solve(ONE, -2, ONE), "not positive definite")
#define DEFINE(name, when, call, message) \
    static void name(clr_self *self, clr_step *step) { (void)self, (void)step, (void)(call); }
#define LIST(name, when, call, message) {when, name, message},
MISUSES(DEFINE)
// clang-format on

static void learn(void *learner)
{
    learn_all_tasks(learner);
    clr_evaluate(learner, 0);
}

static void misuse_names_the_call_and_the_fault(clr_context *context)
{
    static const misuse misuses[] = {MISUSES(LIST)};
    for (int i = 0; i < CLR_COUNT(misuses); i++) {
        clr_learner *learner = six_examples(context);
        planned = misuses[i];
        assert_fails_with(context, learn, learner, misuses[i].message);
    }
}

/* The term is `second` times the sum of the network's weights. */
static void add_product(clr_self *self, clr_step *step)
{
    clr_add_loss(step, "x", 1, clr_mul(self->second, clr_sum(WEIGHTS)));
}

static void add_product_and_descend(clr_self *self, clr_step *step)
{
    add_product(self, step);
    clr_descend(TASK, clr_scale(self->second, 3));
}

static clr_learner *after_one_step(clr_context *context, void (*call)(clr_self *, clr_step *))
{
    clr_learner *learner = six_examples(context);
    set_values(learner->weights, (float[]){1, 2, 3, -4});
    set_values(learner->stack.entries[0].self->first, (float[]){1, 1});
    set_values(learner->stack.entries[0].self->second, (float[]){5});
    planned = (misuse){.when = IN_LOSS, .call = call};
    assert_int_equal(clr_learn_task(learner, 0).steps, 1);
    return learner;
}

/* The gradient is 2 from the term or 3 from the descent, and the decay adds 5. */
static void own_weights_take_one_step_and_leave_the_networks_gradient_alone(clr_context *context)
{
    const clr_learner *plain = after_one_step(context, add_product);
    const clr_learner *descending = after_one_step(context, add_product_and_descend);
    assert_near(clr_item(plain->stack.entries[0].self->second), 5 - 7 / 4.0, 0);
    assert_near(clr_item(clr_sum(plain->stack.entries[0].self->first)), 2, 0);
    assert_near(clr_item(descending->stack.entries[0].self->second), 5 - 8 / 4.0, 0);
    assert_all_near(values_of(descending->weights), values_of(plain->weights), 4, 0);
}

static void draw_in_step(clr_self *self, clr_step *step)
{
    draw(self, TASK);
}

static void no_two_hooks_draw_the_same_noise(clr_context *context)
{
    clr_learner *learner = six_examples(context);
    draw_count = 0;
    planned = (misuse){.when = IN_LOSS, .call = draw_in_step};
    learn_all_tasks(learner);
    planned.when = IN_PREDICT;
    mean_accuracy(learner);
    assert_int_equal(draw_count, 8);
    for (int i = 0; i < draw_count; i++)
        for (int j = 0; j < i; j++)
            assert_true(draws[i] != draws[j]);
}

static void the_hash_covers_what_a_strategy_with_its_own_step_learnt(clr_context *context)
{
    clr_learner *learner = new_learner(
        context, (learner_recipe){.yaml = "dataset: synthetic, model: {hidden: []}, strategy: ncm"});
    clr_hash untrained = clr_weights_hash(learner);
    clr_learn_task(learner, 0);
    assert_string_not_equal(clr_weights_hash(learner).hex, untrained.hex);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_slice_stops_at_the_end),
        TEST(the_top_has_the_earlier_of_equals_first_and_nan_last),
        TEST(without_keeps_the_order_and_tells_tasks_apart),
        TEST(a_sample_has_no_repeats_and_lasts_for_a_task),
        TEST(a_masked_logit_has_no_probability_and_no_gradient),
        TEST(descend_moves_only_the_own_weights_that_the_loss_reaches),
        TEST(misuse_names_the_call_and_the_fault),
        TEST(own_weights_take_one_step_and_leave_the_networks_gradient_alone),
        TEST(no_two_hooks_draw_the_same_noise),
        TEST(the_hash_covers_what_a_strategy_with_its_own_step_learnt),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
