#include <clr/model.h>

#define FIELDS(OPTION, STATE)                                                                              \
    OPTION(integers, hidden, 256 256, "widths of the hidden layers; [] is a linear model",                 \
           .range = "[1, 1000000]")                                                                        \
    OPTION(real, dropout, 0, "share of each hidden layer's units dropped in training", .range = "[0, 1)")  \
    OPTION(flag, bias, true, "add a learnt constant to each unit, and to each output of the heads",        \
           .formerly = "true")                                                                             \
    OPTION(choice, activation, relu, "the hidden layers' activation function", .choices = CLR_ACTIVATIONS, \
           .formerly = "relu")
CLR_DECLARE_MODEL(FIELDS);

static clr_tensor *forward(const clr_model_options *self, clr_pass *pass, clr_tensor *x)
{
    for (int i = 0; i < self->hidden.count; i++) {
        if (clr_block(pass, "hidden.%d", i)) {
            x = clr_dense(pass, clr_name(pass, "hidden.%d", i), x, .width = self->hidden.items[i],
                          .no_bias = !self->bias, .activation = clr_chosen_activation(self->activation));
            x = clr_drop(pass, x, self->dropout);
        }
    }
    return x;
}

static bool heads_lack_bias(const clr_model_options *self)
{
    return !self->bias;
}

CLR_MODEL(mlp, .component.summary = "Fully connected layers", .forward = forward,
          .heads_lack_bias = heads_lack_bias);
