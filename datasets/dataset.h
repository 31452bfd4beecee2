/* A labelled dataset in memory, stored once, in its own type. */
#ifndef CLR_DATASETS_DATASET_H
#define CLR_DATASETS_DATASET_H

#include "base/hash.h"
#include "kernels/ops.h"
#include "options/resolve.h"

enum { CLR_MOST_EXAMPLES = 100000000, CLR_MOST_FEATURES = 1 << 24, CLR_MOST_CLASSES = 100000 };
#define CLR_MOST_DATA_BYTES 64e9

typedef struct {
    int32_t *items;
    int count;
} clr_indices;

typedef struct {
    /* What a source gives. Training examples come first, then any test examples. */
    int height, width, channels; /* 0 unless the examples are images, which are stored channels last */
    int features;
    int count, test_count;
    uint8_t *bytes; /* [count, features], or NULL if `floats` is used */
    float *floats;
    int32_t *labels; /* a source gives the user's labels; loading turns them into class indices */

    /* What loading adds. */
    const char *name;
    int classes;
    const char **class_names;
    clr_indices train, test;
    float *scale, *shift; /* [features]: an input is stored * scale + shift */
    bool standardized, is_for_tuning;
    bool uniform; /* they are the same for every feature */
    clr_sparsity sparsity;
    clr_hash checksum; /* of the shape, values, labels and parts */
} clr_dataset;

static inline char *clr_stored_examples(const clr_dataset *data)
{
    return data->bytes ? (char *)data->bytes : (char *)data->floats;
}

static inline size_t clr_example_bytes(const clr_dataset *data)
{
    return (size_t)data->features * (data->bytes ? 1 : sizeof(float));
}

/* Where built-in sets are kept, and how they may be fetched. */
typedef struct {
    const char *folder;
    const char *mirror; /* the only address to download from, or NULL */
    bool offline;
    int timeout; /* seconds of silence after which a server is given up */
    /* Called during a download, and with `done` below 0 at its end. Returning false stops it. May be NULL. */
    bool (*progress)(void *listener, const char *file, double done, double total);
    void *listener;
} clr_data_access;

typedef struct {
    clr_component component;
    void (*load)(clr_context *context, const clr_value *settings, const clr_data_access *access,
                 clr_dataset *data);
} clr_source;

extern const clr_family clr_datasets;
extern const clr_source clr_source_mnist, clr_source_fashion_mnist, clr_source_mnist_sample, clr_source_idx,
    clr_source_synthetic;

/* Fails with CLR_UNAVAILABLE if the data can be neither found nor downloaded; following `fallback` is up to
 * the caller. */
clr_dataset *clr_dataset_load(clr_context *context, const clr_value *settings, const clr_data_access *access);

/* The same stored examples, with a share of each class of the training part as the test part. The real test
 * part is in neither. */
clr_dataset *clr_dataset_for_tuning(clr_context *context, const clr_dataset *data, double fraction);

/* For sources. Checks the limits, naming `what`, and allocates the values and labels. */
void clr_dataset_allocate(clr_context *context, clr_dataset *data, const char *what, int64_t count,
                          int64_t features, bool as_bytes);
/* Sets `scale`, `shift`, `uniform` and `sparsity` from the training part. */
void clr_dataset_measure(clr_context *context, clr_dataset *data, bool standardize);
/* 0 .. count - 1, plus `first`. */
clr_indices clr_index_range(clr_context *context, int first, int count);

#endif
