#include "devices/cpu/vector/tiles.h"

CLR_BODY vec load_in_panel(const float *row, int vector, int vectors, int width)
{
    return vector == vectors - 1 && width % LANES
               ? vec_load_part(row + (ptrdiff_t)vector * LANES, width % LANES)
               : vec_load(row + (ptrdiff_t)vector * LANES);
}

CLR_BODY void add_step(int rows, int vectors, const float *x, ptrdiff_t x_step, const vec *y, panel_row *sums)
{
    panel_row terms;
    EACH_VECTOR(v) {
        terms[v] = y[v];
        KEEP_IN_REGISTER(terms[v]);
    }
    UNROLLED
    for (int r = 0; r < rows; r++) {
        vec factor = vec_splat(x[r * x_step]);
        EACH_VECTOR(v)
            sums[r][v] = vec_fma(factor, terms[v], sums[r][v]);
    }
}

/* One line of each row. */
CLR_BODY void fetch_lines(const upcoming *next, ptrdiff_t line)
{
    if (line >= next->lines)
        line -= next++->lines;
    UNROLLED
    for (int r = 0; r < TILE_ROWS; r++)
        __builtin_prefetch(next->corner + r * next->step + line * LINE_VALUES, 0, 2);
}

CLR_BODY void multiply_tile(int rows, int vectors, clr_strided x, const panel *p, float *out,
                            ptrdiff_t out_step, const upcoming *next)
{
    const int width = p->width;
    panel_row sums[TILE_ROWS];
    EACH_VECTOR(v) {
        vec bias = p->bias ? load_in_panel(p->bias, v, vectors, width) : vec_splat(0);
        UNROLLED
        for (int r = 0; r < rows; r++)
            sums[r][v] = bias;
    }
    if (p->reads_out) {
        UNROLLED
        for (int r = 0; r < rows; r++)
            EACH_VECTOR(v)
                sums[r][v] += load_in_panel(out + r * out_step, v, vectors, width);
    }
    const float *column = x.data;
    const int lines = next ? next[0].lines + next[1].lines : 0, gap = lines ? p->depth / lines : 0;
    panel_row *y = p->y, *const end = y + p->depth;
    for (int line = 0; y != end; line++) {
        const bool fetches = gap > 0 && line < lines;
        if (fetches)
            fetch_lines(next, line);
#if REGISTERS == 16
#pragma GCC unroll 2
#endif
        for (panel_row *stop = fetches ? y + gap : end; y != stop; y++, column += x.col_step)
            add_step(rows, vectors, column, x.row_step, *y, sums);
    }
    if (p->relu) {
        UNROLLED
        for (int r = 0; r < rows; r++)
            EACH_VECTOR(v)
                sums[r][v] = vec_relu(sums[r][v]);
    }
    UNROLLED
    for (int r = 0; r < rows; r++, out += out_step) {
        EACH_VECTOR(v) {
            if (v == vectors - 1 && width % LANES)
                vec_store_part(out + (ptrdiff_t)v * LANES, sums[r][v], width % LANES);
            else
                vec_store(out + (ptrdiff_t)v * LANES, sums[r][v]);
        }
    }
}

/* Constant tile shapes keep the sums in registers. */
typedef void tile_kernel(const clr_strided *x, const panel *p, float *out, ptrdiff_t out_step,
                         const upcoming *next);
#define DEFINE_KERNEL(rows, vectors)                                                         \
    static void tile_##rows##_by_##vectors(const clr_strided *x, const panel *p, float *out, \
                                           ptrdiff_t out_step, const upcoming *next)         \
    {                                                                                        \
        multiply_tile(rows, vectors, *x, p, out, out_step, next);                            \
    }
#define LIST_KERNEL(rows, vectors) tile_##rows##_by_##vectors,
#define EACH_HEIGHT(DO, vectors) \
    DO(1, vectors) DO(2, vectors) DO(3, vectors) DO(4, vectors) DO(5, vectors) DO(6, vectors)
#if REGISTERS == 32
#define EACH_SHAPE(DO) EACH_HEIGHT(DO, 1) EACH_HEIGHT(DO, 2) EACH_HEIGHT(DO, 3) EACH_HEIGHT(DO, 4)
#else
#define EACH_SHAPE(DO) EACH_HEIGHT(DO, 1) EACH_HEIGHT(DO, 2)
#endif
EACH_SHAPE(DEFINE_KERNEL)

void FOR_ISA(clr_multiply_tile)(int rows, const clr_strided *x, const panel *p, float *out,
                                ptrdiff_t out_step, const upcoming *next)
{
    static tile_kernel *const kernels[PANEL_VECTORS * TILE_ROWS] = {EACH_SHAPE(LIST_KERNEL)};
    kernels[(p->width - 1) / LANES * TILE_ROWS + rows - 1](x, p, out, out_step, next);
}

/* A vector of the quads that start at `from`, and then every `step` values. */
CLR_BODY vec load_quads(const float *from, ptrdiff_t step)
{
#if LANES == 16 && defined(__AVX512F__)
    vec v = _mm512_castps128_ps512(_mm_loadu_ps(from));
    v = _mm512_mask_broadcast_f32x4(v, 0x00F0, _mm_loadu_ps(from + step));
    v = _mm512_mask_broadcast_f32x4(v, 0x0F00, _mm_loadu_ps(from + 2 * step));
    return _mm512_mask_broadcast_f32x4(v, 0xF000, _mm_loadu_ps(from + 3 * step));
#elif LANES == 8 && defined(__AVX2__)
    return _mm256_insertf128_ps(_mm256_castps128_ps256(_mm_loadu_ps(from)), _mm_loadu_ps(from + step), 1);
#else
    vec v;
    for (ptrdiff_t q = 0; q < LANES / 4; q++)
        memcpy((quad *)&v + q, from + q * step, sizeof(quad));
    return v;
#endif
}

/* The same shuffle in each quad of two vectors. Places 4 to 7 are those of the second. */
#define PLACE(q, i) (4 * (q) + (i) % 4 + (i) / 4 * LANES)
#define IN_QUAD(q, a, b, c, d) PLACE(q, a), PLACE(q, b), PLACE(q, c), PLACE(q, d)
#if LANES == 16
#define IN_QUADS(...) \
    IN_QUAD(0, __VA_ARGS__), IN_QUAD(1, __VA_ARGS__), IN_QUAD(2, __VA_ARGS__), IN_QUAD(3, __VA_ARGS__)
#elif LANES == 8
#define IN_QUADS(...) IN_QUAD(0, __VA_ARGS__), IN_QUAD(1, __VA_ARGS__)
#else
#define IN_QUADS(...) IN_QUAD(0, __VA_ARGS__)
#endif
#define SHUFFLE(x, y, ...) __builtin_shufflevector(x, y, IN_QUADS(__VA_ARGS__))

/* to[i][vector][j] = from[j * step + i], for four i and every lane j. */
CLR_BODY void transpose_lanes(panel_row *to, int vector, const float *from, ptrdiff_t step)
{
    vec rows[4];
    UNROLLED
    for (int j = 0; j < 4; j++)
        rows[j] = load_quads(from + j * step, 4 * step);
    vec low01 = SHUFFLE(rows[0], rows[1], 0, 4, 1, 5), low23 = SHUFFLE(rows[2], rows[3], 0, 4, 1, 5);
    vec high01 = SHUFFLE(rows[0], rows[1], 2, 6, 3, 7), high23 = SHUFFLE(rows[2], rows[3], 2, 6, 3, 7);
    to[0][vector] = SHUFFLE(low01, low23, 0, 1, 4, 5);
    to[1][vector] = SHUFFLE(low01, low23, 2, 3, 6, 7);
    to[2][vector] = SHUFFLE(high01, high23, 0, 1, 4, 5);
    to[3][vector] = SHUFFLE(high01, high23, 2, 3, 6, 7);
}

static void pack_transposed(panel_row *room, clr_strided y, int depth, int width)
{
    for (int v = 0; v * LANES < width; v++) {
        clr_strided from = from_corner(y, 0, v * LANES);
        int lanes = CLR_MIN(LANES, width - v * LANES), done = 0;
        for (; lanes == LANES && done + 4 <= depth; done += 4)
            transpose_lanes(room + done, v, from.data + done, from.col_step);
        for (int i = done; i < depth; i++)
            room[i][v] = vec_splat(0);
        copy_block((float *)(room + done) + (ptrdiff_t)v * LANES, PANEL_WIDTH, from_corner(from, done, 0),
                   depth - done, lanes);
    }
}

panel FOR_ISA(clr_pack_panel)(panel_row *room, clr_strided y, int depth, int width)
{
    if (y.col_step != 1) {
        pack_transposed(room, y, depth, width);
    } else if (width == PANEL_WIDTH) {
        for (int i = 0; i < depth; i++) {
            UNROLLED
            for (int v = 0; v < PANEL_VECTORS; v++)
                room[i][v] = vec_load(y.data + i * y.row_step + (ptrdiff_t)v * LANES);
        }
    } else {
        for (int i = 0, vectors = CLR_CEIL_DIV(width, LANES); i < depth; i++)
            for (int v = 0; v < vectors; v++)
                room[i][v] = load_in_panel(y.data + i * y.row_step, v, vectors, width);
    }
    return (panel){.y = room, .depth = depth, .width = width};
}
