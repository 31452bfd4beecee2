#include "devices/cpu/regions.h"

#include <string.h>

enum { APART = 128 }; /* bytes between two threads' lists, so that they share no cache line */

#define TAKE(arena, type, count) ((type *)clr_arena_take(arena, (size_t)(count) * sizeof(type)))

static int common_divisor(int a, int b)
{
    return b ? common_divisor(b, a % b) : a;
}

static int index_of_range(clr_axis_regions *r, clr_tap_range range)
{
    for (int i = 0; i < r->range_count; i++)
        if (r->ranges[i].first == range.first && r->ranges[i].count == range.count)
            return i;
    r->ranges[r->range_count] = range;
    return r->range_count++;
}

static clr_axis_regions along(clr_arena *workspace, const clr_window_axis *axis, bool backward)
{
    int targets = backward ? axis->in : axis->out,
        shared = backward ? common_divisor(axis->stride, axis->dilation) : 1;
    clr_axis_regions r = {.targets = targets,
                          .sources = backward ? axis->out : axis->in,
                          .kernel = axis->kernel,
                          .tap_step = backward ? axis->stride / shared : 1,
                          .source_step = axis->dilation / shared,
                          .ranges = TAKE(workspace, clr_tap_range, targets),
                          .range_of = TAKE(workspace, int, targets),
                          .source_of = TAKE(workspace, int, targets)};
    for (int target = 0; target < targets; target++) {
        clr_tap_range range = {0};
        r.source_of[target] = 0;
        for (int tap = axis->kernel - 1; tap >= 0; tap--) {
            int source = backward ? clr_output_along(axis, target, axis->kernel - 1 - tap)
                                  : clr_input_along(axis, target, tap);
            if (source >= 0) {
                range = (clr_tap_range){tap, range.count + 1};
                r.source_of[target] = source;
            }
        }
        r.range_of[target] = index_of_range(&r, range);
    }
    return r;
}

clr_regions clr_find_regions(clr_cpu *cpu, const clr_window *window, bool backward)
{
    clr_regions regions = {.count = 1,
                           .source_width = backward ? window->filters : window->channels,
                           .target_width = backward ? window->channels : window->filters};
    for (int i = 0; i < CLR_AXES; i++) {
        regions.axes[i] = along(&cpu->workspace, &window->axes[i], backward);
        regions.count *= regions.axes[i].range_count;
    }
    regions.list_bytes =
        (size_t)regions.count * sizeof(int) + (size_t)clr_taps(window) * sizeof(clr_tap_run) + APART;
    regions.lists = clr_arena_take(&cpu->workspace, (size_t)cpu->threads * regions.list_bytes);
    return regions;
}

clr_region_lists clr_lists_of(const clr_regions *regions, int thread)
{
    int *ends = (void *)(regions->lists + (size_t)thread * regions->list_bytes);
    return (clr_region_lists){(void *)(ends + regions->count), ends};
}

static void to_next_line(clr_place *place, int depth, int height)
{
    place->at[2] = 0;
    if (++place->at[1] < height)
        return;
    place->at[1] = 0;
    if (++place->at[0] < depth)
        return;
    place->at[0] = 0;
    place->example++;
}

/* Advances each pixel's region in `next` and, if there are `pairs`, stores the pixel there first. */
static void deal_pixels(const clr_regions *regions, int first, int count, clr_pixel_pair *pairs, int *next)
{
    const clr_axis_regions z = regions->axes[0], y = regions->axes[1], x = regions->axes[2];
    const int source_width = regions->source_width, target_width = regions->target_width;
    clr_place place = clr_place_in(first, z.targets, y.targets, x.targets);
    for (int left = count; left > 0; to_next_line(&place, z.targets, y.targets)) {
        int *line =
            next + (z.range_of[place.at[0]] * y.range_count + y.range_of[place.at[1]]) * x.range_count;
        int source =
            ((place.example * z.sources + z.source_of[place.at[0]]) * y.sources + y.source_of[place.at[1]]) *
            x.sources;
        int target = first + count - left - place.at[2], end = CLR_MIN(x.targets, place.at[2] + left);
        for (int at = place.at[2]; at < end;) {
            int range = x.range_of[at], slot = line[range];
            for (; at < end && x.range_of[at] == range; at++, slot++)
                if (pairs)
                    pairs[slot] = (clr_pixel_pair){(source + x.source_of[at]) * source_width,
                                                   (target + at) * target_width};
            line[range] = slot;
        }
        left -= end - place.at[2];
    }
}

void clr_sort_pixels(const clr_regions *regions, int first, int count, clr_pixel_pair *pairs, int *ends)
{
    memset(ends, 0, (size_t)regions->count * sizeof *ends);
    if (regions->count > 1)
        deal_pixels(regions, first, count, NULL, ends);
    for (int r = 0, start = 0; r < regions->count; r++) {
        int size = ends[r];
        ends[r] = start;
        start += size;
    }
    deal_pixels(regions, first, count, pairs, ends);
}

int clr_list_runs(const clr_regions *regions, int region, int channels, int first, int count,
                  clr_tap_run *runs)
{
    const clr_axis_regions *z = regions->axes, *y = z + 1, *x = z + 2;
    clr_place ranges = clr_place_in(region, z->range_count, y->range_count, x->range_count);
    clr_tap_range deep = z->ranges[ranges.at[0]], down = y->ranges[ranges.at[1]],
                  across = x->ranges[ranges.at[2]];
    clr_tap_run *end = runs;
    for (int i = 0; i < deep.count; i++) {
        for (int j = 0; j < down.count; j++) {
            int source = (i * z->source_step * y->sources + j * y->source_step) * x->sources;
            int tap =
                ((deep.first + i * z->tap_step) * y->kernel + down.first + j * y->tap_step) * x->kernel +
                across.first;
            for (int k = 0; k < across.count; k++) {
                clr_tap_run run = {(source + k * x->source_step) * regions->source_width + first,
                                   (tap + k * x->tap_step) * channels + first, count};
                if (end > runs && end[-1].source + end[-1].length == run.source &&
                    end[-1].weight + end[-1].length == run.weight)
                    end[-1].length += count;
                else
                    *end++ = run;
            }
        }
    }
    return (int)(end - runs);
}

int clr_list_tap_pixels(const clr_window *window, int tap, int first, int count, int target_step,
                        clr_pixel_pair *pairs)
{
    const clr_window_axis z = window->axes[0], y = window->axes[1], x = window->axes[2];
    const clr_place k = clr_tap_place(window, tap);
    const int shift = k.at[2] * x.dilation - x.padding, channels = window->channels;
    const int lowest = CLR_CEIL_DIV(CLR_MAX(-shift, 0), x.stride),
              past = CLR_CEIL_DIV(CLR_MAX(x.in - shift, 0), x.stride);
    clr_place place = clr_output_place(window, first);
    int listed = 0;
    for (int done = 0; done < count; to_next_line(&place, z.out, y.out)) {
        int plane = clr_input_along(&z, place.at[0], k.at[0]),
            line = clr_input_along(&y, place.at[1], k.at[1]);
        int end = CLR_MIN(x.out, place.at[2] + count - done);
        if (plane >= 0 && line >= 0) {
            int source = ((place.example * z.in + plane) * y.in + line) * x.in + shift,
                target = done - place.at[2];
            for (int at = CLR_MAX(place.at[2], lowest); at < CLR_MIN(end, past); at++)
                pairs[listed++] =
                    (clr_pixel_pair){(source + at * x.stride) * channels, (target + at) * target_step};
        }
        done += end - place.at[2];
    }
    return listed;
}
