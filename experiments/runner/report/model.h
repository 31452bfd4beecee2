/* What --dry-run says of a network. */
#ifndef CLR_REPORT_MODEL_H
#define CLR_REPORT_MODEL_H

#include "scenarios/stream.h"

#include <stdio.h>

/* Each layer's shape and parameters, and the memory that a run's `settings` need. */
void clr_print_model(clr_context *context, const clr_value *settings, const clr_stream *stream, FILE *out);

#endif
