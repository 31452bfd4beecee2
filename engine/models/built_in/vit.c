/* The vision transformer, with timm's names. Queries, keys and values have a layer each. */
#include <clr/model.h>

#define FIELDS(OPTION, STATE)                                                                                \
    OPTION(integer, patch, 4, "side of a patch in pixels", .range = "[1, 1000]")                             \
    OPTION(integer, width, 64, "dimensions of each token", .range = "[1, 16384]")                            \
    OPTION(integer, depth, 4, "number of transformer blocks", .range = "[1, 1000]")                          \
    OPTION(integer, heads, 4, "attention heads in each block", .range = "[1, 16384]")                        \
    OPTION(integer, hidden, none, "units in each block's MLP; if not set, 4 x width", .range = "[1, 65536]") \
    OPTION(real, epsilon, 0.000001, "added to the variance in each layer norm", .range = "(0, 1]")           \
    OPTION(real, layer_scale, none,                                                                          \
           "give each residual branch learnt scales that start at this, as in DINOv2", .range = "(0, inf)")  \
    OPTION(integer, registers, 0, "number of further learnt tokens after the class token",                   \
           .range = "[0, 1000]")                                                                             \
    OPTION(flag, class_position, true,                                                                       \
           "whether the class token and the registers have position embeddings too")                         \
    OPTION(flag, attention_bias, true, "whether queries, keys and values have biases")                       \
    OPTION(flag, first_norm, false,                                                                          \
           "add a layer norm before the first block, and give the patch embedding no bias, as in CLIP")
CLR_DECLARE_MODEL(FIELDS);

/* Images to [examples * tokens, width]: the class token, any registers, and the patches row by row. */
static clr_tensor *embed(const clr_model_options *self, clr_pass *pass, clr_tensor *x)
{
    clr_shape image = clr_shape_of(x);
    if (image.dimensions != 2)
        clr_refuse_model(pass,
                         "a vit needs images; for pixels that are stored as vectors, set dataset.shape");
    if (image.sizes[CLR_HEIGHT] % self->patch || image.sizes[CLR_WIDTH] % self->patch)
        clr_refuse_model(pass,
                         "patches of %d do not tile images of %d x %d; change model.resize, crop or patch",
                         self->patch, image.sizes[CLR_HEIGHT], image.sizes[CLR_WIDTH]);
    if (self->width % self->heads)
        clr_refuse_model(pass, "heads (%d) must divide width (%d)", self->heads, self->width);
    int examples = clr_pass_examples(pass), width = self->width;
    x = clr_conv(pass, "patch_embed.proj", x, .filters = width, .kernel = self->patch, .stride = self->patch,
                 .no_bias = self->first_norm);
    int patches = clr_cols(x) / width, placed = patches + (self->class_position ? 1 + self->registers : 0);
    x = clr_reshape(x, examples * patches, width);
    clr_tensor *leading = clr_repeat_rows(clr_parameter(pass, "cls_token", 1, width, 0, 1e-6), examples);
    if (self->registers) {
        clr_tensor *registers = clr_parameter(pass, "reg_token", self->registers, width, 0, 1e-6);
        leading = clr_join_tokens(leading, clr_repeat_rows(registers, examples), examples);
    }
    clr_tensor *positions =
        clr_repeat_rows(clr_parameter(pass, "pos_embed", placed, width, 0, 0.02), examples);
    x = self->class_position ? clr_add(clr_join_tokens(leading, x, examples), positions)
                             : clr_join_tokens(leading, clr_add(x, positions), examples);
    return clr_site_at(pass, "tokens",
                       self->first_norm ? clr_row_norm(pass, "norm_pre", x, .epsilon = self->epsilon) : x);
}

/* A branch's last layer, added to the stream. */
static clr_tensor *rejoin(const clr_model_options *self, clr_pass *pass, const char *layer, const char *scale,
                          clr_tensor *branch, clr_tensor *stream)
{
    if (self->layer_scale == 0)
        return clr_dense(pass, layer, branch, .width = self->width, .residual = stream);
    branch = clr_dense(pass, layer, branch, .width = self->width);
    return clr_add(clr_mul(branch, clr_parameter(pass, scale, 1, self->width, self->layer_scale, 0)), stream);
}

static clr_tensor *project(const clr_model_options *self, clr_pass *pass, const char *layer, const char *site,
                           clr_tensor *x)
{
    return clr_site_at(pass, site,
                       clr_dense(pass, layer, x, .width = self->width, .no_bias = !self->attention_bias));
}

/* With `class_only`, only the class token attends to the others, and only it goes on. */
static clr_tensor *block(const clr_model_options *self, clr_pass *pass, clr_tensor *x, bool class_only)
{
    int examples = clr_pass_examples(pass);
    clr_tensor *all = clr_row_norm(pass, "norm1", x, .epsilon = self->epsilon), *asking = all;
    if (class_only) {
        x = clr_slice_tokens(x, examples, 0, 1);
        asking = clr_slice_tokens(all, examples, 0, 1);
    }
    clr_tensor *queries = project(self, pass, "attn.q", "attn.queries", asking);
    clr_tensor *keys = project(self, pass, "attn.k", "attn.keys", all);
    clr_tensor *values = project(self, pass, "attn.v", "attn.values", all);
    clr_tensor *y = clr_attention(queries, keys, values,
                                  (clr_attention_options){.examples = examples, .heads = self->heads});
    x = clr_site_at(pass, "middle", rejoin(self, pass, "attn.proj", "ls1.gamma", y, x));
    y = clr_dense(pass, "mlp.fc1", clr_row_norm(pass, "norm2", x, .epsilon = self->epsilon),
                  .width = self->hidden ? self->hidden : 4 * self->width, .activation = clr_gelu);
    return clr_site_at(pass, "end", rejoin(self, pass, "mlp.fc2", "ls2.gamma", y, x));
}

static clr_tensor *forward(const clr_model_options *self, clr_pass *pass, clr_tensor *x)
{
    if (clr_block(pass, "patches"))
        x = embed(self, pass, x);
    for (int i = 0; i < self->depth; i++) {
        if (!clr_block(pass, "blocks.%d", i))
            continue;
        bool is_last = i == self->depth - 1;
        clr_prefix(pass, "blocks.%d.", i);
        x = block(self, pass, x, is_last && !clr_is_observed(pass));
        if (is_last) {
            clr_prefix(pass, "%s", "");
            x = clr_row_norm(pass, "norm", x, .epsilon = self->epsilon);
            x = clr_slice_tokens(x, clr_pass_examples(pass), 0, 1);
        }
    }
    return x;
}

CLR_MODEL(vit, .component.summary = "A vision transformer, whose features are its class token",
          .component.paper = "Dosovitskiy et al. 2021, An Image is Worth 16x16 Words", .forward = forward,
          .head_name = "head", .is_published = true);
