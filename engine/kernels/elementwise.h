/* Elementwise functions, each beside its derivative. All of them pass NaN on, so divergence shows. */
#ifndef CLR_KERNELS_ELEMENTWISE_H
#define CLR_KERNELS_ELEMENTWISE_H

#include "base/philox.h"

/* Of an angle of at most a turn. */
#ifndef CLR_SIN
#define CLR_SIN sinf
#define CLR_COS cosf
#endif

typedef enum {
    CLR_RELU,
    CLR_LEAKY_RELU, /* x * constant below 0 */
    CLR_ELU,
    CLR_GELU,
    CLR_SILU,
    CLR_SIGMOID,
    CLR_TANH,
    CLR_EXP,
    CLR_LOG,
    CLR_SQRT,
    CLR_SQUARE,
    CLR_ABS,
    CLR_SCALE,    /* x * constant */
    CLR_SHIFT,    /* x + constant */
    CLR_ABOVE,    /* 1 if x > constant, or else 0 */
    CLR_AT_MOST,  /* min(x, constant) */
    CLR_AT_LEAST, /* max(x, constant) */
} clr_unary_kind;

CLR_BODY float clr_relu_of(float x)
{
    return x < 0 ? 0 : x;
}

CLR_BODY float clr_sigmoid_of(float x)
{
    float small = expf(-fabsf(x));
    return (x < 0 ? small : 1) / (1 + small);
}

/* The standard normal distribution's share below x. */
CLR_BODY float clr_normal_below(float x)
{
    return 0.5F + 0.5F * erff(x * 0.707106781F);
}

CLR_BODY float clr_unary_value(clr_unary_kind kind, float x, float constant)
{
    switch (kind) {
    case CLR_RELU:
        return clr_relu_of(x);
    case CLR_LEAKY_RELU:
        return x < 0 ? x * constant : x;
    case CLR_ELU:
        return x < 0 ? expm1f(x) : x;
    case CLR_GELU:
        return x * clr_normal_below(x);
    case CLR_SILU:
        return x * clr_sigmoid_of(x);
    case CLR_SIGMOID:
        return clr_sigmoid_of(x);
    case CLR_TANH:
        return tanhf(x);
    case CLR_EXP:
        return expf(x);
    case CLR_LOG:
        return logf(x);
    case CLR_SQRT:
        return sqrtf(x);
    case CLR_SQUARE:
        return x * x;
    case CLR_ABS:
        return fabsf(x);
    case CLR_SCALE:
        return x * constant;
    case CLR_SHIFT:
        return x + constant;
    case CLR_ABOVE:
        return x > constant ? 1 : x <= constant ? 0 : x;
    case CLR_AT_MOST:
        return x > constant ? constant : x;
    default:
        return x < constant ? constant : x;
    }
}

/* `y` is the function's value at `x`. */
CLR_BODY float clr_unary_slope(clr_unary_kind kind, float x, float y, float constant)
{
    switch (kind) {
    case CLR_RELU:
        return x > 0 ? 1.0F : 0.0F;
    case CLR_LEAKY_RELU:
        return x > 0 ? 1 : constant;
    case CLR_ELU:
        return x > 0 ? 1 : y + 1;
    case CLR_GELU:
        return clr_normal_below(x) + x * 0.398942280F * expf(-0.5F * x * x);
    case CLR_SILU:
        return y + clr_sigmoid_of(x) * (1 - y);
    case CLR_SIGMOID:
        return y * (1 - y);
    case CLR_TANH:
        return 1 - y * y;
    case CLR_EXP:
        return y;
    case CLR_LOG:
        return 1 / x;
    case CLR_SQRT:
        return 0.5F / y;
    case CLR_SQUARE:
        return 2 * x;
    case CLR_ABS:
        return (float)((x > 0) - (x < 0));
    case CLR_SCALE:
        return constant;
    case CLR_SHIFT:
        return 1;
    case CLR_ABOVE:
        return 0;
    case CLR_AT_MOST:
        return x > constant ? 0.0F : 1.0F;
    default:
        return x < constant ? 0.0F : 1.0F;
    }
}

typedef struct {
    clr_grid grid;
    clr_unary_kind kind;
    float constant;
    const float *x;
    float *out;
} clr_unary_args;

CLR_BODY void clr_unary_at(const clr_unary_args *a, int row, int col)
{
    ptrdiff_t i = clr_item_index(a->grid, row, col);
    a->out[i] = clr_unary_value(a->kind, a->x[i], a->constant);
}

typedef struct {
    clr_grid grid;
    clr_unary_kind kind;
    float constant;
    const float *x, *y, *y_gradient;
    clr_bool accumulate;
    float *out;
} clr_unary_backward_args;

CLR_BODY void clr_unary_backward_at(const clr_unary_backward_args *a, int row, int col)
{
    ptrdiff_t i = clr_item_index(a->grid, row, col);
    clr_put(&a->out[i], a->y_gradient[i] * clr_unary_slope(a->kind, a->x[i], a->y[i], a->constant),
            a->accumulate);
}

typedef enum {
    CLR_ADD,
    CLR_SUB,
    CLR_MUL,
    CLR_DIV,
    CLR_SIGMOID_LOSS, /* binary cross-entropy of the logit x against the target y */
    CLR_BINARY_KINDS,
} clr_binary_kind;

CLR_BODY float clr_binary_value(clr_binary_kind kind, float x, float y)
{
    switch (kind) {
    case CLR_ADD:
        return x + y;
    case CLR_SUB:
        return x - y;
    case CLR_MUL:
        return x * y;
    case CLR_DIV:
        return x / y;
    default:
        return clr_relu_of(x) - x * y + log1pf(expf(-fabsf(x)));
    }
}

CLR_BODY float clr_binary_slope(clr_binary_kind kind, bool by_y, float x, float y)
{
    switch (kind) {
    case CLR_ADD:
        return 1;
    case CLR_SUB:
        return by_y ? -1.0F : 1.0F;
    case CLR_MUL:
        return by_y ? x : y;
    case CLR_DIV:
        return by_y ? -x / y / y : 1 / y;
    default:
        return by_y ? -x : clr_sigmoid_of(x) - y;
    }
}

typedef struct {
    clr_grid grid;
    clr_binary_kind kind;
    clr_strided x, y;
    float *out;
} clr_binary_args;

CLR_BODY void clr_binary_at(const clr_binary_args *a, int row, int col)
{
    a->out[clr_item_index(a->grid, row, col)] =
        clr_binary_value(a->kind, clr_strided_at(a->x, row, col), clr_strided_at(a->y, row, col));
}

/* The gradient at the broadcast shape. */
typedef struct {
    clr_grid grid;
    clr_binary_kind kind;
    clr_bool by_y;
    clr_strided x, y;
    const float *result_gradient;
    float *out;
} clr_binary_backward_args;

CLR_BODY void clr_binary_backward_at(const clr_binary_backward_args *a, int row, int col)
{
    ptrdiff_t i = clr_item_index(a->grid, row, col);
    a->out[i] = a->result_gradient[i] * clr_binary_slope(a->kind, a->by_y, clr_strided_at(a->x, row, col),
                                                         clr_strided_at(a->y, row, col));
}

/* Takes a gradient back through the ReLU whose output is `y`, in place. */
typedef struct {
    clr_grid grid;
    const float *y;
    float *gradient;
} clr_relu_backward_args;

CLR_BODY void clr_relu_backward_at(const clr_relu_backward_args *a, int row, int col)
{
    ptrdiff_t i = clr_item_index(a->grid, row, col);
    float gradient = a->gradient[i];
    a->gradient[i] = a->y[i] > 0 ? gradient : 0;
}

/* out += *factor * x */
typedef struct {
    clr_grid grid;
    const float *factor, *x;
    float *out;
} clr_add_scaled_args;

CLR_BODY void clr_add_scaled_at(const clr_add_scaled_args *a, int row, int col)
{
    ptrdiff_t i = clr_item_index(a->grid, row, col);
    a->out[i] += *a->factor * a->x[i];
}

/* words.v[i], in a way that lets the words stay in a GPU's registers. */
CLR_BODY uint32_t clr_word_in(philox4x32_ctr_t words, int i)
{
    return i & 2 ? (i & 1 ? words.v[3] : words.v[2]) : (i & 1 ? words.v[1] : words.v[0]);
}

/* An item is four elements, one Philox block. The same stream gives the same mask, so this op is its own
 * backward pass. */
typedef struct {
    clr_grid grid;
    ptrdiff_t total;
    float rate;
    uint64_t key;
    const uint64_t *index;
    const float *x;
    clr_bool accumulate;
    float *out;
} clr_dropout_args;

CLR_BODY void clr_dropout_at(const clr_dropout_args *a, int row, int col)
{
    (void)col;
    philox4x32_ctr_t words = clr_philox(a->key, *a->index, (uint64_t)row);
    for (int j = 0; j < 4; j++) {
        ptrdiff_t i = (ptrdiff_t)row * 4 + j;
        bool kept = (float)(words.v[j] >> 8) / 16777216.0F >= a->rate;
        if (i < a->total)
            clr_put(&a->out[i], a->x[i] * (kept ? 1 / (1 - a->rate) : 0), a->accumulate);
    }
}

/* Standard normal values, by Box and Muller. An item is four of them, one Philox block. */
typedef struct {
    clr_grid grid;
    ptrdiff_t total;
    uint64_t key;
    const uint64_t *index;
    float *out;
} clr_normal_args;

CLR_BODY void clr_normal_at(const clr_normal_args *a, int row, int col)
{
    (void)col;
    philox4x32_ctr_t words = clr_philox(a->key, *a->index, (uint64_t)row);
    for (int j = 0; j < clr_chunk_length(a->grid, row, a->total); j++) {
        float radius = sqrtf(-2 * logf((float)((clr_word_in(words, j & 2) >> 8) + 1) / 16777216.0F));
        float angle = (float)(clr_word_in(words, j | 1) >> 8) * (6.28318531F / 16777216.0F);
        a->out[(ptrdiff_t)row * 4 + j] = radius * (j % 2 ? CLR_SIN(angle) : CLR_COS(angle));
    }
}

#endif
