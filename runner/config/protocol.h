/* What a published figure depends on. */
#ifndef CLR_CONFIG_PROTOCOL_H
#define CLR_CONFIG_PROTOCOL_H

#include "config/sweep.h"

/* Whether the sweep, once expanded, has a variant that trains and scores as these `count` candidates do. */
bool clr_has_protocol(const clr_sweep *sweep, const clr_combination *candidates, int count);

#endif
