#ifndef CLR_REPORT_CONTACT_SHEET_H
#define CLR_REPORT_CONTACT_SHEET_H

#include "scenarios/stream.h"

/* A PNG with a row of training images for each of the first tasks, as the network gets them, the classes in
 * turn. A volume shows its middle slice. Returns how many tasks it shows. */
int clr_write_contact_sheet(clr_context *context, const clr_stream *stream, const char *path);

#endif
