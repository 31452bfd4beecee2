/* The measures that --metric names: clrun's own, and values of the series that runs log in `metrics`. */
#ifndef CLR_REPORT_LOGGED_H
#define CLR_REPORT_LOGGED_H

#include "report/statistics/measures.h"

typedef struct {
    clr_measure *items;
    int count;
} clr_chosen_measures;

/* `lists` have names separated by commas. A logged series is NAME[:last|mean|min|max][:higher|lower]. A
 * measure that has a value only for each task gives its last, beside one of whole runs or if
 * `for_whole_runs`. */
clr_chosen_measures clr_choose_measures(clr_database *database, clr_names lists, bool for_whole_runs);

#endif
