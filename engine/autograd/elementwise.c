#include "autograd/tracing.h"
#include "base/random.h"

static void unary_backward(clr_tensor *y)
{
    const clr_unary_args *forward = y->node.saved;
    clr_gradient_slot slot = clr_slot_of(y->node.inputs[0]);
    CLR_LAUNCH(y->engine, unary_backward, forward->grid, .kind = forward->kind, .constant = forward->constant,
               .x = forward->x, .y = y->data, .y_gradient = y->node.gradient, .accumulate = slot.accumulate,
               .out = slot.data);
}

clr_tensor *clr_unary(clr_unary_kind kind, clr_tensor *x, double constant)
{
    clr_tensor *y = clr_shaped_like(clr_scratch_tensor(x->engine, x->rows, x->cols), x);
    clr_unary_args args = {clr_flat_grid(x), kind, (float)constant, x->data, y->data};
    x->engine->device->launch(x->engine->device, CLR_OP_unary, &args);
    clr_save(y, &args, sizeof args);
    y->node.keeps_units = true;
    return clr_record_traced(y, unary_backward, clr_trace_rows, x, NULL, NULL);
}

clr_tensor *clr_gelu_over(clr_tensor *spent)
{
    if (spent->tracked)
        return clr_gelu(spent);
    CLR_LAUNCH(spent->engine, unary, clr_flat_grid(spent), .kind = CLR_GELU, .x = spent->data,
               .out = spent->data);
    return spent;
}

#define DEFINE_FUNCTION(name, kind)   \
    clr_tensor *name(clr_tensor *x)   \
    {                                 \
        CLR_REQUIRE_TENSORS(x);       \
        return clr_unary(kind, x, 0); \
    }
DEFINE_FUNCTION(clr_relu, CLR_RELU)
DEFINE_FUNCTION(clr_elu, CLR_ELU)
DEFINE_FUNCTION(clr_gelu, CLR_GELU)
DEFINE_FUNCTION(clr_silu, CLR_SILU)
DEFINE_FUNCTION(clr_sigmoid, CLR_SIGMOID)
DEFINE_FUNCTION(clr_tanh, CLR_TANH)
DEFINE_FUNCTION(clr_exp, CLR_EXP)
DEFINE_FUNCTION(clr_log, CLR_LOG)
DEFINE_FUNCTION(clr_sqrt, CLR_SQRT)
DEFINE_FUNCTION(clr_square, CLR_SQUARE)
DEFINE_FUNCTION(clr_abs, CLR_ABS)

clr_tensor *clr_leaky_relu(clr_tensor *x)
{
    CLR_REQUIRE_TENSORS(x);
    return clr_unary(CLR_LEAKY_RELU, x, 0.01);
}

clr_tensor *clr_scale(clr_tensor *x, double factor)
{
    CLR_REQUIRE_TENSORS(x);
    return clr_unary(CLR_SCALE, x, factor);
}

clr_tensor *clr_shift(clr_tensor *x, double offset)
{
    CLR_REQUIRE_TENSORS(x);
    return clr_unary(CLR_SHIFT, x, offset);
}

clr_tensor *clr_one_minus(clr_tensor *x)
{
    CLR_REQUIRE_TENSORS(x);
    return clr_shift(clr_scale(x, -1), 1);
}

clr_tensor *clr_at_least(clr_tensor *x, double floor)
{
    CLR_REQUIRE_TENSORS(x);
    return clr_unary(CLR_AT_LEAST, x, floor);
}

clr_tensor *clr_at_most(clr_tensor *x, double ceiling)
{
    CLR_REQUIRE_TENSORS(x);
    return clr_unary(CLR_AT_MOST, x, ceiling);
}

clr_tensor *clr_above(clr_tensor *x, double threshold)
{
    CLR_REQUIRE_TENSORS(x);
    return clr_unary(CLR_ABOVE, x, threshold);
}

/* Of two terms that have its shape. The last of them takes over the gradient's memory. */
static void sum_backward(clr_tensor *result)
{
    clr_tensor *x = result->node.inputs[0], *y = result->node.inputs[1];
    for (int side = 0; side < 2; side++) {
        clr_tensor *term = side ? y : x;
        if (clr_wants_example_sizes(term))
            clr_sum_copies(result, result->node.gradient, term);
        else if (term->tracked && side == 0 && y->tracked)
            clr_unbroadcast(clr_tensor_over(x->engine, result->node.gradient, x->rows, x->cols), x);
        else if (term->tracked)
            clr_hand_gradient(term, result->node.gradient);
    }
}

static void binary_backward(clr_tensor *result)
{
    const clr_binary_args *forward = result->node.saved;
    for (int side = 0; side < 2; side++) {
        clr_tensor *x = result->node.inputs[side];
        if (!x->tracked)
            continue;
        clr_tensor *full = clr_scratch_tensor(result->engine, result->rows, result->cols);
        CLR_LAUNCH(result->engine, binary_backward, forward->grid, .kind = forward->kind, .by_y = side == 1,
                   .x = forward->x, .y = forward->y, .result_gradient = result->node.gradient,
                   .out = full->data);
        if (clr_wants_example_sizes(x))
            clr_sum_copies(result, full->data, x);
        else
            clr_unbroadcast(full, x);
    }
}

static void trace_binary(clr_trace *trace, clr_tensor *result)
{
    for (int side = 0; side < 2; side++) {
        clr_tensor *x = result->node.inputs[side];
        if (x->rows == 1)
            clr_trace_weight(trace, result, x, 1);
        else
            clr_trace_groups(trace, result, x, x->rows);
    }
}

static clr_tensor *binary(clr_binary_kind kind, clr_tensor *x, clr_tensor *y)
{
    static const char *const names[CLR_BINARY_KINDS] = {"clr_add", "clr_sub", "clr_mul", "clr_div",
                                                        "clr_sigmoid_cross_entropy"};
    clr_grid grid = clr_broadcast_grid(names[kind], x, y);
    clr_tensor *result = clr_scratch_tensor(x->engine, grid.rows, grid.cols);
    clr_shaped_like(clr_shaped_like(result, y), x);
    clr_binary_args args = {grid, kind, clr_broadcast(x->data, x), clr_broadcast(y->data, y), result->data};
    x->engine->device->launch(x->engine->device, CLR_OP_binary, &args);
    clr_save(result, &args, sizeof args);
    result->node.keeps_units = true;
    bool is_plain_sum = kind == CLR_ADD && x->rows == y->rows && x->cols == y->cols;
    return clr_record_traced(result, is_plain_sum ? sum_backward : binary_backward, trace_binary, x, y, NULL);
}

/* The spent term is a dense layer's output. Its rule runs next and only reads its gradient, so both terms can
 * have the same memory. Not so if it is kept as a factor, as the other term's goes on growing. */
static void sum_over_backward(clr_tensor *sum)
{
    clr_tensor *spent = sum->node.inputs[0], *y = sum->node.inputs[1];
    uint64_t pass = sum->engine->pass;
    bool reaches_y = spent->node.inputs[0] == y || spent->node.inputs[1] == y || spent->node.inputs[2] == y;
    if (!y->tracked || y->flat.whole || sum->node.previous != spent || reaches_y ||
        clr_may_keep_factors(spent)) {
        sum_backward(sum);
        return;
    }
    clr_hand_gradient(y, sum->node.gradient);
    if (y->node.pass != pass || y->node.gradient != sum->node.gradient) { /* it has added or copied them */
        clr_hand_gradient(spent, sum->node.gradient);
        return;
    }
    spent->node.pass = pass;
    spent->node.gradient = sum->node.gradient;
}

clr_tensor *clr_add_over(clr_tensor *spent, clr_tensor *y)
{
    clr_tensor *sum = clr_shaped_like(clr_tensor_over(y->engine, spent->data, y->rows, y->cols), y);
    clr_sum_to(y, sum, 1, (clr_gradient_slot){sum->data, true});
    return clr_record_traced(clr_shaped_like(sum, spent), sum_over_backward, trace_binary, spent, y, NULL);
}

#define DEFINE_OPERATOR(name, kind)                \
    clr_tensor *name(clr_tensor *x, clr_tensor *y) \
    {                                              \
        CLR_REQUIRE_TENSORS(x, y);                 \
        return binary(kind, x, y);                 \
    }
DEFINE_OPERATOR(clr_add, CLR_ADD)
DEFINE_OPERATOR(clr_sub, CLR_SUB)
DEFINE_OPERATOR(clr_mul, CLR_MUL)
DEFINE_OPERATOR(clr_div, CLR_DIV)

clr_tensor *clr_sigmoid_cross_entropy(clr_tensor *logits, clr_tensor *targets)
{
    CLR_REQUIRE_TENSORS(logits, targets);
    return binary(CLR_SIGMOID_LOSS, logits, targets);
}

/* Numbered within the step, so that a strategy's extra passes cannot shift the draws of later steps. */
static const uint64_t *next_draw(clr_engine *engine)
{
    uint64_t index = (uint64_t)engine->step << 24 | (uint64_t)engine->masks++;
    return clr_stage(engine, &index, sizeof index);
}

static uint64_t noise_key(const clr_engine *engine, const char *name)
{
    return clr_random_stream(engine->seed, name, 0).key ^ engine->occasion;
}

clr_tensor *clr_normal(const clr_tensor *peer, int rows, int cols)
{
    CLR_REQUIRE_TENSORS(peer);
    clr_engine *engine = peer->engine;
    clr_tensor *x = clr_scratch_tensor(engine, rows, cols);
    CLR_LAUNCH(engine, normal, {CLR_CEIL_DIV(clr_size(x), 4), 1, 4}, .total = clr_size(x),
               .key = noise_key(engine, "normal"), .index = next_draw(engine), .out = x->data);
    return x;
}

static void dropout_backward(clr_tensor *y)
{
    clr_dropout_args args = *(const clr_dropout_args *)y->node.saved;
    clr_gradient_slot slot = clr_slot_of(y->node.inputs[0]);
    args.x = y->node.gradient;
    args.accumulate = slot.accumulate;
    args.out = slot.data;
    y->engine->device->launch(y->engine->device, CLR_OP_dropout, &args);
}

clr_tensor *clr_dropout(clr_tensor *x, double rate)
{
    CLR_REQUIRE_TENSORS(x);
    clr_engine *engine = x->engine;
    if (!(rate >= 0 && (float)rate < 1))
        clr_fail(engine->context, CLR_FAILED, "clr_dropout: the rate must be at least 0 and below 1, not %g",
                 rate);
    clr_tensor *y = clr_shaped_like(clr_scratch_tensor(engine, x->rows, x->cols), x);
    clr_dropout_args args = {.grid = {CLR_CEIL_DIV(clr_size(x), 4), 1, 4},
                             .total = clr_size(x),
                             .rate = (float)rate,
                             .key = noise_key(engine, "dropout"),
                             .index = next_draw(engine),
                             .x = x->data,
                             .out = y->data};
    engine->device->launch(engine->device, CLR_OP_dropout, &args);
    clr_save(y, &args, sizeof args);
    y->node.keeps_units = true;
    return clr_record_traced(y, dropout_backward, clr_trace_rows, x, NULL, NULL);
}
