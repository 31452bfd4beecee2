/* The header is a magic text, a version, a length, and a Python literal such as
 * {'descr': '<f4', 'fortran_order': False, 'shape': (60000, 784), } */
#include "sources/npz/npy_file.h"

#include <string.h>

#define DAMAGED "has a damaged header; save or copy it again"
#define CUT_IN_HEADER "is cut short: it ends inside its header; save or copy it again"

typedef struct {
    clr_context *context;
    const char *at; /* in a text that a zero byte ends */
    clr_npy *array;
} parser;

static bool take(parser *p, const char *token)
{
    p->at += strspn(p->at, " \t\r\n");
    bool found = strncmp(p->at, token, strlen(token)) == 0;
    p->at += found ? strlen(token) : 0;
    return found;
}

static const char *take_quoted(parser *p)
{
    const char *end = take(p, "'") || take(p, "\"") ? strchr(p->at, p->at[-1]) : NULL;
    if (!end)
        return NULL;
    const char *text = clr_format(p->context, "%.*s", (int)(end - p->at), p->at);
    p->at = end + 1;
    return text;
}

/* Below 0 if there are no digits, or too many. */
static int64_t take_digits(const char **at)
{
    size_t count = strspn(*at, "0123456789");
    if (count < 1 || count > 18 || (count > 1 && **at == '0'))
        return -1;
    int64_t number = 0;
    while (count--)
        number = number * 10 + (*(*at)++ - '0');
    return number;
}

/* Counts every axis, and keeps those that there is room for. */
static bool take_shape(parser *p)
{
    clr_npy *array = p->array;
    if (!take(p, "("))
        return false;
    const char *start = p->at - 1;
    for (bool has_comma = true; !take(p, ")"); array->rank++) {
        int64_t size = take_digits(&p->at);
        if (size < 0 || !has_comma)
            return false;
        if (array->rank < CLR_NPY_MOST_AXES)
            array->shape[array->rank] = size;
        take(p, "L"); /* from Python 2 */
        has_comma = take(p, ",");
    }
    array->shape_text = clr_format(p->context, "%.*s", (int)CLR_MIN(p->at - start, 120), start);
    return true;
}

/* This and the functions below return a fault, or NULL. */
static const char *parse_dictionary(parser *p)
{
    clr_npy *array = p->array;
    bool has_order = false;
    if (!take(p, "{"))
        return DAMAGED;
    for (bool has_comma = true; !take(p, "}"); has_comma = take(p, ",")) {
        const char *key = take_quoted(p);
        if (!has_comma || !key || !take(p, ":"))
            return DAMAGED;
        bool is_read = false;
        if (strcmp(key, "descr") == 0 && !array->type) {
            if (take(p, "["))
                return "is a structured array; save its fields as plain arrays, as "
                       "numpy.lib.recfunctions.structured_to_unstructured makes them";
            array->type = take_quoted(p);
            is_read = array->type != NULL;
        } else if (strcmp(key, "fortran_order") == 0 && !has_order) {
            array->is_fortran = take(p, "True");
            is_read = has_order = array->is_fortran || take(p, "False");
        } else if (strcmp(key, "shape") == 0 && !array->shape_text) {
            is_read = take_shape(p);
        }
        if (!is_read)
            return DAMAGED;
    }
    take(p, "");
    return *p->at || !array->type || !has_order || !array->shape_text ? DAMAGED : NULL;
}

static const char *unsupported_type(clr_context *context, const char *type, char kind, int64_t size)
{
    if (kind == 'O')
        return "holds Python objects, which are pickled and never read here; save it with "
               ".astype(np.float32) or .astype(str), after np.stack if its rows are arrays";
    if (kind == 'c')
        return "holds complex numbers; save np.abs of it, or its real and imaginary parts side by side";
    if (kind == 'M' || kind == 'm')
        return "holds dates or durations; save them as numbers, or with .astype(str)";
    if (kind == 'f' && size > 8) /* the header does not say whether they are x87's or IEEE's */
        return "holds long doubles, whose form differs between machines; save it with .astype(np.float64)";
    return clr_format(context,
                      "has the type '%.20s', which is not supported; save it with .astype(np.float32)", type);
}

/* A type is a byte order, a letter and a size: '<f4', '|u1', '<U12'. */
static const char *parse_type(clr_context *context, clr_npy *array)
{
    const char *at = array->type;
    const char foreign_order = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '>' : '<';
    bool is_foreign = *at == foreign_order;
    at += *at && strchr("<>|=", *at);
    char kind = *at;
    at += kind != 0;
    int64_t size = take_digits(&at);
    bool is_text = (kind == 'U' || kind == 'S') && size > 0;
    array->number = clr_npy_number_type(kind, size);
    if (*at || !(is_text || array->number))
        return unsupported_type(context, array->type, kind, size);
    if (size > CLR_NPY_WIDEST_TEXT)
        return clr_format(context, "holds texts %lld characters wide, past the limit of %d", (long long)size,
                          CLR_NPY_WIDEST_TEXT);
    array->unit_bytes = array->number ? (int)size : kind == 'U' ? 4 : 1;
    array->value_bytes = array->number ? (int)size : (int)size * array->unit_bytes;
    array->is_swapped = is_foreign && array->unit_bytes > 1;
    return NULL;
}

static const char *check_size(clr_context *context, clr_npy *array)
{
    if (array->rank == 0)
        return "is a single value; it needs a row for each example";
    if (array->rank > CLR_NPY_MOST_AXES)
        return clr_format(context, "has %d axes, past the limit of %d; reshape it", array->rank,
                          CLR_NPY_MOST_AXES);
    int64_t needed = array->value_bytes, held = array->bytes - array->header_bytes;
    for (int axis = 0; axis < array->rank; axis++) {
        if (array->shape[axis] == 0)
            return clr_format(context, "is empty: its shape is %s; fill it, or leave it out",
                              array->shape_text);
        if (__builtin_mul_overflow(needed, array->shape[axis], &needed))
            needed = INT64_MAX;
    }
    if (needed > held)
        return clr_format(context,
                          "is cut short: its %lld bytes are too few for %s of '%s'; save or copy it again",
                          (long long)held, array->shape_text, array->type);
    if (needed < held)
        return clr_format(context, "has more data than its shape %s holds; save one array to a file, once",
                          array->shape_text);
    array->values = needed / array->value_bytes;
    return NULL;
}

static const char *parse(clr_context *context, const uint8_t *start, int count, clr_npy *array)
{
    enum { VERSION_AT = sizeof CLR_NPY_MAGIC - 1, LENGTH_AT = VERSION_AT + 2 };
    if (memcmp(start, CLR_NPY_MAGIC, (size_t)CLR_MIN(count, VERSION_AT)) != 0)
        return "is not in NumPy's format; write it with np.save";
    if (count < LENGTH_AT + 4)
        return CUT_IN_HEADER;
    int major = start[VERSION_AT], minor = start[VERSION_AT + 1];
    if (major < 1 || major > 3 || minor != 0)
        return clr_format(context, "is in version %d.%d of NumPy's format; 1.0, 2.0 and 3.0 are supported",
                          major, minor);
    int text_at = LENGTH_AT + (major == 1 ? 2 : 4);
    int64_t length = 0;
    for (int i = text_at - 1; i >= LENGTH_AT; i--)
        length = length << 8 | start[i];
    if (text_at + length > CLR_NPY_LONGEST_HEADER)
        return clr_format(context, "has a header of %lld bytes, past the limit of %d; save a plain array",
                          (long long)length + text_at, CLR_NPY_LONGEST_HEADER);
    if (text_at + length > count)
        return CUT_IN_HEADER;
    if (memchr(start + text_at, 0, (size_t)length))
        return DAMAGED;
    array->header_bytes = text_at + (int)length;
    char *text = memcpy(CLR_NEW(context, char, length + 1), start + text_at, (size_t)length);
    const char *fault = parse_dictionary(&(parser){context, text, array});
    clr_free(text);
    fault = fault ? fault : parse_type(context, array);
    return fault ? fault : check_size(context, array);
}

void clr_npy_parse_header(clr_context *context, const uint8_t *start, int count, clr_npy *array)
{
    array->fault = parse(context, start, count, array);
}
