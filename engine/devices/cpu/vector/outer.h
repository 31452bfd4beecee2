/* What the kernels for sums of a few outer products share; see outer.c. */
#ifndef CLR_CPU_VECTOR_OUTER_H
#define CLR_CPU_VECTOR_OUTER_H

#include "devices/cpu/vector/strips.h"

/* Each strip repeats a row's branches on its marks, so those strips are as wide as the registers allow. */
enum { MARKED_VECTORS = LANES == 16 ? STRIP_VECTORS : 13 };
enum { BLOCK_ROWS = REGISTERS == 32 ? 6 : 4, BLOCK_VECTORS = REGISTERS == 32 ? 4 : 3 };

typedef enum { STORE, ADD, DESCEND, DESCEND_AND_DECAY } outer_use;

/* x^T y, and what is done with it. */
typedef struct {
    clr_grid grid;
    const float *x;
    ptrdiff_t x_step; /* between two terms */
    float background;
    const float *y; /* its first row */
    vec *packed;    /* for each strip, y's rows and then what all rows share */
    outer_use use;
    float rate, decay;
} outer_sum;

/* Some rows of it. */
typedef struct {
    const int32_t *list;
    int count;
    const uint32_t *marks; /* for each row from `marked` on, a word with a bit for each term */
    int marked;
    float *out;
    int top;       /* the row that goes to `out` */
    bool fetches;  /* `out` has all rows */
    float *totals; /* to which the rows of `out` are added afterwards; or NULL */
} outer_rows;

CLR_BODY vec descended(vec weights, vec gradient, float rate, float decay, bool decays)
{
    KEEP_IN_REGISTER(weights);
    return weights - rate * (decays ? gradient + decay * weights : gradient);
}

/* Uses the sums for one row of a strip, and leaves in them what it stored. */
CLR_BODY void use_row(int vectors, const outer_sum *sum, float *row, int width, vec *sums)
{
    if (sum->use == DESCEND) {
        EACH_VECTOR(v)
            sums[v] = descended(load_in_strip(row, v, vectors, width), sums[v], sum->rate, 0, false);
    } else if (sum->use == DESCEND_AND_DECAY) {
        EACH_VECTOR(v)
            sums[v] = descended(load_in_strip(row, v, vectors, width), sums[v], sum->rate, sum->decay, true);
    } else if (sum->use == ADD) {
        EACH_VECTOR(v)
            sums[v] += load_in_strip(row, v, vectors, width);
    }
    EACH_VECTOR(v)
        store_in_strip(row, v, vectors, width, sums[v]);
}

typedef void outer_kernel(const outer_sum *sum, const outer_rows *rows);

/* By the marked terms, from strips of MARKED_VECTORS. */
outer_kernel FOR_ISA(clr_outer_by_marks);
/* Of one term, for any use but ADD. It needs neither marks nor packing. */
outer_kernel FOR_ISA(clr_outer_of_one);
/* By all terms, from strips of BLOCK_VECTORS. The rows are neighbours, and the sum has at least BLOCK_ROWS.
 * There is no background, and there are no totals. */
outer_kernel FOR_ISA(clr_outer_by_blocks);

#endif
