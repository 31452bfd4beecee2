/* A labelled dataset in memory, stored once, in its own type. */
#ifndef CLR_DATASETS_DATASET_H
#define CLR_DATASETS_DATASET_H

#include "base/files.h"
#include "base/hash.h"
#include "calendar.h"
#include "kernels/ops.h"
#include "options/resolve.h"
#include "sources/images/image_file.h"

enum { CLR_MOST_EXAMPLES = 100000000, CLR_MOST_FEATURES = 1 << 24, CLR_MOST_CLASSES = 100000 };
#define CLR_MOST_DATA_BYTES 64e9

typedef struct {
    int32_t *items;
    int count;
} clr_indices;

/* objectives/objective.h describes them. */
typedef enum {
    CLR_CLASS_OBJECTIVE,
    CLR_MULTI_LABEL_OBJECTIVE,
    CLR_REGRESSION_OBJECTIVE,
    CLR_OBJECTIVES
} clr_objective_kind;

typedef struct clr_scaling clr_scaling;
typedef struct clr_table_form clr_table_form;
typedef struct clr_further clr_further;

/* What rounding to floats took from some of the features. */
typedef struct {
    const int *places; /* [features]: a column of `values`, or -1 */
    int count, features, width;
    double *values; /* [count, width] */
} clr_remainders;

typedef struct {
    /* What a source gives. Training examples come first, then any validation examples, then any test
     * examples. */
    int height, width, channels; /* 0 unless the examples are images, which are stored channels last */
    int depth;                   /* 0 unless they are volumes: that many images each */
    int features;
    int count, validation_count, test_count;
    uint8_t *bytes; /* [count, features] of 8-bit pixels, or NULL if `floats` is used */
    float *floats;  /* finite, unless `fills_gaps` */
    /* Where that part lies if it does not follow the one before, as with mapped files. Otherwise NULL. */
    const void *validation_values, *test_values;
    clr_file_stamp mapped_files[3]; /* the user's files that they lie in, one for each part, if any */
    bool is_mapped;                 /* the values are read-only, and not allocated */
    bool fills_gaps;                /* each NaN is a gap, for its column's mean to fill */
    bool needs_standardizing;       /* so `standardize` is true by default */
    /* A source with more digits than a float's says which features it may have rounded, [features], and
     * hashes what it read. It is loaded again with `remainders` set where those digits are needed. */
    clr_hash source_hash;
    bool *rounded;
    const clr_remainders *remainders;
    /* A source gives the user's numbers or, with texts, indices into those. Loading turns them into indices
     * of classes and of tasks. */
    int32_t *labels, *tasks; /* the second is NULL if the data names no tasks */
    clr_names label_texts, task_texts;
    bool test_lacks_tasks;       /* so the test part's entries of `tasks` mean nothing */
    clr_names number_names;      /* what the labels 0, 1, ... stand for, if the source knows */
    clr_names input_names;       /* of a table's values, if it has a header */
    const clr_table_form *table; /* NULL unless it is one */
    clr_time *times;             /* [count], or NULL */
    const char *likely_time;     /* a column that could have given them, or NULL */
    bool had_channels_first;
    clr_image_fitting fitting; /* of a folder's images */
    /* Where `objective`, which is set before the source is read, has targets. The labels are then all 0. */
    clr_objective_kind objective;
    int target_count;       /* 0 with classes */
    double *targets;        /* [count, target_count]; NaN is a gap */
    clr_names target_names; /* loading makes them up if there are none */
    clr_names notes;        /* what the source decided or left out, for the user to check */

    /* What loading adds. */
    const char *name;
    const clr_value *settings;
    int classes;
    const char **class_names;
    const int32_t *class_numbers;        /* the labels that the names stand for, or NULL */
    clr_names task_names;                /* sorted as classes are */
    clr_indices task_order;              /* in time, as far as the names tell */
    const char *order_doubt;             /* "whether 'A' comes before or after 'B'", or NULL */
    const char *order_note;              /* what orders them if their names tell nothing, or NULL */
    clr_indices train, validation, test; /* what is held out by time is in order of time */
    double test_share, validation_share; /* held out of the training part; the second only for tuning */
    const uint8_t *gaps;  /* a bit for each value, or NULL. `floats` has the training part's means there. */
    bool is_divided_anew; /* by a scenario, after the gaps were filled */
    bool standardized, is_for_tuning;
    bool is_untested;         /* so no task needs test examples */
    bool has_unequal_targets; /* their units differ so much that one decides the mean of their errors */
    bool measures_all;        /* scaling and gaps go by the whole training part, and not by the first task */
    clr_hash checksum;        /* of the shape, values, labels and parts */
    const clr_scaling
        *whole_scaling; /* shared by all streams, if `measures_all`; NULL in a stream's changed copy */

    /* Only from clr_read_further. */
    const clr_further *further;
    clr_names example_names; /* of images */
} clr_dataset;

static inline size_t clr_example_bytes(const clr_dataset *data)
{
    return (size_t)data->features * (data->bytes ? 1 : sizeof(float));
}

/* Of an example's label, or of its targets. */
static inline size_t clr_label_bytes(const clr_dataset *data)
{
    return data->target_count ? (size_t)data->target_count * sizeof *data->targets : sizeof *data->labels;
}

static inline double *clr_targets_at(const clr_dataset *data, int example)
{
    return data->targets + (ptrdiff_t)example * data->target_count;
}

/* Whether clr_example_at(data, 0) leads to all of the examples. */
static inline bool clr_is_one_block(const clr_dataset *data)
{
    return !data->validation_values && !data->test_values;
}

static inline const void *clr_example_at(const clr_dataset *data, int index)
{
    int first_test = data->count - data->test_count, first_validation = first_test - data->validation_count;
    size_t each = clr_example_bytes(data);
    if (data->test_values && index >= first_test)
        return (const char *)data->test_values + (size_t)(index - first_test) * each;
    if (data->validation_values && index >= first_validation)
        return (const char *)data->validation_values + (size_t)(index - first_validation) * each;
    return (data->bytes ? (const char *)data->bytes : (const char *)data->floats) + (size_t)index * each;
}

static inline float clr_value_in(const clr_dataset *data, const void *example, int feature)
{
    return data->bytes ? (float)((const uint8_t *)example)[feature] : ((const float *)example)[feature];
}

static inline bool clr_is_gap(const clr_dataset *data, int example, int feature)
{
    int64_t at = (int64_t)example * data->features + feature;
    return data->gaps && data->gaps[at / 8] >> at % 8 & 1;
}

typedef struct {
    const char *verb, *object; /* "downloading", a file's name */
    double done, total;        /* `done` is below 0 at the end, and `total` is 0 if it is not known */
    bool in_bytes;
} clr_data_progress;

/* Where built-in sets are kept, how they may be fetched, and what else loading may use. */
typedef struct {
    const char *folder;
    const char *mirror; /* the only address to download from, or NULL */
    bool offline;
    int timeout;       /* seconds of silence after which a server is given up */
    int retries;       /* of a download, in a row that bring nothing new */
    const char *cache; /* a folder for what can be made again, or NULL */
    int threads;       /* all of which end with the loading: the process forks afterwards */
    /* Called during slow work, on the loading thread. Returning false stops the work. May be NULL. */
    bool (*progress)(void *listener, clr_data_progress progress);
    void *listener;
} clr_data_access;

static inline bool clr_report_progress(const clr_data_access *access, clr_data_progress progress)
{
    return !access->progress || access->progress(access->listener, progress);
}

typedef struct {
    clr_component component;
    void (*load)(clr_context *context, const clr_value *settings, const clr_data_access *access,
                 clr_dataset *data);
    /* For generated data that differs from run to run: replaces the values that `load` gave with those of a
     * run's seed, and says whether they differ. It is not called if the settings have a `seed`. May be NULL.
     */
    bool (*redraw)(clr_context *context, uint64_t seed, clr_dataset *data);
} clr_source;

extern const clr_family clr_datasets;
extern const clr_source clr_source_mnist, clr_source_fashion_mnist, clr_source_mnist_sample, clr_source_idx,
    clr_source_csv, clr_source_npz, clr_source_image_folder, clr_source_cifar10, clr_source_cifar100,
    clr_source_synthetic, clr_source_drifting_bits;

/* The resolved settings, with `standardize` true unless the user has set it. */
const clr_value *clr_standardizing_by_default(clr_context *context, const clr_value *settings);
/* The resolved settings, with the defaults that depend on the source. */
const clr_value *clr_dataset_settings(clr_context *context, const clr_value *settings);
/* Fails with CLR_UNAVAILABLE if the data can be neither found nor downloaded; following `fallback` is up to
 * the caller. */
clr_dataset *clr_dataset_load(clr_context *context, const clr_value *settings, const clr_data_access *access);

/* Reads the source again, and fills in the rest for these `places` and `width`. Fails if the source has
 * changed. */
void clr_dataset_read_remainders(clr_context *context, const clr_dataset *data, clr_remainders *remainders);

/* The same stored examples, with the validation part as the test part or, if there is none, a share of each
 * class of the training part. The real test part is in neither. */
clr_dataset *clr_dataset_for_tuning(clr_context *context, const clr_dataset *data, double fraction);
/* For a run that tests nothing. What was held out for testing is trained on, unless the user asked for that
 * part or the data is for tuning. */
const clr_dataset *clr_dataset_untested(clr_context *context, const clr_dataset *data);
bool clr_dataset_differs_by_seed(const clr_dataset *data);
/* The data itself, unless its source draws other values for each seed. The parts and tasks stay. */
const clr_dataset *clr_dataset_for_seed(clr_context *context, const clr_dataset *data, uint64_t seed);
/* Removes those whose targets are all gaps, in place. */
clr_indices clr_with_a_target(const clr_dataset *data, clr_indices examples);
/* The source's training examples, before any were held out: in order of time, or else as they are stored. */
clr_indices clr_rows_in_order(clr_context *context, const clr_dataset *data);
/* For qsort_r, of examples and with a dataset's `times`. Equal times keep their order. */
int clr_compare_times(const void *a, const void *b, void *times);
/* How many of `count` rows stay when the last `share` of them, which may be 0, is held out. Two or more give
 * at least one to each side. */
int clr_rows_before_last(int count, double share);
/* Whether the examples in `test` were held out of the training part. */
static inline bool clr_holds_out_tests(const clr_dataset *data)
{
    return (data->is_for_tuning ? data->validation_share : data->test_share) > 0;
}
/* Fails if one of its `mapped_files` has been rewritten. */
void clr_require_same_files(clr_context *context, const clr_dataset *data);
/* The indices of these labels, in the order that loading gives classes. */
clr_indices clr_label_order(clr_context *context, clr_names texts);
/* The class with this name or number, which must exist. */
int clr_find_class(clr_context *context, const clr_dataset *data, const clr_value *wanted);

/* For sources. Fails, naming `what`, if such data is past the limits. */
void clr_dataset_check_size(clr_context *context, const char *what, int64_t count, int64_t features,
                            bool as_bytes);
/* Checks that, and allocates the values and labels. */
void clr_dataset_allocate(clr_context *context, clr_dataset *data, const char *what, int64_t count,
                          int64_t features, bool as_bytes);
/* Makes room for the targets of `count` examples, once `target_count` is set. */
void clr_dataset_reserve_targets(clr_context *context, clr_dataset *data, const char *what, int64_t count);
/* Shares those of `from`, which has as many examples, with its objective and their names. */
void clr_dataset_take_targets(clr_dataset *data, const clr_dataset *from);
/* Why that cannot be a target, as in "is not a finite number"; or NULL. */
const char *clr_target_fault(const clr_dataset *data, double value);
/* Sets all of `rounded`. */
void clr_dataset_may_be_rounded(clr_context *context, clr_dataset *data);
/* While `remainders` is set, for each value. */
void clr_keep_remainder(const clr_remainders *remainders, int64_t example, int feature, long double exact,
                        float stored);
#define CLR_NOTE(context, data, ...) clr_names_add(context, &(data)->notes, clr_format(context, __VA_ARGS__))

/* For sources that may hold images as rows of numbers. Loading applies these options. */
#define CLR_IMAGE_OPTIONS(OPTION)                                                                           \
    OPTION(integers, shape, none, "reads rows as images, [H, W] or [H, W, C], or as volumes, [D, H, W, C]", \
           .range = "[1, inf)")                                                                             \
    OPTION(flag, pixels, none, "the values are 8-bit pixels, 0 to 255, whatever type they are stored in")

/* The steps of loading, in order. */
void clr_dataset_shape(clr_context *context, const clr_value *settings, clr_dataset *data);
/* The last step of that. `what` is for messages. */
void clr_dataset_pad(clr_context *context, const char *what, int pad, clr_dataset *data);
void clr_dataset_index_labels(clr_context *context, const clr_value *settings, clr_dataset *data);
/* A step of that, for targets; and of dividing, which refuses targets that never vary. */
void clr_dataset_index_targets(clr_context *context, clr_dataset *data);
void clr_check_targets(clr_context *context, const clr_value *settings, clr_dataset *data);
void clr_dataset_order_tasks(clr_context *context, clr_dataset *data);
void clr_dataset_divide(clr_context *context, const clr_value *settings, clr_dataset *data);
void clr_dataset_fill_gaps(clr_context *context, clr_dataset *data);
/* Sets `whole_scaling`. */
void clr_dataset_measure(clr_context *context, clr_dataset *data);
/* 0 .. count - 1, plus `first`. */
clr_indices clr_index_range(clr_context *context, int first, int count);

#endif
