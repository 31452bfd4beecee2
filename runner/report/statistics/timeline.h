/* Where a run's steps lie in its stream, and when they were taken. */
#ifndef CLR_REPORT_TIMELINE_H
#define CLR_REPORT_TIMELINE_H

#include "results/database.h"

typedef struct {
    double tasks, steps, seconds; /* since the run's start */
} clr_moment;

typedef struct {
    clr_moment *ends; /* the start, and then the end of each task that was recorded */
    int count, capacity;
} clr_timeline;

clr_timeline clr_load_timeline(clr_context *context, clr_database *database, int64_t run_id);
/* Halfway through the third task, `tasks` is 2.5. One training on all tasks, as `joint` has, spans them all.
 * A step can be the end of several tasks, if the later ones took none: `task` then decides. */
clr_moment clr_moment_of_step(const clr_timeline *timeline, double step, int task);
/* The last end that is not after that task's. */
clr_moment clr_end_of_task(const clr_timeline *timeline, int task);

#endif
