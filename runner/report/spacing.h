/* Which tasks of a long stream are shown. */
#ifndef CLR_REPORT_SPACING_H
#define CLR_REPORT_SPACING_H

/* The `place`-th, from 0, of `shown` evenly spaced tasks that include the first and the last. Tasks count
 * from 1. */
static inline int clr_spaced_task(int place, int shown, int tasks)
{
    return place == 0 ? 1 : 1 + (int)((long long)place * (tasks - 1) / (shown - 1));
}

#endif
