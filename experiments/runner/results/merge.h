#ifndef CLR_RESULTS_MERGE_H
#define CLR_RESULTS_MERGE_H

#include "results/database.h"

typedef struct {
    int copied, skipped;
    int conflicts; /* runs that finished in both, with different weights */
} clr_merge_counts;

/* All or nothing. `sqlite_name` is that of another database of the same format. */
clr_merge_counts clr_merge(clr_database *into, const char *sqlite_name);

#endif
