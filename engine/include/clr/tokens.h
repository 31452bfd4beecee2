/* Recorded ops on sequences of tokens. <clr/tensor.h> includes this.
 *
 * A token is a row, and each example's rows are together: [examples * tokens, width]. All the examples in a
 * tensor have the same number of tokens. */
#ifndef CLR_TOKENS_H
#define CLR_TOKENS_H

#include <clr/tensor.h>

#pragma GCC visibility push(default)

/* Each example's tokens from `first`, and then its tokens from `second`. To give all examples the same ones,
 * pass clr_repeat_rows(tokens, examples). */
clr_tensor *clr_join_tokens(clr_tensor *first, clr_tensor *second, int examples);
/* `count` of each example's tokens, from `first` on. */
clr_tensor *clr_slice_tokens(clr_tensor *x, int examples, int first, int count);
/* The mean of each example's tokens, [examples, width]. */
clr_tensor *clr_mean_token(clr_tensor *x, int examples);
/* Transposes each example's rows, to [examples * width, tokens], so that a dense layer mixes its tokens. */
clr_tensor *clr_transpose_tokens(clr_tensor *x, int examples);

typedef struct {
    int examples;
    int heads; /* each takes an equal range of the columns */
    /* Further keys and values before each example's own, [examples * length, width]; or both NULL. */
    clr_tensor *key_prefixes, *value_prefixes;
} clr_attention_options;

/* softmax(q k' / sqrt(a head's width)) v for each example and head, in the shape of `queries`. Keys and
 * values have one shape, and may have another number of tokens than the queries. Memory is linear in the
 * tokens, also in the backward pass. */
clr_tensor *clr_attention(clr_tensor *queries, clr_tensor *keys, clr_tensor *values,
                          clr_attention_options options);

#pragma GCC visibility pop

#endif
