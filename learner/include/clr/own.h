/* A strategy's own weights, apart from the network's. They are made in `setup`, each with an optimizer, and
 * are saved with the run:
 *
 *     OPTION(optimizer, optimizer, adam, "help")  OPTION(model, model, mlp, "help")
 *     STATE(parameters, temperature)  STATE(mlp, encoder)  STATE(network, critic) */
#ifndef CLR_OWN_H
#define CLR_OWN_H

#include <clr/options.h>
#include <clr/tensor.h>

#pragma GCC visibility push(default)

typedef struct clr_task clr_task;
typedef struct clr_mlp clr_mlp;
typedef struct clr_network clr_network;
typedef const struct clr_value *clr_field_optimizer, *clr_field_model;
typedef clr_tensor *clr_field_parameters;
typedef clr_mlp *clr_field_mlp;
typedef clr_network *clr_field_network;
#define CLR_OPTION_optimizer(value, ...) \
    .kind = CLR_FIELD_COMPONENT, .family = "optimizer", .default_text = #value, .help = __VA_ARGS__
#define CLR_OPTION_model(value, ...) \
    .kind = CLR_FIELD_COMPONENT, .family = "model", .default_text = #value, .help = __VA_ARGS__
#define CLR_STATE_parameters CLR_FIELD_HANDLE_STATE
#define CLR_STATE_mlp CLR_FIELD_HANDLE_STATE
#define CLR_STATE_network CLR_FIELD_HANDLE_STATE

/* The run's own settings, for weights that are to be of the same kind. */
clr_field_optimizer clr_run_optimizer(const clr_task *task);
clr_field_model clr_run_model(const clr_task *task);

/* Zeros, to which gradients flow. */
clr_tensor *clr_parameters_new(clr_task *task, clr_field_optimizer optimizer, int rows, int cols);
/* Outside a step: gives them that shape and a fresh optimizer. The values that fit stay, and new ones are
 * zero. */
void clr_resize_parameters(clr_task *task, clr_tensor *parameters, int rows, int cols);

/* Dense layers, with ReLU after the hidden ones, initialised as the model is. */
clr_mlp *clr_mlp_new(clr_task *task, clr_field_optimizer optimizer, int inputs, clr_integers hidden,
                     int outputs);
/* Its flat row, of which a copy serves too. */
clr_tensor *clr_mlp_weights(const clr_mlp *mlp);
/* [rows, inputs] to [rows, outputs]. With its own weights, or weights derived from them, it is recorded. */
clr_tensor *clr_mlp_apply(const clr_mlp *mlp, clr_tensor *weights, clr_tensor *inputs);

/* A whole network of any model, with one head, or with none if `outputs` is 0. Its initial weights are its
 * own, unless the model is the run's and has a weights file. */
clr_network *clr_network_new(clr_task *task, clr_field_model model, clr_field_optimizer optimizer,
                             clr_shape inputs, int outputs);
/* Its flat row, of which a copy serves too; and the columns of its result. */
clr_tensor *clr_network_weights(const clr_network *network);
int clr_network_width(const clr_network *network);
/* New values for that row, as clr_fresh_weights gives for the run's network. */
clr_tensor *clr_fresh_network_weights(const clr_network *network);
/* Its logits, or its features if it has no head. With its own weights, or weights derived from them, it is
 * recorded and in training mode, except in a test or another pass that is not. */
clr_tensor *clr_network_apply(clr_task *task, const clr_network *network, clr_tensor *weights,
                              clr_tensor *inputs);

/* One optimizer step for all of the strategies' own weights that `loss` depends on. In `criterion` and
 * `loss` it waits until after the step's backward pass, and the same weights can take only one. It fails in
 * `site` and `forward`.
 *
 * Own weights that the step's loss reaches, and that no clr_descend moves in that step, take a step on that
 * loss after `after_step`. To hold them still, use them through clr_detach. */
void clr_descend(clr_task *task, clr_tensor *loss);
/* Starts the optimizer of these own weights again. */
void clr_reset_own_optimizer(clr_task *task, const clr_tensor *weights);

#pragma GCC visibility pop

#endif
