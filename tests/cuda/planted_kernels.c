#include "standin/language.h"

#include "devices/cuda/kernels/teams.h"
#include "planted_kernels.h"

CLR_BODY unsigned mask_with(planted_bug bug)
{
    if (bug == MASK_WITHOUT_ITSELF)
        return ~(1U << CLR_LANE % CLR_WARP);
    if (bug == MASK_WITHOUT_THE_SOURCE)
        return 0xFFFFU << (CLR_LANE & 16);
    return ~0U;
}

CLR_BODY float sum_of_warp(planted_bug bug, float value)
{
    for (int apart = 1; apart < CLR_WARP; apart *= 2) {
        bool is_narrow = bug == MASKS_THAT_DIFFER && CLR_LANE == 0 && apart == 1;
        value += __shfl_xor_sync(is_narrow ? 3 : mask_with(bug), value, apart);
    }
    return value;
}

static __global__ void sum_numbers(const clr_kernel_args args)
{
    planted_bug bug = (planted_bug)args.grid.depth;
    float *out = args.fill.out + blockIdx.x;
    /* The halves of a word are apart. */
    if (CLR_LANE < 2 + (bug == TWO_WRITERS_OF_AN_UPPER_HALF))
        ((uint16_t *)out)[CLR_LANE > 0] = 0;
    __syncthreads();

    if (bug == EXITED_LANE && CLR_LANE == 5)
        return;
    float sum = sum_of_warp(bug, (float)CLR_LANE);
    int warp = CLR_LANE / CLR_WARP;
    if (CLR_LANE % CLR_WARP == 0)
        clr_shared[bug == ONE_SLOT_FOR_ALL_WARPS ? 0
                   : bug == PAST_SHARED_MEMORY   ? warp + 2
                                                 : warp]
            .single = sum;
    if (bug == SKIPPED_BARRIER && warp == 1)
        return;
    if (bug == TWO_BARRIERS && warp == 1) // NOLINT(bugprone-branch-clone)
        __syncthreads();
    else if (bug != NO_BARRIER_AFTER_WRITING)
        __syncthreads();
    sum = 0;
    for (int i = 0; i < CLR_LANES / CLR_WARP + (bug == UNSET_SHARED_MEMORY); i++)
        sum += clr_shared[i].single;
    if (bug != NO_BARRIER_BEFORE_WRITING)
        __syncthreads();

    /* With barriers between them, several threads may use one word. */
    if (CLR_LANE == 1)
        *out = clr_shared[0].single = sum / 2;
    if (bug != GLOBAL_RACE_IN_A_BLOCK)
        __syncthreads();
    if (CLR_LANE == 2)
        sum = *(bug == READ_OF_ANOTHER_BLOCKS_OUTPUT ? args.fill.out : out) * 2;
    __syncthreads();
    if (CLR_LANE == 2)
        *(bug == WRITE_OF_ANOTHER_BLOCKS_OUTPUT ? args.fill.out : out) = sum;
}

const void *planted_kernel(void)
{
    return (const void *)sum_numbers;
}
