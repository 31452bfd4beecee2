/* Small trainable additions to a network that is otherwise frozen, and the losses that train them. Their
 * weights are parts of the network's own, so teachers, penalties and checkpoints cover them. */
#ifndef CLR_ADAPTERS_H
#define CLR_ADAPTERS_H

#include <clr/strategy.h>

#pragma GCC visibility push(default)

/* Those that clr_add_adapters needs, for a strategy's `token_sites`. */
#define CLR_ADAPTER_SITES "blocks.*.middle blocks.*.end"

/* The options `scale` and `dropout`, for clr_adapt. */
#define CLR_ADAPTER_OPTIONS(OPTION)                                                   \
    OPTION(real, scale, 0.1, "multiplies each adapter's output", .range = "(0, inf)") \
    OPTION(real, dropout, 0.1, "dropout rate within each adapter", .range = "[0, 0.99]")

/* In `extend`: puts a bottleneck of that width beside the MLP of each of a vit's blocks, as in AdaptFormer,
 * and hooks its two sites. The parts are blocks.N.adapter.down.weight and .bias, and the same for `up`. All
 * but the first start at zero, so the network's outputs start as they were. */
void clr_add_adapters(clr_task *task, int width);
/* In `site`: the result for those sites. It is pure, and reads only the pass's weights. */
clr_tensor *clr_adapt(clr_pass *pass, const clr_site *site, clr_tensor *x, double scale, double dropout);
/* All of the adapters' values in any flat row, [count, 1]. As clr_part_of, it shares the row's values. */
clr_tensor *clr_adapter_values(const clr_task *task, clr_tensor *flat);

/* The numbers, for clr_layer_at, of the dense layers and convolutions whose names match. It fails if there is
 * none. The list lasts for the run. */
clr_integers clr_find_layers(clr_task *task, const char *pattern);
/* In `site`: what the dense layer or convolution `layer` would give for `input` if it had no bias and the
 * weight scale * down * up, which is never formed. `down` is [weight_rows, rank], and `up` [rank, units]. */
clr_tensor *clr_low_rank_output(clr_pass *pass, int layer, clr_tensor *input, clr_tensor *down,
                                clr_tensor *up, double scale);

/* The option `body`, and its value for which clr_freeze_body is due. */
#define CLR_BODY_OPTION(OPTION)                                                                            \
    OPTION(choice, body, first,                                                                            \
           "whether the stages that model.freeze leaves unfrozen learn in the first task only, or in all", \
           .choices = "first|all")
enum { CLR_BODY_LEARNS_FIRST };

/* In `task_end`: freezes the model's own parts, once their batch statistics have settled on the task's
 * examples. The heads and the parts that strategies added go on learning. */
void clr_freeze_body(clr_task *task);

/* For `criterion`: as clr_cross_entropy, but an example of a class that the current task teaches competes
 * with those classes alone. Any other, as from a buffer, competes with all. */
clr_tensor *clr_new_class_loss(clr_tensor *logits, const clr_batch *batch);

/* In `extend`: adds the part cosine_scale, which starts at 1. */
void clr_add_cosine_scale(clr_task *task);
/* That scale times the cosines between the features and the columns of the current task's head. Recorded. */
clr_tensor *clr_cosine_logits(clr_task *task, clr_tensor *features);
/* For `criterion`: clr_new_class_loss of those for the step's features. */
clr_tensor *clr_cosine_loss(clr_step *step);

#pragma GCC visibility pop

#endif
