/* Ops that sum little or nothing, in launches that suit their way through memory. They give the very bits of
 * the ops' own bodies. */
#ifndef CLR_CUDA_KERNELS_STREAMING_H
#define CLR_CUDA_KERNELS_STREAMING_H

#include "devices/cuda/kernels/teams.h"

/* A block takes four items for each thread. With one load each, too few bytes would be on their way. */
#define CLR_ITEM(k) ((blockIdx.x * CLR_FOUR + (unsigned)(k)) * blockDim.x + threadIdx.x)
#define CLR_EACH_ITEM(k, grid) CLR_EACH_OF_FOUR(k, CLR_ITEM(k) < (unsigned)((grid).rows * (grid).cols))

CLR_BODY void clr_unary_by_block(const clr_unary_args *a)
{
    float x[CLR_FOUR] = {0};
    CLR_EACH_ITEM(k, a->grid)
        x[k] = a->x[CLR_ITEM(k)];
    CLR_EACH_ITEM(k, a->grid)
        a->out[CLR_ITEM(k)] = clr_unary_value(a->kind, x[k], a->constant);
}

CLR_BODY void clr_copy_by_block(const clr_copy_args *a)
{
    unsigned cols = (unsigned)a->grid.cols;
    float x[CLR_FOUR] = {0};
    CLR_EACH_ITEM(k, a->grid)
        x[k] = clr_strided_at(a->x, (int)(CLR_ITEM(k) / cols), (int)(CLR_ITEM(k) % cols));
    CLR_EACH_ITEM(k, a->grid)
        clr_put(&a->out[CLR_ITEM(k) / cols * a->out_step + CLR_ITEM(k) % cols], a->scale * x[k],
                a->accumulate);
}

/* A square block reads its tile down the columns, and writes it along the rows. In shared memory each row is
 * turned by its number, so that a column does not lie in one bank. */
CLR_BODY void clr_transpose_by_block(const clr_transpose_args *a)
{
    clr_column tile = clr_column_in(a->grid);
    int top = tile.row * CLR_WARP, left = tile.col - CLR_LANE, turned = (CLR_LANE + CLR_DOWN) % CLR_WARP;
    if (top + CLR_LANE < a->grid.rows && left + CLR_DOWN < a->grid.cols)
        clr_shared[CLR_LANE * CLR_WARP + turned].single =
            clr_strided_at(a->x, top + CLR_LANE, left + CLR_DOWN);
    __syncthreads();
    if (top + CLR_DOWN < a->grid.rows && tile.col < a->grid.cols)
        clr_put(&a->out[(top + CLR_DOWN) * a->out_step + tile.col],
                a->scale * clr_shared[CLR_DOWN * CLR_WARP + turned].single, a->accumulate);
}

/* Each lane of a column has output rows of its own, and adds their terms in order. */
CLR_BODY void clr_scatter_rows_by_block(const clr_scatter_rows_args *a)
{
    int col = clr_column_in(a->grid).col;
    for (int i = 0; col < a->grid.cols && i < a->grid.depth; i++)
        if ((a->to[i] & (CLR_HEIGHT_OF_BLOCK - 1)) == CLR_DOWN)
            a->out[clr_item_index(a->grid, a->to[i], col)] += a->x[clr_item_index(a->grid, i, col)];
}

/* A thread takes several channels of one pixel, and so does the divisions that find its window once. */
#define CLR_BY_PIXELS(name)                                            \
    CLR_BODY void clr_##name##_by_block(const clr_##name##_args *a)    \
    {                                                                  \
        int row = (int)blockIdx.x * CLR_HEIGHT_OF_BLOCK + CLR_DOWN;    \
        if (row >= a->grid.rows)                                       \
            return;                                                    \
        for (int col = CLR_LANE; col < a->grid.cols; col += CLR_LANES) \
            clr_##name##_at(a, row, col);                              \
    }
CLR_BY_PIXELS(pool)
CLR_BY_PIXELS(pool_backward)

#endif
