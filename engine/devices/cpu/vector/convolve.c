/* Direct convolution, forward and to the inputs. Tiles of pixels read their sources in place and pass over a
 * panel of packed weights. Each result is one chain of multiply-adds, in an order that the shapes fix,
 * however the work is tiled or shared. */
#include "devices/cpu/vector/panels.h"

enum {
    BLOCK_PIXELS = 512,  /* sorted at a time; their sources stay in the second-level cache */
    SLAB_CHANNELS = 160, /* of the sources, so that their part of a panel stays there too */
};

typedef struct {
    const clr_convolve_args *args;
    bool backward;
    clr_regions regions;
    panel_layout layout;
    int taps, depth; /* the second is a group's source channels */
    int blocks;
    vec *packed; /* for each panel, [taps, depth, its vectors] */
} job;

/* One panel's pass over one region. */
typedef struct {
    vec start[MOST_VECTORS];
    const float *source;
    float *target;
    const vec *weights;
    const clr_tap_run *runs;
    int run_count, last;
    bool reads_target, relu;
} sweep;

/* Rows past `count` repeat the last pixel, and store the same values again. */
CLR_BODY void convolve_tile(int rows, int vectors, bool lanewise, const sweep *s,
                            const clr_pixel_pair *pixels, int count)
{
    vec sums[MOST_ROWS][MOST_VECTORS];
    const float *x[MOST_ROWS];
    const int last = s->last;
    UNROLLED
    for (int r = 0; r < rows; r++) {
        clr_pixel_pair pixel = pixels[CLR_MIN(r, count - 1)];
        x[r] = s->source + pixel.source;
        UNROLLED
        for (int v = 0; v < vectors; v++)
            sums[r][v] = s->reads_target ? vec_load(s->target + pixel.target + column_of(v, vectors, last))
                                         : s->start[v];
    }
    for (const clr_tap_run *run = s->runs; run < s->runs + s->run_count; run++) {
        const vec *weights = s->weights + (ptrdiff_t)run->weight * vectors;
        for (ptrdiff_t i = run->source, end = i + run->length; i < end; i++, weights += vectors) {
            UNROLLED
            for (int r = 0; r < rows; r++) {
                UNROLLED
                for (int v = 0; v < vectors; v++)
                    sums[r][v] = vec_fma(lanewise ? vec_load(x[r] + i + column_of(v, vectors, last))
                                                  : vec_splat(x[r][i]),
                                         weights[v], sums[r][v]);
            }
        }
    }
    const bool relu = s->relu;
    float *target = s->target;
    UNROLLED
    for (int r = 0; r < rows; r++) {
        float *out = target + pixels[CLR_MIN(r, count - 1)].target;
        UNROLLED
        for (int v = 0; v < vectors; v++)
            vec_store(out + column_of(v, vectors, last), relu ? vec_relu(sums[r][v]) : sums[r][v]);
    }
}

typedef void region_kernel(const sweep *s, const clr_pixel_pair *pixels, int count);

#define DEFINE_KERNEL(name, vectors, rows, lanewise)                                               \
    static void name(const sweep *s, const clr_pixel_pair *pixels, int count)                      \
    {                                                                                              \
        for (; count > ((rows) + 1) / 2; count -= (rows), pixels += CLR_MIN(rows, count + (rows))) \
            convolve_tile(rows, vectors, lanewise, s, pixels, count);                              \
        if (count > 0)                                                                             \
            convolve_tile(((rows) + 1) / 2, vectors, lanewise, s, pixels, count);                  \
    }
#define DEFINE_TILE(vectors, rows) DEFINE_KERNEL(kernel_##vectors, vectors, rows, false)
#define LIST_TILE(vectors, rows) kernel_##vectors,
TILES(DEFINE_TILE)
DEFINE_KERNEL(lanewise_1, 1, 4, true)
DEFINE_KERNEL(lanewise_2, 2, 4, true)
static region_kernel *const kernels[2][MOST_VECTORS] = {{TILES(LIST_TILE)}, {lanewise_1, lanewise_2}};

/* A panel of less than a vector works on padded copies of its targets. */
static void convolve_narrow(const sweep *s, int width, const clr_pixel_pair *pixels, int count)
{
    enum { AT_A_TIME = 4 * MOST_ROWS };
    float padded[AT_A_TIME][LANES];
    clr_pixel_pair moved[AT_A_TIME];
    sweep local = *s;
    local.target = (float *)padded;
    if (s->reads_target)
        memset(padded, 0, sizeof padded);
    for (int done = 0; done < count; done += AT_A_TIME) {
        int rows = CLR_MIN(AT_A_TIME, count - done);
        for (int r = 0; r < rows; r++)
            moved[r] = (clr_pixel_pair){pixels[done + r].source, r * LANES};
        for (int c = 0; c < width && s->reads_target; c++)
            for (int r = 0; r < rows; r++)
                padded[r][c] = s->target[pixels[done + r].target + c];
        kernel_1(&local, moved, rows);
        for (int c = 0; c < width; c++)
            for (int r = 0; r < rows; r++)
                s->target[pixels[done + r].target + c] = padded[r][c];
    }
}

static vec *packed_panel(const job *work, const panel_place *panel)
{
    return work->packed + (ptrdiff_t)panel->first_vector * work->taps * work->depth;
}

/* For the source channels `first` to `end` - 1. */
static void convolve_panel(const job *work, int index, int first, int end, const clr_pixel_pair *pixels,
                           const int *ends, clr_tap_run *runs)
{
    const clr_convolve_args *a = work->args;
    panel_place panel = panel_at(work->layout, index);
    sweep s = {.source = a->x + (work->layout.lanewise ? panel.column : panel.group * work->depth),
               .target = a->out + panel.column,
               .weights = packed_panel(work, &panel),
               .runs = runs,
               .last = panel.last,
               .reads_target = first > 0 || a->accumulate,
               .relu = a->relu && end == work->depth};
    if (a->bias)
        pack_panel(s.start, &panel, (clr_strided){a->bias + panel.column, 0, 1}, 1);
    for (int region = 0, start = 0; region < work->regions.count; start = ends[region++]) {
        if (ends[region] == start)
            continue;
        s.run_count = clr_list_runs(&work->regions, region, work->depth, first, end - first, runs);
        if (panel.width < LANES)
            convolve_narrow(&s, panel.width, pixels + start, ends[region] - start);
        else
            kernels[work->layout.lanewise][panel.vectors - 1](&s, pixels + start, ends[region] - start);
    }
}

/* A unit is one panel of one block of pixels. */
static void convolve_units(const void *opaque, int first, int last, int thread)
{
    const job *work = opaque;
    clr_region_lists lists = clr_lists_of(&work->regions, thread);
    int panels = work->layout.groups * work->layout.panels;
    int slab = CLR_CEIL_DIV(work->depth, CLR_CEIL_DIV(work->depth, SLAB_CHANNELS));
    clr_pixel_pair pixels[BLOCK_PIXELS];
    for (int unit = first, end; unit < last; unit = end) {
        int64_t block = unit / panels, total = work->args->grid.rows;
        int top = (int)(block * total / work->blocks), bottom = (int)((block + 1) * total / work->blocks);
        end = (int)CLR_MIN(last, (block + 1) * panels);
        clr_sort_pixels(&work->regions, top, bottom - top, pixels, lists.ends);
        for (int done = 0; done < work->depth; done += slab)
            for (int u = unit; u < end; u++)
                convolve_panel(work, u % panels, done, CLR_MIN(done + slab, work->depth), pixels, lists.ends,
                               lists.runs);
    }
}

/* A unit is one tap of one panel. */
static void pack_units(const void *opaque, int first, int last, int thread)
{
    (void)thread;
    const job *work = opaque;
    const clr_window *w = &work->args->window;
    ptrdiff_t tap_step = (ptrdiff_t)w->channels / w->groups * w->filters;
    for (int unit = first; unit < last; unit++) {
        int tap = unit % work->taps;
        panel_place panel = panel_at(work->layout, unit / work->taps);
        const float *weight = work->args->weight + (work->backward ? work->taps - 1 - tap : tap) * tap_step;
        ptrdiff_t within = panel.column - panel.group * work->layout.width;
        clr_strided from =
            work->backward && !work->layout.lanewise
                ? (clr_strided){weight + within * w->filters + panel.group * work->depth, 1, w->filters}
                : (clr_strided){weight + panel.column, w->filters, 1};
        pack_panel(packed_panel(work, &panel) + (ptrdiff_t)tap * work->depth * panel.vectors, &panel, from,
                   work->depth);
    }
}

void FOR_ISA(clr_convolve)(clr_cpu *cpu, const clr_convolve_args *args, bool backward)
{
    const clr_window *w = &args->window;
    if (FOR_ISA(clr_convolve_thin)(cpu, args, backward) ||
        FOR_ISA(clr_convolve_folded)(cpu, args, backward) ||
        FOR_ISA(clr_convolve_winograd)(cpu, args, backward))
        return;
    job work = {.args = args,
                .backward = backward,
                .regions = clr_find_regions(cpu, w, backward),
                .layout = lay_out_panels(w, args->grid.cols),
                .taps = clr_taps(w),
                .depth = (backward ? w->filters : w->channels) / w->groups};
    int panels = work.layout.groups * work.layout.panels, pixels = args->grid.rows;
    size_t vectors = (size_t)work.layout.groups * (size_t)work.layout.vectors,
           terms = (size_t)work.taps * (size_t)work.depth;
    work.packed = clr_arena_take(&cpu->workspace, vectors * terms * sizeof(vec));
    clr_cpu_share(cpu, pack_units, &work, panels * work.taps,
                  (double)(vectors * terms) * (backward ? 12 : 4));

    /* Threads take whole blocks, so each reads pixels that it wrote itself; or, of few pixels, whole panels.
     */
    double cycles = (double)pixels * (double)vectors * ((double)terms / 2 + 8);
    int team = clr_cpu_team(cpu, cycles);
    work.blocks = CLR_CEIL_DIV(pixels, BLOCK_PIXELS);
    if (pixels >= team && (work.blocks > 1 || panels % team != 0))
        work.blocks = CLR_CEIL_DIV(work.blocks, team) * team;
    clr_cpu_share(cpu, convolve_units, &work, work.blocks * panels, cycles);
}
