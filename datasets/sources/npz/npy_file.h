/* One array in NumPy's NPY format, versions 1 to 3: its header, and the types of its values. */
#ifndef CLR_SOURCES_NPY_FILE_H
#define CLR_SOURCES_NPY_FILE_H

#include "base/context.h"

#include <stdint.h>

#define CLR_NPY_MAGIC "\x93NUMPY"
enum { CLR_NPY_MOST_AXES = 5, CLR_NPY_LONGEST_HEADER = 1 << 16, CLR_NPY_WIDEST_TEXT = 4096 };

/* The decoders take values in this machine's byte order, at any alignment. */
typedef struct {
    const char *kind; /* NumPy's letter */
    int bytes;
    void (*to_floats)(const uint8_t *values, int count, float *into);
    void (*to_doubles)(const uint8_t *values, int count, double *into);
    void (*to_exact)(const uint8_t *values, int count, long double *into);
} clr_npy_number;

typedef struct {
    const char *key, *path;
    int member;    /* its position in the ZIP file at `path`, or -1 if it has that file to itself */
    int64_t bytes; /* of the header and the values */

    /* What the header adds. */
    const char *fault; /* why it cannot be used, as in "is empty". If set, what follows may be missing. */
    const char *type, *shape_text; /* "<f4", "(60000, 784)" */
    const clr_npy_number *number;  /* NULL for texts */
    int header_bytes, value_bytes;
    int unit_bytes; /* of a number, or of one character */
    bool is_swapped, is_fortran;
    int rank;
    int64_t shape[CLR_NPY_MOST_AXES], values;
} clr_npy;

/* `start` holds the array's first `count` bytes: all of them, or CLR_NPY_LONGEST_HEADER. Sets `fault`
 * instead of failing, as the array may not be needed. Without one, `bytes` holds exactly the values. */
void clr_npy_parse_header(clr_context *context, const uint8_t *start, int count, clr_npy *array);
/* NULL if there is no such type. */
const clr_npy_number *clr_npy_number_type(char kind, int64_t bytes);

static inline bool clr_npy_is(const clr_npy *array, char kind, int bytes)
{
    return array->number == clr_npy_number_type(kind, bytes);
}

/* The index along the first axis of the value at this position in the file. */
static inline int64_t clr_npy_row(const clr_npy *array, int64_t position)
{
    return array->is_fortran ? position % array->shape[0] : position / (array->values / array->shape[0]);
}

/* Fail with "FILE: KEY ..." and "FILE: KEY[ROW] ...". Rows count from 0, as in NumPy. */
#define CLR_NPY_REJECT(context, array, format, ...) \
    clr_fail(context, CLR_BAD_INPUT, "%s: %s " format, (array)->path, (array)->key, __VA_ARGS__)
#define CLR_NPY_REJECT_ROW(context, array, row, format, ...)                                                \
    clr_fail(context, CLR_BAD_INPUT, "%s: %s[%lld] " format, (array)->path, (array)->key, (long long)(row), \
             __VA_ARGS__)

#endif
