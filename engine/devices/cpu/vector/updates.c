/* The optimizers' updates by a gradient's values, which lie in one row. */
#include "devices/cpu/vector/vector.h"

/* With the depth known to be 0, the loop is vectorised. */
#define DEFINE_WORKER(name)                                                             \
    void FOR_ISA(clr_##name##_values)(const void *job, int first, int last, int thread) \
    {                                                                                   \
        (void)thread;                                                                   \
        clr_##name##_args args = *(const clr_##name##_args *)job;                       \
        args.grid.depth = 0;                                                            \
        for (int col = first; col < last; col++)                                        \
            clr_##name##_at(&args, 0, col);                                             \
    }
DEFINE_WORKER(sgd)
DEFINE_WORKER(adam)

/* What clr_momentum_at does, for `count` lanes. */
CLR_BODY void move_with_momentum(const clr_momentum_args *a, float rate, ptrdiff_t at, int count)
{
    vec weights = vec_load_some(a->weights + at, count),
        gradient = vec_load_some(a->gradient.values + at, count) + a->weight_decay * weights,
        velocity = a->momentum * vec_load_some(a->velocity + at, count) + gradient;
    velocity = (vec)((vec_mask)velocity & ~((vec)((vec_mask)velocity & INT32_MAX) < CLR_VANISHED));
    vec_store_some(a->velocity + at, velocity, count);
    vec_store_some(a->weights + at,
                   weights - rate * (a->gradient_share * gradient + a->velocity_share * velocity), count);
}

/* The cache bounds this one, so no vector may straddle two of its lines. */
void FOR_ISA(clr_momentum_values)(const void *job, int first, int last, int thread)
{
    (void)thread;
    const clr_momentum_args a = *(const clr_momentum_args *)job;
    const float rate = *a.rate;
    int at = CLR_MIN(last, first + (int)(-(uintptr_t)(a.weights + first) / sizeof(float) % LANES));
    move_with_momentum(&a, rate, first, at - first);
    for (; at + LANES <= last; at += LANES)
        move_with_momentum(&a, rate, at, LANES);
    move_with_momentum(&a, rate, at, last - at);
}
