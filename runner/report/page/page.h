#ifndef CLR_REPORT_PAGE_H
#define CLR_REPORT_PAGE_H

#include "report/statistics/summary.h"

/* These end the summary's reading of the database before they write a file, so that a slow disk holds up no
 * run. */

/* One HTML page that needs no other file. With a `folder`, each plot is also written there as SVG. */
void clr_write_report(const clr_summary *summary, const char *path, const char *folder);
/* One SVG file with the curves over tasks. */
void clr_write_panels(const clr_summary *summary, const char *path);

#endif
