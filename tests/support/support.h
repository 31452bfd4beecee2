/* What the cmocka tests share. */
#ifndef CLR_SUPPORT_SUPPORT_H
#define CLR_SUPPORT_SUPPORT_H

#include "selftest/selftest.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

/* A test gets a fresh context. A failure of that context fails the test, with its message. */
typedef void test_body(clr_context *context);
void run_in_context(void **state);
#define TEST(body)                                                                  \
    {                                                                               \
        .name = #body, .test_func = run_in_context, .initial_state = &(test_body *) \
        {                                                                           \
            body                                                                    \
        }                                                                           \
    }

/* Passes only if the value is within the tolerance, so NaN fails. */
#define assert_near(actual, expected, tolerance) \
    check_near(actual, expected, tolerance, #actual, __FILE__, __LINE__)
void check_near(double actual, double expected, double tolerance, const char *what, const char *file,
                int line);
/* Calls body(argument), which must fail with a message that holds `words`. */
void assert_fails_with(clr_context *context, void (*body)(void *), void *argument, const char *words);

clr_engine *new_engine(clr_context *context, uint64_t seed);
clr_tensor *tensor_of(clr_engine *engine, int rows, int cols, const float *values);
const float *values_of(const clr_tensor *x);

/* The built-in components and one more, which may be NULL. */
const clr_registry *registry_with(clr_context *context, const clr_component *extra);
const clr_dataset *dataset_of(clr_context *context, const clr_value *settings);
/* One float feature an example. The training examples have the given classes and values (or their index, if
 * `values` is NULL), and so have the test examples. */
clr_dataset *tiny_dataset(clr_context *context, int count, const int *classes, const float *values);

typedef struct {
    const char *yaml;
    const clr_component *extra;
    const clr_dataset *data; /* NULL for the one that the settings name */
    uint64_t seed;
    int threads;
} learner_recipe;

clr_learner *new_learner(clr_context *context, learner_recipe recipe);
/* The mean that the learner last reported under `name`, or NaN. */
double last_metric(const clr_learner *learner, const char *name);
void learn_all_tasks(clr_learner *learner);
double mean_accuracy(clr_learner *learner);

#endif
