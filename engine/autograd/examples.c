/* The sizes of single examples' gradients, summed in one backward pass. */
#include "autograd/tensor.h"

bool clr_wants_example_sizes(const clr_tensor *weight)
{
    return weight->flat.whole && weight->tracked && weight->engine->pass == weight->engine->example_pass;
}

clr_tensor *clr_example_size(const clr_tensor *gradient)
{
    return clr_unary(gradient->engine->example_size == CLR_SQUARED ? CLR_SQUARE : CLR_ABS,
                     clr_detach(gradient), 0);
}

void clr_sum_over_examples(const clr_tensor *y, clr_tensor *weight,
                           void (*sum)(const clr_tensor *y, int first, int examples, clr_gradient_slot slot))
{
    if (!clr_wants_example_sizes(weight)) {
        sum(y, 0, y->rows, clr_slot_of(weight));
        return;
    }
    clr_engine *engine = y->engine;
    float *total = clr_zeroed_slot_of(weight);
    const clr_tensor *one = clr_full(y, 1, 1, 1);
    for (int row = 0; row < y->rows; row++) {
        clr_mark mark = clr_mark_scratch(engine);
        clr_tensor *gradient = clr_scratch_tensor(engine, weight->rows, weight->cols);
        sum(y, row, 1, (clr_gradient_slot){gradient->data, false});
        clr_add_scaled(clr_tensor_over(engine, total, weight->rows, weight->cols), one,
                       clr_example_size(gradient));
        clr_rewind(engine, mark);
    }
}

/* Only a layer, which takes a slice, knows single examples' gradients; and sizes do not add up. */
static void require_layers_once(const clr_tensor *scalar, const clr_tensor *weights)
{
    clr_engine *engine = scalar->engine;
    bool *used = clr_host_scratch(scalar, weights->flat.layout ? (size_t)weights->flat.layout->count : 1);
    for (const clr_tensor *node = scalar; node; node = node->node.previous) {
        for (int i = 0;
             node->node.pass == engine->pass && i < CLR_COUNT(node->node.inputs) && node->node.inputs[i];
             i++) {
            const clr_tensor *input = node->node.inputs[i];
            if (input == weights)
                clr_fail(
                    engine->context, CLR_FAILED,
                    "clr_example_gradients: the losses must reach the weights only through the layers of "
                    "the network or of a clr_mlp; call clr_gradient for each example instead");
            if (input->flat.whole != weights)
                continue;
            if (used[input->flat.slice])
                clr_fail(
                    engine->context, CLR_FAILED,
                    "clr_example_gradients: the losses pass through a layer twice; use one forward pass, "
                    "or call clr_gradient for each example");
            used[input->flat.slice] = true;
        }
    }
}

clr_tensor *clr_example_gradients(clr_tensor *losses, clr_tensor *weights, clr_gradient_size size)
{
    CLR_REQUIRE_TENSORS(losses, weights);
    clr_engine *engine = losses->engine;
    clr_require_fit(losses->cols == 1, "clr_example_gradients", losses, NULL);
    engine->example_pass = engine->pass + 1;
    engine->example_size = size;
    clr_tensor *total = clr_sum(losses), *sizes = clr_gradient(total, weights);
    require_layers_once(total, weights);
    return sizes;
}
