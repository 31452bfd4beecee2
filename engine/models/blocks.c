/* Two ways to run blocks that do not keep their activations. */
#include "models/pass.h"

/* The size of the block's output, if no hook in it adds tokens. */
static int expected_size(const clr_pass *pass, int number, const clr_tensor *x)
{
    const clr_model_block *block = &pass->network->structure.blocks[number];
    int64_t size = CLR_CEIL_DIV((int64_t)clr_size(x) * clr_values_of(block->out), clr_values_of(block->in));
    return (int)CLR_MIN(size, INT32_MAX / 2);
}

typedef struct {
    clr_tensor *output;
    bool forgot;      /* the output is an untracked copy, and nothing else is left */
    bool was_tracked; /* before that */
} outcome;

/* Runs a block and leaves nothing but a copy of its output in `room`, if that fits and no hook has handed a
 * tensor on. */
static outcome run_and_forget(clr_pass *pass, int number, clr_tensor *x, const clr_tensor *room)
{
    clr_engine *engine = pass->engine;
    clr_mark mark = clr_mark_scratch(engine);
    const clr_memo *memos = pass->lasting_memos;
    clr_tensor *y = clr_run_blocks(pass, number, number + 1, x);
    const clr_tensor found = *y;
    if (clr_size(y) > clr_size(room) || pass->lasting_memos != memos)
        return (outcome){y, false, found.tracked};
    clr_set_rows(clr_tensor_over(engine, room->data, y->rows, y->cols), 0, y);
    mark.masks = engine->masks;
    clr_rewind(engine, mark);
    y = clr_tensor_over(engine, room->data, found.rows, found.cols);
    y->image = found.image;
    return (outcome){y, true, found.tracked};
}

/* One piece of memory carries each block's output to the next. */
static clr_tensor *evaluate_piece(clr_pass *pass, int first, int end, clr_tensor *x, const clr_tensor *last)
{
    const clr_model_block *blocks = pass->network->structure.blocks;
    int widest = 1;
    for (int b = first; b < end - (last != NULL); b++)
        widest = CLR_MAX(widest, clr_values_of(blocks[b].out));
    const clr_tensor *carry = NULL;
    for (int b = first; b < end; b++) {
        if (clr_block_flags(pass, b, b + 1) & CLR_KEPT) {
            x = clr_run_blocks(pass, b, b + 1, x);
            carry = NULL; /* a kept site may be in it */
            continue;
        }
        int size = expected_size(pass, b, x);
        bool ends = last && b + 1 == end;
        if (!ends && (!carry || size > clr_size(carry)))
            carry = clr_scratch_tensor(pass->engine, pass->examples,
                                       CLR_MAX(widest, CLR_CEIL_DIV(size, pass->examples)));
        outcome result = run_and_forget(pass, b, x, ends ? last : carry);
        x = result.output;
        carry = result.forgot ? carry : NULL; /* what was handed on may be in it */
    }
    return x;
}

clr_tensor *clr_evaluate_blocks(clr_pass *pass, int first, int end, clr_tensor *x)
{
    const clr_structure *structure = &pass->network->structure;
    clr_activations each = clr_count_activations(structure, first, end);
    int examples = pass->examples, values = clr_evaluated_values(pass->engine);
    if (pass->pause)
        pass->pause(pass);
    if (each.total * examples <= values / 4)
        return clr_run_blocks(pass, first, end, x);
    int width = clr_values_of(structure->blocks[first].in);
    /* Hooks and kept sites see the whole pass. */
    if (clr_block_flags(pass, first, end) || clr_size(x) != examples * width)
        return evaluate_piece(pass, first, end, x, NULL);
    int pieces = CLR_CEIL_DIV(examples, CLR_MAX(values / each.largest, 1)),
        piece = CLR_CEIL_DIV(examples, pieces);
    clr_engine *engine = pass->engine;
    clr_tensor *all = clr_scratch_tensor(engine, examples, clr_values_of(structure->blocks[end - 1].out));
    clr_scope *scope = clr_scope_begin(all);
    for (ptrdiff_t done = 0; done < examples; done += piece) {
        clr_pass part = *pass;
        part.examples = (int)CLR_MIN(piece, examples - done);
        part.boxes = pass->boxes ? pass->boxes + done : NULL;
        clr_tensor *inputs = clr_tensor_over(engine, x->data + done * width, part.examples, width);
        inputs->sparsity = x->sparsity;
        evaluate_piece(&part, first, end, inputs,
                       clr_tensor_over(engine, all->data + done * all->cols, part.examples, all->cols));
        clr_scope_clear(scope);
        if (pass->pause)
            pass->pause(pass);
    }
    return all;
}

/* What a block started from. */
typedef struct {
    clr_pass pass;
    int block, masks;
} replay;

static void replay_backward(clr_tensor *y)
{
    clr_engine *engine = y->engine;
    replay r = *(const replay *)y->node.saved;
    clr_tensor *x = y->node.inputs[0];
    /* An input with no gradient yet takes it in the replay's memory, and then moves it to where y's was. */
    float *moved = !x->tracked || x->node.pass == engine->pass ? NULL
                   : clr_size(x) <= clr_size(y)                ? y->node.gradient
                                                : clr_scratch_tensor(engine, x->rows, x->cols)->data;
    clr_mark mark = clr_mark_scratch(engine);
    uint64_t first_replayed = engine->first_replayed;
    engine->first_replayed = engine->tensors + 1;
    engine->masks = r.masks;
    clr_tensor *input = moved ? clr_tracked(x) : x;
    double flops = engine->flops;
    clr_hand_gradient(clr_run_blocks(&r.pass, r.block, r.block + 1, input), y->node.gradient);
    engine->flops = flops;
    clr_continue_backward(engine->tape, mark.tape);
    if (moved)
        clr_set_rows(clr_tensor_over(engine, moved, x->rows, x->cols), 0, clr_found_gradient(input));
    engine->first_replayed = first_replayed;
    mark.outer_host = engine->outer_host.top;
    mark.outer_device = engine->outer_device.top;
    clr_rewind(engine, mark);
    engine->masks = mark.masks;
    if (moved)
        clr_hand_gradient(x, moved);
}

static clr_tensor *run_to_replay(clr_pass *pass, int number, clr_tensor *x)
{
    replay r = {*pass, number, pass->engine->masks};
    r.pass.is_replay = true;
    outcome first =
        run_and_forget(pass, number, x, clr_scratch_tensor(pass->engine, 1, expected_size(pass, number, x)));
    if (!first.forgot || !first.was_tracked)
        return first.output;
    /* The tape cannot see into the block. Shown the whole weights, it takes single examples' gradients
     * slowly. */
    bool is_plain =
        !pass->network->structure.has_slow_example_gradients && !clr_block_flags(pass, number, number + 1);
    clr_save(first.output, &r, sizeof r);
    return clr_record(first.output, replay_backward, x, clr_tracked(first.output),
                      is_plain ? NULL : pass->weights);
}

clr_tensor *clr_recompute_blocks(clr_pass *pass, int first, int end, clr_tensor *x)
{
    for (int b = first; b < end; b++)
        x = clr_block_flags(pass, b, b + 1) & (CLR_KEPT | CLR_HOOKED_ONCE) ? clr_run_blocks(pass, b, b + 1, x)
                                                                           : run_to_replay(pass, b, x);
    return x;
}
