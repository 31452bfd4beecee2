/* What Winograd's convolution and its weight's gradient share. */
#include "devices/cpu/vector/winograd.h"

/* With fewer, the transforms cost what the products save. */
enum { FEWEST_CHANNELS = 16 };

/* How many pairs of an output and a tap miss the padding. */
static double direct_terms(const clr_window_axis *axis)
{
    return 3.0 * axis->out - 2 * axis->padding;
}

bool FOR_ISA(clr_suits_winograd)(const clr_window *w)
{
    const clr_window_axis *z = w->axes, *y = z + 1, *x = z + 2;
    for (const clr_window_axis *axis = y; axis <= x; axis++)
        if (axis->kernel != 3 || axis->stride != 1 || axis->dilation != 1 || axis->padding > 1)
            return false;
    double terms = POINTS * ceil(y->out / 2.0) * ceil(x->out / 2.0);
    return z->in == 1 && z->out == 1 && z->padding == 0 && y->padding == x->padding && w->groups == 1 &&
           CLR_MIN(w->channels, w->filters) >= FEWEST_CHANNELS &&
           terms < 0.75 * direct_terms(y) * direct_terms(x);
}

CLR_BODY void four_to_points(vec *v, ptrdiff_t step)
{
    vec a = v[0], b = v[step], c = v[2 * step], d = v[3 * step];
    v[0] = a - c;
    v[step] = b + c;
    v[2 * step] = c - b;
    v[3 * step] = b - d;
}

CLR_BODY void transform_patch(const patch_grid *grid, patch_place place, bool whole, const float *x,
                              ptrdiff_t at, ptrdiff_t lanes, vec *to, ptrdiff_t point_step)
{
    vec v[POINTS];
    EACH(i, 4) {
        EACH(j, 4)
            v[4 * i + j] = whole || is_inside(grid, place, i, j)
                               ? vec_load_some(x + (at + (i * grid->width + j) * grid->channels), lanes)
                               : (vec){0};
        four_to_points(v + 4 * i, 1);
    }
    EACH(j, 4)
        four_to_points(v + j, 4);
    EACH(point, POINTS)
        to[point * point_step] = v[point];
}

CLR_BODY void transform_channels(const patch_grid *grid, patch_place place, bool whole, const float *x,
                                 int channels, vec *to, ptrdiff_t point_step)
{
    ptrdiff_t at = corner_of(grid, place), left = channels;
    for (; left >= LANES; left -= LANES, at += LANES)
        transform_patch(grid, place, whole, x, at, LANES, to++, point_step);
    if (left > 0)
        transform_patch(grid, place, whole, x, at, left, to, point_step);
}

void FOR_ISA(clr_patches_to_points)(const patch_grid *grid, const float *x, int channels, int first,
                                    int count, point_matrices to)
{
    const patch_grid local = *grid; /* which no store can change */
    patch_place place = patch_at(&local, first);
    for (int i = 0; i < count; i++, to.data += to.row_step, to_next_patch(&local, &place)) {
        if (is_inside(&local, place, 0, 0) && is_inside(&local, place, 3, 3))
            transform_channels(&local, place, true, x, channels, to.data, to.point_step);
        else
            transform_channels(&local, place, false, x, channels, to.data, to.point_step);
    }
}

/* Meanwhile, it brings a vector from `ahead` on into the cache for each row of y. */
CLR_BODY void multiply_tile(int rows, int vectors, const point_products *p, clr_strided x, const vec *y,
                            vec *out, const vec *ahead)
{
    vec sums[MOST_ROWS][MOST_VECTORS];
    EACH(r, rows) {
        EACH(v, vectors)
            sums[r][v] = p->accumulate ? out[r * vectors + v] : (vec){0};
    }
    const vec *end = y + (ptrdiff_t)p->depth * vectors;
    do {
        __builtin_prefetch(ahead++, 0, 2);
        EACH(r, rows) {
            EACH(v, vectors)
                sums[r][v] = vec_fma(vec_splat(x.data[r * x.row_step]), y[v], sums[r][v]);
        }
        x.data += x.col_step;
    } while ((y += vectors) != end);
    EACH(r, rows) {
        EACH(v, vectors)
            out[r * vectors + v] = sums[r][v];
    }
}

/* The first tiles fetch the next point's y, which may be far away. */
CLR_BODY void multiply_rows(int most, int vectors, const point_products *p, ptrdiff_t row_step,
                            ptrdiff_t col_step)
{
    for (int point = 0; point < POINTS; point++) {
        clr_strided x = {(const float *)(p->x.data + point * p->x.point_step), row_step, col_step};
        const vec *y = p->y.data + point * p->y.point_step,
                  *next = point + 1 < POINTS ? y + p->y.point_step : y;
        vec *out = p->out.data + point * p->out.point_step;
        for (int left = p->rows, tile = 0, rows; left > 0; left -= rows, tile++) {
            const vec *ahead = next + (ptrdiff_t)CLR_MIN(tile, vectors - 1) * p->depth;
            if (left >= most)
                multiply_tile(rows = most, vectors, p, x, y, out, ahead);
            else if (most > 4 && left >= 4)
                multiply_tile(rows = 4, vectors, p, x, y, out, ahead);
            else if (left >= 2)
                multiply_tile(rows = 2, vectors, p, x, y, out, ahead);
            else
                multiply_tile(rows = 1, vectors, p, x, y, out, ahead);
            x.data += rows * row_step;
            out += (ptrdiff_t)rows * vectors;
        }
    }
}

#define DEFINE_TILE(vectors, rows)                                    \
    static void multiply_##vectors(const point_products *p)           \
    {                                                                 \
        if (p->transposes_x)                                          \
            multiply_rows(rows, vectors, p, 1, p->x.row_step *LANES); \
        else                                                          \
            multiply_rows(rows, vectors, p, p->x.row_step *LANES, 1); \
    }
#define LIST_TILE(vectors, rows) multiply_##vectors,
TILES(DEFINE_TILE)

void FOR_ISA(clr_multiply_points)(const point_products *products)
{
    static void (*const kernels[])(const point_products *) = { TILES(LIST_TILE) };
    kernels[products->vectors - 1](products);
}
