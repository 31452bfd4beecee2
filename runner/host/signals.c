#include "host/signals.h"

#include "base/clock.h"

#include <math.h>
#include <signal.h>

/* A signal handler can reach nothing but globals. */
static volatile sig_atomic_t stop_signal, asked_at;

void clr_request_stop(int number)
{
    stop_signal = number;
}

int clr_stop_signal(void)
{
    return stop_signal;
}

/* `timeout` and schedulers send a signal to a process and to its group at once, which is one request. */
static void stop_or_kill(int number)
{
    int tenths = (int)fmod(10 * clr_seconds(), 1e9);
    if (!stop_signal)
        asked_at = tenths;
    else if (tenths - asked_at >= 5 && signal(number, SIG_DFL) != SIG_ERR)
        raise(number);
    stop_signal = number;
}

void clr_catch_signals(bool second_kills)
{
    struct sigaction action = {.sa_handler = second_kills ? stop_or_kill : clr_request_stop,
                               .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

void clr_check_stop(clr_context *context)
{
    if (stop_signal)
        clr_fail(context, CLR_INTERRUPTED, "stopped by a signal; the same command resumes");
}
