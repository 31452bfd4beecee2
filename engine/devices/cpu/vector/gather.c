/* Gathers examples of bytes that share one scale and one shift. */
#include "devices/cpu/vector/vector.h"

enum { ROWS_AHEAD = 4 };

CLR_BODY void convert(const clr_gather_args *a, const uint8_t *restrict stored, float *restrict out)
{
    const int cols = a->grid.cols;
    const float scale = *a->scale, shift = *a->shift;
    for (int i = 0; i < cols; i++)
        out[i] = (float)stored[i] * scale + shift;
}

/* Converts in stored order, which vectorises, and then moves the values with no branch: the one before the
 * first is what a map's -1 stands for. */
static void map_in_memory(const clr_gather_args *a, const uint8_t *stored, const int32_t *map, float *out)
{
    const int cols = a->grid.cols;
    _Alignas(CACHE_LINE) float room[LANES + WIDEST_MAPPED_EXAMPLE];
    float *converted = room + LANES;
    converted[-1] = *a->shift;
    convert(a, stored, converted);
    UNROLLED
    for (int i = 0; i < cols; i++)
        out[i] = converted[map[i]];
}

#if LANES == 16 && defined(__AVX512F__)
/* One instruction picks 16 words from a page of two registers, and an example of a few pages fits in
 * registers whole. */
enum { PAGE = 2 * sizeof(vec), MOST_PAGES = 8 };

static void map_example(const clr_gather_args *a, const uint8_t *stored, const int32_t *map, float *out)
{
    const int cols = a->grid.cols;
    if (cols < LANES || cols % 4 || cols > MOST_PAGES * PAGE) {
        map_in_memory(a, stored, map, out);
        return;
    }
    __m512i pages[MOST_PAGES][2];
    UNROLLED
    for (int i = 0; i < 2 * MOST_PAGES; i++) {
        int first = CLR_MIN(i * PAGE / 2, cols), words = CLR_MIN((cols - first) / 4, LANES);
        pages[i / 2][i % 2] = _mm512_maskz_loadu_epi32((__mmask16)((1U << words) - 1), stored + first);
    }
    const float scale = *a->scale, shift = *a->shift;
    for (int next = 0; next < cols; next += LANES) {
        int first = CLR_MIN(next, cols - LANES);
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

void FOR_ISA(clr_gather_bytes)(const void *job, int first, int last, int thread)
{
    (void)thread;
    const clr_gather_args *a = job;
    for (int row = first, fetched = first; row < last; row++) {
        for (; fetched <= CLR_MIN(row + ROWS_AHEAD, last - 1); fetched++)
            for (int i = 0; i < a->grid.cols; i += CACHE_LINE)
                __builtin_prefetch(a->bytes + clr_item_index(a->grid, a->rows[fetched].example, i));
        clr_gather_row source = a->rows[row];
        const uint8_t *stored = a->bytes + clr_item_index(a->grid, source.example, 0);
        float *out = a->out + clr_item_index(a->grid, row, 0);
        if (source.view < 0)
            convert(a, stored, out);
        else
            map_example(a, stored, a->maps + clr_item_index(a->grid, source.view, 0), out);
    }
}
