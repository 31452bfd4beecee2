/* Vector forms of the ops that walk along rows. */
#include "devices/cpu/vector/vector.h"

typedef enum { SUM, DOT, SQUARED_DISTANCE } reduction;

/* Four independent sums hide the latency of a multiply-add. */
enum { CHAINS = 4 };

CLR_BODY vec add_terms(reduction kind, const float *x, const float *y, vec sum)
{
    if (kind == SUM)
        return sum + vec_load(x);
    if (kind == DOT)
        return vec_fma(vec_load(x), vec_load(y), sum);
    vec difference = vec_load(x) - vec_load(y);
    return vec_fma(difference, difference, sum);
}

CLR_BODY float reduce(reduction kind, const float *x, const float *y, int count)
{
    vec sums[CHAINS] = {{0}};
    int i = 0;
    for (; i + CHAINS * LANES <= count; i += CHAINS * LANES) {
        UNROLLED
        for (int chain = 0, at = i; chain < CHAINS; chain++, at += LANES)
            sums[chain] = add_terms(kind, x + at, y + at, sums[chain]);
    }
    for (; i + LANES <= count; i += LANES)
        sums[0] = add_terms(kind, x + i, y + i, sums[0]);
    float total = vec_total((sums[0] + sums[1]) + (sums[2] + sums[3]));
    for (; i < count; i++)
        total += kind == SUM ? x[i] : kind == DOT ? x[i] * y[i] : (x[i] - y[i]) * (x[i] - y[i]);
    return total;
}

void FOR_ISA(clr_dot_rows)(const void *job, int first, int last, int thread)
{
    (void)thread;
    const clr_dot_args *a = job;
    for (int row = first; row < last; row++) {
        ptrdiff_t at = (ptrdiff_t)row * a->grid.depth;
        int count = clr_chunk_length(a->grid, row, a->total);
        a->out[row] =
            a->y ? reduce(DOT, a->x + at, a->y + at, count) : reduce(SUM, a->x + at, a->x + at, count);
    }
}

void FOR_ISA(clr_closeness_rows)(const void *job, int first, int last, int thread)
{
    (void)thread;
    const clr_closeness_args *a = job;
    for (int row = first; row < last; row++) {
        const float *x = a->x + (ptrdiff_t)row * a->grid.depth;
        bool taken = a->taken && a->taken[row] != 0;
        a->out[row] = taken ? -INFINITY : -reduce(SQUARED_DISTANCE, x, a->target, a->grid.depth);
    }
}

/* Each column adds its rows in order, as clr_sum_at does. */
void FOR_ISA(clr_sum_columns)(const void *job, int first, int last, int thread)
{
    (void)thread;
    enum { BLOCK = 256 };
    const clr_sum_args *a = job;
    for (int left = first; left < last; left += BLOCK) {
        int width = CLR_MIN(BLOCK, last - left);
        float sums[BLOCK] = {0};
        for (int row = 0; row < a->grid.depth; row++) {
            const float *x = a->x.data + row * a->x.row_step + left;
            for (int i = 0; i < width; i++)
                sums[i] += x[i];
        }
        for (int i = 0; i < width; i++)
            clr_put(&a->out[left + i], a->scale * sums[i], a->accumulate);
    }
}
