/* The gradient of the weight, by Winograd's method. Sources and gradients become points, whose products are
 * summed over the patches and only then transformed back. The patches are cut into parts by the shapes alone.
 */
#include "devices/cpu/vector/winograd.h"

enum {
    FEWEST_PATCHES = 48, /* that repay transforming the sums back */
    BLOCK_PATCHES = 32,
    SLAB_CHANNELS = 128, /* their sums for one panel, and a block's points, stay in the second-level cache */
    ENOUGH_UNITS = 16,
    SMALLEST_PART = 128,
};

typedef struct {
    const clr_convolve_to_weights_args *args;
    patch_grid sources, targets;
    panel_layout layout;
    int patches, parts;
    int slab, slabs; /* the channels in one, and their number */
    float *out;      /* [parts, the weight's size] */
    bool accumulate;
    point_matrices points, gradients, sums; /* for each thread */
} job;

CLR_BODY void two_to_points(vec *v, ptrdiff_t step)
{
    vec a = v[0], b = v[step];
    v[step] = a + b;
    v[2 * step] = a - b;
    v[3 * step] = -b;
}

static void transform_gradients(const job *work, const panel_place *panel, int first, int count,
                                point_matrices to)
{
    const patch_grid grid = work->targets;
    const int vectors = panel->vectors, width = panel->width;
    const float *gradient = work->args->gradient + panel->column;
    patch_place place = patch_at(&grid, first);
    for (int done = 0; done < count; done++, to.data += vectors, to_next_patch(&grid, &place)) {
        const float *corner = gradient + corner_of(&grid, place);
        for (ptrdiff_t k = 0; k < vectors; k++) {
            vec v[POINTS];
            EACH(i, 2) {
                EACH(j, 2)
                    v[4 * i + j] =
                        is_inside(&grid, place, i, j)
                            ? vec_load_some(corner + (i * grid.width + j) * grid.channels + k * LANES,
                                            width - k * LANES)
                            : (vec){0};
                two_to_points(v + 4 * i, 1);
            }
            EACH(j, 4)
                two_to_points(v + j, 4);
            EACH(point, POINTS)
                to.data[point * to.point_step + k] = v[point];
        }
    }
}

CLR_BODY void points_to_three(vec *v, ptrdiff_t step)
{
    vec b = v[step], c = v[2 * step], mean = (b + c) * 0.5F;
    v[0] += mean;
    v[step] = (b - c) * 0.5F;
    v[2 * step] = mean + v[3 * step];
}

/* `out` is at the first tap of the slab's first channel. */
static void store_taps(const job *work, const panel_place *panel, int channels, point_matrices from,
                       float *out)
{
    const ptrdiff_t filters = work->targets.channels, tap_step = work->sources.channels * filters;
    const int vectors = panel->vectors, width = panel->width;
    const bool accumulate = work->accumulate;
    for (int c = 0; c < channels; c++, out += filters, from.data += vectors) {
        for (ptrdiff_t k = 0; k < vectors; k++) {
            vec v[POINTS];
            EACH(point, POINTS)
                v[point] = from.data[point * from.point_step + k];
            EACH(j, 4)
                points_to_three(v + j, 4);
            EACH(i, 3) {
                points_to_three(v + 4 * i, 1);
                EACH(j, 3)
                    vec_put_some(out + (3 * i + j) * tap_step + k * LANES, v[4 * i + j], width - k * LANES,
                                 accumulate);
            }
        }
    }
}

/* A unit is one panel of filters, for one slab of channels, for one part. */
static void sum_units(const void *opaque, int first, int last, int thread)
{
    const job *work = opaque;
    const clr_convolve_to_weights_args *a = work->args;
    const point_matrices points = copy_number(work->points, thread), sums = copy_number(work->sums, thread),
                         gradients = copy_number(work->gradients, thread);
    for (int unit = first; unit < last; unit++) {
        const panel_place panel = panel_at(work->layout, unit % work->layout.panels);
        const int part = unit / work->layout.panels / work->slabs,
                  channel = unit / work->layout.panels % work->slabs * work->slab,
                  channels = CLR_MIN(work->slab, a->window.channels - channel);
        const int start = (int)((int64_t)work->patches * part / work->parts),
                  stop = (int)((int64_t)work->patches * (part + 1) / work->parts),
                  block = CLR_CEIL_DIV(stop - start, CLR_CEIL_DIV(stop - start, BLOCK_PATCHES));
        for (int top = start; top < stop; top += block) {
            const int count = CLR_MIN(block, stop - top);
            FOR_ISA(clr_patches_to_points)(&work->sources, a->x + channel, channels, top, count, points);
            transform_gradients(work, &panel, top, count, gradients);
            const point_products products = {channels,
                                             panel.vectors,
                                             count,
                                             points,
                                             gradients,
                                             sums,
                                             .transposes_x = true,
                                             .accumulate = top > start};
            FOR_ISA(clr_multiply_points)(&products);
        }
        store_taps(work, &panel, channels, sums,
                   work->out + clr_item_index(a->grid, part * a->grid.rows + channel, panel.column));
    }
}

bool FOR_ISA(clr_winograd_to_weights)(clr_cpu *cpu, const clr_convolve_to_weights_args *args)
{
    const clr_window *w = &args->window;
    if (!FOR_ISA(clr_suits_winograd)(w))
        return false;
    job work = {
        args,       patches_on(w, false, true), patches_on(w, false, false),   lay_out_panels(w, w->filters),
        .parts = 1, .out = args->out,           .accumulate = args->accumulate};
    work.patches = args->grid.depth / clr_output_pixels(w) * work.targets.down * work.targets.across;
    if (work.patches < FEWEST_PATCHES)
        return false;
    work.slab = CLR_CEIL_DIV(w->channels, CLR_CEIL_DIV(w->channels, SLAB_CHANNELS) * LANES) * LANES;
    work.slabs = CLR_CEIL_DIV(w->channels, work.slab);
    const int size = args->grid.rows * args->grid.cols, in_part = work.slabs * work.layout.panels;
    while (work.parts * in_part < ENOUGH_UNITS && work.patches / work.parts >= 2 * SMALLEST_PART)
        work.parts *= 2;
    if (work.parts > 1) {
        work.out = clr_arena_take(&cpu->workspace, (size_t)work.parts * (size_t)size * sizeof(float));
        work.accumulate = false;
    }
    const double cycles = (work.patches + 16.0) * work.layout.vectors * (8.0 * w->channels + 100);
    const int team = CLR_MIN(clr_cpu_team(cpu, cycles), work.parts * in_part),
              widest = CLR_CEIL_DIV(work.layout.vectors, work.layout.panels);
    work.points = take_matrices(cpu, team, BLOCK_PATCHES, work.slab / LANES);
    work.gradients = take_matrices(cpu, team, BLOCK_PATCHES, widest);
    work.sums = take_matrices(cpu, team, work.slab, widest);
    clr_cpu_deal(cpu, sum_units, &work, work.parts * in_part, cycles);
    if (work.parts > 1)
        cpu->launch(
            cpu, CLR_OP_sum,
            &(clr_sum_args){{1, size, work.parts}, {work.out, size, 1}, 1, args->accumulate, args->out});
    return true;
}
