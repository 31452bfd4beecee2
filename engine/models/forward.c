/* A body's forward pass, and which way its blocks are run. */
#include "models/pass.h"

static clr_tensor *run(clr_pass *pass, int first, int end, clr_tensor *x)
{
    if (!pass->is_recorded)
        return clr_evaluate_blocks(pass, first, end, x);
    /* A single example may be normalised by the stored statistics, which a later pass would have moved. */
    bool recomputes =
        pass->mode <= CLR_TUNING && pass->network->recomputes && end - first > 1 && pass->examples > 1;
    return (recomputes ? clr_recompute_blocks : clr_run_blocks)(pass, first, end, x);
}

bool clr_enters_backbone(const clr_pass *pass)
{
    const clr_network *network = pass->network;
    return clr_is_asked_for(pass, network->structure.inputs) ||
           clr_block_flags(pass, 0, network->backbone_blocks);
}

clr_tensor *clr_run_backbone(clr_pass *pass, clr_tensor *inputs)
{
    const clr_network *network = pass->network;
    if (inputs->cols != clr_values_in(network->shape.inputs))
        clr_fail(pass->engine->context, CLR_FAILED,
                 "the shape [%d, %d] does not fit the network's inputs, which have %d columns", inputs->rows,
                 inputs->cols, clr_values_in(network->shape.inputs));
    pass->is_recorded |= inputs->tracked;
    clr_tensor *x =
        clr_visit(pass, network->structure.inputs, clr_with_rows_of(inputs, network->shape.inputs));
    if (network->backbone_blocks == 0)
        return x;
    int constant = 0; /* leading blocks into which no gradient can flow */
    while (!x->tracked && constant < network->backbone_blocks &&
           !clr_block_flags(pass, constant, constant + 1))
        constant++;
    x = run(pass, constant, network->backbone_blocks, clr_evaluate_blocks(pass, 0, constant, x));
    return x->rows == pass->examples ? x : clr_reshape(x, pass->examples, clr_size(x) / pass->examples);
}

clr_tensor *clr_run_trained_stages(clr_pass *pass, clr_tensor *x)
{
    const clr_structure *structure = &pass->network->structure;
    x = run(pass, pass->network->backbone_blocks, structure->block_count, x);
    if (x->rows != pass->examples || x->cols != pass->network->features)
        clr_fail(pass->engine->context, CLR_FAILED, "the model gives [%d, %d], and the heads read [%d, %d]%s",
                 x->rows, x->cols, pass->examples, pass->network->features,
                 pass->flags.sites ? ". A `site` hook may add rows only to tokens" : "");
    return clr_visit(pass, structure->features, clr_with_rows_of(x, structure->features->shape));
}

int clr_evaluated_values(const clr_engine *engine)
{
    return clr_is_gpu(engine->device) ? CLR_EVALUATED_VALUES_ON_GPU : CLR_EVALUATED_VALUES;
}

int clr_evaluated_rows(const clr_engine *engine, const clr_network *network, int wanted)
{
    return network->backbone_blocks
               ? CLR_MAX(1, CLR_MIN(wanted, clr_evaluated_values(engine) / clr_backbone_width(network)))
               : wanted;
}
