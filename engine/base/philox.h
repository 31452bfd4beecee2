#ifndef CLR_BASE_PHILOX_H
#define CLR_BASE_PHILOX_H

#include "base/inline.h"

/* Its SSE types are not used, and would have most of clrun's files parse 30,000 lines of intrinsics. */
#define R123_USE_SSE 0
#include <Random123/philox.h>
#include <stdint.h>

/* The `block`-th four words of the stream (key, index). */
CLR_BODY philox4x32_ctr_t clr_philox(uint64_t key, uint64_t index, uint64_t block)
{
    philox4x32_ctr_t counter = {
        {(uint32_t)block, (uint32_t)(block >> 32), (uint32_t)index, (uint32_t)(index >> 32)}};
    philox4x32_key_t halves = {{(uint32_t)key, (uint32_t)(key >> 32)}};
    return philox4x32(counter, halves);
}

#endif
