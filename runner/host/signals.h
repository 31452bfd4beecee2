/* SIGINT and SIGTERM ask the work to stop in good order. clr_check_stop then fails with CLR_INTERRUPTED. */
#ifndef CLR_HOST_SIGNALS_H
#define CLR_HOST_SIGNALS_H

#include "base/context.h"

void clr_catch_signals(bool second_kills);
void clr_request_stop(int number);
int clr_stop_signal(void);
void clr_check_stop(clr_context *context);

#endif
