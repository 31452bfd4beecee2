#include "autograd/arguments.h"

#include "options/names.h"

/* A function whose only tensor is NULL has no other way to its run. */
static _Thread_local clr_context *running;

void clr_enter_hook(clr_context *context, const char *owner, const char *hook)
{
    running = context;
    clr_note_hook(context, owner, hook);
}

void clr_leave_hook(clr_context *context)
{
    clr_note_hook(context, NULL, NULL);
}

clr_context *clr_running_context(void)
{
    return running;
}

void clr_refuse_null_tensor(const char *function, const char *names, const clr_tensor *const *tensors,
                            int count)
{
    clr_names arguments = clr_names_split(running, names, ", "), states = {0};
    for (int i = 0; i < count; i++)
        clr_names_add(running, &states,
                      tensors[i] ? clr_format(running, "'%s' is [%d, %d]", arguments.items[i],
                                              clr_rows(tensors[i]), clr_cols(tensors[i]))
                                 : clr_format(running, "'%s' is NULL", arguments.items[i]));
    clr_fail(running, CLR_FAILED, "%s: %s. A STATE tensor is NULL until clr_keep sets it", function,
             clr_names_join(running, states, " and "));
}

void clr_refuse_null(const char *function, const char *name)
{
    clr_fail(running, CLR_FAILED, "%s: '%s' is NULL", function, name);
}
