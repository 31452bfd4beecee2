/* After a small batch, dense layers are updated from their gradients' factors. No bit may tell. */
#include "support/support.h"

#include "base/random.h"
#include "devices/cpu/cpu.h"

#include <clr/strategy.h>

typedef enum { UNASKED, BEFORE_UPDATE, AFTER_UPDATE } moment;

#define FIELDS(OPTION, STATE)                                                  \
    OPTION(integer, asks, 0, "the moment at which it reads the gradient")      \
    OPTION(flag, twice, false, "adds a second pass to the loss")               \
    OPTION(flag, spoils, false, "changes the head's inputs before the update") \
    OPTION(flag, shrinks, false, "changes the weights after each step")
CLR_DECLARE(FIELDS);

static struct {
    void (*launch)(clr_device *device, clr_op op, const void *args);
    int factored_updates;
    double sizes;
} seen;

static void count_factored(clr_device *device, clr_op op, const void *args)
{
    bool updates = op == CLR_OP_sgd || op == CLR_OP_momentum || op == CLR_OP_adam;
    seen.factored_updates += updates && ((const clr_grid *)args)->depth > 0;
    seen.launch(device, op, args);
}

static void read_gradient(const clr_self *self, clr_step *step, moment now)
{
    if (self->asks == (int)now)
        seen.sizes += clr_item(clr_dot(clr_step_gradient(step), clr_step_gradient(step)));
}

static void loss(clr_self *self, clr_step *step)
{
    if (self->twice)
        clr_add_loss(step, "again", 0.5, clr_mean(clr_square(clr_logits(step, clr_step_batch(step)))));
}

static void regularize(clr_self *self, clr_step *step)
{
    read_gradient(self, step, BEFORE_UPDATE);
    clr_tensor *features = clr_detach(clr_step_features(step));
    if (self->spoils)
        clr_add_scaled(features, clr_full(features, 1, 1, 1), features);
}

static void after_step(clr_self *self, clr_step *step)
{
    read_gradient(self, step, AFTER_UPDATE);
    clr_tensor *weights = clr_weights(clr_step_task(step));
    if (self->shrinks)
        clr_add_scaled(weights, clr_full(weights, 1, 1, -0.01), weights);
}

CLR_STRATEGY(reader, .component.summary = "", .loss = loss, .regularize = regularize,
             .after_step = after_step);

enum { EXAMPLES = 12, WIDTH = 90 };

/* Four inputs in five are zero. */
static const clr_dataset *sparse_data(clr_context *context)
{
    clr_random random = clr_random_stream(0, "data", 0);
    float *values = CLR_NEW(context, float, EXAMPLES *WIDTH);
    int *classes = CLR_NEW(context, int, EXAMPLES);
    for (int i = 0; i < EXAMPLES * WIDTH; i++) {
        values[i] = clr_random_below(&random, 5) ? 0 : (float)clr_random_uniform(&random);
        classes[i / WIDTH] = i / WIDTH % 3;
    }
    return tiny_table(context, EXAMPLES, WIDTH, classes, values);
}

typedef struct {
    clr_hash weights;
    int factored_updates;
    double sizes;
} outcome;

/* A remote device is given no factors. */
static outcome learn_model(clr_context *context, const char *model, const char *settings,
                           const char *strategy, bool remote)
{
    const char *yaml =
        clr_format(context, "scenario: {name: permuted, tasks: 2}, model: %s, %s, strategy: %s", model,
                   settings, strategy);
    clr_learner *learner = new_learner(
        context, (learner_recipe){yaml, &clr_strategy_reader.component, sparse_data(context), 0, 1});
    clr_device *device = learner->engine->device;
    seen.launch = device->launch;
    seen.factored_updates = 0;
    seen.sizes = 0;
    device->launch = count_factored;
    device->remote = remote;
    learn_all_tasks(learner);
    return (outcome){clr_weights_hash(learner), seen.factored_updates, seen.sizes};
}

static outcome learn(clr_context *context, const char *settings, const char *strategy, bool remote)
{
    return learn_model(context, "{hidden: [40, 21, 21]}", settings, strategy, remote);
}

static const char *reader_that(clr_context *context, moment asks, const char *options)
{
    return clr_format(context, "{name: reader, asks: %d, %s}", asks, options);
}

static void a_run_learns_the_same_with_factors_as_with_values(clr_context *context)
{
    static const struct {
        const char *settings, *options;
        bool is_factored;
    } cases[] = {
        {"train: {batch: 1}", "", true},
        {"train: {batch: 1}", "shrinks: true", true},
        {"train: {batch: 1}", "spoils: true", true},
        {"train: {batch: 5}, optimizer: {weight_decay: 0.1}", "", true},
        {"train: {batch: 2}, optimizer: {momentum: 0.9, rates: {head: 0}}", "", true},
        {"train: {batch: 3}, optimizer: adamw", "", true},
        {"train: {batch: 1}, optimizer: {clip: 0.1}", "", false},
        {"train: {batch: 2}", "twice: true", false},
    };
    for (int i = 0; i < CLR_COUNT(cases); i++) {
        outcome plain =
            learn(context, cases[i].settings, reader_that(context, BEFORE_UPDATE, cases[i].options), true);
        assert_int_equal(plain.factored_updates, 0);
        for (moment asks = UNASKED; asks <= AFTER_UPDATE; asks++) {
            outcome found =
                learn(context, cases[i].settings, reader_that(context, asks, cases[i].options), false);
            assert_memory_equal(&found.weights, &plain.weights, sizeof plain.weights);
            assert_int_equal(found.factored_updates > 0, cases[i].is_factored && asks != BEFORE_UPDATE);
            if (asks != UNASKED && !strstr(cases[i].settings, "clip"))
                assert_near(found.sizes, plain.sizes, 0);
        }
        if (!*cases[i].options) { /* with no hooks, the factors are not copied */
            outcome found = learn(context, cases[i].settings, "naive", false);
            assert_memory_equal(&found.weights, &plain.weights, sizeof plain.weights);
        }
    }
}

/* The gradient of a shortcut goes on growing after the rule of the layer that it was added to. */
static void so_does_a_run_with_shortcuts(clr_context *context)
{
    const char *settings = "train: {batch: 2}",
               *model = "{name: convnet, layers: [{name: dense, width: 40}, {name: residual, layers: "
                        "[{name: dense, width: 40}, relu, {name: dense, width: 40}]}]}";
    outcome plain = learn_model(context, model, settings, "naive", true),
            found = learn_model(context, model, settings, "naive", false);
    assert_true(found.factored_updates > 0);
    assert_memory_equal(&found.weights, &plain.weights, sizeof plain.weights);
}

typedef struct {
    clr_grid grid;
    clr_sparsity sparsity;
    clr_op op;
    float decay;
    double threshold; /* below which a normal draw gives the background */
} layer;

/* The weights after two updates, and the outputs of a few examples after each. */
static const clr_tensor *updated(clr_context *context, clr_cpu_options options, layer l, bool from_factors)
{
    clr_engine *engine = clr_engine_new(context, clr_cpu_device(context, options), 0);
    const clr_tensor *peer = &(clr_tensor){.engine = engine};
    const int size = l.grid.rows * l.grid.cols;
    clr_tensor *weights = clr_normal(peer, l.grid.rows, l.grid.cols), *states = clr_full(peer, 2, size, 0),
               *values = clr_full(peer, 1, size, 0), *results[3];
    const clr_adam_rates rates = {0.125F, 1.5F, 1};
    for (int step = 0; step < 2; step++) {
        clr_tensor *x = clr_shift(
                       clr_relu(clr_shift(clr_normal(peer, l.grid.depth, l.grid.rows), -l.threshold)),
                       l.sparsity.background),
                   *y = clr_normal(peer, l.grid.depth, l.grid.cols);
        clr_update_gradient gradient = {values->data, {x->data, y->data, l.sparsity}};
        clr_grid grid = from_factors ? l.grid : clr_flat_grid(values);
        if (!from_factors)
            CLR_LAUNCH(engine, product, l.grid, .x = {x->data, 1, x->cols}, .y = {y->data, y->cols, 1},
                       .x_sparsity = l.sparsity, .out = values->data);
        if (l.op == CLR_OP_sgd)
            CLR_LAUNCH(engine, sgd, grid, &rates.step_size, gradient, l.decay, weights->data);
        else if (l.op == CLR_OP_momentum)
            CLR_LAUNCH(engine, momentum, grid, &rates.step_size, gradient, l.decay, 0.5F, 0, 1, weights->data,
                       states->data);
        else
            CLR_LAUNCH(engine, adam, grid, &rates, gradient, 0.25F, 0.125F, 0.5F, l.decay, weights->data,
                       states->data, states->data + size);
        x->rows = CLR_MIN(x->rows, step ? 2 + l.grid.rows % 9 : 1);
        x->sparsity = l.sparsity;
        results[step] = clr_matmul(x, weights);
    }
    results[2] = weights;
    return clr_concat_rows(results, 3);
}

static void every_kernel_set_updates_alike_from_factors(clr_context *context)
{
    static const clr_op ops[] = {CLR_OP_sgd, CLR_OP_sgd, CLR_OP_momentum, CLR_OP_adam};
    clr_random random = clr_random_stream(0, "layers", 0);
#define BELOW(bound) (int)clr_random_below(&random, bound)
    for (int set = 0; clr_cpu_kernel_set(set); set++) {
        for (int round = 0; round < 90; round++) {
            clr_context *scope = clr_context_child(context);
            layer l = {{BELOW(3) ? 1 + BELOW(70) : 250 + BELOW(90), 1 + BELOW(BELOW(3) ? 300 : 20),
                        BELOW(2) ? 1 : 1 + BELOW(CLR_MOST_FACTOR_ROWS)},
                       {BELOW(2) ? -0.5F : 0, BELOW(3) ? 0.84F : 0},
                       ops[BELOW(4)],
                       BELOW(2) ? 0.25F : 0,
                       BELOW(3) ? 1 : -1};
            const char *kernels = clr_cpu_kernel_set(set);
            const clr_tensor *plain = updated(scope, (clr_cpu_options){1, kernels, false}, l, false),
                             *found =
                                 updated(scope, (clr_cpu_options){1 + round % 3, kernels, true}, l, true);
            assert_memory_equal(found->data, plain->data, (size_t)clr_size(plain) * sizeof(float));
            clr_context_free(scope);
        }
    }
}

/* The device remembers the sum of the weights' rows from an update to the next product. */
static void a_product_sees_every_change_after_an_update(clr_context *context)
{
    enum { NONE, BY_OP, BY_UPLOAD, BY_UPDATE_OF_A_PART, BY_PRODUCT, CHANGES };
    for (int change = NONE; change < CHANGES; change++) {
        clr_engine *engine = new_engine(context, 0);
        const clr_tensor *peer = &(clr_tensor){.engine = engine};
        clr_tensor *weights = clr_normal(peer, 9, 40), *x = clr_full(peer, 1, 9, -0.5),
                   *y = clr_normal(peer, 1, 40),
                   *last_row = clr_tensor_over(engine, weights->data + 320, 1, 40);
        const float rate = 0.125F;
        x->sparsity = (clr_sparsity){-0.5F, 0.8F};
        CLR_LAUNCH(engine, sgd, {9, 40, 1}, &rate, {NULL, {x->data, y->data, x->sparsity}}, 0, weights->data);
        if (change == BY_OP)
            clr_set_rows(weights, 3, y);
        else if (change == BY_UPLOAD)
            clr_upload(engine, last_row->data, y->data, sizeof(float));
        else if (change == BY_UPDATE_OF_A_PART)
            CLR_LAUNCH(engine, sgd, {1, 40, 0}, &rate, {.values = y->data}, 0, last_row->data);
        else if (change == BY_PRODUCT)
            CLR_LAUNCH(engine, product, {1, 40, 1}, {&rate, 1, 1}, {y->data, 40, 1}, .out = last_row->data);
        const clr_tensor *found = clr_matmul(x, weights), *of_copy = clr_matmul(x, clr_scale(weights, 1));
        assert_memory_equal(found->data, of_copy->data, 40 * sizeof(float));
    }
}

/* After a product whose threads took a half of its inputs each, the next inputs are gathered in that way. */
static void inputs_are_the_same_when_gathered_in_halves(clr_context *context)
{
    enum { ROWS = 9, COLS = 300 };
    uint8_t bytes[ROWS * COLS];
    int32_t map[COLS];
    clr_gather_row rows[ROWS];
    for (int i = 0; i < ROWS * COLS; i++) {
        bytes[i] = (uint8_t)(i * 7);
        map[i % COLS] = i % COLS * 11 % COLS - 1;
        rows[i % ROWS] = (clr_gather_row){ROWS - 1 - i % ROWS, i % ROWS % 2 - 1};
    }
    for (int set = 0; clr_cpu_kernel_set(set); set++) {
        clr_device *device = clr_cpu_device(context, (clr_cpu_options){2, clr_cpu_kernel_set(set), true});
        const clr_tensor *peer = &(clr_tensor){.engine = clr_engine_new(context, device, 0)};
        clr_tensor *x = clr_full(peer, ROWS, COLS, -1), *plain = clr_full(peer, ROWS, COLS, -2);
        x->sparsity = (clr_sparsity){-1, 1};
        clr_matmul(x, clr_full(peer, COLS, CLR_SPARSE_COLS, 1));
        assert_ptr_equal(((const clr_cpu *)device)->halved_inputs, x->data);
        const float *half = clr_full(peer, 1, COLS, 0.5)->data;
        for (int i = 0; i < 2; i++)
            CLR_LAUNCH(peer->engine, gather, {ROWS, COLS, 0}, .bytes = bytes, .rows = rows, .maps = map,
                       .scale = half, .shift = half, .uniform = true, .out = (i ? x : plain)->data);
        assert_memory_equal(x->data, plain->data, sizeof(float[ROWS][COLS]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_run_learns_the_same_with_factors_as_with_values), TEST(so_does_a_run_with_shortcuts),
        TEST(every_kernel_set_updates_alike_from_factors), TEST(a_product_sees_every_change_after_an_update),
        TEST(inputs_are_the_same_when_gathered_in_halves)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
