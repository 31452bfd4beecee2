/* The datasets that a session holds. The first few stay in memory. Of the others only the latest does, and
 * each is read again when it is needed, so memory does not grow with a grid over datasets. */
#ifndef CLR_RUN_HELD_DATA_H
#define CLR_RUN_HELD_DATA_H

#include "config/lookup.h"
#include "dataset.h"

typedef struct clr_held_dataset clr_held_dataset;

typedef struct {
    clr_context *context;
    clr_context *entries;   /* older than any loaded data, whose end writes to them */
    clr_data_access access; /* set before the first loading */
    clr_lookup numbers;     /* from 1, by settings */
    clr_held_dataset **items;
    int count, capacity;
    int staying;
    double staying_bytes;
    clr_context *passing; /* owns the one that does not stay, or is NULL */
} clr_held_data;

struct clr_held_dataset {
    clr_dataset data;          /* while it is out of memory, only its name and hashes */
    const clr_value *settings; /* with no fallback */
    double validation;         /* above 0 if this is `whole` as trials see it */
    clr_held_dataset *whole;
    clr_held_data *holder;
    clr_context *owner; /* of its memory; NULL while it is out of memory */
    bool is_unavailable;
};

/* The entry for these settings, less their fallback. It is made if it is new, and not loaded. */
clr_held_dataset *clr_held_dataset_for(clr_held_data *holder, const clr_value *settings, double validation);
/* Its first loading, which fails as clr_dataset_load does. A view for trials needs none. */
void clr_load_held_dataset(clr_held_dataset *held);

static inline bool clr_is_in_memory(const clr_dataset *data)
{
    return ((const clr_held_dataset *)data)->owner;
}

/* Brings the `data` of an entry back into memory if it has left, which may put another out. Fails if it has
 * changed. */
void clr_recall_dataset(const clr_dataset *data);
/* What it takes, apart from mapped files. */
int64_t clr_dataset_bytes(const clr_dataset *data);

#endif
