/* What the tests of whole runs on the stand-in share. */
#ifndef CLR_TESTS_CUDA_RUNS_H
#define CLR_TESTS_CUDA_RUNS_H

#include "standin/standin.h"
#include "support/support.h"

extern const clr_device_choice gpu;

/* As TEST, on a new machine, which must be left clean. */
#define GPU_TEST(body)                                                     \
    {                                                                      \
#body, run_in_context, start_afresh, leave_nothing, &(test_body *) \
        {                                                                  \
            body                                                           \
        }                                                                  \
    }
int start_afresh(void **state);
int leave_nothing(void **state);

/* What has been counted since `before`. */
standin_counts counts_since(standin_counts before);
/* Learns all tasks, and counts the last so many steps of the last one that has more. `log` may be NULL. */
standin_counts count_last_steps(clr_learner *learner, int steps, FILE *log);

#endif
