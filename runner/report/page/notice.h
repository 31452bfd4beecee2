#ifndef CLR_REPORT_NOTICE_H
#define CLR_REPORT_NOTICE_H

#include "report/statistics/summary.h"

#include <stdio.h>

/* Says, in HTML, which of the summary's runs have no result and why. It writes nothing if all have one. */
void clr_write_notice(clr_context *context, const clr_summary *summary, FILE *out);

#endif
