/* Values that are recorded at steps. They are plotted over the stream, and not over the steps, so that
 * methods which take different numbers of steps line up. */
#ifndef CLR_REPORT_TRACES_H
#define CLR_REPORT_TRACES_H

#include "report/figures/svg.h"
#include "report/statistics/summary.h"

enum { CLR_MOST_POINTS = 200 };

/* Means over the sample's seeds. `name` is a series in `metrics`, or NULL for the
 * accuracy during training. */
clr_series clr_load_trace(clr_context *context, clr_database *database, const clr_sample *sample,
                          const char *name, double scale);
/* Adds the names of the series that the sample's strategies log, unless `names` has them or `most` already.
 * Says whether all found room. */
bool clr_add_logged_names(clr_context *context, clr_database *database, const clr_sample *sample,
                          clr_names *names, int most);

#endif
