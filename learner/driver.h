/* The one owner of the loop over tasks. Runs, checks and embedding programs call it, and know nothing of the
 * learner behind it. Tasks count from 1 here. It lives as long as its engine's context. */
#ifndef CLR_LEARNER_DRIVER_H
#define CLR_LEARNER_DRIVER_H

#include "loop_options.h"
#include "models/safetensors.h"
#include "objectives/objective.h"
#include "observer.h"
#include "scenarios/open_stream.h"

typedef struct clr_driver clr_driver;

/* For a stream that is known from the start. */
clr_driver *clr_driver_new(clr_engine *engine, const clr_registry *registry, const clr_value *settings,
                           const clr_stream *stream, clr_observer observer);
/* For a stream that is not known ahead. Of the dataset and the scenario, it reads `standardize` and `setting`
 * alone. It refuses strategies that need all old data or the number of tasks. Until its first task it has no
 * network, and whatever needs one fails. */
clr_driver *clr_driver_open(clr_engine *engine, const clr_registry *registry, const clr_value *settings,
                            clr_input_form form, clr_observer observer);
/* The first of those refusals, for a caller that does not know the form yet. */
void clr_require_open_strategies(clr_context *context, const clr_registry *registry,
                                 const clr_value *settings);
/* An open driver, as clr_driver_save left it in `archive`. It reads no weights file. It serves every
 * strategy, and the refusals wait until it is given a task. */
clr_driver *clr_driver_reopen(clr_engine *engine, const clr_registry *registry, const clr_value *settings,
                              clr_input_form form, clr_observer observer, clr_archive *archive);
/* For a known stream. The first, before any task, tells the strategies that more tasks may follow its last.
 * The second, after the last, makes it an open driver with those settings, which can then only be saved. */
void clr_driver_may_go_on(clr_driver *driver);
void clr_driver_open_up(clr_driver *driver, const clr_value *settings);
/* False after a checkpoint of a run that took its last task for the end. */
bool clr_driver_can_open_up(const clr_driver *driver);
/* An open driver's, with the defaults that its first task has settled. */
const clr_value *clr_driver_settings(const clr_driver *driver);
/* Makes the training part of `data` an open driver's next task, once the last is learnt. The caller may then
 * free `data`. A label that is new gets an output, and in the task setting each task gets a head. If the task
 * is refused, the position's `last` is as it was, and so is the driver. */
void clr_driver_give(clr_driver *driver, const clr_dataset *data);
/* Makes `task` the last that it learns. A strategy that trains once then does so there. */
void clr_driver_stop_after(clr_driver *driver, int task);
/* Moves the cache of frozen features to files that other runs share. */
void clr_driver_share_features(clr_driver *driver, clr_feature_sharing sharing);
void clr_driver_watch_passes(clr_driver *driver, clr_pass_watcher watcher);

/* Learns the rest of the task in hand, or else the next one: for a strategy that trains once, that is the
 * last. Returns false if none is left. `cost` may be NULL. */
bool clr_driver_learn(clr_driver *driver, clr_task_cost *cost);

/* Of the task that was learnt last. The second is NaN if that began in a release that did not count them. */
clr_online_score clr_driver_online(const clr_driver *driver);
double clr_driver_flops(const clr_driver *driver);
/* Before a task of a known stream: reports what `evaluate.measure` asks for. That changes no later result. */
void clr_driver_measure_network(clr_driver *driver, int task, clr_metric_listener *report, void *listener);

/* What a test gives besides its score. Any member may be NULL. */
typedef struct {
    int32_t *predicted; /* [test examples]: each one's output, or -1 if no class could be predicted */
    /* Is told what the strategies' `after_test` hooks log. Without it, those are not called. */
    clr_metric_listener *measure;
    void *listener;
    clr_measures *measures;  /* those of the objective. With classes that is the accuracy alone. */
    clr_measures *by_target; /* [targets] */
    bool with_auc;           /* also measure that where there are two classes */
} clr_test_request;

/* Tests one task of a known stream, between tasks or after a step. That changes no later result, and is not
 * counted as training time. Fails with CLR_DIVERGED if a score is NaN or plus infinity. */
clr_score clr_driver_evaluate(clr_driver *driver, int task, clr_test_request request);

/* The rest of these are for an open driver. Their `task` is the examples' own, which is needed in the task
 * setting and where a run has mapped the inputs. Otherwise it may be 0. */
bool clr_driver_needs_task(const clr_driver *driver);
int clr_driver_classes(const clr_driver *driver, int task);
/* The labels of the classes that it can predict, by their outputs. An output that a run gave to several
 * classes has the label that it has in `task`, or else all of them, as in "0|2|4". One that is another task's
 * own is named as in "3/7". The list is in `context`; its texts are there too, or last as long as the driver.
 */
clr_names clr_driver_labels(clr_context *context, const clr_driver *driver, int task);
/* The output that is right for this label, or -1. */
int clr_driver_output_for(clr_context *scope, const clr_driver *driver, int task, const char *label);
int clr_driver_feature_width(clr_context *scope, clr_driver *driver);
/* Whether it may have a use for the `remainders` of data that it is given. */
bool clr_driver_wants_digits(const clr_driver *driver);

/* Any member may be NULL. */
typedef struct {
    int32_t *outputs;     /* [examples]; -1 if no class can be predicted */
    float *scores;        /* [examples, classes], of which the highest wins */
    float *probabilities; /* [examples, classes] */
    float *confidences;   /* [examples]: the highest of those */
    double *targets; /* [examples, targets], instead of those four: numbers, or each label's probability */
    float *features; /* [examples, feature width] */
    void (*progress)(void *listener, double done); /* may fail */
    void *listener;
} clr_answers;

/* For all examples of `data`, whose gaps are as in a task. It changes no later result, even if it fails. */
void clr_driver_answer(clr_context *scope, clr_driver *driver, int task, const clr_dataset *data,
                       clr_answers answers);
/* The same for finite values in its input form. */
void clr_driver_predict(clr_driver *driver, int task, const void *inputs, int rows, int32_t *outputs,
                        float *scores);

/* All that decides what follows, between tasks or after a step. An open driver saves its labels, its scaling,
 * the examples that it holds and its frozen weights too. Loading needs a new driver with the same settings
 * and seed, which a failure leaves unusable. */
void clr_driver_save(clr_driver *driver, clr_archive *archive);
void clr_driver_load(clr_driver *driver, clr_archive *archive);

typedef struct {
    int task;            /* being learnt, or last learnt; 0 before the first */
    int learnt;          /* the tasks before the one in hand, or with none in hand, all so far */
    int first, last;     /* that it trains at */
    bool in_task;        /* the steps of `task` are not over */
    int64_t step;        /* from the start of the stream */
    double first_weight; /* the first task counts for so many in the time that a run takes */
} clr_driver_position;

clr_driver_position clr_driver_where(const clr_driver *driver);

typedef struct {
    const clr_stream *stream;
    const struct clr_train_settings *train;
    const struct clr_evaluate_settings *evaluate;
    bool trains_once;
    bool replaces_step;               /* a strategy does, so it learns something other than the weights */
    const char *predictor;            /* the strategy that predicts instead of the network's heads, or NULL */
    const clr_hash *starting_weights; /* of the file that the network started from, or NULL */
    bool can_share_features; /* they are cached, and come from that file, so they are the same for every seed
                              */
    int buffers;
} clr_driver_facts;

clr_driver_facts clr_driver_describe(const clr_driver *driver);

/* What the latest task did to a buffer, and to each of the groups that it resized. Indices count from 0. */
typedef struct {
    const char *name;
    int64_t updates;
    int resized_groups;
} clr_buffer_report;

typedef struct {
    int position; /* among all of the buffer's groups */
    const char *label;
    int size, resizes;
} clr_group_report;

clr_buffer_report clr_driver_buffer(const clr_driver *driver, int buffer);
clr_group_report clr_driver_resized_group(const clr_driver *driver, int buffer, int index);

/* What the strategies keep besides their buffers, with the training data so far if one needs it all. */
int64_t clr_driver_state_bytes(const clr_driver *driver);

/* Of all that was learnt. Fails with CLR_DIVERGED if a weight is not finite. */
clr_hash clr_driver_weights_hash(clr_driver *driver);
/* Only that failure, at less cost. */
void clr_driver_require_finite(clr_driver *driver);
/* The network, as `clrun export` writes it. */
clr_safetensors clr_driver_weights_file(clr_context *context, const clr_driver *driver);

#endif
