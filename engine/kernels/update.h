/* Optimizer updates, by PyTorch's rules. Values that change at each step are behind a pointer. */
#ifndef CLR_KERNELS_UPDATE_H
#define CLR_KERNELS_UPDATE_H

#include "kernels/reduction.h"

/* A dense layer's gradient after a small batch is quicker to compute where it is used than to write and read.
 * It is x^T y, for the layer's inputs x, [depth, rows], and its outputs' gradient y, [depth, cols]. */
typedef struct {
    const float *x, *y;
    clr_sparsity x_sparsity;
} clr_factors;

enum { CLR_MOST_FACTOR_ROWS = 32 };

/* Its values if the grid's depth is 0, and otherwise its factors. Both give the same bits. */
typedef struct {
    const float *values;
    clr_factors factors;
} clr_update_gradient;

CLR_BODY float clr_update_gradient_at(const clr_update_gradient *g, clr_grid grid, int row, int col)
{
    if (grid.depth == 0)
        return g->values[clr_item_index(grid, row, col)];
    float sum = 0;
    for (ptrdiff_t i = 0; i < grid.depth; i++)
        sum += g->factors.x[i * grid.rows + row] * g->factors.y[i * grid.cols + col];
    return sum;
}

typedef struct {
    clr_grid grid;
    const float *rate;
    clr_update_gradient gradient;
    float weight_decay;
    float *weights;
} clr_sgd_args;

CLR_BODY void clr_sgd_at(const clr_sgd_args *a, int row, int col)
{
    ptrdiff_t i = clr_item_index(a->grid, row, col);
    a->weights[i] -= *a->rate * (clr_update_gradient_at(&a->gradient, a->grid, row, col) +
                                 a->weight_decay * a->weights[i]);
}

/* A running mean with no gradient decays until it is stuck among the denormals, which processors handle many
 * times more slowly. It is far too small to move a weight well before that. */
#define CLR_VANISHED 1e-34F
CLR_BODY float clr_unless_vanished(float mean)
{
    return fabsf(mean) < CLR_VANISHED ? 0 : mean;
}

typedef struct {
    clr_grid grid;
    const float *rate;
    clr_update_gradient gradient;
    float weight_decay, momentum;
    /* The step is these shares of the gradient and the velocity: (0, 1), or Nesterov's (1, momentum). */
    float gradient_share, velocity_share;
    float *weights, *velocity;
} clr_momentum_args;

CLR_BODY void clr_momentum_at(const clr_momentum_args *a, int row, int col)
{
    ptrdiff_t i = clr_item_index(a->grid, row, col);
    float gradient =
        clr_update_gradient_at(&a->gradient, a->grid, row, col) + a->weight_decay * a->weights[i];
    float velocity = clr_unless_vanished(a->momentum * a->velocity[i] + gradient);
    a->velocity[i] = velocity;
    a->weights[i] -= *a->rate * (a->gradient_share * gradient + a->velocity_share * velocity);
}

typedef struct {
    float step_size;  /* rate / (1 - beta1^t) */
    float root_scale; /* 1 / sqrt(1 - beta2^t) */
    float shrink;     /* AdamW's 1 - rate * weight_decay, or 1 */
} clr_adam_rates;

typedef struct {
    clr_grid grid;
    const clr_adam_rates *rates;
    clr_update_gradient gradient;
    float mean_rate, square_rate; /* 1 - beta, rounded once */
    float epsilon, weight_decay;
    float *weights, *mean, *square;
} clr_adam_args;

CLR_BODY void clr_adam_at(const clr_adam_args *a, int row, int col)
{
    ptrdiff_t i = clr_item_index(a->grid, row, col);
    float gradient =
        clr_update_gradient_at(&a->gradient, a->grid, row, col) + a->weight_decay * a->weights[i];
    float mean = clr_unless_vanished(a->mean[i] + a->mean_rate * (gradient - a->mean[i]));
    float square = clr_unless_vanished(a->square[i] + a->square_rate * (gradient * gradient - a->square[i]));
    a->mean[i] = mean;
    a->square[i] = square;
    a->weights[i] = a->weights[i] * a->rates->shrink -
                    a->rates->step_size * mean / (sqrtf(square) * a->rates->root_scale + a->epsilon);
}

#endif
