/* Dense layers' gradients that are kept as their two factors, until somebody needs the values. */
#include "autograd/tensor.h"

/* Hooks may change a layer's inputs before its update, and other updates may if the inputs are weights. */
static const float *steady_values(const clr_tensor *x)
{
    clr_engine *engine = x->engine;
    if (!engine->results_may_change && clr_arena_holds(&engine->device_scratch, x->data))
        return x->data;
    float *copy = CLR_DEVICE_SCRATCH(engine, float, clr_size(x));
    CLR_LAUNCH(engine, move_rows, clr_flat_grid(x), .x = x->data, .out = copy);
    return copy;
}

bool clr_may_keep_factors(const clr_tensor *y)
{
    return y->engine->pass == y->engine->factored_pass && y->rows <= CLR_MOST_FACTOR_ROWS;
}

bool clr_keep_factors(const clr_tensor *y)
{
    clr_engine *engine = y->engine;
    clr_tensor *x = y->node.inputs[0], *weight = y->node.inputs[1], *whole = weight->flat.whole;
    /* A replay's scratch memory does not last, and derived weights pass their gradient on. */
    if (!clr_may_keep_factors(y) || whole != engine->factored_weights || engine->first_replayed ||
        2.0 * (clr_size(x) + clr_size(y)) > clr_size(weight) ||
        (whole->node.pass == engine->pass && whole->flat.written[weight->flat.slice]))
        return false;
    float *values = clr_slot_of(weight).data;
    clr_factored_slice *kept = CLR_HOST_SCRATCH(engine, clr_factored_slice, 1);
    *kept = (clr_factored_slice){.slice = weight->flat.slice,
                                 .grid = {x->cols, y->cols, y->rows},
                                 .factors = {steady_values(x), y->node.gradient, x->sparsity},
                                 .values = values,
                                 .next = whole->flat.factored};
    whole->flat.factored = kept;
    clr_hold_gradient(y);
    return true;
}

const clr_factored_slice *clr_find_factored(const clr_tensor *x, int slice)
{
    const clr_factored_slice *kept = x->flat.factored;
    while (kept && kept->slice != slice)
        kept = kept->next;
    return kept;
}

void clr_write_out(clr_tensor *x, int slice)
{
    for (clr_factored_slice **link = &x->flat.factored, *kept; (kept = *link);) {
        if (slice != CLR_ALL_SLICES && slice != kept->slice) {
            link = &kept->next;
            continue;
        }
        CLR_LAUNCH(x->engine, product, kept->grid, .x = {kept->factors.x, 1, kept->grid.rows},
                   .y = {kept->factors.y, kept->grid.cols, 1}, .x_sparsity = kept->factors.x_sparsity,
                   .out = kept->values);
        *link = kept->next;
    }
}
