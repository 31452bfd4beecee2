/* The optimizers' updates by a gradient's values, which lie in one row. They compute what the shared bodies
 * do, in the same order. */
#include "devices/cpu/vector/vector.h"

/* With the depth known to be 0, the loop is vectorised. */
void FOR_ISA(clr_sgd_values)(const void *job, int first, int last, int thread)
{
    (void)thread;
    clr_sgd_args args = *(const clr_sgd_args *)job;
    args.grid.depth = 0;
    for (int col = first; col < last; col++)
        clr_sgd_at(&args, 0, col);
}

CLR_BODY vec load_some(const float *from, int count)
{
    return count == LANES ? vec_load(from) : vec_load_part(from, count);
}

CLR_BODY void store_some(float *to, vec v, int count)
{
    if (count == LANES)
        vec_store(to, v);
    else
        vec_store_part(to, v, count);
}

/* Calls move(&args, at, count) for a vector of values at a time, each within one cache line of the weights. */
#define FOR_EACH_VECTOR(move, args, first, last)                                                     \
    do {                                                                                             \
        int at = (first), before = (int)(-(uintptr_t)((args).weights + at) / sizeof(float) % LANES); \
        for (int count = CLR_MIN(before, (last) - at); at < (last); count = (last) - at) {           \
            if (count > 0)                                                                           \
                move(&(args), at, count);                                                            \
            for (at += count; at + LANES <= (last); at += LANES)                                     \
                move(&(args), at, LANES);                                                            \
        }                                                                                            \
    } while (0)

CLR_BODY vec unless_vanished(vec mean)
{
    vec size = (vec)((vec_mask)mean & INT32_MAX);
    return (vec)((vec_mask)mean & ~(size < CLR_VANISHED));
}

CLR_BODY void move_with_momentum(const clr_momentum_args *a, ptrdiff_t at, int count)
{
    vec weights = load_some(a->weights + at, count),
        gradient = load_some(a->gradient.values + at, count) + a->weight_decay * weights,
        velocity = unless_vanished(a->momentum * load_some(a->velocity + at, count) + gradient);
    store_some(a->velocity + at, velocity, count);
    store_some(a->weights + at,
               weights - *a->rate * (a->gradient_share * gradient + a->velocity_share * velocity), count);
}

void FOR_ISA(clr_momentum_values)(const void *job, int first, int last, int thread)
{
    (void)thread;
    clr_momentum_args args = *(const clr_momentum_args *)job;
    const float rate = *args.rate;
    args.rate = &rate;
    FOR_EACH_VECTOR(move_with_momentum, args, first, last);
}

/* The divider, which also takes roots, would bound Adam under AVX-512. Newton's steps round as it does for
 * each finite x from 1e-30 up, and are within a unit of the last place for smaller ones that Adam keeps. */
CLR_BODY vec root_of(vec x)
{
#if LANES == 16 && defined(__AVX512F__)
    vec inverse = _mm512_maskz_rsqrt14_ps(_mm512_cmp_ps_mask(x, vec_splat(0), _CMP_NEQ_UQ), x);
    vec root = x * inverse, half = 0.5F * inverse, error = vec_fma(-root, half, vec_splat(0.5F));
    root = vec_fma(root, error, root);
    half = vec_fma(half, error, half);
    return vec_fma(vec_fma(-root, root, x), half, root);
#else
    UNROLLED
    for (int i = 0; i < LANES; i++)
        x[i] = sqrtf(x[i]);
    return x;
#endif
}

CLR_BODY void move_with_adam(const clr_adam_args *a, ptrdiff_t at, int count)
{
    const clr_adam_rates *rates = a->rates;
    vec weights = load_some(a->weights + at, count), mean = load_some(a->mean + at, count),
        square = load_some(a->square + at, count),
        gradient = load_some(a->gradient.values + at, count) + a->weight_decay * weights;
    mean = unless_vanished(mean + a->mean_rate * (gradient - mean));
    square = unless_vanished(square + a->square_rate * (gradient * gradient - square));
    store_some(a->mean + at, mean, count);
    store_some(a->square + at, square, count);
    store_some(a->weights + at,
               weights * rates->shrink -
                   rates->step_size * mean / (root_of(square) * rates->root_scale + a->epsilon),
               count);
}

void FOR_ISA(clr_adam_values)(const void *job, int first, int last, int thread)
{
    (void)thread;
    clr_adam_args args = *(const clr_adam_args *)job;
    const clr_adam_rates rates = *args.rates;
    args.rates = &rates;
    FOR_EACH_VECTOR(move_with_adam, args, first, last);
}
