/* The sections of one run's settings, and the built-in components that they can name. */
#ifndef CLR_CONFIG_SECTIONS_H
#define CLR_CONFIG_SECTIONS_H

#include "options/registry.h"

clr_table clr_run_options;
extern const clr_registry clr_built_ins;

#endif
