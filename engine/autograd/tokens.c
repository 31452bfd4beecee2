/* Sequences of tokens, and attention between them. */
#include "autograd/tracing.h"

static int tokens_in(const char *op, const clr_tensor *x, int examples)
{
    if (examples < 1 || x->rows % examples != 0)
        clr_fail(x->engine->context, CLR_FAILED,
                 "%s: the rows of [%d, %d] cannot be the tokens of %d examples", op, x->rows, x->cols,
                 examples);
    return x->rows / examples;
}

static clr_tensor *as_example_rows(const char *op, clr_tensor *x, int examples)
{
    return clr_reshape(x, examples, tokens_in(op, x, examples) * x->cols);
}

static clr_tensor *join(const char *op, clr_tensor *first, clr_tensor *second, int examples)
{
    clr_require_fit(first->cols == second->cols, op, first, second);
    clr_tensor *parts[] = {as_example_rows(op, first, examples), as_example_rows(op, second, examples)};
    return clr_reshape(clr_concat_cols(parts, 2), first->rows + second->rows, first->cols);
}

clr_tensor *clr_join_tokens(clr_tensor *first, clr_tensor *second, int examples)
{
    CLR_REQUIRE_TENSORS(first, second);
    return join(__func__, first, second, examples);
}

clr_tensor *clr_slice_tokens(clr_tensor *x, int examples, int first, int count)
{
    CLR_REQUIRE_TENSORS(x);
    clr_require_range(x, __func__, first, count, tokens_in(__func__, x, examples));
    return clr_reshape(
        clr_slice_cols(as_example_rows(__func__, x, examples), first * x->cols, count * x->cols),
        examples * count, x->cols);
}

clr_tensor *clr_mean_token(clr_tensor *x, int examples)
{
    CLR_REQUIRE_TENSORS(x);
    int tokens = tokens_in(__func__, x, examples);
    return clr_sum_runs(x, tokens, x->cols, x->cols, 1 / (float)tokens);
}

static void transpose_each(const float *data, const clr_tensor *shape, int examples, clr_gradient_slot slot)
{
    int rows = shape->rows / examples;
    for (ptrdiff_t first = 0; first < clr_size(shape); first += (ptrdiff_t)rows * shape->cols)
        CLR_LAUNCH(shape->engine, copy, {shape->cols, rows, 0}, .x = {data + first, 1, shape->cols},
                   .scale = 1, .accumulate = slot.accumulate, .out = slot.data + first, .out_step = rows);
}

static void transpose_tokens_backward(clr_tensor *y)
{
    clr_tensor *x = y->node.inputs[0];
    transpose_each(y->node.gradient, y, y->rows / x->cols, clr_slot_of(x));
}

static void trace_transpose_tokens(clr_trace *trace, clr_tensor *y)
{
    clr_trace_groups(trace, y, y->node.inputs[0], y->rows / y->node.inputs[0]->cols);
}

clr_tensor *clr_transpose_tokens(clr_tensor *x, int examples)
{
    CLR_REQUIRE_TENSORS(x);
    int tokens = tokens_in(__func__, x, examples);
    clr_tensor *y = clr_scratch_tensor(x->engine, examples * x->cols, tokens);
    transpose_each(x->data, x, examples, (clr_gradient_slot){y->data, false});
    return clr_record_traced(y, transpose_tokens_backward, trace_transpose_tokens, x, NULL, NULL);
}

static void attention_backward(clr_tensor *y)
{
    clr_engine *engine = y->engine;
    const clr_attend_args *forward = y->node.saved;
    clr_attention_shape s = forward->shape;
    engine->flops += 8.0 * clr_size(y) * s.keys;
    float *found[3];
    clr_tensor *const *inputs = y->node.inputs;
    for (int i = 0; i < CLR_COUNT(found); i++)
        found[i] = inputs[i]->tracked ? clr_room_for_gradient(y, inputs[i]) : NULL;
    CLR_LAUNCH(engine, attend_backward, {forward->grid.rows, s.queries + s.keys, forward->grid.depth},
               .shape = s, .queries = forward->queries, .keys = forward->keys, .values = forward->values,
               .out = y->data, .gradient = y->node.gradient, .log_sums = forward->log_sums,
               .to_queries = found[0], .to_keys = found[1], .to_values = found[2]);
    for (int i = 0; i < CLR_COUNT(found); i++)
        if (found[i])
            clr_hand_gradient(inputs[i], found[i]);
}

static void trace_attention(clr_trace *trace, clr_tensor *y)
{
    int examples = y->rows / ((const clr_attend_args *)y->node.saved)->grid.cols;
    for (int i = 0; i < 3; i++)
        clr_trace_groups(trace, y, y->node.inputs[i], examples);
}

static bool have_one_shape(const clr_tensor *x, const clr_tensor *y)
{
    return x->rows == y->rows && x->cols == y->cols;
}

clr_tensor *clr_attention(clr_tensor *queries, clr_tensor *keys, clr_tensor *values,
                          clr_attention_options options)
{
    CLR_REQUIRE_TENSORS(queries, keys, values);
    clr_engine *engine = queries->engine;
    clr_require_fit(queries->cols == keys->cols, "clr_attention's queries and keys", queries, keys);
    clr_require_fit(have_one_shape(keys, values), "clr_attention's keys and values", keys, values);
    if (options.heads < 1 || queries->cols % options.heads != 0)
        clr_fail(engine->context, CLR_FAILED,
                 "clr_attention: the columns of [%d, %d] cannot be shared among %d heads", queries->rows,
                 queries->cols, options.heads);
    if (options.key_prefixes || options.value_prefixes) {
        const char *op = "clr_attention's prefixes";
        tokens_in(__func__, keys, options.examples); /* so that the prefixes are not blamed for the keys */
        CLR_REQUIRE_TENSORS(options.key_prefixes, options.value_prefixes);
        clr_require_fit(have_one_shape(options.key_prefixes, options.value_prefixes), op,
                        options.key_prefixes, options.value_prefixes);
        keys = join(op, options.key_prefixes, keys, options.examples);
        values = join(op, options.value_prefixes, values, options.examples);
    }
    int tokens = tokens_in(__func__, queries, options.examples),
        others = tokens_in(__func__, keys, options.examples), width = queries->cols / options.heads;
    clr_tensor *y = clr_scratch_tensor(engine, queries->rows, queries->cols);
    engine->flops += 4.0 * clr_size(y) * others;
    clr_attend_args args = {.grid = {options.examples * options.heads, tokens, others * width},
                            .shape = {options.heads, width, tokens, others, (float)(1 / sqrt(width))},
                            .queries = queries->data,
                            .keys = keys->data,
                            .values = values->data,
                            .log_sums = CLR_DEVICE_SCRATCH(engine, float, clr_size(y) / width),
                            .out = y->data};
    engine->device->launch(engine->device, CLR_OP_attend, &args);
    clr_save(y, &args, sizeof args);
    return clr_record_traced(y, attention_backward, trace_attention, queries, keys, values);
}
