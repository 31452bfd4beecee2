/* The inside of the feature cache, for this folder's files. */
#ifndef CLR_FEATURES_STORE_H
#define CLR_FEATURES_STORE_H

#include "features/file.h"
#include "learner.h"

/* Rows in a GPU's memory, in the order in which they came. */
typedef struct {
    const void *values; /* [capacity, width]; NULL if there is no room, or none any more */
    int count, capacity;
    clr_example *examples; /* [capacity] */
    int32_t *places;       /* for each of the file's rows; one holds only if `examples` agrees */
} clr_resident_rows;

/* The rows of one function of the examples: the backbone, or the body under one set of weights. */
typedef struct clr_feature_store {
    clr_feature_cache *cache;
    struct clr_feature_store *next;
    bool is_settled;
    clr_hash weights_hash; /* if it is */
    int width;
    int group;              /* the most examples that are computed together */
    clr_feature_file *file; /* NULL until it is first used */
    clr_resident_rows resident;
    double row_flops; /* what a row counts for each time that it is read, whoever computed it */

    /* For progress. */
    bool reads_training;    /* examples, as well as test examples */
    int64_t done, needed;   /* rows, when they were last counted */
    double seconds, gained; /* spent on missing rows, and the rows that came meanwhile; old ones fade */
} clr_feature_store;

/* Lasting weights whose store is known without hashing them again. */
typedef struct {
    const float *values;
    bool is_hooked;
    clr_feature_store *store;
} clr_known_weights;

/* While this stays the same, so do the weights that a test sees. */
typedef struct {
    int64_t step, changes, task, in_task;
} clr_test_moment;

enum { CLR_MOST_FEATURE_STORES = 200 };

struct clr_feature_cache {
    clr_context *context; /* its own */
    const clr_learner *learner;
    clr_feature_sharing sharing; /* its folder is NULL unless it is shared */
    int tasks;                   /* that the run learns */
    double backbone_bytes;
    clr_hash key;   /* of the data and the backbone; empty until a file needs it */
    int32_t *ranks; /* of the examples, which decide their seats; NULL until they are needed */

    clr_feature_store *stores, *backbone; /* the list of all, and one of them */
    clr_feature_store *overflow[2]; /* past the most stores, these keep nothing: one plain, and one hooked */
    int store_count;
    double disk_bytes, memory_bytes, device_bytes; /* that the stores may come to */

    clr_known_weights known[CLR_MOST_FEATURE_STORES];
    int known_count;
    clr_test_moment known_at;

    bool has_said_place[2], has_said_trouble; /* the first by `is_settled` */
    double count_due;
    clr_feature_progress progress;
};

/* cache.c */

/* Of the rows of the whole stream, or 0 if caching is not worth it or is past the limits. */
double clr_store_bytes(const clr_feature_cache *cache, int blocks, int width);
clr_feature_store *clr_feature_store_new(clr_feature_cache *cache, bool is_settled, bool is_hooked);
/* Gives it its file. `identity` is what sets it apart from the backbone's. */
void clr_open_feature_store(clr_feature_store *store, clr_tensor *weights, clr_hash identity);
/* The batch's rows, into `out` on the device. */
void clr_read_store(clr_feature_store *store, clr_tensor *weights, const clr_batch *batch, float *out);
/* The shared file takes no more, for this reason. */
void clr_do_without_disk(clr_feature_store *store, const char *reason);
/* `hash`, followed by the name, the revision and any module's source. */
clr_hash clr_hash_component(clr_hash hash, const clr_feature_cache *cache, const clr_component *component);

/* filling.c. `weights` are those of a settled store, and otherwise the run's. */

/* In scratch memory. Nothing is stored. */
clr_tensor *clr_compute_rows(clr_feature_store *store, clr_tensor *weights, const clr_batch *batch);
/* [rows, width] on the host, in scratch memory: read, computed and stored, or waited for. */
const float *clr_fetch_rows(clr_feature_store *store, clr_tensor *weights, const clr_batch *batch);

/* The training or test set that the example is in, if the run is about to read all of it; or none. */
clr_indices clr_set_in_hand(const clr_learner *learner, clr_example example);

/* The most rows that the host holds at a time. */
static inline int clr_rows_on_host(const clr_feature_store *store)
{
    return CLR_MAX(1, CLR_EVALUATED_VALUES / store->width);
}

/* Each permutation or rotation has rows of its own. */
static inline int64_t clr_row_of(const clr_stream *stream, clr_example example)
{
    return (int64_t)(stream->maps ? example.task : 0) * stream->data->count + example.index;
}

/* resident.c */

/* Asks the device for room for so many rows. */
void clr_make_resident(clr_feature_store *store, int64_t rows);
void clr_release_resident_rows(clr_feature_cache *cache);
/* As clr_read_store, if it returns true. */
bool clr_take_resident_rows(clr_feature_store *store, clr_tensor *weights, const clr_batch *batch,
                            float *out);

/* counting.c */

/* Sets `done` and `needed`. */
void clr_count_rows(clr_feature_store *store);
/* Tells the watcher how it stands, with new counts if they are due. */
void clr_report_features(clr_feature_cache *cache, bool is_busy);

#endif
