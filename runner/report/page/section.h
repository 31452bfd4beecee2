/* One column of a summary, as it is plotted. */
#ifndef CLR_REPORT_SECTION_H
#define CLR_REPORT_SECTION_H

#include "report/figures/figures.h"

/* These keep a page light enough for a browser. */
enum { CLR_MOST_SECTIONS = 40, CLR_MOST_PLOTTED_METHODS = 24, CLR_MOST_LOGGED = 24 };

typedef struct {
    clr_context *context;
    const clr_summary *summary;
    int column;
    clr_measure outcome; /* the main measure of its runs */
    const int *styles;   /* [rows] */
    int count,
        left_out; /* of the samples that have a finished run. Those that are shown share an objective. */
    const clr_sample *samples[CLR_MOST_PLOTTED_METHODS];
    clr_figures *figures[CLR_MOST_PLOTTED_METHODS];
} clr_section;

typedef struct {
    const char *file, *caption; /* the first is a part of a file's name */
    clr_plot plot;
} clr_curve_plot;

clr_section clr_load_section(clr_context *context, const clr_summary *summary, int column);
/* With a series for each method that has that curve, so it may have none. */
clr_curve_plot clr_plot_of(const clr_section *section, int curve);
/* The same for a series in `metrics`. */
clr_plot clr_plot_of_logged(const clr_section *section, const char *name);

#endif
