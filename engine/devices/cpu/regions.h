/* Sorts a convolution's pixels into regions, within each of which the same taps miss the padding. A kernel
 * then treats a region's pixels alike, tests nothing, and spends nothing on zeros.
 *
 * Targets are the pixels being computed: outputs or, for the input's gradient, inputs. Sources are the
 * others. Backward, taps are numbered from the last, so that sources ascend either way. */
#ifndef CLR_CPU_REGIONS_H
#define CLR_CPU_REGIONS_H

#include "devices/cpu/cpu.h"

typedef struct {
    int first, count;
} clr_tap_range;

typedef struct {
    int targets, sources, kernel;
    int tap_step, source_step; /* from one tap of a range to the next */
    clr_tap_range *ranges;     /* the distinct ones */
    int range_count;
    int *range_of, *source_of; /* for each target; the second is that of its first tap */
} clr_axis_regions;

typedef struct {
    clr_axis_regions axes[CLR_AXES];
    int count;
    int source_width, target_width; /* values in a pixel */
    char *lists;
    size_t list_bytes; /* for each thread */
} clr_regions;

/* Indices of the first values of two pixels. */
typedef struct {
    int source, target;
} clr_pixel_pair;

/* Source values that follow one another, as their weights do. */
typedef struct {
    int source; /* from a pair's */
    int weight; /* tap * the group's source channels + channel */
    int length;
} clr_tap_run;

/* One thread's room for the results of the next two functions. */
typedef struct {
    clr_tap_run *runs;
    int *ends;
} clr_region_lists;

clr_regions clr_find_regions(clr_cpu *cpu, const clr_window *window, bool backward);
clr_region_lists clr_lists_of(const clr_regions *regions, int thread);
/* Lists the targets first .. first + count - 1 by region. The pairs of the region r end at ends[r]. */
void clr_sort_pixels(const clr_regions *regions, int first, int count, clr_pixel_pair *pairs, int *ends);
/* A region's taps, for `count` of the `channels` from `first` on. Returns how many runs they make. */
int clr_list_runs(const clr_regions *regions, int region, int channels, int first, int count,
                  clr_tap_run *runs);

/* Those of the outputs first .. first + count - 1 that `tap` finds an input for. A pair's target is the
 * output's place among the `count`, times `target_step`. Returns how many there are. */
int clr_list_tap_pixels(const clr_window *window, int tap, int first, int count, int target_step,
                        clr_pixel_pair *pairs);

#endif
