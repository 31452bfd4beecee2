/* Refusals that say what to write, for the mistakes of a first experiment file. */
#ifndef CLR_CONFIG_MISTAKES_H
#define CLR_CONFIG_MISTAKES_H

#include "options/registry.h"

/* Fails if `path`, which is to be an experiment file, is a table, an array or a folder. */
void clr_refuse_data_as_experiment(clr_context *context, const char *path);
/* Fails if one of a run's layers has an option outside its section, a file in place of a dataset's or a
 * model's name, or a strategy's name as papers spell it. Other mistakes are left to clr_resolve. */
void clr_refuse_misplaced_settings(clr_context *context, const clr_registry *registry,
                                   const clr_value *layers, const char *other_keys);

#endif
