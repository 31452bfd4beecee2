/* Ownership and errors.
 *
 * A context owns memory, resources and child contexts, and frees them newest first. A failure unwinds to
 * the innermost clr_try, so code in between holds no error handling and, as contexts own everything, leaks
 * nothing. Never fail inside a parallel region or a library's callback. A tree of contexts belongs to one
 * thread. */
#ifndef CLR_BASE_CONTEXT_H
#define CLR_BASE_CONTEXT_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

#define CLR_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#define CLR_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define CLR_MIN(a, b) ((a) < (b) ? (a) : (b))
#define CLR_MAX(a, b) ((a) > (b) ? (a) : (b))
#define CLR_CEIL_DIV(a, b) (((a) + (b)-1) / (b))

typedef enum {
    CLR_OK,
    CLR_BAD_INPUT,      /* usage, settings or data */
    CLR_NO_SUCH_OPTION, /* bad settings: a key that the component does not have */
    CLR_UNAVAILABLE,    /* a dataset that can be neither found nor downloaded */
    CLR_DIVERGED,
    CLR_INTERRUPTED,
    CLR_FAILED,
} clr_status;

enum { CLR_MESSAGE_BYTES = 1 << 15 }; /* a longer message is cut */

typedef struct clr_context clr_context;

/* A root context, or NULL when memory is out. */
clr_context *clr_context_new(void);
/* A shorter lifetime within `parent`. It shares the parent's error and handlers. */
clr_context *clr_context_child(clr_context *parent);
void clr_context_free(clr_context *context);

/* Calls body(argument). Returns CLR_OK, or the status of the failure that ended it. */
clr_status clr_try(clr_context *context, void (*body)(void *), void *argument);
/* Must be called below a clr_try. The arguments may include clr_error(context). */
_Noreturn void clr_fail(clr_context *context, clr_status status, const char *format, ...) CLR_PRINTF(3);
/* Until the next call or failure, a CLR_FAILED message begins by naming this hook. A NULL `owner` ends that.
 */
void clr_note_hook(clr_context *context, const char *owner, const char *hook);
/* The owner that was last noted, which may be NULL, and its hook. A signal handler may call it. */
const char *clr_noted_hook(const clr_context *context, const char **hook);
/* The message of the latest failure. */
const char *clr_error(const clr_context *context);

/* Zeroed memory for `count` items. */
void *clr_alloc(clr_context *context, size_t count, size_t size) __attribute__((returns_nonnull));
#define CLR_NEW(context, type, count) ((type *)clr_alloc(context, (size_t)(count), sizeof(type)))
/* As realloc: `memory` may be NULL, and added bytes are not zeroed. */
void *clr_resize(clr_context *context, void *memory, size_t count, size_t size)
    __attribute__((returns_nonnull));
/* Grows an array, geometrically, until it holds `needed` items. */
void *clr_reserve(clr_context *context, void *memory, int *capacity, int needed, size_t size);
#define CLR_RESERVE(context, array, capacity, needed) \
    ((array) = clr_reserve(context, array, &(capacity), needed, sizeof(__typeof__(*(array)))))
/* Zeroed memory on which `destroy` is called before it is freed. Allocate it first and acquire the
 * resource into it afterwards: then no failure can come between the two. */
void *clr_alloc_resource(clr_context *context, size_t size, void (*destroy)(void *))
    __attribute__((returns_nonnull));
/* Frees memory or a resource ahead of its context. Accepts NULL. */
void clr_free(void *memory);

char *clr_format(clr_context *context, const char *format, ...) CLR_PRINTF(2);
char *clr_vformat(clr_context *context, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));

#endif
