/* Errors in what a strategy gives to a public function. */
#ifndef CLR_AUTOGRAD_ARGUMENTS_H
#define CLR_AUTOGRAD_ARGUMENTS_H

#include "base/context.h"

#include <clr/tensor.h>

/* Around each call into a strategy or a selector, so that its errors name it. */
void clr_enter_hook(clr_context *context, const char *owner, const char *hook);
void clr_leave_hook(clr_context *context);
/* That of the last hook that this thread entered, for errors where no tensor leads to one. */
clr_context *clr_running_context(void);

/* Fails if one of the tensors is NULL, naming the calling function, that argument and the others' shapes. */
#define CLR_REQUIRE_TENSORS(...)                                                          \
    clr_require_tensors(__func__, #__VA_ARGS__, (const clr_tensor *const[]){__VA_ARGS__}, \
                        CLR_COUNT(((const clr_tensor *const[]){__VA_ARGS__})))
_Noreturn void clr_refuse_null_tensor(const char *function, const char *names,
                                      const clr_tensor *const *tensors, int count);

static inline void clr_require_tensors(const char *function, const char *names,
                                       const clr_tensor *const *tensors, int count)
{
    for (int i = 0; i < count; i++)
        if (!tensors[i])
            clr_refuse_null_tensor(function, names, tensors, count);
}

/* The same for one argument of another type, such as a batch or a buffer. */
#define CLR_REQUIRE_GIVEN(pointer) ((pointer) ? (void)0 : clr_refuse_null(__func__, #pointer))
_Noreturn void clr_refuse_null(const char *function, const char *name);

#endif
