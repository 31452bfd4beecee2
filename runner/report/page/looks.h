/* The page's style sheet and script. */
#ifndef CLR_REPORT_LOOKS_H
#define CLR_REPORT_LOOKS_H

extern const char clr_page_style[], clr_page_script[];

#endif
