/* A model with blocks, a parameter, a site and tokens. */
#include <clr/model.h>

#define FIELDS(OPTION, STATE) OPTION(integer, width, 4, "of each token", .range = "[1, 64]")
CLR_DECLARE_MODEL(FIELDS);

static clr_tensor *forward(const clr_model_options *self, clr_pass *pass, clr_tensor *x)
{
    int examples = clr_pass_examples(pass), width = self->width;
    if (clr_block(pass, "patches")) {
        x = clr_conv(pass, "patches", x, .filters = width, .kernel = 2);
        int tokens = clr_cols(x) / width;
        x = clr_reshape(x, examples * tokens, width);
        x = clr_add(x, clr_repeat_rows(clr_parameter(pass, "positions", tokens, width, 0, 0.02), examples));
        x = clr_site_at(pass, "tokens", x);
    }
    if (clr_block(pass, "mix")) {
        clr_tensor *y = clr_row_norm(pass, "norm", x);
        y = clr_attention(y, y, y, (clr_attention_options){.examples = examples, .heads = 2});
        x = clr_dense(pass, "mix", y, .width = width, .activation = clr_gelu, .residual = x);
        x = clr_mean_token(x, examples);
    }
    return x;
}

CLR_MODEL(mixer, .component.summary = "One layer of attention", .forward = forward);
