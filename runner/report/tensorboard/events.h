/* The contents of a TensorBoard event file: TFRecords, each of which is an `Event` of TensorFlow's
 * event.proto. */
#ifndef CLR_REPORT_EVENTS_H
#define CLR_REPORT_EVENTS_H

#include "options/value.h"

#include <stdint.h>

typedef struct {
    clr_context *context;
    unsigned char *bytes;
    size_t size, capacity;
} clr_events;

/* Times are in seconds since 1970. A TensorBoard that has read an earlier file of the folder drops its values
 * when it reads this beginning. */
clr_events clr_begin_events(clr_context *context, double time);
void clr_add_scalar(clr_events *events, const char *tag, double time, int64_t step, double value);
/* TensorBoard reads it as Markdown. */
void clr_add_markdown(clr_events *events, const char *tag, double time, const char *text);
/* `settings` maps names to texts, or to literals with their numbers. TensorBoard averages the runs of one
 * group. */
void clr_add_hyperparameters(clr_events *events, double time, const char *group, const clr_value *settings);

/* The size of the first record, which holds no values, if clr_begin_events wrote it. Otherwise 0. */
size_t clr_own_first_record(const void *bytes, size_t size);

#endif
