/* Each way of reading the tasks' names that fits them all is tried, and the order stands only if those agree.
 */
#ifndef CLR_ORDER_READINGS_H
#define CLR_ORDER_READINGS_H

#include "dataset.h"
#include "order/name_parts.h"

enum { CLR_KEY_LENGTH = CLR_MOST_NAME_PARTS + 1 };

typedef struct {
    double key[CLR_KEY_LENGTH]; /* the clock is last */
    int task;
} clr_ranked;

typedef struct {
    clr_context *scope;
    clr_names texts;
    clr_name_parts *names;
    int count;
    clr_indices met;  /* the tasks as the data first has them */
    clr_ranked *keys; /* of the reading in hand */
    int32_t *order;   /* of the first reading */
    int readings;
    const char *doubt;
} clr_ordering;

#define CLR_EACH_NAME(o, name) \
    for (const clr_name_parts *name = (o)->names; name < (o)->names + (o)->count; name++)

static inline bool clr_is_full_year(clr_name_part part)
{
    return part.digits == 4 && part.value >= 1800 && part.value < 2200;
}

/* Sets the keys to the parts from left to right, for a reading to change. */
clr_ranked *clr_begin_reading(clr_ordering *o);
/* Sorts by the keys. A tie, or another order than the last reading's, is a doubt. */
void clr_end_reading(clr_ordering *o);
void clr_doubt_pair(clr_ordering *o, int first, int second);

/* Tries every reading of the names' parts, and pays no heed to their words. */
void clr_read_parts(clr_ordering *o);
bool clr_all_have_years(const clr_ordering *o);

#endif
