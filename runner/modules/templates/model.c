/* A model for clrun: dense layers with residual connections.
 *
 *     clrun EXPERIMENT.yaml --module my_model.c model=my_model
 *     clrun check my_model.c
 *
 * The function checks no errors, frees nothing and has no backward pass. <clr/model.h> lists the layers, and
 * <clr/tensor.h> the ops that can stand between them. */
#include <clr/model.h>

/* An OPTION is set in the experiment file, as in `model: {name: my_model, width: 64}`. */
#define FIELDS(OPTION, STATE)                                                  \
    OPTION(integer, width, 128, "units in each layer", .range = "[1, 100000]") \
    OPTION(integer, depth, 2, "residual blocks", .range = "[0, 1000]")
CLR_DECLARE_MODEL(FIELDS);

/* From [examples, inputs] to [examples, features]. clrun adds the heads. */
static clr_tensor *forward(const clr_model_options *self, clr_pass *pass, clr_tensor *x)
{
    if (clr_block(pass, "stem"))
        x = clr_dense(pass, "stem", x, .width = self->width, .activation = clr_relu);
    for (int i = 0; i < self->depth; i++) {
        if (clr_block(pass, "blocks.%d", i)) {
            clr_prefix(pass, "blocks.%d.", i);
            clr_tensor *hidden = clr_row_norm(pass, "norm", x);
            hidden = clr_dense(pass, "up", hidden, .width = self->width, .activation = clr_gelu);
            x = clr_dense(pass, "down", hidden, .width = self->width, .residual = x);
            x = clr_site_at(pass, "end", x);
        }
    }
    return x;
}

CLR_MODEL(my_model, .component.summary = "Dense layers with residual connections", .forward = forward);
