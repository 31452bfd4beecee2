/* What --dry-run says of a network. */
#ifndef CLR_REPORT_MODEL_H
#define CLR_REPORT_MODEL_H

#include "scenarios/stream.h"

#include <stdio.h>

/* For a run's `settings`: each layer's shape and parameters. */
void clr_print_layers(clr_context *context, const clr_value *settings, const clr_stream *stream, FILE *out);

#endif
