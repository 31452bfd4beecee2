/* What --dry-run says of a network. */
#ifndef CLR_REPORT_MODEL_H
#define CLR_REPORT_MODEL_H

#include "weights_files.h"

#include <stdio.h>

/* Each layer's shape and parameters. */
void clr_print_layers(clr_context *context, const clr_network *network, const clr_dataset *data, FILE *out);
/* The same for its sites. */
void clr_print_sites(clr_context *context, const clr_network *network, const clr_dataset *data, FILE *out);

#endif
