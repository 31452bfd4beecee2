/* What strategies do to every weight or unit in every step, each fused into one pass. */
#ifndef CLR_KERNELS_PLASTICITY_H
#define CLR_KERNELS_PLASTICITY_H

#include "kernels/elementwise.h"
#include "kernels/update.h"

/* A grid of lanes is {chunks, CLR_SPAN, depth}: an item takes every CLR_SPAN-th value of its chunk, and gives
 * one result. This calls `visit` for each of a span's values, with their position `i` and their lane `j`. */
#define CLR_ALONG_LANES(a, row, col, count, visit)                                           \
    do {                                                                                     \
        ptrdiff_t chunk = (ptrdiff_t)(a)->grid.depth * CLR_SPAN, at = (row)*chunk + (col);   \
        ptrdiff_t end = ((row) + 1) * chunk < (a)->total ? ((row) + 1) * chunk : (a)->total; \
        for (; at + (count) <= end; at += CLR_SPAN) {                                        \
            CLR_ACROSS(j, count) {                                                           \
                ptrdiff_t i = at + j;                                                        \
                visit;                                                                       \
            }                                                                                \
        }                                                                                    \
        for (ptrdiff_t i = at, j = 0; i < end && j < (count); i++, j++)                      \
            visit;                                                                           \
    } while (0)

/* means = decay means + share x y, on a grid of lanes. `y` may be NULL. */
typedef struct {
    clr_grid grid;
    ptrdiff_t total;
    float decay, share;
    const float *x, *y;
    float *means;
    float *largest; /* of each lane's new means; may be NULL */
} clr_running_mean_args;

CLR_BODY float clr_running_mean_one(const clr_running_mean_args *a, ptrdiff_t i, float value, float largest)
{
    float mean = clr_unless_vanished(a->decay * a->means[i] + a->share * value);
    a->means[i] = mean;
    return mean > largest ? mean : largest;
}

CLR_BODY void clr_running_mean_span(const clr_running_mean_args *a, int row, int col, int count)
{
    float largest[CLR_SPAN];
    CLR_ACROSS(j, count)
        largest[j] = -INFINITY;
    if (a->y)
        CLR_ALONG_LANES(a, row, col, count,
                        largest[j] = clr_running_mean_one(a, i, a->x[i] * a->y[i], largest[j]));
    else
        CLR_ALONG_LANES(a, row, col, count, largest[j] = clr_running_mean_one(a, i, a->x[i], largest[j]));
    for (int j = 0; a->largest && j < count; j++)
        a->largest[clr_item_index(a->grid, row, col + j)] = largest[j];
}
CLR_ITEM_OF_SPAN(running_mean)

/* gradient += factor importance (weights - anchor), on a grid of lanes. */
typedef struct {
    clr_grid grid;
    ptrdiff_t total;
    float factor;
    clr_bool is_even; /* `importance` is one value for all */
    const float *importance, *weights, *anchor;
    float *gradient;
    float *sums;      /* each lane's, of importance (weights - anchor)^2 */
    float *curvature; /* NULL; or an uneven importance is first cut to `ceiling`, and this gets factor times
                         that */
    float ceiling;
} clr_pull_args;

CLR_BODY float clr_pull_one(const clr_pull_args *a, ptrdiff_t i, float importance)
{
    float shift = a->weights[i] - a->anchor[i], pull = importance * shift;
    a->gradient[i] += a->factor * pull;
    return pull * shift;
}

CLR_BODY float clr_cut_importance(const clr_pull_args *a, ptrdiff_t i)
{
    float importance = a->importance[i] > a->ceiling ? a->ceiling : a->importance[i];
    a->curvature[i] = importance * a->factor;
    return importance;
}

CLR_BODY void clr_pull_span(const clr_pull_args *a, int row, int col, int count)
{
    float sums[CLR_SPAN], even = *a->importance;
    CLR_ACROSS(j, count)
        sums[j] = 0;
    if (a->is_even)
        CLR_ALONG_LANES(a, row, col, count, sums[j] += clr_pull_one(a, i, even));
    else if (a->curvature)
        CLR_ALONG_LANES(a, row, col, count, sums[j] += clr_pull_one(a, i, clr_cut_importance(a, i)));
    else
        CLR_ALONG_LANES(a, row, col, count, sums[j] += clr_pull_one(a, i, a->importance[i]));
    CLR_ACROSS(j, count)
        a->sums[clr_item_index(a->grid, row, col) + j] = sums[j];
}
CLR_ITEM_OF_SPAN(pull)

/* out[unit] = scale |activity[unit]| times the sum of the sizes of the weights that read the unit. The grid
 * is {1, units, weights for each}. `weights` is [taps, units in a group] by `width`, and each group of units
 * has `cols` columns of its own. */
typedef struct {
    clr_grid grid;
    int taps, group, cols, width;
    float scale;
    const float *activity, *weights;
    clr_bool accumulate;
    float *out;
} clr_outflow_args;

/* Those of the first tap. */
CLR_BODY const float *clr_weights_of_unit(const clr_outflow_args *a, int unit)
{
    return unit < a->group ? a->weights + (ptrdiff_t)unit * a->width
                           : a->weights + (ptrdiff_t)(unit % a->group) * a->width +
                                 (ptrdiff_t)(unit / a->group) * a->cols;
}

CLR_BODY void clr_outflow_at(const clr_outflow_args *a, int row, int col)
{
    (void)row;
    const float *weights = clr_weights_of_unit(a, col);
    float sum = 0;
    for (ptrdiff_t tap = 0; tap < a->taps; tap++)
        for (int i = 0; i < a->cols; i++)
            sum += fabsf(weights[tap * a->group * a->width + i]);
    clr_put(&a->out[col], a->scale * fabsf(a->activity[col]) * sum, a->accumulate);
}

/* x += spread noise - shrink (x - centre), and then, with `gates`, x /= 1 + exp(*gate_scale gates).
 *
 * An item is a stretch of one row of x, which is `cols` wide. Its lane j has one Philox block, whose word w
 * gives the values 32 w + j and 32 w + 16 + j, so a value's noise depends on its row and column alone. Noise
 * is uniform in (-1, 1), or standard normal by Box and Muller, from 16 bits a value. */
enum { CLR_NOISE_LANES = 16, CLR_NOISE_STRETCH = 8 * CLR_NOISE_LANES };

typedef struct {
    clr_grid grid;
    int cols, width; /* the second is the step between rows */
    uint64_t key;
    const uint64_t *index;
    clr_bool is_uniform;
    float spread, shrink, centre;
    const float *gates, *gate_scale;
    float *x;
} clr_perturb_args;

typedef struct {
    uint64_t block; /* of its first lane */
    ptrdiff_t first;
    int count;
} clr_noise_stretch;

CLR_BODY clr_noise_stretch clr_stretch_of(const clr_perturb_args *a, int item)
{
    int in_a_row = (a->cols + CLR_NOISE_STRETCH - 1) / CLR_NOISE_STRETCH;
    int row = item / in_a_row, col = item % in_a_row * CLR_NOISE_STRETCH;
    clr_noise_stretch stretch = {(uint64_t)row << 32 | (uint64_t)(col / 8), (ptrdiff_t)row * a->width + col,
                                 a->cols - col < CLR_NOISE_STRETCH ? a->cols - col : CLR_NOISE_STRETCH};
    return stretch;
}

/* The angle covers half a turn, and one more bit is the cosine's sign. */
CLR_BODY float clr_noise_of(uint32_t word, bool is_second, bool is_uniform)
{
    if (is_uniform)
        return ((float)(is_second ? word >> 16 : word & 0xFFFF) - 32767.5F) / 32768;
    float radius = sqrtf(-2 * logf(((float)(word & 0xFFFF) + 0.5F) / 65536));
    float angle = ((float)(word >> 16 & 0x7FFF) - 16383.5F) * (3.14159265F / 32768);
    return radius * (!is_second ? CLR_SIN(angle) : word >> 31 ? -CLR_COS(angle) : CLR_COS(angle));
}

CLR_BODY void clr_perturb_lane(const clr_perturb_args *a, clr_noise_stretch stretch, int lane)
{
    philox4x32_ctr_t words = clr_philox(a->key, *a->index, stretch.block + (uint64_t)lane);
    for (int half = 0, at = lane; at < stretch.count; half++, at += CLR_NOISE_LANES) {
        ptrdiff_t i = stretch.first + at;
        float noise = clr_noise_of(clr_word_in(words, half / 2), half % 2, a->is_uniform);
        float x = a->x[i] + (a->spread * noise - a->shrink * (a->x[i] - a->centre));
        a->x[i] = a->gates ? x * clr_sigmoid_of(-*a->gate_scale * a->gates[i]) : x;
    }
}

CLR_BODY void clr_perturb_at(const clr_perturb_args *a, int row, int col)
{
    (void)col;
    for (int lane = 0; lane < CLR_NOISE_LANES; lane++)
        clr_perturb_lane(a, clr_stretch_of(a, row), lane);
}

#endif
