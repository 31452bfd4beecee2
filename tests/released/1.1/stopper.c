/* Interrupts a run after the step STOP_AT, if that variable is set. */
#include <clr/strategy.h>

#include <signal.h>
#include <stdlib.h>

#define FIELDS(OPTION, STATE) STATE(integer, steps)
CLR_DECLARE(FIELDS);

static void count(clr_self *self, clr_step *step)
{
    (void)step;
    const char *last = getenv("STOP_AT");
    if (++self->steps == strtol(last ? last : "0", NULL, 10))
        raise(SIGINT);
}

CLR_STRATEGY(stopper, .any_objective = true, .after_step = count);
