/* Plots as SVG. Each stands alone, with its own legend and no style sheet. Its text is still legible when it
 * is as narrow as a phone. */
#ifndef CLR_REPORT_SVG_H
#define CLR_REPORT_SVG_H

#include "base/context.h"

#include <stdio.h>

enum {
    CLR_PLOT_WIDTH = 400,
    CLR_MOST_GRID_SIDE = 20,
    CLR_COLOURS = 12,
    CLR_FEW_SERIES = 4 /* more bands or traces than these hide one another */
};

typedef struct {
    double x, y;
    double spread; /* of a band or a bar around y; NaN for none */
} clr_point;

typedef struct {
    const char *label;
    int style;     /* the same number gives the same colour, dashes and marker */
    bool is_level; /* its one point holds for every x */
    clr_point *points;
    int count, capacity;
} clr_series;

typedef enum {
    CLR_LINES,  /* with markers and bands */
    CLR_TRACES, /* bare lines, for many points */
    CLR_DOTS,   /* with bars */
    CLR_STACKED_BARS
} clr_plot_kind;

typedef struct {
    double at;
    const char *label;
} clr_mark;

typedef struct {
    const char *title, *x_label, *y_label;
    clr_plot_kind kind;
    bool log_x, log_y;     /* where the values allow it */
    bool in_panels;        /* each series has a small plot of its own, and all have the same axes */
    clr_series *series;    /* stacked ones all have the same x values */
    const clr_mark *marks; /* from left to right, in place of the ticks of x */
    int count, mark_count;
    double also_shown[2]; /* values of y that the axis covers too, if they differ */
} clr_plot;

/* Percentages, or errors, by row and column, NaN where there is none. */
typedef struct {
    const char *title;
    int side;
    double greatest_error; /* 0 for percentages */
    int tasks[CLR_MOST_GRID_SIDE];
    double cells[CLR_MOST_GRID_SIDE][CLR_MOST_GRID_SIDE];
} clr_heat_map;

void clr_add_point(clr_context *context, clr_series *series, clr_point point);

/* Returns the picture's height. With no `out` it only measures. */
int clr_write_plot(const clr_plot *plot, FILE *out);
void clr_write_heat_map(const clr_heat_map *map, FILE *out);

#endif
