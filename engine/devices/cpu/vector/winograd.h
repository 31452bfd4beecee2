/* Winograd's F(2 x 2, 3 x 3), as in Lavin and Gray 2016, Fast Algorithms for Convolutional Neural Networks. A
 * patch of 4 x 4 sources and a filter of 3 x 3 each become 16 points. At each point, channels meet filters in
 * a matrix product, and the 16 results give 2 x 2 targets: 16 multiplications for the 36 of a direct sum. */
#ifndef CLR_CPU_VECTOR_WINOGRAD_H
#define CLR_CPU_VECTOR_WINOGRAD_H

#include "devices/cpu/vector/panels.h"

enum { POINTS = 16 };

/* Images of `height` x `width` pixels, each with `down` x `across` patches that are two pixels apart. The
 * first patch starts `margin` pixels above and to the left of the image. */
typedef struct {
    int height, width, channels;
    int down, across, margin;
} patch_grid;

typedef struct {
    int example, row, col;
} patch_place;

/* For each point, a matrix with a row for each patch. Steps count vectors. */
typedef struct {
    vec *data;
    ptrdiff_t point_step, row_step;
} point_matrices;

/* The grid of the sources, or else of the targets. As in regions.h, those swap `backward`. */
static inline patch_grid patches_on(const clr_window *w, bool backward, bool sources)
{
    const clr_window_axis y = w->axes[1], x = w->axes[2];
    patch_grid grid = sources == backward ? (patch_grid){y.out, x.out, .channels = w->filters}
                                          : (patch_grid){y.in, x.in, .channels = w->channels};
    grid.down = CLR_CEIL_DIV(backward ? y.in : y.out, 2);
    grid.across = CLR_CEIL_DIV(backward ? x.in : x.out, 2);
    grid.margin = !sources ? 0 : backward ? 2 - x.padding : x.padding;
    return grid;
}

CLR_BODY patch_place patch_at(const patch_grid *grid, int index)
{
    return (patch_place){index / grid->across / grid->down, index / grid->across % grid->down,
                         index % grid->across};
}

CLR_BODY void to_next_patch(const patch_grid *grid, patch_place *place)
{
    if (++place->col < grid->across)
        return;
    place->col = 0;
    if (++place->row < grid->down)
        return;
    place->row = 0;
    place->example++;
}

/* The index of the first value of a patch's corner, which may be outside the image. */
CLR_BODY ptrdiff_t corner_of(const patch_grid *grid, patch_place place)
{
    ptrdiff_t line = (ptrdiff_t)place.example * grid->height + 2 * place.row - grid->margin;
    return (line * grid->width + 2 * place.col - grid->margin) * grid->channels;
}

CLR_BODY bool is_inside(const patch_grid *grid, patch_place place, ptrdiff_t down, ptrdiff_t across)
{
    return (size_t)(2 * place.row - grid->margin + down) < (size_t)grid->height &&
           (size_t)(2 * place.col - grid->margin + across) < (size_t)grid->width;
}

/* An odd number of lines between points spreads them over the cache's sets. */
static inline ptrdiff_t point_step_for(int rows, int vectors)
{
    const ptrdiff_t in_line = CACHE_LINE / sizeof(vec);
    return (CLR_CEIL_DIV((ptrdiff_t)rows * vectors, in_line) | 1) * in_line;
}

/* Takes room for `copies` of them, one after another. */
static inline point_matrices take_matrices(clr_cpu *cpu, int copies, int rows, int vectors)
{
    ptrdiff_t step = point_step_for(rows, vectors);
    return (point_matrices){clr_arena_take(&cpu->workspace, (size_t)(step * copies * POINTS) * sizeof(vec)),
                            step, vectors};
}

static inline point_matrices copy_number(point_matrices m, int copy)
{
    m.data += m.point_step * copy * POINTS;
    return m;
}

/* Whether the layer is 3 x 3 with a stride of 1, and large enough to gain. The batch plays no part. */
bool FOR_ISA(clr_suits_winograd)(const clr_window *w);
/* Transforms the patches first .. first + count - 1, for `channels` channels from `x` on. */
void FOR_ISA(clr_patches_to_points)(const patch_grid *grid, const float *x, int channels, int first,
                                    int count, point_matrices to);

/* At each point, out = x y, or out += x y. The rows of y and of out are `vectors` vectors, with no gaps
 * whatever their `row_step`. */
typedef struct {
    int rows, vectors, depth;
    point_matrices x, y, out;
    bool transposes_x, accumulate;
} point_products;

void FOR_ISA(clr_multiply_points)(const point_products *products);

#endif
