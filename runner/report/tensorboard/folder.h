/* A run's folder below TensorBoard's. */
#ifndef CLR_REPORT_FOLDER_H
#define CLR_REPORT_FOLDER_H

#include "report/tensorboard/events.h"

/* Any text as one short part of a path, which is not hidden and means nothing to a shell or a file system. */
const char *clr_safe_folder_name(clr_context *context, const char *text);
/* Puts the events in place of those that an earlier export wrote there, and touches no other file. */
void clr_store_events(clr_context *context, const char *folder, const clr_events *events);

#endif
