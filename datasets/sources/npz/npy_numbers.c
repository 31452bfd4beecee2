/* NumPy's numeric types. Each has loops of its own, which the compiler vectorises. */
#include "base/half.h"
#include "sources/npz/npy_file.h"

#include <math.h>
#include <string.h>

/* The letter, the size, the type that holds the bits, and the number that `stored` stands for. */
#define NUMBERS(NUMBER)                           \
    NUMBER(b, 1, uint8_t, stored != 0)            \
    NUMBER(i, 1, int8_t, stored)                  \
    NUMBER(i, 2, int16_t, stored)                 \
    NUMBER(i, 4, int32_t, stored)                 \
    NUMBER(i, 8, int64_t, stored)                 \
    NUMBER(u, 1, uint8_t, stored)                 \
    NUMBER(u, 2, uint16_t, stored)                \
    NUMBER(u, 4, uint32_t, stored)                \
    NUMBER(u, 8, uint64_t, stored)                \
    NUMBER(f, 2, uint16_t, clr_from_half(stored)) \
    NUMBER(f, 4, float, stored)                   \
    NUMBER(f, 8, double, stored)

#define DECODER(name, target, type, value)                                             \
    static void name(const uint8_t *restrict values, int count, target *restrict into) \
    {                                                                                  \
        for (int i = 0; i < count; i++) {                                              \
            type stored;                                                               \
            memcpy(&stored, values + (size_t)i * sizeof stored, sizeof stored);        \
            into[i] = (target)(value);                                                 \
        }                                                                              \
    }
#define DECODERS(kind, bytes, type, value)                 \
    DECODER(kind##bytes##_to_floats, float, type, value)   \
    DECODER(kind##bytes##_to_doubles, double, type, value) \
    DECODER(kind##bytes##_to_exact, long double, type, value)
NUMBERS(DECODERS)

#define ENTRY(kind, bytes, type, value) \
    {#kind, bytes, kind##bytes##_to_floats, kind##bytes##_to_doubles, kind##bytes##_to_exact},
static const clr_npy_number numbers[] = {NUMBERS(ENTRY)};

const clr_npy_number *clr_npy_number_type(char kind, int64_t bytes)
{
    for (int i = 0; i < CLR_COUNT(numbers); i++)
        if (*numbers[i].kind == kind && numbers[i].bytes == bytes)
            return &numbers[i];
    return NULL;
}
