/* Weights that strategies train by themselves. */
#include "learner.h"

struct clr_mlp {
    clr_network network; /* only its layout, and the model's settings */
    clr_tensor *weights;
    const clr_task *task;
};

static clr_context *require_setup(const clr_task *task, const char *function)
{
    clr_context *context = task->learner->engine->context;
    if (task->learner->phase != CLR_AT_SETUP)
        clr_fail(context, CLR_FAILED, "%s works only in the `setup` hook", function);
    return context;
}

static clr_tensor *adopt(clr_learner *learner, clr_field_optimizer optimizer, clr_tensor *weights)
{
    if (!optimizer)
        clr_fail(learner->engine->context, CLR_FAILED,
                 "a strategy's own weights need an optimizer, and its option is not set");
    CLR_RESERVE(learner->engine->context, learner->own, learner->own_capacity, learner->own_count + 1);
    learner->own[learner->own_count++] =
        (clr_own_weights){.weights = weights, .optimizer = clr_optimizer_new(optimizer, weights)};
    return weights;
}

clr_tensor *clr_parameters_new(clr_task *task, clr_field_optimizer optimizer, int rows, int cols)
{
    clr_context *context = require_setup(task, "clr_parameters_new");
    clr_tensor *weights = clr_lasting_tensor(task->learner->engine, rows, cols);
    clr_layout *layout = CLR_NEW(context, clr_layout, 1);
    *layout = (clr_layout){CLR_NEW(context, clr_slice, 1), 1, 1, clr_size(weights)};
    *layout->slices = (clr_slice){.name = "parameters", .rows = rows, .cols = cols};
    clr_fill(weights->engine, weights->data, clr_size(weights), 0);
    weights->flat.layout = layout;
    weights->tracked = true;
    return adopt(task->learner, optimizer, weights);
}

clr_mlp *clr_mlp_new(clr_task *task, clr_field_optimizer optimizer, int inputs, clr_integers hidden,
                     int outputs)
{
    clr_learner *learner = task->learner;
    clr_context *context = require_setup(task, "clr_mlp_new");
    clr_mlp *mlp = CLR_NEW(context, clr_mlp, 1);
    mlp->task = task;
    clr_builder builder = {.context = context, .settings = learner->network->settings};
    for (int i = 0, width; i <= hidden.count; i++, inputs = width) {
        width = i < hidden.count ? hidden.items[i] : outputs;
        if (inputs < 1 || width < 1)
            clr_fail(context, CLR_FAILED, "clr_mlp_new: a layer cannot be %d x %d", inputs, width);
        clr_add_dense_slices(&builder, clr_format(context, "own.%d.%d", learner->own_count, i),
                             clr_vector_of(inputs), width, true);
    }
    mlp->network =
        (clr_network){.settings = builder.settings, .all = builder.layout, .layout = builder.layout};
    mlp->weights = adopt(learner, optimizer, clr_initial_weights(learner->engine, &mlp->network));
    return mlp;
}

clr_tensor *clr_mlp_weights(const clr_mlp *mlp)
{
    return mlp->weights;
}

clr_tensor *clr_mlp_apply(const clr_mlp *mlp, clr_tensor *weights, clr_tensor *inputs)
{
    CLR_REQUIRE_TENSORS(weights, inputs);
    weights = clr_laid_out(&mlp->network, weights, weights->tracked ? CLR_TRAINING : CLR_EVALUATION);
    for (int slice = 0; slice < weights->flat.layout->count; slice += 2)
        inputs = clr_linear(inputs, clr_weights_slice(weights, slice), clr_weights_slice(weights, slice + 1),
                            slice + 2 < weights->flat.layout->count);
    return inputs;
}

/* By the last backward pass, or NULL if that did not reach them. */
static clr_tensor *found_gradient(const clr_own_weights *own)
{
    return own->weights->node.pass == own->weights->engine->pass ? clr_found_gradient(own->weights) : NULL;
}

/* The step's backward pass needs the values that its forward pass read. */
static void put_off(clr_own_weights *own, clr_tensor *gradient)
{
    if (own->waiting)
        clr_fail(
            gradient->engine->context, CLR_FAILED,
            "clr_descend: in `criterion` and `loss`, weights can take one step only; add the losses up, or "
            "descend in `batch` or `after_step`");
    own->waiting = gradient;
    clr_hold_scratch(gradient->engine, "clr_descend");
}

void clr_descend(clr_task *task, clr_tensor *loss)
{
    const clr_learner *learner = task->learner;
    clr_require_scalar(task, "clr_descend", "loss", loss);
    int moved = 0;
    clr_backward(clr_weighed_for_step(loss), NULL);
    for (int i = 0; i < learner->own_count; i++) {
        clr_own_weights *own = &learner->own[i];
        clr_tensor *gradient = found_gradient(own);
        if (!gradient)
            continue;
        if (learner->in_forward)
            put_off(own, gradient);
        else
            clr_optimizer_step(own->optimizer, gradient, learner->position);
        own->descended = learner->phase == CLR_AT_STEP;
        moved++;
    }
    if (!moved)
        clr_fail(learner->engine->context, CLR_FAILED,
                 "clr_descend: the loss depends on none of the strategy's own weights");
}

void clr_own_weights_after_backward(const clr_learner *learner)
{
    for (int i = 0; i < learner->own_count; i++) {
        clr_own_weights *own = &learner->own[i];
        own->from_loss = found_gradient(own);
        if (own->waiting)
            clr_optimizer_step(own->optimizer, own->waiting, learner->position);
        own->waiting = NULL;
    }
}

void clr_own_weights_after_step(const clr_learner *learner)
{
    for (int i = 0; i < learner->own_count; i++) {
        clr_own_weights *own = &learner->own[i];
        if (own->from_loss && !own->descended)
            clr_optimizer_step(own->optimizer, own->from_loss, learner->position);
        own->from_loss = NULL;
        own->descended = false;
    }
}
