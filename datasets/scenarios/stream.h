/* A sequence of tasks. Tasks are views: lists of a dataset's examples, and a map of its features. Tasks count
 * from 0 here. */
#ifndef CLR_SCENARIOS_STREAM_H
#define CLR_SCENARIOS_STREAM_H

#include "dataset.h"

typedef enum { CLR_TASK_SETTING, CLR_DOMAIN_SETTING, CLR_CLASS_SETTING } clr_setting;
#define CLR_SETTINGS "task|domain|class"

typedef struct {
    clr_indices train, test;
    clr_indices classes; /* the dataset's classes that it teaches */
    int output_offset;
    double angle; /* in degrees, if the stream is rotated */
    /* Derived from the above. */
    int head;
    int seen; /* outputs are numbered by first appearance, so those seen on its head are the first `seen` */
} clr_stream_task;

typedef struct {
    const clr_dataset *data;
    uint64_t seed;
    clr_setting setting;
    bool all_outputs;  /* classes not yet seen take part in the softmax and the prediction */
    int most_examples; /* of a task, or 0 */

    /* What a scenario gives. */
    int task_count;
    clr_stream_task *tasks;
    int32_t *rank; /* [classes]: a class's output is its task's offset plus this */
    int32_t *maps; /* [tasks, features] as clr_gather_args takes them, or NULL */
    bool rotated;
    bool classes_recur;    /* several tasks teach the same class of the dataset */
    bool classes_per_task; /* and these count as different classes */
    bool one_test_set;     /* all tasks share it */
    int outputs;           /* of a head; raised to fit the tasks */

    int heads;
} clr_stream;

typedef struct {
    clr_component component;
    void (*build)(clr_context *context, const clr_value *settings, clr_stream *stream);
} clr_scenario;

extern const clr_family clr_scenarios;
extern const clr_scenario clr_scenario_permuted, clr_scenario_rotated, clr_scenario_split,
    clr_scenario_instances;

#define CLR_TASK_RANGE "[1, 1000000]"
/* Every scenario's table has this, as the default differs. */
#define CLR_SETTING_OPTION(OPTION, usual)                                                                    \
    OPTION(choice, setting, usual,                                                                           \
           "task: a head for each task; domain: one head, the same outputs in every task; class: one head, " \
           "an output for each class",                                                                       \
           .choices = CLR_SETTINGS)

clr_stream *clr_stream_new(clr_context *context, const clr_value *settings, const clr_dataset *data,
                           uint64_t seed);

static inline int clr_output_of(const clr_stream *stream, int task, int class_index)
{
    return stream->tasks[task].output_offset + stream->rank[class_index];
}

/* For scenarios. */
void clr_stream_add_tasks(clr_context *context, clr_stream *stream, int count);
/* `pool` itself or, under the cap on examples, a random part of it. Reorders the pool. */
clr_indices clr_stream_cap(clr_context *context, const clr_stream *stream, int task, clr_indices pool);

#endif
