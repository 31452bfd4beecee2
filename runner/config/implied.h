/* The defaults that follow from `model.weights`: the architecture and the preparation that a checkpoint
 * tells, and the strategies' own for a pre-trained network. */
#ifndef CLR_CONFIG_IMPLIED_H
#define CLR_CONFIG_IMPLIED_H

#include "dataset.h"
#include "options/resolve.h"

#include <clr/strategy.h>

/* A run's settings from its layers, as clr_resolve gives them, with those defaults. `access` serves to
 * download a checkpoint's config. If it is NULL nothing is downloaded, and a config that is not here tells
 * nothing. */
const clr_value *clr_resolve_run(clr_context *context, const clr_registry *registry, const clr_value *layers,
                                 const char *other_keys, const clr_data_access *access);
/* Those of the strategy's `pretrained_defaults` that a run's resolved settings have taken, or NULL if there
 * is none. `member` is the strategy in those settings. */
const clr_value *clr_defaults_taken(clr_context *context, const clr_strategy *strategy,
                                    const clr_value *member, const clr_value *settings);
/* Makes sure that the file of `weights` is on this machine. */
void clr_fetch_weights(clr_context *context, const clr_value *weights, const clr_data_access *access);

#endif
