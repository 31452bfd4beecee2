/* The inside of a driver, for its own files. */
#ifndef CLR_LEARNER_DRIVER_STATE_H
#define CLR_LEARNER_DRIVER_STATE_H

#include "driver.h"
#include "learner.h"

struct clr_driver {
    clr_engine *engine;
    clr_stream *stream;
    clr_learner *learner;
    int last;                /* task that it is to learn, from 1 */
    const clr_batch *tested; /* the test examples in hand, or NULL */
};

#endif
