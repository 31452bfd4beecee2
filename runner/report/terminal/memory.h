/* What --dry-run says of a run's memory. */
#ifndef CLR_REPORT_MEMORY_H
#define CLR_REPORT_MEMORY_H

#include "devices/choice.h"
#include "options/resolve.h"
#include "scenarios/stream.h"

#include <stdio.h>

/* Fails if acting out the run, which has that name, shows that it must fail. */
void clr_print_memory(clr_context *context, const char *name, const clr_registry *registry,
                      const clr_value *settings, const clr_stream *stream, clr_device_choice device,
                      FILE *out);

#endif
