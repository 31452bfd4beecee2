/* What learning and testing tell their caller. */
#ifndef CLR_LEARNER_OBSERVER_H
#define CLR_LEARNER_OBSERVER_H

#include <stdint.h>

/* `name` lasts for the run. */
typedef void clr_metric_listener(void *listener, const char *name, double mean);

/* Either function may be NULL. */
typedef struct {
    clr_metric_listener *metric;
    /* After each step, with the share of the task that is done. It may save the learner, or fail. */
    void (*progress)(void *listener, double done);
    void *listener;
} clr_observer;

/* Checkpoints hold its bytes as they are, so its members are fixed. */
typedef struct {
    int64_t steps;
    int64_t examples, replayed; /* new and stored examples used, each counted every time */
    int64_t buffer_bytes;
    double train_seconds, update_seconds;
} clr_task_cost;

typedef struct {
    int correct, total;
} clr_score;

#endif
