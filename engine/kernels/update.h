/* Optimizer updates, by PyTorch's rules. Values that change at each step are behind a pointer. */
#ifndef CLR_KERNELS_UPDATE_H
#define CLR_KERNELS_UPDATE_H

#include "kernels/body.h"

typedef struct {
    clr_grid grid;
    const float *rate, *gradient;
    float weight_decay;
    float *weights;
} clr_sgd_args;

CLR_BODY void clr_sgd_at(const clr_sgd_args *a, int row, int col)
{
    ptrdiff_t i = clr_item_index(a->grid, row, col);
    a->weights[i] -= *a->rate * (a->gradient[i] + a->weight_decay * a->weights[i]);
}

/* A running mean with no gradient decays until it is stuck among the denormals, which processors handle many
 * times more slowly. It is far too small to move a weight well before that. */
CLR_BODY float clr_unless_vanished(float mean)
{
    return fabsf(mean) < 1e-34F ? 0 : mean;
}

typedef struct {
    clr_grid grid;
    const float *rate, *gradient;
    float weight_decay, momentum;
    /* The step is these shares of the gradient and the velocity: (0, 1), or Nesterov's (1, momentum). */
    float gradient_share, velocity_share;
    float *weights, *velocity;
} clr_momentum_args;

CLR_BODY void clr_momentum_at(const clr_momentum_args *a, int row, int col)
{
    ptrdiff_t i = clr_item_index(a->grid, row, col);
    float gradient = a->gradient[i] + a->weight_decay * a->weights[i];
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
    const float *gradient;
    float mean_rate, square_rate; /* 1 - beta, rounded once */
    float epsilon, weight_decay;
    float *weights, *mean, *square;
} clr_adam_args;

CLR_BODY void clr_adam_at(const clr_adam_args *a, int row, int col)
{
    ptrdiff_t i = clr_item_index(a->grid, row, col);
    float gradient = a->gradient[i] + a->weight_decay * a->weights[i];
    float mean = clr_unless_vanished(a->mean[i] + a->mean_rate * (gradient - a->mean[i]));
    float square = clr_unless_vanished(a->square[i] + a->square_rate * (gradient * gradient - a->square[i]));
    a->mean[i] = mean;
    a->square[i] = square;
    a->weights[i] = a->weights[i] * a->rates->shrink -
                    a->rates->step_size * mean / (sqrtf(square) * a->rates->root_scale + a->epsilon);
}

#endif
