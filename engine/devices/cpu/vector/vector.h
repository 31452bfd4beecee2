/* The vector type of the instruction set that this file is compiled for. The build defines CLR_ISA, which
 * keeps each set's symbols apart. Multiply-adds are fused only where written so, which makes a value's bits
 * independent of the loop that computed it. */
#ifndef CLR_CPU_VECTOR_VECTOR_H
#define CLR_CPU_VECTOR_VECTOR_H

#include "devices/cpu/cpu.h"

#include <string.h>

#if defined(__AVX__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#if defined(CLR_EMULATED_LANES) /* tests run a width that the processor lacks */
#define LANES CLR_EMULATED_LANES
#elif defined(__AVX512F__)
#define LANES 16
#elif defined(__AVX2__)
#define LANES 8
#else
#define LANES 4
#endif

#if LANES == 16 || defined(__aarch64__)
#define REGISTERS 32
#else
#define REGISTERS 16
#endif

#define CLR_PASTE_(name, isa) name##_##isa
#define CLR_PASTE(name, isa) CLR_PASTE_(name, isa)
#define FOR_ISA(name) CLR_PASTE(name, CLR_ISA)
#define UNROLLED _Pragma("GCC unroll 16")

/* Or GCC loads a vector again for each of its uses. */
#if defined(__x86_64__) && !defined(CLR_EMULATED_LANES)
#define KEEP_IN_REGISTER(v) __asm__("" : "+v"(v))
#else
#define KEEP_IN_REGISTER(v) (void)(v)
#endif

enum { CACHE_LINE = 64, MOST_SPLIT_DEPTH = 4096 };

typedef float vec __attribute__((vector_size(LANES * sizeof(float))));
typedef int32_t vec_mask __attribute__((vector_size(LANES * sizeof(float))));

CLR_BODY vec vec_load(const float *from)
{
    vec v;
    memcpy(&v, from, sizeof v);
    return v;
}

CLR_BODY void vec_store(float *to, vec v)
{
    memcpy(to, &v, sizeof v);
}

/* The first `count` lanes, and zeros. No other memory is touched. */
CLR_BODY vec vec_load_part(const float *from, int count)
{
#if LANES == 16 && defined(__AVX512F__)
    return _mm512_maskz_loadu_ps((__mmask16)((1U << count) - 1), from);
#elif LANES == 8 && defined(__AVX2__)
    return _mm256_maskload_ps(from, (__m256i)((vec_mask){0, 1, 2, 3, 4, 5, 6, 7} < count));
#else
    vec v = {0};
    UNROLLED
    for (int i = 0; i < LANES; i++)
        v[i] = i < count ? from[i] : 0;
    return v;
#endif
}

CLR_BODY void vec_store_part(float *to, vec v, int count)
{
#if LANES == 16 && defined(__AVX512F__)
    _mm512_mask_storeu_ps(to, (__mmask16)((1U << count) - 1), v);
#else
    UNROLLED
    for (int i = 0; i < LANES; i++)
        if (i < count)
            to[i] = v[i];
#endif
}

/* The same two, for a count that is usually LANES, or more. */
CLR_BODY vec vec_load_some(const float *from, ptrdiff_t count)
{
    return count >= LANES ? vec_load(from) : vec_load_part(from, (int)count);
}

CLR_BODY void vec_store_some(float *to, vec v, ptrdiff_t count)
{
    if (count >= LANES)
        vec_store(to, v);
    else
        vec_store_part(to, v, (int)count);
}

CLR_BODY vec vec_splat(float x)
{
    return x - (vec){0};
}

/* The same from memory. GCC would otherwise do arithmetic on the one value first, which takes more steps. */
CLR_BODY vec vec_fetch_splat(const float *x)
{
    vec v = vec_splat(*x);
    KEEP_IN_REGISTER(v);
    return v;
}

/* a * b + c */
CLR_BODY vec vec_fma(vec a, vec b, vec c)
{
#if LANES == 16 && defined(__AVX512F__)
    return _mm512_fmadd_ps(a, b, c);
#elif LANES == 8 && defined(__FMA__)
    return _mm256_fmadd_ps(a, b, c);
#elif LANES == 4 && defined(__aarch64__)
    return vfmaq_f32(c, a, b);
#else
    return a * b + c;
#endif
}

/* Keeps NaN, as clr_relu_of does. */
CLR_BODY vec vec_relu(vec v)
{
    return (vec)((vec_mask)v & ~(v < 0));
}

/* b if either is NaN. */
CLR_BODY vec vec_max(vec a, vec b)
{
#if LANES == 16 && defined(__AVX512F__)
    return _mm512_max_ps(a, b);
#elif LANES == 8 && defined(__AVX2__)
    return _mm256_max_ps(a, b);
#else
    vec_mask larger = a > b;
    return (vec)(((vec_mask)a & larger) | ((vec_mask)b & ~larger));
#endif
}

/* 2^x, to about 2 units in the last place, for x from -125 to 127. */
CLR_BODY vec vec_exp2(vec x)
{
    /* Adding 1.5 * 2^23 leaves the nearest integer in the low bits, and 127 more makes it an exponent. */
    const float rounder = 12582912.0F + 127;
    typedef uint32_t vec_bits __attribute__((vector_size(sizeof(vec))));
    vec shifted = x + rounder, r = x - (shifted - rounder);
    vec y = vec_fma(vec_splat(0.00132647424F), r, vec_splat(0.00967151765F));
    y = vec_fma(vec_fma(y, r, vec_splat(0.0555073358F)), r, vec_splat(0.240222424F));
    y = vec_fma(vec_fma(y, r, vec_splat(0.693147004F)), r, vec_splat(1));
    return y * (vec)((vec_bits)shifted << 23);
}

CLR_BODY float vec_total(vec v)
{
    float total = 0;
    UNROLLED
    for (int i = 0; i < LANES; i++)
        total += v[i];
    return total;
}

/* Bit i is set where a[i] != b[i]. */
CLR_BODY uint32_t vec_differences(vec a, vec b)
{
#if LANES == 16 && defined(__AVX512F__)
    return _mm512_cmp_ps_mask(a, b, _CMP_NEQ_UQ);
#elif LANES == 8 && defined(__AVX2__)
    return (uint32_t)_mm256_movemask_ps((vec)(a != b));
#elif LANES == 4 && defined(__aarch64__)
    return (uint32_t)vaddvq_s32((a != b) & (vec_mask){1, 2, 4, 8});
#else
    uint32_t bits = 0;
    for (int i = 0; i < LANES; i++)
        bits |= (uint32_t)(a[i] != b[i]) << i;
    return bits;
#endif
}

/* Where a panel's vector starts. The last one starts at `last`, to end at the panel's edge, and so may
 * overlap the one before; both then compute the same values. */
CLR_BODY ptrdiff_t column_of(int vector, int vectors, int last)
{
    return vector == vectors - 1 ? last : vector * LANES;
}

typedef float quad __attribute__((vector_size(4 * sizeof(float))));

/* The total of each of four vectors. */
CLR_BODY quad quad_totals(const vec *v)
{
    quad q[4];
    UNROLLED
    for (int r = 0; r < 4; r++) {
        union {
            vec whole;
            quad parts[LANES / 4];
        } split = {v[r]};
        q[r] = split.parts[0];
        UNROLLED
        for (int i = 1; i < LANES / 4; i++)
            q[r] += split.parts[i];
    }
    quad low =
        __builtin_shufflevector(q[0], q[1], 0, 4, 1, 5) + __builtin_shufflevector(q[0], q[1], 2, 6, 3, 7);
    quad high =
        __builtin_shufflevector(q[2], q[3], 0, 4, 1, 5) + __builtin_shufflevector(q[2], q[3], 2, 6, 3, 7);
    return __builtin_shufflevector(low, high, 0, 1, 4, 5) + __builtin_shufflevector(low, high, 2, 3, 6, 7);
}

/* to[i][j] = from[j][i], for 4 x 4. */
CLR_BODY void transpose_quads(const float *from, ptrdiff_t from_step, float *to, ptrdiff_t to_step)
{
    quad rows[4];
    UNROLLED
    for (int j = 0; j < 4; j++)
        memcpy(&rows[j], from + j * from_step, sizeof(quad));
    quad low01 = __builtin_shufflevector(rows[0], rows[1], 0, 4, 1, 5);
    quad low23 = __builtin_shufflevector(rows[2], rows[3], 0, 4, 1, 5);
    quad high01 = __builtin_shufflevector(rows[0], rows[1], 2, 6, 3, 7);
    quad high23 = __builtin_shufflevector(rows[2], rows[3], 2, 6, 3, 7);
    quad columns[4] = {__builtin_shufflevector(low01, low23, 0, 1, 4, 5),
                       __builtin_shufflevector(low01, low23, 2, 3, 6, 7),
                       __builtin_shufflevector(high01, high23, 0, 1, 4, 5),
                       __builtin_shufflevector(high01, high23, 2, 3, 6, 7)};
    UNROLLED
    for (ptrdiff_t i = 0; i < 4; i++)
        memcpy(to + i * to_step, &columns[i], sizeof(quad));
}

/* to[i][j] = from[i, j], for rows x cols. It is quick where `from` is a transposed matrix. */
CLR_BODY void copy_block(float *to, ptrdiff_t to_step, clr_strided from, int rows, int cols)
{
    int quad_rows = from.row_step == 1 ? rows / 4 * 4 : 0, quad_cols = cols / 4 * 4;
    for (int col = 0; col < quad_cols; col += 4)
        for (int i = 0; i < quad_rows; i += 4)
            transpose_quads(from.data + col * from.col_step + i, from.col_step, to + i * to_step + col,
                            to_step);
    for (int col = 0; col < cols; col++)
        for (int i = col < quad_cols ? quad_rows : 0; i < rows; i++)
            to[i * to_step + col] = clr_strided_at(from, i, col);
}

#define EACH_VECTOR(v) \
    UNROLLED           \
    for (int v = 0; v < vectors; v++)

/* Whether a product takes x as a background and what differs from that. Its bits depend on this. */
CLR_BODY bool splits_background(const clr_product_args *a)
{
    return a->x_sparsity.share >= CLR_LEAST_BACKGROUND_SHARE && a->y.col_step == 1 &&
           a->grid.cols >= 2 * LANES && a->grid.depth <= MOST_SPLIT_DEPTH;
}

/* Ops that are written by hand for speed; the others run their shared bodies. */
/* Each computes the product if it is of its kind, and says whether it did. */
bool FOR_ISA(clr_outer_product)(clr_cpu *cpu, const clr_product_args *args);
bool FOR_ISA(clr_few_rows_product)(clr_cpu *cpu, const clr_product_args *args);
bool FOR_ISA(clr_sparse_product)(clr_cpu *cpu, const clr_product_args *args);
void FOR_ISA(clr_dense_product)(clr_cpu *cpu, const clr_product_args *args);
/* An optimizer's op whose gradient is given by its factors. */
void FOR_ISA(clr_update_from_factors)(clr_cpu *cpu, clr_op op, const void *args);
void FOR_ISA(clr_gather)(clr_cpu *cpu, const clr_gather_args *args);
void FOR_ISA(clr_convolve)(clr_cpu *cpu, const clr_convolve_args *args, bool backward);
void FOR_ISA(clr_convolve_to_weights)(clr_cpu *cpu, const clr_convolve_to_weights_args *args);
/* Each computes the op if it has too few channels for those two; and says whether it did. */
bool FOR_ISA(clr_convolve_thin)(clr_cpu *cpu, const clr_convolve_args *args, bool backward);
bool FOR_ISA(clr_thin_to_weights)(clr_cpu *cpu, const clr_convolve_to_weights_args *args);
bool FOR_ISA(clr_convolve_folded)(clr_cpu *cpu, const clr_convolve_args *args, bool backward);
/* Likewise, if Winograd's method suits it. */
bool FOR_ISA(clr_convolve_winograd)(clr_cpu *cpu, const clr_convolve_args *args, bool backward);
bool FOR_ISA(clr_winograd_to_weights)(clr_cpu *cpu, const clr_convolve_to_weights_args *args);
void FOR_ISA(clr_attend)(clr_cpu *cpu, const clr_attend_args *args);
void FOR_ISA(clr_attend_backward)(clr_cpu *cpu, const clr_attend_backward_args *args);
extern clr_cpu_worker *const FOR_ISA(clr_span_workers)[CLR_OP_COUNT]; /* NULL for other ops */
clr_cpu_worker FOR_ISA(clr_dot_rows), FOR_ISA(clr_closeness_rows), FOR_ISA(clr_sum_columns),
    FOR_ISA(clr_gelu_items), FOR_ISA(clr_gelu_backward_items), FOR_ISA(clr_sgd_values),
    FOR_ISA(clr_momentum_values), FOR_ISA(clr_adam_values), FOR_ISA(clr_outflow_items),
    FOR_ISA(clr_perturb_items);

#endif
