/* A kernel whose threads cooperate, with a choice of the mistakes that such kernels can have. */
#ifndef CLR_PLANTED_KERNELS_H
#define CLR_PLANTED_KERNELS_H

typedef enum {
    SOUND,
    NO_BARRIER_AFTER_WRITING,
    NO_BARRIER_BEFORE_WRITING,
    ONE_SLOT_FOR_ALL_WARPS,
    UNSET_SHARED_MEMORY,
    PAST_SHARED_MEMORY,
    GLOBAL_RACE_IN_A_BLOCK,
    WRITE_OF_ANOTHER_BLOCKS_OUTPUT,
    READ_OF_ANOTHER_BLOCKS_OUTPUT,
    TWO_WRITERS_OF_AN_UPPER_HALF,
    SKIPPED_BARRIER,
    TWO_BARRIERS,
    MASK_WITHOUT_ITSELF,
    MASK_WITHOUT_THE_SOURCE,
    MASKS_THAT_DIFFER,
    EXITED_LANE,
} planted_bug;

/* It takes a fill's arguments, with the bug as the grid's depth, and a slot of shared memory for each warp.
 * out[block] becomes the sum of the threads' numbers. */
const void *planted_kernel(void);

#endif
