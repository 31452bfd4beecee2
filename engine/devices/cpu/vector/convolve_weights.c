/* The gradient of a convolution's weight. For one tap, a tile of channels by filters sums over a block of
 * pixels. The pixels are cut into parts, and those into blocks, by the shapes alone. Where the filters
 * fill their vectors badly, the tile is transposed: filters by the sources of a line of taps. */
#include "devices/cpu/vector/panels.h"

enum {
    BLOCK_PIXELS = 128,  /* their gradients, for one panel, stay in the first-level cache */
    SORTED_PIXELS = 256, /* a block, if transposed */
    MOST_PARTS = 16,
    SMALLEST_PART = 512,
    MOST_PARTIAL_SUMS = 1 << 21,
};

typedef struct {
    const clr_convolve_to_weights_args *args;
    panel_layout layout;
    int taps, parts;
    float *sums; /* [parts, the weight's size] */
    bool accumulate;
    clr_regions regions; /* if transposed */
} job;

/* One pass over a list of pixels, for one panel. */
typedef struct {
    const float *vectors; /* at each pixel's `target`: packed gradients or, if transposed, sources */
    const clr_pixel_pair *pixels;
    int count, last, last_read; /* where the last vector starts in a row of `out`, and in `vectors` */
    ptrdiff_t out_step;
    bool accumulate;
} sweep;

CLR_BODY void sum_tile(int rows, int vectors, bool lanewise, const sweep *s, const float *x, float *out)
{
    vec sums[MOST_ROWS][MOST_VECTORS];
    const int last = s->last, last_read = s->last_read;
    const ptrdiff_t out_step = s->out_step;
    UNROLLED
    for (int r = 0; r < rows; r++) {
        UNROLLED
        for (int v = 0; v < vectors; v++) {
            sums[r][v] = (vec){0};
            __builtin_prefetch(out + r * out_step + column_of(v, vectors, last), 1, 2);
        }
    }
    for (const clr_pixel_pair *pixel = s->pixels; pixel < s->pixels + s->count; pixel++) {
        const float *values = x + pixel->source;
        vec factors[MOST_VECTORS];
        EACH_VECTOR(v) {
            factors[v] = vec_load(s->vectors + pixel->target + column_of(v, vectors, last_read));
            KEEP_IN_REGISTER(factors[v]);
        }
        UNROLLED
        for (int r = 0; r < rows; r++) {
            UNROLLED
            for (int v = 0; v < vectors; v++)
                sums[r][v] =
                    vec_fma(lanewise ? vec_load(values + column_of(v, vectors, last)) : vec_splat(values[r]),
                            factors[v], sums[r][v]);
        }
    }
    const bool accumulate = s->accumulate;
    UNROLLED
    for (int r = 0; r < rows; r++, out += out_step) {
        UNROLLED
        for (int v = 0; v < vectors && accumulate; v++)
            sums[r][v] += vec_load(out + column_of(v, vectors, last));
        UNROLLED
        for (int v = 0; v < vectors; v++)
            vec_store(out + column_of(v, vectors, last), sums[r][v]);
    }
}

typedef void tap_kernel(const sweep *s, int channels, const float *x, float *out);

#define DEFINE_KERNEL(name, vectors, rows, lanewise)                            \
    static void name(const sweep *s, int channels, const float *x, float *out)  \
    {                                                                           \
        int c = 0;                                                              \
        for (; (rows) > 3 && c + (rows) <= channels; c += (rows))               \
            sum_tile(rows, vectors, lanewise, s, x + c, out + c * s->out_step); \
        for (; (rows) > 3 && c + 3 <= channels; c += 3)                         \
            sum_tile(3, vectors, lanewise, s, x + c, out + c * s->out_step);    \
        for (; (rows) > 3 && c + 2 <= channels; c += 2)                         \
            sum_tile(2, vectors, lanewise, s, x + c, out + c * s->out_step);    \
        for (; c < channels; c++)                                               \
            sum_tile(1, vectors, lanewise, s, x + c, out + c * s->out_step);    \
    }
#define DEFINE_TILE(vectors, rows) DEFINE_KERNEL(kernel_##vectors, vectors, rows, false)
#define LIST_TILE(vectors, rows) kernel_##vectors,
TILES(DEFINE_TILE)
DEFINE_KERNEL(lanewise_1, 1, 1, true)
DEFINE_KERNEL(lanewise_2, 2, 1, true)
static tap_kernel *const kernels[2][MOST_VECTORS] = {{TILES(LIST_TILE)}, {lanewise_1, lanewise_2}};

/* A panel of less than a vector sums into padded rows first. */
static void sum_narrow(const sweep *s, int width, int channels, const float *x, float *out)
{
    float padded[MOST_ROWS][LANES];
    sweep local = {s->vectors, s->pixels, s->count, .out_step = LANES};
    for (int done = 0; done < channels; done += MOST_ROWS) {
        int rows = CLR_MIN(MOST_ROWS, channels - done);
        kernel_1(&local, rows, x + done, (float *)padded);
        for (int r = 0; r < rows; r++)
            for (int c = 0; c < width; c++)
                clr_put(&out[(done + r) * s->out_step + c], padded[r][c], s->accumulate);
    }
}

/* Adds the pixels top .. top + count - 1 to `sums`, for the units first .. last - 1 of one part. */
static void sum_block(const job *work, int first, int last, int top, int count, float *sums, bool accumulate)
{
    const clr_convolve_to_weights_args *a = work->args;
    const clr_window *w = &a->window;
    int channels = w->channels / w->groups;
    vec gradients[BLOCK_PIXELS * MOST_VECTORS];
    clr_pixel_pair pixels[BLOCK_PIXELS];
    for (int unit = first; unit < last; unit++) {
        int tap = unit % work->taps;
        panel_place panel = panel_at(work->layout, unit / work->taps);
        if (unit == first || tap == 0)
            pack_panel(gradients, &panel,
                       (clr_strided){a->gradient + clr_item_index(a->grid, top, panel.column), w->filters, 1},
                       count);
        sweep s = {(const float *)gradients,
                   pixels,
                   clr_list_tap_pixels(w, tap, top, count, panel.vectors * LANES, pixels),
                   panel.last,
                   (panel.vectors - 1) * LANES,
                   w->filters,
                   accumulate};
        const float *x = a->x + (work->layout.lanewise ? panel.column : panel.group * channels);
        float *out = sums + clr_item_index(a->grid, tap * channels, panel.column);
        if (panel.width < LANES)
            sum_narrow(&s, panel.width, channels, x, out);
        else
            kernels[work->layout.lanewise][panel.vectors - 1](&s, channels, x, out);
    }
}

static int start_of_part(const job *work, int64_t part)
{
    return (int)(work->args->grid.depth * part / work->parts);
}

/* A unit is one tap of one panel of one part. */
static void sum_units(const void *opaque, int first, int last, int thread)
{
    (void)thread;
    const job *work = opaque;
    clr_grid grid = work->args->grid;
    int in_part = work->layout.groups * work->layout.panels * work->taps;
    for (int unit = first, end; unit < last; unit = end) {
        int part = unit / in_part, base = part * in_part;
        int start = start_of_part(work, part), stop = start_of_part(work, part + 1);
        int block = CLR_CEIL_DIV(stop - start, CLR_CEIL_DIV(stop - start, BLOCK_PIXELS));
        end = CLR_MIN(last, base + in_part);
        for (int top = start; top < stop; top += block)
            sum_block(work, unit - base, end - base, top, CLR_MIN(block, stop - top),
                      work->sums + clr_item_index(grid, part * grid.rows, 0),
                      top > start || work->accumulate);
    }
}

/* For the pixels of one region, which have changed places: `source` is in the gradient and `target` in x. */
static void sum_run(const job *work, clr_tap_run run, const clr_pixel_pair *pixels, int count, float *sums)
{
    const clr_convolve_to_weights_args *a = work->args;
    const panel_layout layout = lay_out_panels(&a->window, run.length);
    for (int i = 0; i < layout.panels; i++) {
        const panel_place panel = panel_at(layout, i);
        sweep s = {
            a->x + run.source + panel.column, pixels, count, panel.last, panel.last, a->grid.rows, true};
        kernels[0][panel.vectors - 1](&s, a->grid.cols, a->gradient, sums + run.weight + panel.column);
    }
}

/* A unit is a part. Its sums are transposed, with vectors along the runs of sources. */
static void sum_transposed(const void *opaque, int first, int last, int thread)
{
    const job *work = opaque;
    const clr_grid grid = work->args->grid;
    const int channels = work->args->window.channels;
    const clr_region_lists lists = clr_lists_of(&work->regions, thread);
    clr_pixel_pair pixels[SORTED_PIXELS];
    for (int part = first; part < last; part++) {
        float *sums = work->sums + clr_item_index(grid, part * grid.rows, 0);
        memset(sums, 0, (size_t)grid.rows * (size_t)grid.cols * sizeof *sums);
        const int stop = start_of_part(work, part + 1);
        for (int top = start_of_part(work, part); top < stop; top += SORTED_PIXELS) {
            const int count = CLR_MIN(SORTED_PIXELS, stop - top);
            clr_sort_pixels(&work->regions, top, count, pixels, lists.ends);
            for (int i = 0; i < count; i++)
                pixels[i] = (clr_pixel_pair){pixels[i].target, pixels[i].source};
            for (int region = 0, start = 0; region < work->regions.count; start = lists.ends[region++]) {
                const int size = lists.ends[region] - start,
                          runs =
                              size ? clr_list_runs(&work->regions, region, channels, 0, channels, lists.runs)
                                   : 0;
                for (int i = 0; i < runs; i++)
                    sum_run(work, lists.runs[i], pixels + start, size, sums);
            }
        }
    }
}

/* Whether a line of taps fills its vectors much better than the filters do. */
static bool gains_by_transposing(const clr_window *w)
{
    const double run = (double)w->channels * (w->axes[2].dilation == 1 ? w->axes[2].kernel : 1);
    return w->groups == 1 && w->channels >= LANES &&
           ceil(run / LANES) * w->filters < 0.7 * run * ceil((double)w->filters / LANES);
}

static void add_parts(clr_cpu *cpu, const job *work, bool accumulate, float *out)
{
    const int size = work->args->grid.rows * work->args->grid.cols;
    cpu->launch(cpu, CLR_OP_sum,
                &(clr_sum_args){{1, size, work->parts}, {work->sums, size, 1}, 1, accumulate, out});
}

void FOR_ISA(clr_convolve_to_weights)(clr_cpu *cpu, const clr_convolve_to_weights_args *args)
{
    const clr_window *w = &args->window;
    const clr_grid grid = args->grid;
    int size = grid.rows * grid.cols, pixels = grid.depth;
    job work = {args,      lay_out_panels(w, w->filters), clr_taps(w), 1,
                args->out, .accumulate = args->accumulate};
    while (work.parts < MOST_PARTS && pixels / work.parts >= 2 * SMALLEST_PART &&
           size <= MOST_PARTIAL_SUMS / 2 / work.parts)
        work.parts *= 2;
    const bool transposes = work.parts > 1 && gains_by_transposing(w);
    if (!transposes &&
        (FOR_ISA(clr_thin_to_weights)(cpu, args) || FOR_ISA(clr_winograd_to_weights)(cpu, args)))
        return;
    if (work.parts > 1) {
        work.sums = clr_arena_take(&cpu->workspace, (size_t)work.parts * (size_t)size * sizeof(float));
        work.accumulate = false;
    }
    const double vectors = (double)work.layout.groups * work.layout.vectors,
                 cycles = pixels * vectors * (grid.rows + 4.0 * work.taps) / 2;
    if (transposes) {
        work.regions = clr_find_regions(cpu, w, false);
        clr_cpu_deal(cpu, sum_transposed, &work, work.parts, cycles);
        float *total = clr_arena_take(&cpu->workspace, (size_t)size * sizeof(float));
        add_parts(cpu, &work, false, total);
        for (int row = 0; row < grid.rows; row++)
            for (int col = 0; col < grid.cols; col++)
                clr_put(&args->out[clr_item_index(grid, row, col)], total[col * grid.rows + row],
                        args->accumulate);
        return;
    }
    clr_cpu_share(cpu, sum_units, &work, work.parts * work.layout.groups * work.layout.panels * work.taps,
                  cycles);
    if (work.parts > 1)
        add_parts(cpu, &work, args->accumulate, args->out);
}
