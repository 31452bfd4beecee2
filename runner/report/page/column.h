#ifndef CLR_REPORT_COLUMN_H
#define CLR_REPORT_COLUMN_H

#include "report/page/gallery.h"
#include "report/statistics/summary.h"

/* The page's plots, tables and settings for one column of the summary. If there are several, each is folded,
 * but for the first if nothing is plotted above it. */
void clr_show_column(clr_gallery *gallery, const clr_summary *summary, int column);

#endif
