/* Three ways to run blocks in a row, which differ in the activations that they keep. */
#include "models/layers.h"

static void count_layers(const clr_layers *layers, clr_activations *count)
{
    for (int i = 0; i < layers->count; i++) {
        const clr_layer *layer = &layers->items[i];
        count_layers(&layer->body, count);
        count_layers(&layer->shortcut, count);
        if (layer->kind != CLR_LAYER_RELU &&
            layer->kind != CLR_LAYER_RESIDUAL) /* these seldom have their own */
            count->total += clr_values_in(layer->out);
        count->largest = CLR_MAX(count->largest, clr_values_in(layer->out));
    }
}

clr_activations clr_count_activations(const clr_block *blocks, int count)
{
    clr_activations activations = {0};
    for (int i = 0; i < count; i++)
        count_layers(&blocks[i].layers, &activations);
    return activations;
}

clr_tensor *clr_apply_blocks(const clr_block *blocks, int count, const clr_pass *pass, clr_tensor *x)
{
    for (int i = 0; i < count; i++)
        x = clr_apply_layers(&blocks[i].layers, pass, x);
    return x;
}

/* Room for any block's output. */
static float *new_carry(const clr_block *blocks, int count, const clr_tensor *x, int rows)
{
    int widest = 1;
    for (int i = 0; i < count; i++)
        widest = CLR_MAX(widest, clr_values_in(blocks[i].out));
    return clr_scratch_tensor(x->engine, rows, widest)->data;
}

/* Leaves nothing but the output, which is put at `to`. */
static clr_tensor *apply_and_forget(const clr_block *block, const clr_pass *pass, clr_tensor *x, float *to)
{
    clr_tensor *y = clr_tensor_over(x->engine, to, x->rows, clr_values_in(block->out));
    clr_scope *scope = clr_scope_begin(y);
    clr_set_rows(y, 0, clr_apply_layers(&block->layers, pass, x));
    clr_scope_clear(scope);
    return y;
}

clr_tensor *clr_evaluate_blocks(const clr_block *blocks, int count, const clr_pass *pass, clr_tensor *x)
{
    clr_activations each = clr_count_activations(blocks, count);
    if (each.total * x->rows <= CLR_EVALUATED_VALUES / 4)
        return clr_apply_blocks(blocks, count, pass, x);
    int pieces = CLR_CEIL_DIV(x->rows, CLR_MAX(CLR_EVALUATED_VALUES / each.largest, 1)),
        piece = CLR_CEIL_DIV(x->rows, pieces);
    clr_tensor *all = clr_scratch_tensor(x->engine, x->rows, clr_values_in(blocks[count - 1].out));
    clr_scope *scope = clr_scope_begin(all);
    for (ptrdiff_t first = 0; first < x->rows; first += piece) {
        clr_tensor *y = clr_tensor_over(x->engine, x->data + first * x->cols,
                                        (int)CLR_MIN(piece, x->rows - first), x->cols);
        y->sparsity = x->sparsity;
        float *carry = new_carry(blocks, count - 1, x, piece);
        for (int i = 0; i < count; i++)
            y = apply_and_forget(&blocks[i], pass, y, i + 1 < count ? carry : all->data + first * all->cols);
        clr_scope_clear(scope);
    }
    return all;
}

/* What a block started from. */
typedef struct {
    const clr_tensor *input;
    int masks;
} block_start;

typedef struct {
    const clr_block *blocks;
    int count;
    clr_pass pass;
    block_start *starts;
} recomputation;

static void recompute_backward(clr_tensor *y)
{
    clr_engine *engine = y->engine;
    const recomputation *r = y->node.saved;
    clr_tensor *x = y->node.inputs[0];
    int masks = engine->masks;
    if (r->pass.weights->tracked)
        clr_reserve_gradient(r->pass.weights);
    float *gradient = y->node.gradient, *carry = new_carry(r->blocks, r->count - 1, y, y->rows);
    float *to_x = x->tracked ? clr_scratch_tensor(engine, x->rows, x->cols)->data : NULL;
    for (int i = r->count - 1, flows = true; i >= 0 && flows; i--, gradient = carry) {
        clr_mark mark = clr_mark_scratch(engine);
        clr_tensor *input = clr_detach(r->starts[i].input);
        flows = input->tracked = x->tracked || r->blocks[i].first_slice > r->blocks[0].first_slice;
        engine->masks = r->starts[i].masks;
        clr_tensor *output = clr_apply_layers(&r->blocks[i].layers, &r->pass, input);
        clr_hand_gradient(output, gradient);
        clr_continue_backward(engine->tape, mark.tape);
        if (input->tracked)
            clr_set_rows(clr_tensor_over(engine, i > 0 ? carry : to_x, input->rows, input->cols), 0,
                         clr_found_gradient(input));
        clr_rewind(engine, mark);
    }
    engine->masks = masks;
    if (x->tracked)
        clr_hand_gradient(x, to_x);
}

clr_tensor *clr_recompute_blocks(const clr_block *blocks, int count, const clr_pass *pass, clr_tensor *x)
{
    clr_engine *engine = x->engine;
    recomputation r = {blocks, count, *pass, CLR_HOST_SCRATCH(engine, block_start, count)};
    r.pass.updates_statistics = false;
    clr_pass unrecorded = *pass;
    unrecorded.weights = clr_detach(pass->weights);
    clr_tensor *y = clr_detach(x);
    for (int i = 0; i < count; i++) {
        r.starts[i] = (block_start){y, engine->masks};
        y = apply_and_forget(&blocks[i], &unrecorded, y,
                             clr_scratch_tensor(engine, x->rows, clr_values_in(blocks[i].out))->data);
    }
    clr_save(y, &r, sizeof r);
    return clr_record(y, recompute_backward, x, clr_weights_slice(pass->weights, 0), NULL);
}
