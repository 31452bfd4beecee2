/* Gathers examples. Those in stored order are vectorised, and so are mapped bytes that share one scale and
 * one shift. */
#include "devices/cpu/vector/halves.h"

enum { ROWS_AHEAD = 4, LEAST_HALVED_ROWS = 8, WIDEST_MAPPED_EXAMPLE = 16384 };

typedef struct {
    int left, right;
} columns;

CLR_BODY void convert(const clr_gather_args *a, const uint8_t *restrict stored, float *restrict out,
                      columns wanted)
{
    const float scale = *a->scale, shift = *a->shift;
    for (int i = wanted.left; i < wanted.right; i++)
        out[i] = (float)stored[i] * scale + shift;
}

/* Converts in stored order, which vectorises, and then moves the values with no branch: the one before the
 * first is what a map's -1 stands for. */
static void map_in_memory(const clr_gather_args *a, const uint8_t *stored, const int32_t *map, float *out,
                          columns wanted)
{
    _Alignas(CACHE_LINE) float room[LANES + WIDEST_MAPPED_EXAMPLE];
    float *converted = room + LANES;
    converted[-1] = *a->shift;
    convert(a, stored, converted, (columns){0, a->grid.cols});
    UNROLLED
    for (int i = wanted.left; i < wanted.right; i++)
        out[i] = converted[map[i]];
}

#if LANES == 16 && defined(__AVX512F__)
/* One instruction picks 16 words from a page of two registers, and an example of a few pages fits in
 * registers whole. */
enum { PAGE = 2 * sizeof(vec), MOST_PAGES = 8 };

static void map_example(const clr_gather_args *a, const uint8_t *stored, const int32_t *map, float *out,
                        columns wanted)
{
    const int cols = a->grid.cols;
    if (cols < LANES || cols % 4 || cols > MOST_PAGES * PAGE) {
        map_in_memory(a, stored, map, out, wanted);
        return;
    }
    __m512i pages[MOST_PAGES][2];
    UNROLLED
    for (int i = 0; i < 2 * MOST_PAGES; i++) {
        int first = CLR_MIN(i * PAGE / 2, cols), words = CLR_MIN((cols - first) / 4, LANES);
        pages[i / 2][i % 2] = _mm512_maskz_loadu_epi32((__mmask16)((1U << words) - 1), stored + first);
    }
    const float scale = *a->scale, shift = *a->shift;
    for (int next = wanted.left; next < wanted.right; next += LANES) {
        int first = CLR_MIN(next, wanted.right - LANES);
        vec_mask feature = (vec_mask)_mm512_loadu_si512(map + first);
        __m512i words[MOST_PAGES];
        UNROLLED
        for (int p = 0; p < MOST_PAGES; p++)
            words[p] = _mm512_permutex2var_epi32(pages[p][0], (__m512i)(feature >> 2), pages[p][1]);
        /* Each bit of the page's number halves the choice. */
        UNROLLED
        for (int half = MOST_PAGES / 2; half > 0; half /= 2) {
            __mmask16 upper = _mm512_test_epi32_mask((__m512i)feature, _mm512_set1_epi32(half * PAGE));
            UNROLLED
            for (int p = 0; p < half; p++)
                words[p] = _mm512_mask_blend_epi32(upper, words[p], words[p + half]);
        }
        vec_mask bytes = (vec_mask)words[0] >> ((feature & 3) << 3) & UINT8_MAX & ~(feature >> 31);
        vec_store(out + first, __builtin_convertvector(bytes, vec) * scale + shift);
    }
}
#else
#define map_example map_in_memory
#endif

static void gather(const clr_gather_args *a, int first, int last, columns wanted)
{
    for (int row = first, fetched = first; row < last; row++) {
        for (; fetched <= CLR_MIN(row + ROWS_AHEAD, last - 1); fetched++)
            for (int i = 0; i < a->grid.cols; i += CACHE_LINE)
                __builtin_prefetch(a->bytes + clr_item_index(a->grid, a->rows[fetched].example, i));
        clr_gather_row source = a->rows[row];
        const uint8_t *stored = a->bytes + clr_item_index(a->grid, source.example, 0);
        float *out = a->out + clr_item_index(a->grid, row, 0);
        if (source.view < 0)
            convert(a, stored, out, wanted);
        else
            map_example(a, stored, a->maps + clr_item_index(a->grid, source.view, 0), out, wanted);
    }
}

static void gather_rows(const void *job, int first, int last, int thread)
{
    (void)thread;
    const clr_gather_args *a = job;
    gather(a, first, last, (columns){0, a->grid.cols});
}

static void gather_halves(const void *job, int first, int last, int thread)
{
    (void)thread;
    const clr_gather_args *a = job;
    gather(a, 0, a->grid.rows, (columns){half_start(a->grid.cols, first), half_start(a->grid.cols, last)});
}

/* What clr_gather_at does for a whole row, in loops that vectorise. */
CLR_BODY void scale_features(const clr_gather_args a, ptrdiff_t first, float *restrict out, bool of_bytes)
{
    if (!a.guards) {
        for (int i = 0; i < a.grid.cols; i++)
            out[i] = (of_bytes ? (float)a.bytes[first + i] : a.floats[first + i]) * a.scale[i] + a.shift[i];
        return;
    }
    int far = 0;
    for (int i = 0; i < a.grid.cols; i++) {
        float stored = of_bytes ? (float)a.bytes[first + i] : a.floats[first + i],
              value = (stored - a.guards[i].origin) * a.scale[i] + a.guards[i].offset;
        out[i] = a.task < a.guards[i].first_task ? 0 : value;
        far += fabsf(out[i]) > CLR_PLAIN_DEVIATIONS;
    }
    for (int i = 0; far && i < a.grid.cols; i++)
        out[i] = clr_tamed(out[i]);
}

static void gather_any(const void *job, int first, int last, int thread)
{
    (void)thread;
    const clr_gather_args *a = job;
    for (int row = first; row < last; row++) {
        ptrdiff_t stored = clr_item_index(a->grid, a->rows[row].example, 0);
        float *out = a->out + clr_item_index(a->grid, row, 0);
        if (a->rows[row].view >= 0) {
            const clr_gather_args args = *a; /* which no store can change */
            for (int col = 0; col < args.grid.cols; col++)
                clr_gather_at(&args, row, col);
        } else if (a->bytes) {
            scale_features(*a, stored, out, true);
        } else {
            scale_features(*a, stored, out, false);
        }
    }
}

/* Steps repeat, so each thread can write the half that it will read. */
void FOR_ISA(clr_gather)(clr_cpu *cpu, const clr_gather_args *args)
{
    const clr_grid grid = args->grid;
    const double cycles = 2.0 * grid.rows * grid.cols;
    if (!args->bytes || !args->uniform || (args->maps && grid.cols > WIDEST_MAPPED_EXAMPLE))
        clr_cpu_share(cpu, gather_any, args, grid.rows, cycles);
    else if (args->out == cpu->halved_inputs && grid.rows >= LEAST_HALVED_ROWS &&
             grid.rows <= CLR_MOST_FACTOR_ROWS)
        clr_cpu_share(cpu, gather_halves, args, count_halves(grid.cols), INFINITY);
    else
        clr_cpu_share(cpu, gather_rows, args, grid.rows, cycles);
}
