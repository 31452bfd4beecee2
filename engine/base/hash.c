#include "base/hash.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

clr_hash clr_hash_bytes(clr_hash hash, const void *bytes, size_t count)
{
    XXH128_hash_t sum = XXH3_128bits_withSeed(bytes, count, XXH3_64bits(hash.hex, strlen(hash.hex)));
    snprintf(hash.hex, sizeof hash.hex, "%016" PRIx64 "%016" PRIx64, sum.high64, sum.low64);
    return hash;
}

clr_hash clr_hash_text(clr_hash hash, const char *text)
{
    return clr_hash_bytes(hash, text, strlen(text));
}

uint64_t clr_checksum(const void *bytes, size_t count)
{
    return XXH3_64bits(bytes, count);
}
