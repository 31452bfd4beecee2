/* Sums of outer products for an x with few zeros. A block of rows is summed in registers, so each vector of y
 * that is loaded serves them all. */
#include "devices/cpu/vector/outer.h"

CLR_BODY void sum_block(int vectors, const outer_sum *sum, const float *x, const vec *terms,
                        vec sums[BLOCK_ROWS][BLOCK_VECTORS])
{
    UNROLLED
    for (int r = 0; r < BLOCK_ROWS; r++)
        EACH_VECTOR(v)
            sums[r][v] = vec_splat(0);
    for (int i = 0; i < sum->grid.depth; i++, x += sum->x_step, terms += BLOCK_VECTORS) {
        UNROLLED
        for (int r = 0; r < BLOCK_ROWS; r++) {
            vec factor = vec_splat(x[r]);
            EACH_VECTOR(v)
                sums[r][v] = vec_fma(factor, terms[v], sums[r][v]);
        }
    }
}

/* The last block ends where x does, and may have rows that are not wanted. */
CLR_BODY void sum_blocks(int vectors, const outer_sum sum, const outer_rows rows, strip s, const vec *packed)
{
    const ptrdiff_t cols = sum.grid.cols;
    const int end = rows.list[0] + rows.count;
    float *out = rows.out + s.left;
    for (int first = rows.list[0]; first < end; first += BLOCK_ROWS) {
        const int top = CLR_MIN(first, sum.grid.rows - BLOCK_ROWS);
        for (int r = 0; rows.fetches && r < BLOCK_ROWS; r++)
            fetch_strip(out + (top + r) * cols, vectors);
        vec sums[BLOCK_ROWS][BLOCK_VECTORS];
        sum_block(vectors, &sum, sum.x + top, packed, sums);
        UNROLLED
        for (int r = 0; r < BLOCK_ROWS; r++)
            if (top + r >= first && top + r < end)
                use_row(vectors, &sum, out + (top + r - rows.top) * cols, s.width, sums[r]);
    }
}

void FOR_ISA(clr_outer_by_blocks)(const outer_sum *sum, const outer_rows *rows)
{
    const vec *packed = sum->packed;
    for (int number = 0; number < count_strips(sum->grid.cols, BLOCK_VECTORS); number++) {
        strip s = strip_of(sum->grid.cols, BLOCK_VECTORS, number);
        FOR_WIDTH_UP_TO(BLOCK_VECTORS, s.width, sum_blocks, *sum, *rows, s, packed)
        packed += (ptrdiff_t)(sum->grid.depth + 1) * BLOCK_VECTORS;
    }
}
