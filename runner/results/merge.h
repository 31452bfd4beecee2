#ifndef CLR_RESULTS_MERGE_H
#define CLR_RESULTS_MERGE_H

#include "results/database.h"

typedef struct {
    int copied, skipped;
    int conflicts; /* runs that finished in both, with different weights */
} clr_merge_counts;

/* All or nothing. */
clr_merge_counts clr_merge(clr_database *into, const clr_database *source);

#endif
