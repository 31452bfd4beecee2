/* The inside of a batch, and the feed that its examples come from. */
#ifndef CLR_BATCHES_FEED_H
#define CLR_BATCHES_FEED_H

#include "autograd/tensor.h"
#include "batches/outputs.h"
#include "batches/placement.h"
#include "options/resolve.h"

#include <clr/batch.h>

#define CLR_JITTER_FIELDS(OPTION, STATE)                                                                    \
    OPTION(real, brightness, none,                                                                          \
           "multiply the brightness by a random factor that is up to this far from 1", .range = "[0, 100]") \
    OPTION(real, contrast, none, "multiply the contrast by a random factor that is up to this far from 1",  \
           .range = "[0, 100]")                                                                             \
    OPTION(real, saturation, none,                                                                          \
           "multiply the saturation by a random factor that is up to this far from 1", .range = "[0, 100]") \
    OPTION(real, hue, none, "turn the hue by up to this share of the colour circle", .range = "[0, 0.5]")   \
    OPTION(real, chance, none, "the chance that an image's colours are jittered at all; 1 if not set",      \
           .range = "[0, 1]")
CLR_STRUCT(clr_jitter_settings, CLR_JITTER_FIELDS);
clr_table clr_jitter_options;

#define CLR_AUGMENT_FIELDS(OPTION, STATE)                                                                   \
    OPTION(integer, crop, none,                                                                             \
           "pad each image with this many pixels of zeros on each side, and crop it back at a random "      \
           "place",                                                                                         \
           .range = "[0, 8192]")                                                                            \
    OPTION(flag, flip, none, "mirror half of the images from left to right")                                \
    OPTION(real, zoom, none,                                                                                \
           "take a random part of each image, with at least this share of its area, and enlarge it to the " \
           "full size",                                                                                     \
           .range = "(0, 1)")                                                                               \
    OPTION(reals, resized_crop, none,                                                                       \
           "take a random part of each image, with [LEAST, MOST] of its area and proportions from 3/4 to "  \
           "4/3, and resize it to the model's size",                                                        \
           .range = "(0, 1]", .replaces = "zoom")                                                           \
    OPTION(group, jitter, clr_jitter_options, "Random changes of colour, in random order")                  \
    OPTION(real, grey, none, "the chance that an image loses its colours", .range = "[0, 1]")
CLR_STRUCT(clr_augment_settings, CLR_AUGMENT_FIELDS);
clr_table clr_augment_options;

typedef struct {
    struct clr_augment_settings settings;
    struct clr_jitter_settings jitter;
    bool jitters;
} clr_augmentation;

/* A target is learnt as (value - mean) / deviation. Until it has varied, its deviation is 0 and the mean is
 * predicted. */
typedef struct {
    double count, mean, deviation; /* the first is of the values that were measured */
} clr_target_scale;

typedef struct {
    clr_engine *engine;
    const clr_stream *stream;
    const clr_scaling *scaling;
    clr_placement placed;
    clr_output_rules outputs;
    clr_target_scale *target_scales; /* [targets] */
    int scaled_tasks;                /* that have been measured for those */

    /* Where the loop stands. */
    int task;                             /* being learnt, or last learnt; -1 before the first */
    const clr_augmentation *augment;      /* set only while clr_inputs should augment */
    const clr_augmentation *view_augment; /* the run's, or NULL: numbered views always use it */
    /* Told of every batch whose inputs are read. May be NULL. */
    void (*watch)(void *watcher, const clr_batch *batch);
    void *watcher;
} clr_feed;

typedef struct {
    int32_t index; /* in the dataset */
    int32_t task;
} clr_example;

typedef struct clr_batch_column {
    const char *name;
    clr_tensor *values; /* at least a row for each example */
    const struct clr_batch_column *next;
} clr_batch_column;

/* A row's view is a number from 0, or one of these. The usual one is 0 while feed->augment is set. */
enum { CLR_USUAL_VIEW = -1, CLR_PLAIN_VIEW = -2 };

/* Where a row's example is stored. */
typedef struct {
    struct clr_buffer *buffer; /* NULL if the row came from none */
    int32_t cell;              /* for a selector's new candidate, ~(its row in the offer) */
    uint32_t version;          /* of the cell, when the row was read */
} clr_storage;

struct clr_batch {
    clr_feed *feed;
    int rows;
    clr_example *examples;
    const float *shares; /* each row's share of a mean, or NULL for equal shares */
    const clr_batch_column *columns;
    const int32_t *views;       /* each row's, or NULL for the usual one */
    const clr_storage *storage; /* each row's, or NULL if none came from a buffer */
    bool hides_labels;          /* it comes from the test examples that `predict` was given */
};

clr_feed *clr_feed_new(clr_engine *engine, const clr_stream *stream);
/* With another scaling than the stream's own. */
clr_feed *clr_scaled_feed(clr_engine *engine, const clr_stream *stream, const clr_scaling *scaling);

/* In scratch memory, for the caller to fill. */
clr_batch *clr_batch_new(clr_feed *feed, int rows);
clr_batch *clr_batch_of(clr_feed *feed, int task, clr_indices examples);
/* Shares the examples. */
clr_batch *clr_batch_over(clr_feed *feed, clr_example *examples, int rows);
/* Fails, naming `function`, if the batch is empty. */
void clr_require_examples(const clr_batch *batch, const char *function);
/* The same if it is that or hides its labels. */
void clr_require_labels(const clr_batch *batch, const char *function);
/* The same if the stream is blurred. */
void clr_require_boundaries(const clr_feed *feed, const char *function);
/* The numbers 0 to `rows` - 1, in the order of the given epoch of the current task. */
const int *clr_shuffled_rows(const clr_feed *feed, int rows, int64_t epoch);
/* The examples alone, with no views or columns, in that order. */
clr_batch *clr_batch_shuffled(const clr_batch *batch, int64_t epoch);
/* As clr_batch_concat, and its mean is the sum of the parts' means, each times its weight. */
const clr_batch *clr_batch_weigh(const clr_batch *first, double first_weight, const clr_batch *second,
                                 double second_weight);
void clr_batch_add_column(clr_batch *batch, const char *name, clr_tensor *values);
/* NULL if the batch has no such column. */
clr_tensor *clr_find_column(const clr_batch *batch, const char *name);

/* Whether clr_inputs would change any of its rows now. */
bool clr_is_augmented(const clr_batch *batch);
/* The parts of clr_inputs: it tells the watcher, gathers, and augments if it should. */
void clr_note_reading(const clr_batch *batch);
clr_tensor *clr_plain_inputs(const clr_batch *batch);
clr_tensor *clr_augment(const clr_batch *batch, clr_tensor *inputs, const clr_image_box **boxes);
/* As clr_inputs. But if `boxes` is given, resized crops are left for the caller to take: it is set to each
 * row's place, on the host, or to NULL if there are none. */
clr_tensor *clr_inputs_with_boxes(const clr_batch *batch, const clr_image_box **boxes);
/* The settings, which may be NULL, checked against the data; NULL if they change nothing. */
const clr_augmentation *clr_augmentation_for(clr_context *context, const clr_value *settings,
                                             const clr_dataset *data);

void clr_archive_examples(clr_archive *archive, const clr_feed *feed, clr_example *examples, int count);

/* Each row's head, on the host. */
const int *clr_batch_heads(const clr_batch *batch);
/* Each row's output and the width of its softmax, on the device. */
const clr_target *clr_batch_targets(const clr_batch *batch);

#endif
