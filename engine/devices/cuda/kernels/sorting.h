/* A merge sort of each row, with a thread for each value. No two keys of a row are equal, so a key's place is
 * the number of larger ones. */
#ifndef CLR_CUDA_KERNELS_SORTING_H
#define CLR_CUDA_KERNELS_SORTING_H

#include "devices/cuda/kernels/teams.h"

/* Larger for a larger value, and among equals for an earlier one. NaN counts as -infinity. Never 0. */
CLR_BODY uint64_t clr_key_of(float value, int position)
{
    uint32_t bits = __float_as_uint(value == 0 ? 0 : value > -INFINITY ? value : -INFINITY);
    return (uint64_t)(bits >> 31 ? ~bits : bits | 1U << 31) << 32 | ~(uint32_t)position;
}

/* -1 for the key 0. */
CLR_BODY int32_t clr_position_in(uint64_t key)
{
    return (int32_t) ~(uint32_t)key;
}

CLR_BODY void clr_place_key(const clr_sort_pass_args *a, int row, int place, uint64_t key)
{
    if (a->to) {
        a->to[clr_item_index(a->grid, row, place)] = key;
        return;
    }
    if (place < a->whole.k)
        a->whole.out[(ptrdiff_t)row * a->whole.k + place] = clr_position_in(key);
    if (a->whole.mask)
        a->whole.mask[clr_item_index(a->grid, row, clr_position_in(key))] = (float)(place < a->whole.k);
}

/* The first pass makes a sorted run of each block's values. */
CLR_BODY void clr_sort_tiles_by_block(const clr_sort_tiles_args *a)
{
    clr_column own = clr_column_in(a->grid);
    bool is_inside = own.col < a->grid.cols;
    uint64_t key = is_inside ? clr_key_of(a->whole.x[clr_item_index(a->grid, own.row, own.col)], own.col) : 0;
    clr_shared[CLR_LANE].key = key;
    __syncthreads();
    if (!is_inside)
        return;
    int place = own.col - CLR_LANE;
    CLR_IN_FOURS
    for (int other = 0; other < CLR_LANES; other++)
        place += clr_shared[other].key > key;
    clr_place_key(a, own.row, place, key);
}

/* A key bisects the other run of its pair. A row's last run may be short, or have no partner. */
CLR_BODY void clr_merge_runs_by_block(const clr_merge_runs_args *a)
{
    clr_column own = clr_column_in(a->grid);
    if (own.col >= a->grid.cols)
        return;
    const uint64_t *keys = a->from + clr_item_index(a->grid, own.row, 0);
    uint64_t key = keys[own.col];
    int run = a->grid.depth, partner = (own.col & -run) ^ run, left = a->grid.cols - partner;
    int larger = 0, most = left < run ? left : run;
    while (larger < most) {
        int middle = larger + (most - larger) / 2;
        if (keys[partner + middle] > key)
            larger = middle + 1;
        else
            most = middle;
    }
    clr_place_key(a, own.row, (own.col & ~run) + larger, key);
}

#endif
