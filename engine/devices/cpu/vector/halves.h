/* A product that splits off a background is the sum of two, one for each half of y's rows, with any number of
 * threads and examples. After a small batch, two threads can then each use and update one half of a weight,
 * which stays in their own caches. */
#ifndef CLR_CPU_VECTOR_HALVES_H
#define CLR_CPU_VECTOR_HALVES_H

#include "devices/cpu/underflow.h"
#include "devices/cpu/vector/vector.h"

/* One, if there are too few rows to halve. */
CLR_BODY int count_halves(int rows)
{
    return rows < 256 ? 1 : 2;
}

/* Where a half starts, or where the one before it ends. The first is a little larger, as the thread that
 * hands out the work begins sooner. */
CLR_BODY int half_start(int rows, int half)
{
    return half == 0 ? 0 : half == count_halves(rows) ? rows : (int)(0.52 * rows) / 16 * 16;
}

static inline bool is_just_updated(const clr_cpu *cpu, const clr_product_args *a)
{
    const clr_updated_matrix *last = &cpu->updated;
    return last->matrix == a->y.data && last->rows == a->grid.depth && last->cols == a->grid.cols &&
           a->y.row_step == a->grid.cols;
}

static inline bool knows_totals(const clr_cpu *cpu, const clr_product_args *a)
{
    return is_just_updated(cpu, a) && cpu->updated.has_sums;
}

/* Whether each half gets a thread. That repays only while no other op draws the weight into one cache. */
static inline bool shares_halves(const clr_cpu *cpu, const clr_product_args *a)
{
    if (cpu->threads == 1 || a->grid.rows > CLR_MOST_FACTOR_ROWS)
        return false;
    const double least_cycles = 16e3, terms = a->grid.rows * (1 - (double)a->x_sparsity.share),
                 moved = a->x_sparsity.background != 0 || terms > 1 ? 1 : terms,
                 cycles = (double)a->grid.depth * a->grid.cols * (0.3 * moved + terms / LANES);
    return (cpu->eager || (cycles >= least_cycles && is_just_updated(cpu, a))) &&
           clr_cpu_team(cpu, cycles / 4) <= 2;
}

typedef struct {
    int count;
    bool is_shared; /* the second is then written apart, and otherwise added to the first */
    bool relu;
    clr_product_args parts[2];
    const float *totals[2]; /* of each part's rows of y, or NULL if they are not known */
} halves;

/* Any other product is one part. */
static inline void cut_in_halves(clr_cpu *cpu, const clr_product_args *a, halves *h)
{
    const clr_grid grid = a->grid;
    h->count = splits_background(a) && a->x.col_step == 1 ? count_halves(grid.depth) : 1;
    h->is_shared = h->count == 2 && shares_halves(cpu, a);
    h->relu = a->relu;
    for (int i = 0; i < h->count; i++) {
        h->parts[i] = *a;
        h->totals[i] = a->x.col_step == 1 && knows_totals(cpu, a) ? cpu->updated.sums[i] : NULL;
    }
    if (h->count == 1)
        return;
    clr_product_args *first = &h->parts[0], *second = &h->parts[1];
    first->grid.depth = half_start(grid.depth, 1);
    first->relu = false;
    second->grid.depth -= first->grid.depth;
    second->x.data += first->grid.depth;
    second->y.data += first->grid.depth * a->y.row_step;
    second->bias = NULL;
    second->accumulate = !h->is_shared;
    if (h->is_shared) {
        cpu->halved_inputs = a->x.data;
        cpu->halved_weights = a->y.data;
        second->relu = false;
        second->out = clr_arena_take(&cpu->workspace, (size_t)(grid.rows * grid.cols) * sizeof(float));
    }
}

static inline void join_halves(const void *opaque, int first, int last, int thread)
{
    (void)thread;
    const halves *h = opaque;
    const bool relu = h->relu;
    float *restrict out = h->parts[0].out;
    const float *restrict apart = h->parts[1].out;
    for (int i = first; i < last; i++)
        out[i] = relu ? clr_relu_of(out[i] + apart[i]) : out[i] + apart[i];
}

/* A unit of `worker` is a half. */
static inline void share_halves(const clr_cpu *cpu, clr_cpu_worker *worker, const void *job, const halves *h)
{
    clr_cpu_share(cpu, worker, job, 2, INFINITY);
    clr_work_flushing(join_halves, h, 0, h->parts[0].grid.rows * h->parts[0].grid.cols, 0);
}

#endif
