/* The stored settings of a run of release 1.0.0, which lack the options that came later. */
#ifndef CLR_CONFIG_FIRST_RELEASE_H
#define CLR_CONFIG_FIRST_RELEASE_H

#include "options/value.h"

bool clr_is_from_first_release(clr_context *context, const clr_value *stored);
/* The settings that say in today's options what such a run did. Any other run's come back as they are. */
const clr_value *clr_in_present_terms(clr_context *context, const clr_value *stored);

#endif
