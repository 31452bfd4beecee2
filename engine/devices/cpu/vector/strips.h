/* What the kernels of small batches share. They use a matrix where it lies, a strip of its columns at a time,
 * and visit only the rows that are on a list. */
#ifndef CLR_CPU_VECTOR_STRIPS_H
#define CLR_CPU_VECTOR_STRIPS_H

#include "devices/cpu/vector/vector.h"

enum {
    FEW_ROWS = 4, /* of x, up to which a product does not pack y */
    STRIP_VECTORS = REGISTERS == 32 ? 8 : 7,
    /* Where there are several strips, so many rows are taken in each before the next, so that memory is read
     * nearly in order. */
    ROWS_IN_TURN = 16,
    FETCHED_AHEAD = 3,                 /* rows */
    LIST_SLACK = LANES + FETCHED_AHEAD /* places past a list's end */
};

/* Strips are about equally wide. A strip's last vector ends at its edge, and may overlap the one before. Only
 * a matrix that is narrower than a vector has a part of one. */
typedef struct {
    int left, width;
} strip;

/* A strip has `most` vectors at most. */
CLR_BODY int count_strips(int cols, int most)
{
    return CLR_CEIL_DIV(cols, most * LANES);
}

CLR_BODY strip strip_of(int cols, int most, int number)
{
    int strips = count_strips(cols, most), all = CLR_CEIL_DIV(cols, LANES);
    if (strips == 1)
        return (strip){0, cols};
    int each = all / strips, more = all % strips, left = (number * each + CLR_MIN(number, more)) * LANES;
    return (strip){left, CLR_MIN((each + (number < more)) * LANES, cols - left)};
}

/* `row` points at the strip's first column. */
CLR_BODY vec load_in_strip(const float *row, int vector, int vectors, int width)
{
    return vectors == 1 ? vec_load_part(row, width)
                        : vec_load(row + column_of(vector, vectors, width - LANES));
}

CLR_BODY void store_in_strip(float *row, int vector, int vectors, int width, vec v)
{
    if (vectors == 1)
        vec_store_part(row, v, width);
    else
        vec_store(row + column_of(vector, vectors, width - LANES), v);
}

CLR_BODY void fetch_strip(const float *row, int vectors)
{
    UNROLLED
    for (int at = 0; at < vectors * LANES; at += CACHE_LINE / (int)sizeof(float))
        __builtin_prefetch(row + at);
}

/* Calls function(vectors, ...) with a constant, which keeps a row of the strip in registers. */
#define STRIP_CASE(vectors, most, function, ...)           \
    case vectors:                                          \
        if ((vectors) <= (most))                           \
            function(CLR_MIN(vectors, most), __VA_ARGS__); \
        break;
#define FOR_WIDTH_UP_TO(most, width, ...) \
    switch (CLR_CEIL_DIV(width, LANES)) { \
        STRIP_CASE(1, most, __VA_ARGS__)  \
        STRIP_CASE(2, most, __VA_ARGS__)  \
        STRIP_CASE(3, most, __VA_ARGS__)  \
        STRIP_CASE(4, most, __VA_ARGS__)  \
        STRIP_CASE(5, most, __VA_ARGS__)  \
        STRIP_CASE(6, most, __VA_ARGS__)  \
        STRIP_CASE(7, most, __VA_ARGS__)  \
        STRIP_CASE(8, most, __VA_ARGS__)  \
        STRIP_CASE(9, most, __VA_ARGS__)  \
        STRIP_CASE(10, most, __VA_ARGS__) \
        STRIP_CASE(11, most, __VA_ARGS__) \
        STRIP_CASE(12, most, __VA_ARGS__) \
        STRIP_CASE(13, most, __VA_ARGS__) \
    }
#define FOR_STRIP_WIDTH(...) FOR_WIDTH_UP_TO(STRIP_VECTORS, __VA_ARGS__)

/* Appends first + i for each set bit i, and returns the list's new end. */
CLR_BODY int32_t *append_places(int32_t *end, uint32_t bits, int first)
{
#if LANES == 16 && defined(__AVX512F__)
    vec_mask places = (vec_mask){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15} + first;
    _mm512_storeu_si512(end, _mm512_maskz_compress_epi32((__mmask16)bits, (__m512i)places));
    return end + __builtin_popcount(bits);
#else
    UNROLLED
    for (int i = 0; i < LANES; i++) {
        *end = first + i;
        end += bits >> i & 1;
    }
    return end;
#endif
}

/* Counts a list's places. It goes on with a few that may be fetched, which are `spare`. */
CLR_BODY int end_list(const int32_t *list, int32_t *end, int spare)
{
    for (int i = 0; i < FETCHED_AHEAD; i++)
        end[i] = spare;
    return (int)(end - list);
}

/* Lists the places from `first` to before `last` at which x is not `background`, or all if it is NULL, and
 * counts them. */
static inline int list_places(const float *x, float background, int first, int last, int32_t *list)
{
    int32_t *end = list;
    for (int i = first; x && i < last; i += LANES) {
        uint32_t bits = i + LANES <= last
                            ? vec_differences(vec_load(x + i), vec_splat(background))
                            : vec_differences(vec_load_part(x + i, last - i), vec_splat(background)) &
                                  ((1U << (last - i)) - 1);
        end = append_places(end, bits, i);
    }
    for (int i = first; !x && i < last; i++)
        *end++ = i;
    return end_list(list, end, first);
}

#endif
