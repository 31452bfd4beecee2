/* The strategies that the labels of `compare` choose. */
#ifndef CLR_CONFIG_LABELS_H
#define CLR_CONFIG_LABELS_H

#include "options/registry.h"

/* The name of the strategy that `label` spells, also as papers do, such as A-GEM or DER++; or NULL. */
const char *clr_strategy_labelled(clr_context *context, const clr_registry *registry, const char *label);
/* Refuses `method`, an entry of `compare`, or adds to `warnings`, if its label promises another strategy than
 * its resolved `settings` have. */
void clr_check_label(clr_context *context, const clr_registry *registry, const clr_value *compare,
                     const clr_entry *method, const clr_value *settings, clr_names *warnings);
/* The names of the strategies in resolved `settings`. */
clr_names clr_strategy_names(clr_context *context, const clr_value *settings);

#endif
