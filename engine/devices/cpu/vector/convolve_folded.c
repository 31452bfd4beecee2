/* Direct convolution for results that would leave much of a vector of 16 lanes empty, as 20 do. A vector
 * holds four results, each as four partial sums over every fourth source channel. */
#include "devices/cpu/vector/panels.h"

#if LANES == 16
enum { FOLD = 4, BLOCK_PIXELS = 512 };

typedef struct {
    const clr_convolve_args *args;
    clr_regions regions;
    int depth, vectors, blocks;
    float *weights; /* [taps * depth / FOLD, results, FOLD], with whole vectors of results */
} job;

CLR_BODY vec four_times(const float *from)
{
    quad q;
    memcpy(&q, from, sizeof q);
#ifdef __AVX512F__
    return _mm512_broadcast_f32x4(q);
#else
    return __builtin_shufflevector(q, q, 0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3);
#endif
}

CLR_BODY vec add_neighbours(vec a, vec b)
{
    return __builtin_shufflevector(a, b, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30) +
           __builtin_shufflevector(a, b, 1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31);
}

/* Of up to four vectors of partial sums. */
CLR_BODY vec unfold(const vec *sums, int count)
{
    vec low = add_neighbours(sums[0], sums[count > 1]);
    return add_neighbours(low, count > 2 ? add_neighbours(sums[2], sums[count - 1]) : low);
}

/* Rows past `count` repeat the last pixel, and are not stored. */
CLR_BODY void fold_tile(int rows, int vectors, const job *work, const clr_tap_run *runs, int run_count,
                        const clr_pixel_pair *pixels, int count)
{
    vec sums[MOST_ROWS][MOST_VECTORS];
    const float *x[MOST_ROWS];
    EACH(r, rows) {
        x[r] = work->args->x + pixels[CLR_MIN(r, count - 1)].source;
        EACH_VECTOR(v)
            sums[r][v] = (vec){0};
    }
    for (const clr_tap_run *run = runs; run < runs + run_count; run++) {
        const vec *weights = (const vec *)work->weights + (ptrdiff_t)run->weight / FOLD * vectors;
        for (ptrdiff_t i = run->source, end = i + run->length; i < end; i += FOLD, weights += vectors) {
            EACH(r, rows) {
                vec sources = four_times(x[r] + i);
                EACH_VECTOR(v)
                    sums[r][v] = vec_fma(sources, weights[v], sums[r][v]);
            }
        }
    }
    const clr_convolve_args a = *work->args;
    EACH(k, CLR_CEIL_DIV(vectors, FOLD)) {
        const int lanes = CLR_MIN(a.grid.cols - (int)k * LANES, LANES);
        const vec bias = a.bias ? vec_load_some(a.bias + k * LANES, lanes) : (vec){0};
        EACH(r, rows) {
            vec sum = unfold(sums[r] + k * FOLD, CLR_MIN(vectors - (int)k * FOLD, FOLD)) + bias;
            if (r < count)
                vec_put_some(a.out + pixels[r].target + k * LANES, a.relu ? vec_relu(sum) : sum, lanes,
                             a.accumulate);
        }
    }
}

typedef void region_kernel(const job *work, const clr_tap_run *runs, int run_count,
                           const clr_pixel_pair *pixels, int count);

#define DEFINE_TILE(vectors, rows)                                                        \
    static void fold_##vectors(const job *work, const clr_tap_run *runs, int run_count,   \
                               const clr_pixel_pair *pixels, int count)                   \
    {                                                                                     \
        for (int done = 0; done < count; done += (rows))                                  \
            fold_tile(rows, vectors, work, runs, run_count, pixels + done, count - done); \
    }
#define LIST_TILE(vectors, rows) fold_##vectors,
TILES(DEFINE_TILE)
static region_kernel *const kernels[] = {TILES(LIST_TILE)};

/* A unit is a block of pixels. */
static void fold_blocks(const void *opaque, int first, int last, int thread)
{
    const job *work = opaque;
    const clr_region_lists lists = clr_lists_of(&work->regions, thread);
    clr_pixel_pair pixels[BLOCK_PIXELS];
    for (int64_t block = first, total = work->args->grid.rows; block < last; block++) {
        const int top = (int)(block * total / work->blocks),
                  bottom = (int)((block + 1) * total / work->blocks);
        clr_sort_pixels(&work->regions, top, bottom - top, pixels, lists.ends);
        for (int region = 0, start = 0; region < work->regions.count; start = lists.ends[region++])
            if (lists.ends[region] > start)
                kernels[work->vectors - 1](
                    work, lists.runs,
                    clr_list_runs(&work->regions, region, work->depth, 0, work->depth, lists.runs),
                    pixels + start, lists.ends[region] - start);
    }
}

static void pack_weights(const job *work, bool backward)
{
    const clr_window *w = &work->args->window;
    const ptrdiff_t taps = clr_taps(w), size = (ptrdiff_t)w->channels * w->filters,
                    width = work->args->grid.cols;
    float *to = work->weights;
    for (ptrdiff_t tap = 0; tap < taps; tap++) {
        const float *weight = work->args->weight + (backward ? taps - 1 - tap : tap) * size;
        for (ptrdiff_t i = 0; i < work->depth; i += FOLD, to += (ptrdiff_t)work->vectors * LANES) {
            vec_store(to + (ptrdiff_t)(work->vectors - 1) * LANES, (vec){0});
            copy_block(to, FOLD,
                       backward ? (clr_strided){weight + i, w->filters, 1}
                                : (clr_strided){weight + i * width, 1, width},
                       (int)width, FOLD);
        }
    }
}

bool FOR_ISA(clr_convolve_folded)(clr_cpu *cpu, const clr_convolve_args *args, bool backward)
{
    const clr_window *w = &args->window;
    const int depth = backward ? w->filters : w->channels, vectors = CLR_CEIL_DIV(args->grid.cols, FOLD);
    /* FOLD such vectors are one plain vector, which is full. */
    if (w->groups > 1 || depth % FOLD != 0 || vectors > MOST_VECTORS || vectors == FOLD)
        return false;
    const size_t products = (size_t)args->grid.depth / FOLD * (size_t)vectors;
    const double cycles = args->grid.rows * ((double)products / 2 + 12);
    const int team = clr_cpu_team(cpu, cycles);
    const job work = {args,
                      clr_find_regions(cpu, w, backward),
                      depth,
                      vectors,
                      CLR_CEIL_DIV(args->grid.rows, team * BLOCK_PIXELS) * team,
                      clr_arena_take(&cpu->workspace, products * sizeof(vec))};
    pack_weights(&work, backward);
    clr_cpu_deal(cpu, fold_blocks, &work, work.blocks, cycles);
    return true;
}
#else
bool FOR_ISA(clr_convolve_folded)(clr_cpu *cpu, const clr_convolve_args *args, bool backward)
{
    (void)cpu, (void)args, (void)backward;
    return false;
}
#endif
